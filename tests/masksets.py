"""Small folders of masks with their photos, laid out as `predict` writes them."""

import numpy as np
from PIL import Image

from tagseg.io.masks import mask_names, write_labels, write_mask
from tagseg.io.tables import table_writer
from tagseg.types import Photo

LABELS = ("background", "cat", "dog")


def blocks(seed, labels=3):
    """A 12 x 20 mask of 3 x 4 blocks."""
    return np.random.default_rng(seed).integers(0, labels, (4, 5)).repeat(3, 0).repeat(4, 1)


def write_masks(folder, masks, labels=LABELS):
    write_labels(folder, labels)
    for name, mask in masks.items():
        write_mask(folder / f"{name}.png", np.asarray(mask, np.uint8 if len(labels) <= 255 else np.uint16))
    return folder


def write_photos(folder, files, size=(20, 12)):
    for k, file in enumerate(files):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", size, (40 * k % 256, 90, 200)).save(folder / file)
    return [Photo(file, folder / file) for file in files]


def write_run(folder, photos, masks, labels=LABELS, *, quality=None, below="masks/"):
    """`quality` gives each photo's, and that of its last class."""
    names = mask_names(photos)
    write_masks(folder / below, {name[:-4]: mask for name, mask in zip(names, masks, strict=True)}, labels)
    with table_writer(folder / "photos.csv", ["file", "source", "mask", "quality", f"quality:{labels[-1]}"]) as write:
        for photo, name, good in zip(photos, names, quality or [0.9] * len(photos), strict=True):
            write([photo.name, str(photo.path), below + name, good, good])
    return folder
