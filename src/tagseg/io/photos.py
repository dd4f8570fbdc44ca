"""Photos in: any file, Pillow image or array becomes upright 8-bit RGB."""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageFile

from tagseg.errors import PhotoError
from tagseg.io.jpeg import checked_jpeg
from tagseg.io.opening import TURNS, is_deep_png, is_tiff, naming_faults, open_photo, orientation, within_limit
from tagseg.io.output import MANIFEST
from tagseg.io.pixels import Picture, array_size, from_array, from_image
from tagseg.types import Array, Banded, Bands, PathLike, Photo, Source

if TYPE_CHECKING:
    from tagseg.io.tiff import Tiff

log = logging.getLogger("tagseg")

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif"}
    | {".heic", ".heif", ".hif", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm"}
)
"""In lower case. They pick photos out of a folder; a file's content decides how it is read."""
SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})


def photo_size(source: Source) -> tuple[int, int]:
    """The upright width and height, from the header alone."""
    source, bands = unpacked(source)
    if isinstance(source, np.ndarray):
        return within_limit(array_size(source, bands), "The array")
    with open_tiff(source, bands) as tiff:
        if tiff:
            return tiff.upright_size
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
    return read_picture(source, reduce=reduce).image


def read_picture(source: Source, *, reduce: int = 1) -> Picture:
    """`read_photo`, with the pixels that hold no data and what was decided in reading it."""
    source, bands = unpacked(source)
    if isinstance(source, np.ndarray):
        within_limit(array_size(source, bands), "The array")
        return from_array(source, bands)
    with open_tiff(source, bands) as tiff:
        if tiff:
            return tiff.read()
    with open_photo(source) as image:
        turn = TURNS.get(orientation(image))
        picture = from_image(image.copy()) if isinstance(source, Image.Image) else _decode(image, source, reduce)
        picture = picture.turned(turn)
        # A plain image with no metadata, so that nothing can turn it a second time.
        plain = picture.image.copy() if isinstance(picture.image, ImageFile.ImageFile) else picture.image
        plain.info = {}
        return replace(picture, image=plain)


@contextmanager
def open_tiff(source: object, bands: Bands) -> Iterator["Tiff | None"]:
    """The source, if it is the path of a TIFF that is more than a picture."""
    if not is_tiff(source):
        yield None
        return
    from tifffile import TiffFile  # Slow to load, and most sets have no TIFF.

    from tagseg.io.tiff import Tiff

    with naming_faults(name := os.fspath(source)), TiffFile(name) as file:
        tiff = Tiff(file, name, bands)
        within_limit(tiff.size, name)
        yield None if tiff.is_picture else tiff


def _decode(image: Image.Image, path: PathLike, reduce: int) -> Picture:
    if image.format == "PNG" and is_deep_png(path):
        from imagecodecs import png_decode  # Pillow keeps only the high bytes of colour.

        return from_array(png_decode(Path(path).read_bytes()))
    if image.format in ("JPEG", "MPO"):
        image = Image.open(BytesIO(checked_jpeg(Path(path).read_bytes())), formats=["JPEG"])
    if reduce > 1:
        image.draft(None, (max(image.width // reduce, 1), max(image.height // reduce, 1)))
    image.load()
    return from_image(image)


def unpacked(source: Source) -> tuple[PathLike | Image.Image | Array, Bands]:
    """The photo itself, and the bands that were chosen for it."""
    if not isinstance(source, Banded):
        return source, ()
    photo = source.source
    return np.asarray(photo) if isinstance(photo, Image.Image) and photo.format == "TIFF" else photo, source.bands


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
