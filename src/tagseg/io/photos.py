"""Photos in: any file, Pillow image or array becomes upright 8-bit RGB."""

import hashlib
import logging
import os
import stat
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from tagseg.errors import PhotoError
from tagseg.io.output import MANIFEST
from tagseg.io.pixels import array_size, deep_colour, from_array, has_deep_colour, to_rgb
from tagseg.types import PathLike, Photo, Source

log = logging.getLogger("tagseg")

MAX_PIXELS = 250_000_000
"""Phones take photos of up to 200 megapixels."""
PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif"}
    | {".heic", ".heif", ".hif", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm"}
)
"""In lower case. They pick photos out of a folder; a file's content decides how it is read."""
SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, IndexError, TypeError, struct.error)
"""What Pillow's decoders raise on a broken file."""

# Pillow's own limit is lower, and can be set only for the whole process.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def photo_size(source: Source) -> tuple[int, int]:
    """The upright width and height, from the header alone."""
    if isinstance(source, np.ndarray):
        return _within_limit(array_size(source), "The array")
    with open_photo(source) as image:
        return image.size[::-1] if orientation(image) >= 5 else image.size


def photo_digest(path: PathLike) -> str:
    """A hash of the file's content."""
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError as error:
        raise PhotoError(f"{path}: {error.strerror}") from error


def read_photo(source: Source, *, reduce: int = 1) -> Image.Image:
    """The upright RGB photo. With `reduce` at 2, 4 or 8 it may come that many times smaller, where that is faster."""
    if isinstance(source, np.ndarray):
        photo_size(source)
        return to_rgb(from_array(source))
    with open_photo(source) as image:
        turn = _TURNS.get(orientation(image))
        if image is source or not isinstance(image, ImageFile.ImageFile):
            image = image.copy()
        elif has_deep_colour(image):
            with Image.open(image.filename) as twin:
                image = deep_colour(image, twin)
        else:
            if reduce > 1:
                image.draft(None, (max(image.width // reduce, 1), max(image.height // reduce, 1)))
            image.load()
        image = to_rgb(image)
        # A plain image with no metadata, so that nothing can turn it a second time.
        image = image.copy() if turn is None else image.transpose(turn)
        image.info = {}
        return image


@contextmanager
def open_photo(source: PathLike | Image.Image) -> Iterator[Image.Image]:
    """The photo as it is stored, not yet decoded. A failure to decode it inside the block becomes a `PhotoError`."""
    if not isinstance(source, str | os.PathLike | Image.Image):
        raise PhotoError(f"A photo is a path, a Pillow image or a NumPy array, not {type(source).__name__}.")
    name = (getattr(source, "filename", "") or "The image") if isinstance(source, Image.Image) else os.fspath(source)
    try:
        if isinstance(source, Image.Image):
            _within_limit(source.size, name)
            if isinstance(source, ImageFile.ImageFile) and source.tile and not source.fp:
                raise PhotoError(f"{name}: the image was closed before it was read. Pass its path, or keep it open.")
            source.load()
            yield source
            return
        status = Path(source).stat()
        if not stat.S_ISREG(status.st_mode):
            raise PhotoError(f"{name}: not a file. Name a photo.")
        if not status.st_size:
            raise PhotoError(f"{name}: the file is empty. Copy it again.")
        with Image.open(name, formats=_formats()) as image:
            _within_limit(image.size, name)
            yield image
    except FileNotFoundError as error:
        raise PhotoError(f"{name}: the file is missing. Check its path.") from error
    except UnidentifiedImageError as error:
        raise PhotoError(f"{name}: {_why_unknown(Path(name))}") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise _too_large(name) from error
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or f"the file is truncated or damaged ({error}). Copy it again"
        raise PhotoError(f"{name}: {cause}.") from error


def orientation(image: Image.Image) -> int:
    """The EXIF orientation, 1 to 8, that is still to be applied."""
    if image.format == "TIFF":  # Pillow turns these itself.
        return 1
    try:
        value = Image.Image.getexif(image).get(ExifTags.Base.Orientation)  # PNG's own method decodes the pixels.
    except _DAMAGE:
        return 1
    return int(value) if value in _TURNS else 1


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
    with path.open("rb") as file:
        head = file.read(12)
    if head[4:8] == b"ftyp" and head[8:] in _HEIC_BRANDS and "HEIF" not in _formats():
        return "HEIC photos need the extra tagseg[heic]. Install it, or run `pip install pillow-heif`."
    return "not a photo, or its header is damaged. Save it again as JPEG or PNG."


def _within_limit(size: tuple[int, int], name: str) -> tuple[int, int]:
    if size[0] * size[1] > MAX_PIXELS:
        raise _too_large(f"{name} ({size[0]} x {size[1]})")
    if not min(size):
        raise PhotoError(f"{name}: it has no pixels.")
    return size


def _too_large(name: str) -> PhotoError:
    return PhotoError(f"{name}: larger than the limit of {MAX_PIXELS // 10**6} megapixels. Shrink it, or cut it up.")


def find_photos(paths: Iterable[PathLike]) -> list[Photo]:
    """The photos among these files and below these folders, each once. A file that is named counts, whatever it is."""
    found: dict[Path, Photo] = {}
    for path in map(Path, paths):
        for file in walk_photos(path) if path.is_dir() else [path]:
            absolute = file.parent.resolve() / file.name if ".." in file.parts else file.absolute()
            found.setdefault(absolute, Photo(str(file), absolute))
    return list(found.values())


def walk_photos(folder: PathLike) -> Iterator[Path]:
    """The photos below a folder, sorted. Hidden names, system folders and tagseg's own output are passed over."""
    followed: set[Path] = set()

    def walk(here: Path, real: Path) -> Iterator[Path]:
        try:
            entries = sorted(os.scandir(here), key=lambda entry: entry.name)
        except OSError as error:
            log.warning("Skipped the folder %s: %s.", here, error.strerror)
            return
        for entry in entries:
            if entry.name.startswith(".") or entry.name in SYSTEM_FOLDERS:
                continue
            path = here / entry.name
            # Unlike the methods of `entry`, these answer False for a link to itself and for a closed folder.
            if not (os.path.isdir(path) if entry.is_symlink() else entry.is_dir()):  # noqa: PTH112
                if path.suffix.lower() in PHOTO_SUFFIXES:
                    yield path
            elif os.path.exists(path / MANIFEST):  # noqa: PTH110
                continue
            elif not entry.is_symlink():
                yield from walk(path, real / entry.name)
            elif real / entry.name not in followed and not real.is_relative_to(target := path.resolve()):
                followed.add(real / entry.name)
                yield from walk(path, target)

    return walk(Path(folder), Path(folder).resolve())
