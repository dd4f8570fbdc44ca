"""What one mask's file holds, before it is known what that means."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO

import numpy as np
from PIL import Image

from tagseg.io.opening import MAX_PIXELS, TIFF_STARTS
from tagseg.io.rle import run_starts
from tagseg.io.truth.files import File
from tagseg.io.truth.legend import GREY, VOID_COLOUR, WHITE, Legend
from tagseg.types import Array

FORMATS = ("PNG", "JPEG", "TIFF", "GIF", "BMP", "WEBP", "PPM")
NOISE = 32
"""How far compression moves a flat colour, in each channel."""
FEW_COLOURS = 32
"""What has more is a photo, or was smoothed."""


@dataclass(frozen=True, eq=False)
class Drawing:
    values: Array
    """(height, width) grey values, places in a palette, or colours."""
    colours: Mapping[int, int]
    """For each value that occurs, the 0xRRGGBB that it is shown in."""
    numbered: bool = False
    """Whether the values can be labels' numbers."""
    palette: bool = False

    @classmethod
    def of_colours(cls, values: Array) -> "Drawing":
        return cls(values, {colour: colour for colour in _distinct(values)})

    @classmethod
    def of_greys(cls, values: Array) -> "Drawing":
        shown = {v: WHITE if v == 65535 else v * GREY if v < 256 else -v for v in _distinct(values)}
        return cls(values, shown, numbered=True)

    @property
    def ink(self) -> int | None:
        """If one thing is drawn on nothing, its value or colour, or `WHITE`. 0 if nothing is drawn."""
        shown = set(self.colours.values())
        if WHITE in shown and shown <= {0, WHITE}:
            return WHITE
        drawn = set(self.colours) - {0}
        return None if len(drawn) > 1 or VOID_COLOUR in shown else max(drawn, default=0)

    def inked(self) -> Array:
        """(height, width) bool, if there is an `ink`."""
        if self.ink == WHITE:
            return np.isin(self.values, [value for value, colour in self.colours.items() if colour])
        return self.values != 0

    def fits_numbers(self, legend: Legend | None) -> bool:
        if not (legend and self.numbered):
            return False
        return all(0 <= value < len(legend.labels) for value in self.colours.keys() - legend.voids)

    def fits_colours(self, legend: Legend | None) -> bool:
        return bool(legend and legend.colours and legend.colours.keys() >= set(self.colours.values()))

    def mapped(self, table: Mapping[int, int], dtype: type = np.int16) -> Array:
        """(height, width) with each value looked up."""
        starts = run_starts(self.values.ravel())
        found, which = np.unique(self.values.ravel()[starts], return_inverse=True)
        runs: Array = np.array([table[value] for value in found.tolist()], dtype)[which]
        return np.repeat(runs, np.diff(starts, append=self.values.size)).reshape(self.values.shape)


def read_drawing(file: File, legend: Legend | None) -> Drawing:
    """What is transparent is black, and black and white that were smoothed or compressed are sharp again."""
    with file.open() as stream:
        image = _decoded(stream)
    drawing, lossy = _as_stored(image, legend), image.format in ("JPEG", "MPO")
    if not lossy and (drawing.ink is not None or drawing.fits_numbers(legend) or drawing.fits_colours(legend)):
        return drawing
    rgb = _unpacked(drawing.mapped(drawing.colours, np.int64))
    if np.ptp(rgb, 2).max() <= NOISE and _is_two_tone(grey := rgb[..., 1], lossy=lossy):
        return Drawing.of_colours((grey > 127) * np.int32(WHITE))
    if lossy and legend and legend.colours and (snapped := _snapped(drawing, legend.colours)):
        return snapped
    return Drawing.of_colours(_packed(rgb)) if lossy else drawing


def _decoded(stream: IO[bytes]) -> Image.Image:
    start = stream.read(4)
    stream.seek(0)
    if start in TIFF_STARTS:
        from tifffile import TiffFile

        with TiffFile(stream) as tiff:
            page = tiff.pages.first
            # NumPy's default depth, which Pillow does not read.
            if page.bitspersample == 64 and page.ndim == 2 and page.size <= MAX_PIXELS:
                return Image.fromarray(page.asarray().astype(np.float32))
    with Image.open(stream, formats=FORMATS) as image:
        image.load()
    return image


def _as_stored(image: Image.Image, legend: Legend | None) -> Drawing:
    if image.mode in ("1", "P"):
        values = np.asarray(image).astype(np.uint8)
        table = [0, 0, 0, 255, 255, 255] if image.mode == "1" else image.getpalette()
        palette = _packed(np.resize(np.array(table, np.uint8), (256, 3)))
        drawing = Drawing(values, {v: int(palette[v]) for v in _distinct(values)}, numbered=True, palette=True)
        if not image.has_transparency_data:
            return drawing
        # Hiding the background changes no number.
        if (
            drawing.fits_numbers(legend)
            and np.isin(values[np.asarray(image.convert("RGBA"))[..., 3] == 0], (0, 255)).all()
        ):
            return drawing
    elif len(image.getbands()) == 1:
        values = np.asarray(image)
        if values.dtype.kind == "f":
            values = np.nan_to_num(values)
            values = np.rint(values * (255 if (values % 1).any() else 1)).astype(np.int32)
        return Drawing.of_greys(values)
    rgba = np.asarray(image.convert("RGBA"))
    colours, alpha = _packed(rgba), rgba[..., 3]
    if (shown := alpha > alpha.max() // 2).all():
        return _grey_or_colour(colours)
    drawing = _grey_or_colour(np.where(shown, colours, 0))
    named = drawing.fits_numbers(legend) or drawing.fits_colours(legend)
    if drawing.ink == 0 or (len(drawing.colours) > FEW_COLOURS and not named):  # Only the alpha channel says where.
        return Drawing.of_colours(shown * np.int32(WHITE)) if shown.any() else drawing
    return drawing


def _grey_or_colour(colours: Array) -> Drawing:
    drawing = Drawing.of_colours(colours)
    return drawing if any(colour % GREY for colour in drawing.colours) else Drawing.of_greys(colours & 255)


def _is_two_tone(grey: Array, *, lossy: bool) -> bool:
    """Whether the greys between black and white are only edges and noise, and nowhere an area of their own."""
    shades, middle = _distinct(grey), (grey >= NOISE) & (grey <= 255 - NOISE)
    if shades[-1] < 128:
        return shades == [0]
    if not (lossy or middle.any() or len(shades) > 8):
        return False
    between = middle if lossy else (grey > 2) & (grey < 253) if len(shades) > 8 else (grey > 0) & (grey < 255)
    steps = np.maximum(*(np.abs(grey[1:, 1:].astype(np.int16) - beside) for beside in (grey[:-1, 1:], grey[1:, :-1])))
    flat = between[1:, 1:] & (steps <= lossy * NOISE // 3)
    return bool(middle.mean() < 1 / 3 and flat.sum() <= between.sum() / 3)


def _snapped(drawing: Drawing, named: Mapping[int, int]) -> Drawing | None:
    """With each colour replaced by the nearest that is named, if most pixels are near one."""
    found, choices = _unpacked(np.array(list(drawing.colours.values()))), np.array([k for k in named if named[k] >= 0])
    nearest, distance = np.zeros(len(found), np.int32), np.full(len(found), 256)
    for colour in choices:
        apart = np.abs(found.astype(int) - _unpacked(colour)).max(1)
        nearest[apart < distance], distance = colour, np.minimum(apart, distance)
    if drawing.mapped(dict(zip(drawing.colours, distance <= 2 * NOISE, strict=True))).mean() < 0.9:
        return None
    return Drawing.of_colours(drawing.mapped(dict(zip(drawing.colours, nearest, strict=True)), np.int32))


def _distinct(values: Array) -> list[int]:
    return np.unique(values.ravel()[run_starts(values.ravel())]).tolist()


def _packed(rgb: Array) -> Array:
    return rgb[..., 0].astype(np.int32) << 16 | rgb[..., 1].astype(np.int32) << 8 | rgb[..., 2]


def _unpacked(colours: Array) -> Array:
    return np.stack([(colours >> shift).astype(np.uint8) for shift in (16, 8, 0)], -1)
