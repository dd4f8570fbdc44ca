"""Opening a photo's file, and naming what is wrong with one that cannot be read."""

import os
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeGuard

from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from tagseg.errors import PhotoError
from tagseg.types import PathLike

MAX_PIXELS = 250_000_000
"""Phones take photos of up to 200 megapixels."""
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
DAMAGE = (
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    RuntimeError,
    LookupError,
    TypeError,
    ArithmeticError,
    struct.error,
)
"""What decoders raise on a broken file."""

# Pillow's own limit is lower, and can be set only for the whole process.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def _head(path: PathLike) -> bytes:
    """A file's first bytes, or none if it cannot be read: `open_photo` says why."""
    with suppress(OSError, ValueError):
        if os.path.isfile(path):  # noqa: PTH113 (pathlib would take longer than the reading)
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                return file.read(32)
    return b""


def is_tiff(source: object) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike) and _head(source).startswith(TIFF_STARTS)


def is_deep_png(path: PathLike) -> bool:
    """Whether it is a PNG of 16-bit samples."""
    head = _head(path)
    return head.startswith(b"\x89PNG") and head[24:25] == b"\x10"


@contextmanager
def open_photo(source: PathLike | Image.Image) -> Iterator[Image.Image]:
    """The photo as Pillow opens it, not yet decoded. A failure to decode it inside the block becomes a `PhotoError`."""
    if not isinstance(source, str | os.PathLike | Image.Image):
        raise PhotoError(f"A photo is a path, a Pillow image or a NumPy array, not {type(source).__name__}.")
    name = (getattr(source, "filename", "") or "The image") if isinstance(source, Image.Image) else os.fspath(source)
    with naming_faults(name):
        if isinstance(source, Image.Image):
            within_limit(source.size, name)
            if isinstance(source, ImageFile.ImageFile) and source.tile and not source.fp:
                raise PhotoError(f"{name}: the image was closed before it was read. Pass its path, or keep it open.")
            source.load()
            yield source
            return
        status = os.stat(name)  # noqa: PTH116
        if not stat.S_ISREG(status.st_mode):
            raise PhotoError(f"{name}: not a file. Name a photo.")
        if not status.st_size:
            raise PhotoError(f"{name}: the file is empty. Copy it again.")
        with Image.open(name, formats=_formats()) as image:
            within_limit(image.size, name)
            yield image


@contextmanager
def naming_faults(name: str) -> Iterator[None]:
    """What goes wrong with reading this file inside the block becomes a `PhotoError`."""
    try:
        yield
    except FileNotFoundError as error:
        raise PhotoError(f"{name}: the file is missing. Check its path.") from error
    except UnidentifiedImageError as error:
        raise PhotoError(f"{name}: {_why_unknown(Path(name))}") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise _too_large(name) from error
    except DAMAGE as error:
        cause = getattr(error, "strerror", None) or f"the file is truncated or damaged ({error}). Copy it again"
        raise PhotoError(f"{name}: {cause}.") from error


def orientation(image: Image.Image) -> int:
    """The EXIF orientation, 1 to 8, that is still to be applied."""
    if image.format == "TIFF":  # Pillow turns these itself.
        return 1
    try:
        value = Image.Image.getexif(image).get(ExifTags.Base.Orientation)  # PNG's own method decodes the pixels.
    except DAMAGE:
        return 1
    return int(value) if value in TURNS else 1


@cache
def _formats() -> tuple[str, ...]:
    """Photo formats only: for some others Pillow would start a program."""
    formats = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "JPEG2000", "PPM")
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        return formats
    register_heif_opener()
    return (*formats, "HEIF")


def _why_unknown(path: Path) -> str:
    head = _head(path)
    if head[4:8] == b"ftyp" and head[8:12] in _HEIC_BRANDS and "HEIF" not in _formats():
        return "HEIC photos need the extra tagseg[heic]. Install it, or run `pip install pillow-heif`."
    return "not a photo, or its header is damaged. Save it again as JPEG or PNG."


def within_limit(size: tuple[int, int], name: str) -> tuple[int, int]:
    if size[0] * size[1] > MAX_PIXELS:
        raise _too_large(f"{name} ({size[0]} x {size[1]})")
    if not min(size):
        raise PhotoError(f"{name}: it has no pixels.")
    return size


def _too_large(name: str) -> PhotoError:
    return PhotoError(f"{name}: larger than the limit of {MAX_PIXELS // 10**6} megapixels. Shrink it, or cut it up.")
