"""The connected parts of one class's mask. Things that touch are one part."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, hypot, sqrt
from typing import Any

import numpy as np
from scipy import ndimage
from skimage.measure import label, regionprops
from skimage.morphology import skeletonize

from tagseg.types import Array, Box

SPECK = 1e-4
"""A part that covers less of the photo does not count."""
GAP = 0.02
"""How far a thin part reaches for its neighbours, as a share of the square root of the photo's area."""
THIN = 8
"""A part is thin if the square on its box's diagonal is this many times its area, as for a bar of 8 by 1."""
CELLS = 1 << 20
"""Larger masks are joined and measured in square cells, so as to have at most this many."""


@dataclass(frozen=True, eq=False)
class Part:
    box: Box
    image: Array
    """Its pixels within the box, as bools."""
    pixels: int
    centre: tuple[float, float]
    """The mean x and y of its pixels."""
    _cells: Any
    """scikit-image's properties of the cells that it touches."""
    _step: int
    """A cell's side, in pixels."""

    def length_and_width(self) -> tuple[float, float]:
        """In pixels: a thin part's centre line and mean width, or else the axes of the ellipse with its moments."""
        cells, pixels = self._cells, self.pixels
        if not _is_thin(self.image.shape, pixels):
            return max(cells.axis_major_length * self._step, 1), max(cells.axis_minor_length * self._step, 1)
        line = _line_length(skeletonize(cells.image)) * self._step
        length = (line + sqrt(line**2 + 4 * pixels)) / 2  # A skeleton stops half a width short of each end.
        return length, pixels / length


def find_parts(own: Array) -> Iterator[Part]:
    """The parts of a (height, width) bool mask from the top down, without specks."""
    if not own.any():
        return
    least, step = SPECK * own.size, ceil(sqrt(own.size / CELLS))
    reach = round(GAP * sqrt(own.size) / step)
    left, top, own = _trimmed(own)
    cells = own
    for axis in (0, 1) * (step > 1):
        cells = np.logical_or.reduceat(cells, np.arange(0, cells.shape[axis], step), axis)
    numbers = _joined(cells, reach)
    numbers[cells] *= (np.bincount(numbers[cells]) * step**2 >= least)[numbers[cells]]
    for region in regionprops(numbers):
        upper, first, lower, last = (step * at for at in region.bbox)
        within = own[upper:lower, first:last]
        image = within & region.image.repeat(step, 0).repeat(step, 1)[: len(within), : within.shape[1]]
        if (pixels := int(np.count_nonzero(image))) >= least:
            x, y, image = _trimmed(image)
            x, y = x + left + first, y + top + upper
            across, down = (int(sums @ np.arange(len(sums))) / pixels for sums in (image.sum(0), image.sum(1)))
            yield Part((x, y, x + image.shape[1], y + len(image)), image, pixels, (x + across, y + down), region, step)


def _trimmed(own: Array) -> tuple[int, int, Array]:
    """The left, the top and the inside of the box round what is true."""
    columns, rows = (np.flatnonzero(own.any(axis)) for axis in (0, 1))
    return int(columns[0]), int(rows[0]), own[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def _is_thin(shape: tuple[int, ...], area: int) -> bool:
    return hypot(*shape) ** 2 >= THIN * area


def _joined(cells: Array, reach: int) -> Array:
    """Numbers the parts. Only thin ones bridge gaps: two spots side by side are two, and a broken crack is one."""
    numbers, count = label(cells, return_num=True)
    if count < 2:
        return numbers
    shapes = ((rows.stop - rows.start, columns.stop - columns.start) for rows, columns in ndimage.find_objects(numbers))
    thin = np.array([False, *map(_is_thin, shapes, np.bincount(numbers[cells])[1:].tolist())])
    if not thin.any():
        return numbers
    return label(cells | ndimage.maximum_filter(thin[numbers], 2 * reach + 1)) * cells


def _line_length(line: Array) -> float:
    """The steps between a skeleton's neighbouring pixels, with no diagonal one where two straight ones lead."""
    line = np.pad(line, (0, 1))
    here, right, below, across = line[:-1, :-1], line[:-1, 1:], line[1:, :-1], line[1:, 1:]
    diagonal = (here & across & ~right & ~below) | (right & below & ~here & ~across)
    return float((here & right).sum() + (here & below).sum() + sqrt(2) * diagonal.sum())
