"""TIFFs that are more than a picture: deep or floating samples, any number of bands, and pixels with no data."""

import math
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from tagseg.errors import BandsError, PhotoError
from tagseg.io.bands import band_indices, spelled
from tagseg.io.opening import MAX_PIXELS, TURNS
from tagseg.io.pixels import Picture, from_samples
from tagseg.types import Array, Bands

MOST_LOOSE_BANDS = 16
"""A stack whose last axis is no longer than this, and its shortest, was a (height, width, bands) array."""
_GREYS = PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE
_ALPHAS = EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA
_ORIENTATION, _METADATA, _NO_DATA = 274, 42112, 42113
_GEO_TAGS = 33550, 33922, 34264, 34735
_BAND_NAME = re.compile(r'<Item [^>]*sample="(\d+)"[^>]*role="(?:colorinterp|description)"[^>]*>\s*(\w+)\s*<')
"""In GDAL's metadata."""


class Tiff:
    """The first picture of an open file, with all its bands, whether they are samples or pages."""

    def __init__(self, file: TiffFile, name: str, bands: Bands = ()) -> None:
        self.file, self.name, self.bands = file, name, bands
        self.page: TiffPage = file.pages.first
        self.orientation = self.page.tags.valueof(_ORIENTATION, 1)
        self.size, self.count = (self.page.imagewidth, self.page.imagelength), self.page.samplesperpixel
        self._pages, self._loose = [0], False
        """The pages that hold the bands, and whether each page is instead one row of all of them."""
        # Each file of an OME set describes the whole set, whose first picture is another file's.
        several = len(set(re.findall('FileName="([^"]*)"', file.ome_metadata or ""))) > 1
        if self.count == 1 and not several and (bands or file.is_ome or file.is_imagej or file.is_shaped):
            self._find_bands_in_pages()

    def _find_bands_in_pages(self) -> None:
        series = self.file.series[0]
        axes, shape = series.axes, series.shape
        if axes == "QYX" and shape[2] <= MOST_LOOSE_BANDS < min(shape[:2]):
            self.size, self.count, self._loose = (shape[1], shape[0]), shape[2], True
        elif axes.endswith("YX") and ("C" in axes or (self.bands and len(axes) == 3)):
            at = max(axes.find("C"), 0)
            self.count = shape[at]
            self._pages = [k * math.prod(shape[at + 1 : -2]) for k in range(self.count)]

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.size[::-1] if self.orientation in range(5, 9) else self.size

    @property
    def is_picture(self) -> bool:
        """Whether it is what any viewer shows, which Pillow reads: a palette or inks, or plain 8-bit grey or RGB."""
        page = self.page
        if page.bitspersample in range(8) or not (self._rgb or page.photometric in _GREYS):
            return True
        plain = page.dtype == np.uint8 and self.count == (3 if self._rgb else 1)
        usual = page.compression <= COMPRESSION.DEFLATE  # Later numbers are such as LERC and JPEG 2000.
        return plain and usual and not self.bands and self._fill is None and not self._geo

    @property
    def _rgb(self) -> bool:
        coded = self.page.photometric == PHOTOMETRIC.YCBCR and self.page.compression == COMPRESSION.JPEG
        return coded or self.page.photometric == PHOTOMETRIC.RGB

    @property
    def _geo(self) -> bool:
        return any(tag in self.page.tags for tag in _GEO_TAGS)

    @property
    def _fill(self) -> float | None:
        """The value that is declared to mean no data."""
        with suppress(ValueError):
            return float(str(self.page.tags.valueof(_NO_DATA)).replace(",", "."))
        return None

    def read(self) -> Picture:
        planes = self._planes()
        alpha = self._alpha(planes)
        bands, notes = (self.bands, ()) if self.bands else self._own_bands(self.count - (alpha is not None))
        indices = band_indices(bands, self.count, self.name)
        samples = np.dstack([self._plane(planes, index) for index in indices])
        no_data = self._no_data(samples)
        if alpha is not None and self.count - 1 in indices:
            alpha = None
        elif alpha is not None and self._geo:  # It marks what the survey covered.
            no_data, alpha = no_data | (alpha == 0), None
        elif alpha is not None and self.page.extrasamples[-1:] == (EXTRASAMPLE.ASSOCALPHA,):
            straight = samples * (np.float32(alpha.max()) / np.where(alpha > 0, alpha, 1))[..., None]
            samples = np.minimum(straight, max(samples.max(), alpha.max())).astype(samples.dtype)
        inverted = self.page.photometric == PHOTOMETRIC.MINISWHITE
        picture = from_samples(samples, alpha=alpha, no_data=no_data, inverted=inverted)
        return replace(picture, notes=notes + picture.notes).turned(TURNS.get(self.orientation))

    def _planes(self) -> list[Array]:
        """The bands that the first page holds."""
        if math.prod(self.size) * self.page.imagedepth * self.count // len(self._pages) > 4 * MAX_PIXELS:
            raise PhotoError(f"{self.name}: its {self.count} bands are too large to read. Save only those you need.")
        if self._loose:
            return list(self.file.asarray(series=0).transpose(2, 0, 1))
        apart = self.page.asarray(squeeze=False, maxworkers=1)[:, 0]
        return [plane[..., k] for plane in apart for k in range(plane.shape[2])]

    def _plane(self, planes: list[Array], index: int) -> Array:
        if len(self._pages) > 1:
            return self.file.asarray(key=self._pages[index], series=0, maxworkers=1).reshape(self.size[::-1])
        return planes[index]

    def _alpha(self, planes: list[Array]) -> Array | None:
        """The last band, if it is declared to be opacity and looks it: tools declare near-infrared so by default."""
        extra = self.page.extrasamples
        if not (extra[-1] in _ALPHAS if extra else self._rgb and self.count == 4):
            return None
        last = planes[-1]
        return last if np.count_nonzero((last == 0) | (last == last.max())) >= last.size / 2 else None

    def _own_bands(self, count: int) -> tuple[Bands, tuple[str, ...]]:
        """The bands that are plainly meant, of the `count` that are not opacity, and what to say of them."""
        named = {name.lower(): int(k) + 1 for k, name in _BAND_NAME.findall(self.page.tags.valueof(_METADATA, ""))}
        if named.keys() >= {"red", "green", "blue"}:
            bands = named["red"], named["green"], named["blue"]
            return bands, (f"bands {spelled(bands)} are read, which are named red, green and blue",)
        if count == 1:
            return (1,), ()
        if count == 3 and self._rgb:
            return (1, 2, 3), ()
        if count == 3 or (self._rgb and set(self.page.extrasamples).isdisjoint(_ALPHAS) and self.page.extrasamples):
            return (1, 2, 3), ("bands 1,2,3 are read as red, green and blue, unless --bands chooses others",)
        ways = "--bands 1,2,3 if it starts with red, or 3,2,1 if with blue" if count > 2 else "--bands 1,2 for both"
        raise BandsError(
            f"{self.name}: it has {count} bands, and does not say which to show. "
            f"Choose up to three, as in {ways}, or one for grey."
        )

    def _no_data(self, samples: Array) -> Array:
        no_data = np.zeros(samples.shape[:2], bool)
        if (fill := self._fill) is not None and math.isfinite(fill):
            slack = np.float64(abs(fill) / 1e6 * (samples.dtype.kind == "f"))  # The tag's text is often rounded.
            filled = (samples >= fill - slack) & (samples <= fill + slack)
            # A real colour may well be 0 or 255 in one of its bands.
            no_data |= filled.all(2) if fill == 0 or samples.dtype.itemsize == 1 else filled.any(2)
        if self._geo:
            for page in self.file.pages:
                if isinstance(page, TiffPage) and page.is_mask and page.shape == no_data.shape:
                    no_data |= page.asarray() == 0
        return no_data
