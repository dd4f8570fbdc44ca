"""COCO: one run-length annotation for each class in each photo."""

import json
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from tagseg.export.items import Items
from tagseg.export.target import BLANK_SEAL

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
            columns = np.asfortranarray(item.mask)
            for label in np.unique(columns).tolist():
                if 0 <= label < items.first_class:
                    continue
                runs = rle.encode((columns == label).view(np.uint8))
                annotation = {
                    "id": (number := next(numbers)),
                    "image_id": image,
                    "category_id": label + 1 - items.first_class if label >= 0 else len(classes) + 1,
                    "segmentation": {"size": [height, width], "counts": runs["counts"].decode()},
                    "area": int(rle.area(runs)),
                    "bbox": rle.toBbox(runs).astype(int).tolist(),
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
