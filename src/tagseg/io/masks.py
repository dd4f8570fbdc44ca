"""tagseg's own mask layout: index PNGs and `classes.txt`."""

import os
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from tagseg.types import Array, Photo


def mask_names(photos: Sequence[Photo]) -> list[str]:
    """A distinct relative PNG path for each photo, mirroring the photos' paths below their common folder."""
    root = os.path.commonpath([photo.path.parent for photo in photos])
    return [photo.path.relative_to(root).with_suffix(".png").as_posix() for photo in photos]


def write_mask(path: Path, mask: Array) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(mask).save(path, compress_level=1)


def write_labels(folder: Path, labels: Sequence[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "classes.txt").write_text("".join(f"{label}\n" for label in labels), encoding="utf-8")
