"""The fully connected CRF of Krähenbühl and Koltun (2011), by mean field."""

import numpy as np
from scipy import ndimage

from tagseg.ops.compiled import kernel
from tagseg.ops.lattice import Lattice
from tagseg.types import Array

FLOOR = 1e-8
REACH = 3
"""The smoothness kernel is cut off at this many deviations."""
WIDE = 9
"""From this radius on, the smoothed values of every second row are the mean of its neighbours'."""
BAND = 1 << 17
"""Floats that go through all steps of an update together, while they are in the cache."""


def dense_crf(
    pixels: Array,
    probabilities: Array,
    *,
    iterations: int = 5,
    appearance_weight: float = 10.0,
    appearance_sigma: float = 80.0,
    colour_sigma: float = 13.0,
    smoothness_weight: float = 3.0,
    smoothness_sigma: float = 3.0,
) -> Array:
    """(labels, height, width) float32 marginals from probabilities of that shape and (height, width, 3) RGB in 0..255.

    Potts terms join each pair of pixels: the appearance kernel by position and colour, the smoothness kernel by
    position alone. Both are normalised symmetrically, so the settings mean what they do in the authors' library.
    """
    labels, height, width = probabilities.shape
    if pixels.shape != (height, width, 3):
        raise ValueError(f"Pixels of shape {pixels.shape} do not fit probabilities of shape {probabilities.shape}.")
    if min(appearance_sigma, colour_sigma, smoothness_sigma) <= 0:
        raise ValueError("The kernels' deviations must be above 0.")
    features = np.empty((5, height, width), np.float32)
    features[0], features[1] = np.arange(width) / appearance_sigma, np.arange(height)[:, None] / appearance_sigma
    np.divide(pixels.transpose(2, 0, 1), np.float32(colour_sigma), out=features[2:])
    lattice = Lattice(features.reshape(5, -1), labels)
    radius = min(int(np.ceil(REACH * smoothness_sigma)), max(height, width))
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1, dtype=np.float32) / np.float32(smoothness_sigma)) ** 2)
    down, across = (ndimage.correlate1d(np.ones(n, np.float32), taps, mode="constant") ** -0.5 for n in (height, width))
    across = np.repeat(across * np.float32(smoothness_weight**0.5), labels)

    rows = 2 * max(BAND // (2 * width * labels), 1)
    bands = [slice(top, min(top + rows, height)) for top in range(0, height, rows)]
    unary, marginals, updated = np.empty((3, height, width, labels), np.float32)
    for band in bands:
        marginals[band] = np.maximum(probabilities[:, band], FLOOR).transpose(1, 2, 0)
        np.log(marginals[band], out=unary[band])
        _normalise(marginals[band].reshape(-1, labels))
    for _ in range(iterations):
        lattice.spread(marginals.reshape(-1, labels), appearance_weight)
        for band in bands:
            _smooth(unary, marginals, band.start, band.stop, taps, down, across, updated)
            energy = updated[band].reshape(-1, labels)
            lattice.add_to(energy, band.start * width)
            _lower(energy)
            _normalise(np.exp(energy, out=energy))
        marginals, updated = updated, marginals
    return marginals.transpose(2, 0, 1)


@kernel
def _smooth(
    unary: Array, values: Array, top: int, bottom: int, taps: Array, down: Array, across: Array, out: Array
) -> None:
    """The rows of `out` from an even `top` become `unary` plus the blurred values.

    Each is (height, width, labels). The kernel is separable; `down` and `across` normalise it.
    """
    (height, _, labels), length, radius = values.shape, len(across), len(taps) // 2
    padded = np.zeros(length + 2 * radius * labels, np.float32)
    line = padded[radius * labels : radius * labels + length]
    blurred, before = np.empty(length, np.float32), np.empty(length, np.float32)
    every = 2 if radius >= WIDE else 1
    for row in range(top, min(bottom + every - 1, height)):
        if row % every and row < height - 1:
            continue
        first, last = max(row - radius, 0), min(row + radius + 1, height)
        weights = taps[first - row + radius : last - row + radius] * down[first:last] * down[row]
        _sum_shifted(values[first:].ravel(), length, weights, line)
        for at in range(length):
            line[at] *= across[at]
        _sum_shifted(padded, labels, taps, blurred)
        if row > top and (row - 1) % every:
            _add_mean(unary[row - 1].ravel(), across, before, blurred, out[row - 1].ravel())
        if row < bottom:
            _add_mean(unary[row].ravel(), across, blurred, blurred, out[row].ravel())
        before, blurred = blurred, before


@kernel
def _add_mean(given: Array, factors: Array, a: Array, b: Array, out: Array) -> None:
    for at in range(len(out)):
        out[at] = given[at] + factors[at] * np.float32(0.5) * (a[at] + b[at])


@kernel
def _sum_shifted(values: Array, stride: int, weights: Array, out: Array) -> None:
    """out[i] = Σₖ weights[k] · values[i + k · stride], four terms a pass to save loads and stores."""
    out.fill(0)
    last = len(weights) - 1
    for k in range(0, len(weights), 4):
        a, b = values[k * stride :], values[min(k + 1, last) * stride :]
        c, d = values[min(k + 2, last) * stride :], values[min(k + 3, last) * stride :]
        t, u = weights[k], weights[min(k + 1, last)] * (k + 1 <= last)
        v, w = weights[min(k + 2, last)] * (k + 2 <= last), weights[min(k + 3, last)] * (k + 3 <= last)
        for at in range(len(out)):
            out[at] += t * a[at] + u * b[at] + v * c[at] + w * d[at]


@kernel
def _lower(energy: Array) -> None:
    """Bring each pixel's best label to 0, and keep the worst clear of subnormal numbers, which are slow."""
    for point in range(len(energy)):
        best = energy[point, 0]
        for label in range(1, energy.shape[1]):
            best = max(best, energy[point, label])
        for label in range(energy.shape[1]):
            energy[point, label] = max(energy[point, label] - best, np.float32(-40))


@kernel
def _normalise(values: Array) -> None:
    for point in range(len(values)):
        total = np.float32(0)
        for label in range(values.shape[1]):
            total += values[point, label]
        for label in range(values.shape[1]):
            values[point, label] /= total
