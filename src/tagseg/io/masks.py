"""tagseg's own mask layout: index PNGs and `classes.txt`."""

import os
import unicodedata
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from tagseg.io.output import MANIFEST
from tagseg.types import Array, Photo

CLASSES = "classes.txt"
TABLE = "photos.csv"
OBJECTS = "objects.csv"
SUFFIXES = ".png", ".jpg", ".tif"
"""Of a mask, its overlay and its probabilities, which share a stem."""
RESERVED = (CLASSES, TABLE, OBJECTS, "overlays", "probabilities", MANIFEST)
"""What lies beside the masks, and so cannot name one of their folders."""
LONGEST_STEM = 240
"""In bytes. File systems take 255, and a number and a suffix are still to come."""


def fold(name: str) -> str:
    """The same for names that differ only in letter case or in how their accents are composed."""
    return unicodedata.normalize("NFC", name).casefold()


class Names:
    """Hands out names that stay distinct on any file system."""

    def __init__(self, taken: Sequence[str] = ()) -> None:
        self._uses = Counter(set(map(fold, taken)))

    def claim(self, stem: str, suffix: str = "") -> str:
        """`stem + suffix`, with `~2`, `~3` and so on before the suffix if that is taken."""
        folder, slash, last = stem.rpartition("/")
        if len(encoded := os.fsencode(last)) > LONGEST_STEM:
            stem = folder + slash + encoded[:LONGEST_STEM].decode(errors="ignore")
        name, wanted = stem + suffix, fold(stem + suffix)
        while self._uses[fold(name)]:
            self._uses[wanted] += 1
            name = f"{stem}~{self._uses[wanted]}{suffix}"
        self._uses[fold(name)] = 1
        return name


def mask_names(photos: Sequence[Photo]) -> list[str]:
    """A distinct relative PNG path for each photo, mirroring the photos' paths below their common folder.

    `a.jpg` gives `a.png`. Where that would collide it gives `a.jpg.png`, and failing that `a.jpg~2.png`.
    """
    places = [os.path.split(os.path.normpath(photo.path)) for photo in photos]
    folders = _mirrored(sorted({folder for folder, _ in places}))
    files = [folders[folder] + file for folder, file in places]
    stems = [os.path.splitext(file)[0] for file in files]  # noqa: PTH122
    inside = {path.as_posix() for folder in folders.values() for path in (Path(folder), *Path(folder).parents)}
    # A mask's overlay takes its stem, so a folder called `a.jpg` is as much in the way as one called `a.png`.
    blocked = [name[:-4] for name in inside if fold(name).endswith(SUFFIXES)]
    wanted = Counter(map(fold, stems + blocked))
    names = Names([f"{stem}.png" for stem in blocked])
    plain = [names.claim(stem, ".png") if wanted[fold(stem)] == 1 else None for stem in stems]
    return [name or names.claim(file, ".png") for name, file in zip(plain, files, strict=True)]


def _mirrored(folders: list[str]) -> dict[str, str]:
    """For each folder, what its masks' paths begin with."""
    paths = [Path(folder).parts for folder in folders]
    shared = len(os.path.commonprefix(paths))  # noqa: RUF071 (of parts; `commonpath` fails across drives)
    below = [path[shared:] if shared else (path[0].replace("\\", "").strip(":/"), *path[1:]) for path in paths]
    tops = dict.fromkeys(path[0] for path in below if path)
    names = Names([*RESERVED, *tops])
    moved = {top: names.claim(top) if fold(top) in RESERVED else top for top in tops}
    return {
        folder: "/".join((moved[path[0]], *path[1:], "")) if path else ""
        for folder, path in zip(folders, below, strict=True)
    }


def write_mask(path: Path, mask: Array) -> None:
    """Write a (height, width) uint8 or uint16 mask as a greyscale PNG of that depth."""
    path.parent.mkdir(parents=True, exist_ok=True)
    values = mask if mask.dtype == np.uint8 else mask.astype(np.uint16, copy=False)
    Image.fromarray(values).save(path, "PNG", compress_type=zlib.Z_RLE)


def write_labels(folder: Path, labels: Sequence[str]) -> None:
    """Write `classes.txt`, whose line k names value k."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = "".join(f"{one_line(label)}\n" for label in labels)
    (folder / CLASSES).write_text(lines, encoding="utf-8", errors="surrogateescape", newline="\n")


def one_line(label: str) -> str:
    return " ".join(label.splitlines())
