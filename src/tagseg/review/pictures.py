"""Photos and masks in formats that every browser shows."""

import zlib
from base64 import b64encode
from io import BytesIO
from threading import BoundedSemaphore

import numpy as np
from PIL import Image

from tagseg.io.overlay import fitted, shrunk
from tagseg.io.photos import photo_size, read_photo
from tagseg.parallel.threads import CORES
from tagseg.review.gallery import Gallery
from tagseg.types import Array

LOSSLESS_PIXELS = 16_000_000
LONGEST_JPEG = 65_500
_DECODING = BoundedSemaphore(CORES + 1)
"""A page asks for dozens of thumbnails at once, and a decoded photo may be large."""


def photo_file(gallery: Gallery, row: int, side: int | None) -> tuple[bytes, str]:
    """The upright RGB photo, as the model saw it, and its media type. With no `side` it has its own pixels."""
    photo, file = gallery.photo(row), BytesIO()
    with _DECODING:
        picture = shrunk(photo.source, photo_size(photo.source), side) if side else read_photo(photo.source)
        sharp = not side and photo.path.suffix.lower() not in (".jpg", ".jpeg")
        if (sharp and picture.width * picture.height <= LOSSLESS_PIXELS) or max(picture.size) > LONGEST_JPEG:
            picture.save(file, "PNG", compress_level=1)
            return file.getvalue(), "image/png"
        picture.save(file, "JPEG", **({"quality": 80} if side else {"quality": 95, "subsampling": 0}))
    return file.getvalue(), "image/jpeg"


def mask_file(mask: Array, labels: int, side: int | None) -> bytes:
    """A grey PNG of the labels, of 16 bits if there are more than 255."""
    picture, file = Image.fromarray(mask.astype(np.uint8 if labels <= 255 else np.uint16, copy=False)), BytesIO()
    if side:
        picture = picture.resize(fitted(picture.size, side), Image.Resampling.NEAREST)
    picture.save(file, "PNG", compress_type=zlib.Z_RLE)
    return file.getvalue()


def mask_url(mask: Array, labels: int, side: int | None) -> str:
    return f"data:image/png;base64,{b64encode(mask_file(mask, labels, side)).decode()}"
