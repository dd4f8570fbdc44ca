"""A set of masks, whatever format it came in."""

import os
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote_from_bytes

import numpy as np

from tagseg.types import BACKGROUND, Array, Bands

IGNORED = "ignored"
"""The label that stands for ignored pixels in an annotation tool."""
IGNORED_NAMES = (IGNORED, "ignored pixels", "ignore", "void", "unlabeled", "unlabelled", "unknown")
_AWKWARD = re.compile(r"[\x00-\x1f\x85\u2028\u2029\\\ud800-\udfff]|(?<![^/])[\s#.]|\s(?![^/])|(?<=^.):")


@dataclass(frozen=True, slots=True)
class Mask:
    """One photo's mask."""

    name: str
    """Its relative path, with no suffix."""
    read: Callable[[], Array]
    """Gives (height, width) int16 indices into the set's labels, with -1 for ignored. It can be pickled."""
    suffix: str = ""
    """The photo's, if the format records it."""
    source: Path | None = None
    quality: float | None = None
    class_quality: Mapping[str, float] = field(default_factory=dict)
    digest: str = ""
    """The `photo_digest` of the source when it was masked, if that is known."""
    bands: Bands = ()
    """Those of the source that were masked."""
    stems: tuple[str, ...] = ()
    """If a person named its file, what its photo's stem may be, the likeliest first."""
    layers: tuple[int, ...] = ()
    """If it shows one label on label 0, that label. A photo can have several such masks, and they are joined."""
    class_folder: str = ""
    """The folder in its name that gave it that label."""
    parts: Sequence["Mask"] = ()
    """Those that it joins."""


@dataclass(frozen=True)
class MaskSet:
    labels: tuple[str, ...]
    masks: Sequence[Mask]
    from_tool: bool = False
    """In an annotation tool's format, where what nobody drew on is background, and ignoring takes a label."""


def portable(name: str) -> str:
    """A relative path with what tools drop from a list of names, such as a leading `#`, spelled as in a URL."""
    return _AWKWARD.sub(lambda found: quote_from_bytes(os.fsencode(found[0])).replace(".", "%2E"), name)


def label_key(label: str) -> str:
    """The same for names that differ in letter case or spacing, or by the wide `：` and `＃` of a label map."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return BACKGROUND if key.strip("_") == BACKGROUND else key


def label_table(labels: Sequence[str], wanted: Sequence[str]) -> Array:
    """Indexed by a mask of `labels`, it gives the mask of `wanted`: -1 where the name is not there, and for -1."""
    exact = {name: index for index, name in enumerate(wanted)}
    loose = {label_key(name): index for index, name in enumerate(wanted)}
    return np.array([*(exact.get(name, loose.get(label_key(name), -1)) for name in labels), -1], np.int16)


def some(names: Sequence[object], most: int = 5) -> str:
    return ", ".join(map(str, names[:most])) + f" and {len(names) - most} more" * (len(names) > most)
