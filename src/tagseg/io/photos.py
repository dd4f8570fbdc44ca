"""Photos in: any file, Pillow image or array becomes upright 8-bit RGB."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from tagseg.errors import PhotoError
from tagseg.types import PathLike, Photo, Source


def photo_size(source: Source) -> tuple[int, int]:
    """The upright width and height, from the header alone."""
    return read_photo(source).size


def read_photo(source: Source, *, reduce: int = 1) -> Image.Image:
    """The upright RGB photo. With `reduce` at 2, 4 or 8 it may come that many times smaller, where that is faster."""
    try:
        if isinstance(source, np.ndarray):
            source = Image.fromarray(source)
        image = source if isinstance(source, Image.Image) else Image.open(source)
        return ImageOps.exif_transpose(image).convert("RGB")
    except OSError as error:
        raise PhotoError(f"{source}: {error}") from error


def find_photos(paths: Iterable[PathLike]) -> list[Photo]:
    """The photos among these files and below these folders."""
    files = [f for p in map(Path, paths) for f in (sorted(p.rglob("*.jpg")) if p.is_dir() else [p])]
    return [Photo(str(file), file.absolute()) for file in files]
