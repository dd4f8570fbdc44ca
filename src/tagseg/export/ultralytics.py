"""An Ultralytics data set for semantic segmentation."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path

from tagseg.errors import TagsegError
from tagseg.export.items import Items
from tagseg.io.masks import Names, write_mask


def write_ultralytics(folder: Path, items: Items, *, val_share: float) -> None:
    """Photos go to `val` at even steps through the sorted names, so that each folder gives its share."""
    items.need_bytes()
    names, counts = Names(), {"train": 0, "val": 0}
    for item in items:
        split = "val" if counts["val"] < math.ceil(val_share * sum(counts.values())) else "train"
        # It finds a mask by replacing the last `images` in its photo's path.
        item = replace(item, name=names.claim(re.sub("(?<![^/])images/", "images_/", item.name)))
        items.photo(item, folder / "images" / split)
        if item.origin.name in items.no_photo:
            items.written -= 1
            continue
        write_mask(folder / "masks" / split / f"{item.name}.png", item.bytes())
        counts[split] += 1
    if not items.written:
        raise TagsegError(f"Ultralytics needs the photos, and none can be read. {next(iter(items.no_photo.values()))}")
    lines = [
        "train: images/train",
        f"val: images/{'val' if counts['val'] else 'train'}",
        "masks_dir: masks",
        "names:",
        # A JSON string is a YAML string, so `no` and `001` stay text.
        *(f"  {value}: {json.dumps(name, ensure_ascii=False)}" for value, name in enumerate(items.labels)),
    ]
    (folder / "data.yaml").write_text("\n".join(lines) + "\n", encoding="utf-8")
