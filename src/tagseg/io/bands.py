"""Choosing which bands of a photo are shown as red, green and blue."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tagseg.errors import PhotoError, TagsegError
from tagseg.io.opening import is_tiff
from tagseg.types import BandChoice, Bands, Photo

log = logging.getLogger("tagseg")


def parse_bands(given: BandChoice) -> Bands:
    """From `4,3,2`, `4 3 2`, or the numbers themselves. None chooses no bands."""
    if given is None:
        return ()
    text = " ".join(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else str(given)
    numbers = re.split(r"[\s,;]+", text.strip())
    if not 1 <= len(numbers) <= 3 or not all(re.fullmatch(r"0*[1-9][0-9]{0,5}", number) for number in numbers):
        raise TagsegError(
            f"--bands is {given!r}. Give red, green and blue, counted from 1, as in 4,3,2, or one band for grey."
        )
    return tuple(map(int, numbers))


def spelled(bands: Bands, between: str = ",") -> str:
    return between.join(map(str, bands))


def with_bands(photos: Sequence[Photo], bands: Bands) -> Sequence[Photo]:
    """The photos, of which the TIFFs are to be read with these bands."""
    if not bands:
        return photos
    tiffs = [is_tiff(photo.path) for photo in photos]
    if not any(tiffs):
        log.warning("Bands %s are chosen only in TIFFs, so these photos are read as they look.", spelled(bands))
    return [replace(photo, bands=bands) if tiff else photo for photo, tiff in zip(photos, tiffs, strict=True)]


def band_indices(bands: Bands, count: int, name: str) -> list[int]:
    """Those of one grey or three colour channels, among a photo's `count`. Two bands are magenta and green."""
    if max(bands) > count:
        raise PhotoError(
            f"{name}: it has no band {max(bands)}, only {count}, and the bands to read are {spelled(bands)}. "
            "Choose others with --bands."
        )
    return [band - 1 for band in (*bands, *bands[:1] * (len(bands) == 2))]
