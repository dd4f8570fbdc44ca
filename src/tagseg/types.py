"""The values that all parts exchange."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]
PathLike: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = PathLike | Image.Image | Array
Box: TypeAlias = tuple[int, int, int, int]
"""Left, top, right, bottom in upright pixels; right and bottom are exclusive."""

BACKGROUND = "background"
CONFIRMED, DENIED = 2, -1
"""Values of a tag that the user has decided. They are final: never doubted, and never overruled."""
FEW_PHOTOS = 10
"""A class that is tagged on fewer photos is hard to learn."""


@dataclass(frozen=True, slots=True)
class Photo:
    """A photo on disk."""

    name: str
    """As the user wrote it."""
    path: Path
    """Absolute."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Photos and their tags. It has no place for true masks."""

    photos: Sequence[Photo]
    classes: tuple[str, ...]
    """Without the background."""
    tags: NDArray[np.int8]
    """(photos, classes): 1 given, 0 not given, or what the user has decided: `CONFIRMED` or `DENIED`."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Tags that did not become classes, each with the reason."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """Names of photos that are not in `photos`, each with the reason."""
    written: Any = field(default=None, repr=False)
    """The tags as the user wrote them, a `tagseg.io.tags.dataset.Written`. Only the corrected table reads it."""

    def take(self, rows: Sequence[int] | Array) -> Dataset:
        """The same classes with only these photos."""
        return replace(self, photos=[self.photos[row] for row in rows], tags=self.tags[np.asarray(rows, int)])


@dataclass(frozen=True, eq=False)
class Prediction:
    """What a model says of one photo."""

    mask: Array
    """(height, width) of the upright photo; uint8, or uint16 above 255 labels. Value k is `labels[k]`."""
    labels: tuple[str, ...]
    """The background, if the model has one, then the classes."""
    scores: Mapping[str, float]
    """For each class, the probability that it is in the photo, given the photo's tags if they were passed."""
    quality: float
    """The mask's estimated IoU, from 0 to 1."""
    class_quality: Mapping[str, float] = field(default_factory=dict)
    """The estimated IoU of each class that is in the mask."""
    areas: Mapping[str, float] = field(default_factory=dict)
    """The share of the photo that each label in the mask covers."""
    boxes: Mapping[str, Box] = field(default_factory=dict)
    """Round the evidence for each class that may be in the photo."""
    maps: Mapping[str, Array] = field(default_factory=dict, repr=False)
    """The probabilities of the labels that the method drew, at its own resolution. See `probability`."""
    evidence: Mapping[str, Array] = field(default_factory=dict, repr=False)
    """The coarse maps that `boxes` go round."""
    source: Source | None = field(default=None, repr=False)
    to_png: Callable[[Prediction], bytes] | None = field(default=None, repr=False)
    """Draws it in a notebook."""

    def _repr_png_(self) -> bytes | None:
        return self.to_png(self) if self.to_png else None
