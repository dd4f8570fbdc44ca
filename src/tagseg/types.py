"""The values that all parts exchange."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tagseg.errors import TagsegError

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]
PathLike: TypeAlias = str | os.PathLike[str]
Bands: TypeAlias = tuple[int, ...]
"""Those that are read as red, green and blue, or as grey, counted from 1. With none, the photo decides."""
BandChoice: TypeAlias = str | int | Sequence[int] | None
"""Bands as a user gives them: `"4,3,2"`, `(4, 3, 2)` or `2`."""
Box: TypeAlias = tuple[int, int, int, int]
"""Left, top, right, bottom in upright pixels; right and bottom are exclusive."""

BACKGROUND = "background"
CONFIRMED, DENIED = 2, -1
"""Values of a tag that the user has decided. They are final: never doubted, and never overruled."""
FEW_PHOTOS = 10
"""A class that is tagged on fewer photos is hard to learn."""


@dataclass(frozen=True, eq=False, slots=True)
class Banded:
    """A photo with the bands to read, if it is a TIFF or an array. Others are pictures, and have no choice of bands."""

    source: PathLike | Image.Image | Array
    bands: Bands


Source: TypeAlias = PathLike | Image.Image | Array | Banded


@dataclass(frozen=True, slots=True)
class Photo:
    """A photo on disk."""

    name: str
    """As the user wrote it."""
    path: Path
    """Absolute."""
    bands: Bands = ()

    @property
    def source(self) -> Source:
        """What to read its pixels from."""
        return Banded(self.path, self.bands) if self.bands else self.path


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
    format: str = ""
    """How the tags were read, in a line."""
    notes: Sequence[str] = ()
    """What else the user should know of that, such as the splits that were held out."""
    written: Any = field(default=None, repr=False)
    """The tags as the user wrote them, a `tagseg.io.tags.dataset.Written`. For the corrected table and points."""

    def take(self, rows: Sequence[int] | Array) -> Dataset:
        """The same classes with only these photos."""
        return replace(self, photos=[self.photos[row] for row in rows], tags=self.tags[np.asarray(rows, int)])


@dataclass(frozen=True, slots=True)
class Point:
    """A click: this upright pixel has that label. With a width and a height, the thing in that box round it has."""

    x: int
    y: int
    label: int
    """A mask value."""
    width: int = 0
    height: int = 0


@dataclass(frozen=True, slots=True)
class Object:
    """A connected part of one class, measured in upright pixels. Things that touch are one object."""

    name: str
    """Its class."""
    pixels: int
    x: float
    y: float
    """Its centre."""
    box: Box
    length: float
    """Along its centre line if it is thin, and else its long axis."""
    width: float
    score: float
    """The class's mean probability over it, times the class's score in the photo."""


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
    objects: Sequence[Object] = field(default=(), repr=False)
    """Class by class, the largest first. Specks are not among them."""
    verdict: str | None = None
    """If a recall was asked for: `fail` if any class reaches its threshold, and else `pass`."""
    subject: Array | None = field(default=None, repr=False)
    """If it was asked for, (height, width) bools: the photo's main object, with the pixels of every class."""
    subject_area: float = 1.0
    """The share of the photo that it covers."""
    shares: Mapping[str, float] = field(default_factory=dict)
    """The share of it that each class covers."""
    maps: Mapping[str, Array] = field(default_factory=dict, repr=False)
    """The probabilities of the labels that the method drew, at its own resolution. See `probability`."""
    evidence: Mapping[str, Array] = field(default_factory=dict, repr=False)
    """The coarse maps that `boxes` go round."""
    source: Source | None = field(default=None, repr=False)
    to_png: Callable[[Prediction], bytes] | None = field(default=None, repr=False)
    """Draws it in a notebook."""

    @property
    def counts(self) -> dict[str, int]:
        """The number of objects of each class."""
        counts = Counter(found.name for found in self.objects)
        return {name: counts[name] for name in self.scores}

    def probability(self, label: str) -> Array:
        """(height, width) float32. It is 0 all over for a label that was too unlikely for the method to draw."""
        if label not in self.labels:
            raise TagsegError(f"This model has no label {label!r}. It has {', '.join(self.labels)}.")
        return enlarged(self.maps.get(label, np.zeros((1, 1), np.float32)), self.mask.shape)

    def _repr_png_(self) -> bytes | None:
        return self.to_png(self) if self.to_png else None


def enlarged(values: Array, shape: Sequence[int]) -> Array:
    """A float32 or uint8 map at this height and width."""
    return np.array(Image.fromarray(values).resize((shape[1], shape[0]), Image.Resampling.BILINEAR))


def as_bytes(probabilities: Array) -> Array:
    return (255 * probabilities + 0.5).astype(np.uint8)
