"""Which sample values are black and white, in a photo that has more than 8 bits."""

from dataclasses import dataclass

import numpy as np

from tagseg.types import Array

DEPTHS = (8, 10, 12, 14, 16)
"""The bits that cameras fill in a 16-bit sample."""
OVERSHOOT = 0.25
"""Resampling and sharpening leave a few floats this share outside their range. Such values are clipped."""
NARROW = 1 / 8
"""Values that fill this share of their range are stretched over all of it. The stretch fades out by twice this share,
so that like photos look alike."""
TAIL = 0.005
"""The share of the samples, at each end, that may be faults of the sensor."""
SURVEYED = 1 << 18
"""About this many pixels of a large photo decide its levels."""


@dataclass(frozen=True, slots=True)
class Levels:
    black: float
    white: float
    stretched: bool = False
    """Whether they come from the photo's own extremes, and not from its depth."""

    def apply(self, samples: Array) -> Array:
        """The samples as uint8. NaN is black."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.subtract(samples, self.black, dtype=np.result_type(samples.dtype, np.float32))
            values *= 255 / (self.white - self.black or 1)
        return np.rint(np.fmin(np.fmax(values, 0, out=values), 255, out=values), out=values).astype(np.uint8)


def find_levels(samples: Array, hidden: Array | None = None) -> Levels:
    """For (height, width, bands) samples, less the pixels that are `hidden`. All bands share them, so colours hold."""
    shown = samples.shape[0] * samples.shape[1] - (0 if hidden is None else np.count_nonzero(hidden))
    step = max(int((shown / SURVEYED) ** 0.5), 1)
    grid = samples[::step, ::step].astype(np.float64)
    if hidden is not None:
        grid[hidden[::step, ::step]] = np.nan
    if not (values := grid[np.isfinite(grid)]).size:
        return Levels(0, 255)
    low, high = _extremes(grid, values)
    values = values[(values >= low) & (values <= high)]
    if (white := _depth(values, floating=samples.dtype.kind in "bf")) is None:
        return Levels(low, high, stretched=True)
    shades = values * (255 / white)
    # A photo that was widened from 8 bits is as dark or as flat as it looks.
    if np.abs(shades - np.rint(shades)).max() < 1e-3 < np.ptp(shades) or low == high:
        return Levels(0, white)
    stretch = float(np.clip(2 - (high - low) / (white * NARROW), 0, 1))
    return Levels(stretch * low, white + stretch * (high - white), stretch > 0)


def _depth(values: Array, *, floating: bool) -> int | None:
    """The white of the least usual range that holds the values, if any does."""
    high = values.max()
    whites = [2**depth - 1 for depth in DEPTHS if high < 2**depth]
    if floating:
        whites = [1, 255, *whites]
    elif whites and high > 255 and (factor := _widened_by(values)):
        whites = [255 * factor]
    for white in whites:
        outside = (values < -white / 50) | (values > white * 1.02)
        if values.min() >= -OVERSHOOT * high and high <= white * (1 + OVERSHOOT) and outside.mean() < OVERSHOOT / 2:
            return white
    return None


def _widened_by(values: Array) -> int | None:
    """The whole number that 8-bit values were multiplied by to give these, if they were."""
    factor = int(np.gcd.reduce(values.astype(np.int64)))
    if factor % 257 == 0:
        return 257
    # A few values can share a factor by chance.
    return factor if values.max() / 255 <= factor < 257 and len(np.unique(values)) > 4 else None


def _extremes(grid: Array, values: Array) -> tuple[float, float]:
    """The least and greatest of the grid's finite values, less hot and dead pixels and a fill that is not declared.

    Those lie further from the bulk than it is wide, and are one pixel thick or all of one value.
    """
    least, greatest = values.min(), values.max()
    inner = values[(values > least) & (values < greatest)]
    low, high = np.quantile(inner, [TAIL, 1 - TAIL], method="nearest") if inner.size else (0, 0)
    if low == high:
        return float(least), float(greatest)
    grid = np.where((grid > least) & (grid < greatest), grid, np.nan)
    corners = grid[:-1, :-1], grid[1:, :-1], grid[:-1, 1:], grid[1:, 1:]
    low = np.fmin.reduce(np.maximum.reduce(corners), None, initial=low)
    high = np.fmax.reduce(np.minimum.reduce(corners), None, initial=high)
    kept = values[(values >= 2 * low - high) & (values <= 2 * high - low)]
    return float(kept.min()), float(kept.max())
