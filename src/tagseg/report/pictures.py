"""The thumbnails inside the page."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image

from tagseg.errors import PhotoError
from tagseg.io.overlay import mask_layer, shrunk
from tagseg.parallel.progress import track
from tagseg.parallel.threads import in_threads
from tagseg.report.contents import Masks
from tagseg.types import Array, Dataset

SIDE = 300
PHOTOS = 2000
"""No page holds more, whatever the number of classes."""


def draw_pictures(
    wanted: Iterable[tuple[int, int]], dataset: Dataset, masks: Masks, palette: Array, *, background: bool
) -> dict[int, dict[str, Any]]:
    """For these (row, class) pairs, by row: the photo's size, its thumbnail, and a layer for each class in its mask."""
    classes: dict[int, set[int]] = defaultdict(set)
    for row, k in wanted:
        classes[row].add(k)

    def draw(row: int) -> dict[str, Any] | None:
        with Image.open(masks.files[row]) as mask:
            try:
                photo = shrunk(dataset.photos[row].source, mask.size, SIDE)
            except PhotoError:
                return None  # It went away during the fit, which is no reason to lose the run.
            layers = {}
            for k in sorted(k for k in classes[row] if row in masks.quality[k]):
                own = np.asarray(mask.resize(photo.size, Image.Resampling.NEAREST)) == k + background
                layer = mask_layer(own.astype(np.uint8), palette[[k]], photo.size, background=True)
                layers[k] = layer_url(layer)
            return {"size": mask.size, "photo": photo_url(photo), "layers": layers}

    rows = list(classes)[:PHOTOS]
    drawn = track(in_threads(draw, rows), "Drawing the report", len(rows))
    return {row: picture for row, picture in zip(rows, drawn, strict=True) if picture}


def photo_url(photo: Image.Image) -> str:
    return _data_url(photo, "jpeg", quality=65)


def layer_url(layer: Image.Image) -> str:
    return _data_url(layer, "png", compress_level=4)


def _data_url(picture: Image.Image, kind: str, **options: int) -> str:
    file = BytesIO()
    picture.info = {}  # No comment or colour profile of the user's photo goes into the page.
    picture.save(file, kind, **options)
    return f"data:image/{kind};base64,{b64encode(file.getvalue()).decode()}"
