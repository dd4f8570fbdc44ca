"""The thumbnails and masks inside the page, and the colours to draw them in."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from io import BytesIO
from math import prod
from typing import Any

from PIL import Image

from tagseg.errors import PhotoError
from tagseg.io.overlay import SAMPLED_SIDE, colours_under, fitted, hex_colours, shrunk, standing_out
from tagseg.parallel.progress import track
from tagseg.parallel.threads import in_threads
from tagseg.report.contents import Masks, examples
from tagseg.types import Array, Photo

SIDE = 300
PHOTOS = 2000
"""No page holds more thumbnails, whatever the number of classes."""
BROWSED, BROWSED_PIXELS = 500, 200_000_000
"""The worst masks' photos fill the page up to this many thumbnails, or until so many pixels have been read."""
MASK_BYTES = 4_000_000
"""For the masks of the photos that get no thumbnail."""
MASK_SIDE, LARGE_MASK = 1600, 40_000
"""A mask goes into the page as it is stored, unless it is longer or has more bytes than this."""


def class_looks(photo_of: Callable[[int], Photo], masks: Masks, *, background: bool) -> list[dict[str, Any]]:
    """For each class its `best` and `worst` masks, and a `colour` that stands out from what the best ones cover."""

    def sample(row: int) -> dict[int, Array]:
        with suppress(OSError), Image.open(masks.files[row]) as mask:  # A run under review may have lost a mask.
            if photo := _thumbnail(photo_of(row), mask.size, SAMPLED_SIDE):
                return colours_under(photo, mask, background=background)
        return {}

    shown = examples(masks)
    rows = dict.fromkeys(row for best, _ in shown for row, _ in best)
    palette = hex_colours(standing_out(len(shown), in_threads(sample, list(rows)[:BROWSED])))
    return [{"colour": own, "best": best, "worst": worst} for own, (best, worst) in zip(palette, shown, strict=True)]


def draw_pictures(wanted: Iterable[int], photos: Sequence[Photo], masks: Masks) -> dict[int, dict[str, Any]]:
    """By row, a photo's `size`, `mask` and thumbnail (`photo`): for those wanted, then worst first while there is room.

    The last have only a size and a mask, which cost no decoding.
    """

    def draw(row: int) -> dict[str, Any]:
        file = masks.files[row]
        with Image.open(file) as mask:
            url = _data_url(file.read_bytes(), "png") if is_small(row, mask.size) else mask_url(mask)
            photo = _thumbnail(photos[row], mask.size, SIDE) if row in pictured else None
            return {"size": mask.size, "mask": url} | ({"photo": photo_url(photo)} if photo else {})

    def is_small(row: int, size: tuple[int, int]) -> bool:
        return max(size) <= MASK_SIDE and masks.files[row].stat().st_size <= LARGE_MASK

    needed = dict.fromkeys(list(dict.fromkeys(wanted))[:PHOTOS])
    pictured, bare, pixels, room = set[int](), [], 0, MASK_BYTES
    for row in needed | dict.fromkeys(sorted(masks.files, key=lambda row: masks.overall.get(row, 1))):
        with Image.open(masks.files[row]) as mask:
            pixels += prod(size := mask.size)
        if row in needed or (len(pictured) < BROWSED and pixels <= BROWSED_PIXELS):
            pictured.add(row)
        elif (room := room - masks.files[row].stat().st_size) < 0:
            break
        elif is_small(row, size):
            bare.append(row)
    rows = sorted(pictured)
    drawn = track(in_threads(draw, rows), "Drawing the report", len(rows))
    return dict(zip(rows, drawn, strict=True)) | {row: draw(row) for row in bare}


def _thumbnail(photo: Photo, size: tuple[int, int], side: int) -> Image.Image | None:
    try:
        return shrunk(photo.source, size, side)
    except PhotoError:
        return None  # It went away during the fit, which is no reason to lose the run.


def photo_url(photo: Image.Image) -> str:
    return _data_url(_saved(photo, "jpeg", quality=65), "jpeg")


def mask_url(mask: Image.Image) -> str:
    """The mask's values as a PNG, halved in size until it is small enough for the page."""
    side = MASK_SIDE // 2
    while len(png := _saved(mask.resize(fitted(mask.size, side), Image.Resampling.NEAREST), "png")) > LARGE_MASK:
        side //= 2
    return _data_url(png, "png")


def _saved(picture: Image.Image, kind: str, **options: int) -> bytes:
    file = BytesIO()
    picture.info = {}  # No comment or colour profile of the user's photo goes into the page.
    picture.save(file, kind, **options)
    return file.getvalue()


def _data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
