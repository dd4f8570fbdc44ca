"""COCO: one run-length annotation for each class in each photo."""

import json
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from tagseg.export.items import Items
from tagseg.export.target import BLANK_SEAL
from tagseg.io.rle import label_runs, to_coco_text
from tagseg.types import Array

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
            for label, lengths in label_runs(item.mask.ravel("F")):
                if 0 <= label < items.first_class:
                    continue
                annotation = {
                    "id": (number := next(numbers)),
                    "image_id": image,
                    "category_id": label + 1 - items.first_class if label >= 0 else len(classes) + 1,
                    "segmentation": {"size": [height, width], "counts": to_coco_text(lengths)},
                    "area": int(lengths[1::2].sum()),
                    "bbox": _box(lengths, height),
                    "iscrowd": int(label < 0),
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


def _box(lengths: Array, height: int) -> list[int]:
    """Left, top, width and height round runs that go down the columns."""
    ends = lengths.cumsum()[1::2]
    (left, top), (right, bottom) = np.divmod(ends - lengths[1::2], height), np.divmod(ends - 1, height)
    first, last = (0, height - 1) if (left < right).any() else (int(top.min()), int(bottom.max()))
    return [int(left[0]), first, int(right[-1] - left[0]) + 1, last - first + 1]
