"""Masks from COCO annotations: run lengths and polygons."""

import json
import logging
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools import mask as rle

from tagseg.errors import TagsegError
from tagseg.io.opening import MAX_PIXELS
from tagseg.io.photos import PHOTO_SUFFIXES
from tagseg.io.truth.files import File
from tagseg.io.truth.masks import IGNORED_NAMES, Mask, MaskSet, label_key
from tagseg.types import BACKGROUND, Array

log = logging.getLogger("tagseg")
_MALFORMED = (KeyError, TypeError, ValueError, IndexError, AttributeError, OverflowError)
FARTHEST_CORNER = 100_000
"""In pixels outside the photo. pycocotools takes memory for each pixel of an outline."""


@dataclass(frozen=True, slots=True)
class Shapes:
    """Paints one photo's annotations over the background. pycocotools trusts what it is given, so this checks it."""

    where: str
    width: int
    height: int
    shapes: Sequence[tuple[int, Any]]
    """Each label with its COCO `segmentation`, from the bottom up."""

    def __call__(self) -> Array:
        if not (min(self.width, self.height) > 0 and self.width * self.height <= MAX_PIXELS):
            raise TagsegError(f"{self.where} has the size {self.width} x {self.height}. Give the photo's true size.")
        mask = np.zeros((self.height, self.width), np.int16)
        try:
            for label, shape in self.shapes:
                if isinstance(shape, dict):
                    mask[self._runs(shape)] = label
                else:
                    mask[self._polygons(shape if isinstance(shape[0], list) else [shape])] = label
        except _MALFORMED as error:
            raise TagsegError(f"{self.where} has a broken segmentation ({error}). Export it again.") from error
        return mask

    def _runs(self, runs: dict[str, Any]) -> Array:
        counts, size = runs["counts"], [self.height, self.width]
        unfilled = ValueError(f"its runs do not fill {self.width} x {self.height} pixels")
        if runs["size"] != size:
            raise unfilled
        if not isinstance(counts, str):
            if min(counts) < 0 or sum(map(int, counts)) != self.height * self.width:
                raise unfilled
            return rle.decode(rle.frPyObjects(runs, *size)).view(bool)
        if not re.fullmatch("[0-o]*[0-O]", counts):  # A letter after O says that the number goes on.
            raise unfilled
        covered = rle.decode(runs)
        if rle.encode(covered)["counts"].decode() != counts:  # After too few runs it holds whatever was in memory.
            raise unfilled
        return covered.view(bool)

    def _polygons(self, polygons: list[list[float]]) -> Array:
        size = np.array([self.width, self.height])
        outlines = [np.array(polygon, float).reshape(-1, 2) for polygon in polygons]
        if not all((abs(corners - size / 2) <= size / 2 + FARTHEST_CORNER).all() for corners in outlines):
            raise ValueError("a corner is not a number, or lies far outside the photo")
        # It would take two corners for a box.
        if not (areas := [corners.ravel().tolist() for corners in outlines if len(corners) > 2]):
            return np.zeros((self.height, self.width), bool)
        return rle.decode(rle.merge(rle.frPyObjects(areas, self.height, self.width))).view(bool)


def read_coco(files: Sequence[File]) -> MaskSet | None:
    """The masks in those of these JSON files that are COCO's, or None if none is."""
    labels, masks, found = {BACKGROUND: 0}, [], False
    for file in files:
        with file.open() as stream:
            data = json.load(stream)
        if isinstance(data, dict) and {"images", "categories"} <= data.keys():
            try:
                masks += _masks(file, data, labels)
            except _MALFORMED as error:
                raise TagsegError(f"{file} is not valid COCO ({error!r}). Export it again.") from error
            found = True
    return MaskSet(tuple(labels), masks, from_tool=True) if found else None


def _masks(file: File, data: dict[str, Any], labels: dict[str, int]) -> list[Mask]:
    """Adds the file's categories to `labels`."""
    index = {c["id"]: labels.setdefault(str(c["name"]).strip(), len(labels)) for c in data["categories"]}
    lowest = {label for name, label in labels.items() if label_key(name) in IGNORED_NAMES}
    drawn, boxes, annotations = defaultdict(list), 0, data.get("annotations", [])
    for note in annotations:
        label, shape = index[note["category_id"]], note.get("segmentation")
        if not shape:
            left, top, width, height = note["bbox"]
            label, shape = -1, [[left, top, left + width, top, left + width, top + height, left, top + height]]
            boxes += 1
        # Small shapes go over large ones, and all that a person drew goes over what is ignored.
        depth = label >= 0 and label not in lowest, -float(note.get("area") or 0)
        drawn[note["image_id"]].append((depth, label, shape))
    if boxes == len(annotations) > 0:
        raise TagsegError(f"{file} holds boxes and no masks. Export it with segmentations.")
    if boxes:
        log.warning("%d annotations in %s are only boxes. The pixels in them are ignored.", boxes, file)
    masks = []
    for image in data["images"]:
        whole = image["file_name"].replace("\\", "/")
        name, suffix = posixpath.splitext(posixpath.normpath(whole).lstrip("/"))
        if suffix.lower() not in PHOTO_SUFFIXES:
            name, suffix = name + suffix, ""
        shapes = [(label, shape) for _, label, shape in sorted(drawn[image["id"]], key=lambda item: item[0])]
        masks.append(
            Mask(name, Shapes(f"{whole} in {file}", int(image["width"]), int(image["height"]), shapes), suffix)
        )
    return masks
