"""PASCAL VOC segmentation, which CVAT calls "Segmentation mask 1.1"."""

import json
import re
import shutil
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from tagseg.errors import TagsegError
from tagseg.export.items import Items
from tagseg.io.truth import VOC_MASKS
from tagseg.io.truth.legend import LABEL_MAP
from tagseg.types import BACKGROUND

PHOTOS = "JPEGImages"
_BITS = np.arange(256)[:, None, None] >> np.arange(9).reshape(3, 3).T & 1
PALETTE = (_BITS @ [128, 64, 32]).astype(np.uint8)
"""(256, 3) VOC's colours: a value's bits are dealt to red, green and blue in turn, from their high bits down."""


def write_voc(folder: Path, items: Items) -> None:
    _write_segmentation(folder, items, jpeg=True)
    # Datumaro's `voc` reader looks for this list alone.
    shutil.copytree(folder / "ImageSets/Segmentation", folder / "ImageSets/Main")


def write_cvat(folder: Path, items: Items) -> None:
    """VOC, and the labels as the Raw tab of a CVAT task takes them."""
    colours = _write_segmentation(folder, items, jpeg=False)
    labels = [{"name": name, "color": f"#{bytes(rgb).hex()}", "attributes": []} for name, rgb in colours.items()]
    (folder / "labels.json").write_text(json.dumps(labels, indent=1), encoding="utf-8")


def _write_segmentation(folder: Path, items: Items, *, jpeg: bool) -> dict[str, list[int]]:
    """Write the masks and photos, and give each name in the label map with its colour."""
    shift = 1 - items.first_class  # The background comes first, even for a model that has none.
    items.need_bytes(shift)
    listing = folder / "ImageSets/Segmentation/default.txt"
    listing.parent.mkdir(parents=True)
    with listing.open("w", encoding="utf-8", newline="\n") as names:
        for item in items:
            path = folder / VOC_MASKS / f"{item.name}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            image = Image.fromarray(item.bytes(shift))
            image.putpalette(PALETTE.tobytes())
            image.save(path, "PNG", compress_type=zlib.Z_RLE)
            items.photo(item, folder / PHOTOS, jpeg=jpeg)
            names.write(f"{item.name}\n")
    labels = [BACKGROUND, *items.labels[items.first_class :]]
    # A colon would end the name and a leading # would hide the line. Their wide forms read back as the same class.
    colours = {re.sub("^#", "＃", name).replace(":", "："): PALETTE[k].tolist() for k, name in enumerate(labels)}
    if len(colours) < len(labels):
        raise TagsegError("Two classes would have one name in labelmap.txt. Rename one in classes.txt.")
    if items.any_ignored:
        colours[items.ignored_label] = PALETTE[255].tolist()
    lines = "".join(f"{name}:{red},{green},{blue}::\n" for name, (red, green, blue) in colours.items())
    (folder / LABEL_MAP).write_text(lines, encoding="utf-8", newline="\n")
    return colours
