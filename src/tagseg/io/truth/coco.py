"""Masks from COCO annotations: run lengths and polygons."""

import json
import logging
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tagseg.errors import TagsegError
from tagseg.io.photos import MAX_PIXELS, PHOTO_SUFFIXES
from tagseg.io.rle import from_coco_text
from tagseg.io.truth.files import File
from tagseg.io.truth.masks import IGNORED_NAMES, Mask, MaskSet, label_key
from tagseg.types import BACKGROUND, Array

log = logging.getLogger("tagseg")
_MALFORMED = (KeyError, TypeError, ValueError, IndexError, AttributeError, OverflowError)


@dataclass(frozen=True, slots=True)
class Shapes:
    """Paints one photo's annotations over the background."""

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
                    mask[self._covered(shape)] = label
                else:
                    for polygon in shape if isinstance(shape[0], list) else [shape]:
                        fill_polygon(mask, np.array(polygon, float).reshape(-1, 2), label)
        except _MALFORMED as error:
            raise TagsegError(f"{self.where} has a broken segmentation ({error}). Export it again.") from error
        return mask

    def _covered(self, rle: dict[str, Any]) -> Array:
        lengths = from_coco_text(rle["counts"]) if isinstance(rle["counts"], str) else np.array(rle["counts"], int)
        if rle["size"] != [self.height, self.width] or sum(lengths.tolist()) != self.height * self.width:
            raise ValueError(f"its runs do not fill {self.width} x {self.height} pixels")
        return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(self.width, self.height).T


def fill_polygon(mask: Array, corners: Array, value: int) -> None:
    """Set the pixels whose centres lie inside the (corners, 2) polygon of x and y, by the even-odd rule."""
    if not np.isfinite(corners).all():
        raise ValueError("a corner is not a number")
    if len(corners) < 3:
        return
    x, y = corners.T - 0.5
    next_x, next_y = np.roll(x, -1), np.roll(y, -1)
    first, end = np.ceil(np.sort([y, next_y], 0)).clip(0, len(mask)).astype(int)
    edge = np.repeat(np.arange(len(x)), end - first)
    rows = end[edge] + np.arange(len(edge)) - (end - first).cumsum()[edge]
    crossings = x[edge] + (rows - y[edge]) * (next_x - x)[edge] / (next_y - y)[edge]
    columns = np.ceil(crossings).clip(0, mask.shape[1]).astype(int)
    order = np.lexsort((columns, rows))
    for row, (left, right) in zip(rows[order][::2].tolist(), columns[order].reshape(-1, 2).tolist(), strict=True):
        mask[row, left:right] = value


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
