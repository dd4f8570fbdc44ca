"""COCO: one run-length annotation for each object."""

import json
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from tagseg.export.items import Items
from tagseg.io.rle import run_starts
from tagseg.io.sealed import BLANK_SEAL
from tagseg.types import Array, Box

PHOTOS = "images/default"


def write_coco(folder: Path, items: Items) -> None:
    classes = items.labels[items.first_class :]
    images: list[dict[str, Any]] = []
    numbers = count(1)
    (folder / "annotations").mkdir()
    with (folder / "annotations/instances_default.json").open("w", encoding="utf-8") as file:
        file.write('{"annotations": [')
        for image, item in enumerate(items, 1):
            height, width = item.mask.shape
            name = items.photo(item, folder / PHOTOS)
            images.append({"id": image, "file_name": name, "width": width, "height": height})
            for label, runs, crowd in _shapes(item.mask, items.first_class):
                annotation = {
                    "id": (number := next(numbers)),
                    "image_id": image,
                    "category_id": label + 1 - items.first_class if label >= 0 else len(classes) + 1,
                    "segmentation": {"size": [height, width], "counts": runs["counts"].decode()},
                    "area": int(rle.area(runs)),
                    "bbox": rle.toBbox(runs).astype(int).tolist(),
                    "iscrowd": int(crowd),
                }
                file.write("," * (number > 1) + "\n" + json.dumps(annotation))
        names = [*classes, *[items.ignored_label] * items.any_ignored]
        rest = {
            "images": images,
            "categories": [{"id": k, "name": name, "supercategory": ""} for k, name in enumerate(names, 1)],
            "licenses": [],
            "info": {"description": "Model-labelled masks", "contributor": BLANK_SEAL},
        }
        file.write(f"\n], {json.dumps(rest)[1:]}\n")


def _shapes(mask: Array, first_class: int) -> Iterator[tuple[int, dict[str, Any], bool]]:
    """Each object's label and runs, and False.

    A class's specks together, and the ignored pixels, come with True, as crowds. A detector neither learns from those
    nor is scored on them, and the mask can still be put together whole.
    """
    from tagseg.ops.parts import find_parts

    for label in np.unique(mask.ravel()[run_starts(mask.ravel())]).tolist():
        if 0 <= label < first_class:
            continue
        rest = mask == label
        for part in sorted(find_parts(rest), key=lambda part: -part.pixels) if label >= 0 else ():
            left, top, right, bottom = part.box
            rest[top:bottom, left:right] &= ~part.image
            yield label, _encode(part.image, part.box, *mask.shape), False
        if rest.any():
            yield label, rle.encode(np.asfortranarray(rest).view(np.uint8)), True


def _encode(image: Array, box: Box, height: int, width: int) -> dict[str, Any]:
    """Runs go down the columns. This looks only at an object's box, since a photo can hold thousands."""
    columns, rows = np.nonzero(np.diff(image.T, prepend=False, append=False))
    edges, repeats = np.unique((columns + box[0]) * height + rows + box[1], return_counts=True)
    # A run that reaches the bottom of one column and goes on at the top of the next has no edge there.
    counts = np.diff(edges[(repeats == 1) & (edges < height * width)], prepend=0, append=height * width)
    return rle.frPyObjects({"size": [height, width], "counts": counts.tolist()}, height, width)
