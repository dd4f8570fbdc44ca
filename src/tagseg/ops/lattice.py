"""Gaussian filtering in many dimensions on the permutohedral lattice (Adams, Baek and Davis, 2010).

Points are lifted onto the plane where d + 1 coordinates sum to zero, which the lattice tiles with simplices. Each point
spreads its values over the corners of its simplex, the corners are blurred along the lattice's d + 1 directions, and
each point reads its corners back.
"""

import numpy as np

from tagseg.ops.compiled import compiled, kernel
from tagseg.types import Array

DIMENSIONS = 5
"""Two of position and three of colour. A constant, so that the compiler unrolls the loops over it."""
CORNERS = DIMENSIONS + 1

# A corner is known by one 64-bit number: its coordinates times these weights, summed with overflow. That is linear,
# so a step along a direction adds a constant. Random weights make a clash about as likely as 2⁻⁶⁴ a pair.
WEIGHTS = np.random.default_rng(0).integers(-(2**63), 2**63, CORNERS) | 1
_STEPS = WEIGHTS.sum() - CORNERS * WEIGHTS
SCALES = (CORNERS * np.sqrt(2 / 3 / (np.arange(1, CORNERS) * np.arange(2, CORNERS + 1)))).astype(np.float32)


class Lattice:
    """Applies the kernel exp(−|fᵢ − fⱼ|² / 2) over (5, points) features, normalised as D^-½ K D^-½.

    It filters `channels` values a point, in scratch arrays of its own, so threads must not share one.
    """

    def __init__(self, features: Array, channels: int) -> None:
        keys, self._weights = _enclose(np.ascontiguousarray(features, np.float32))
        slots = 1 << max(features.shape[1] // 2, 64).bit_length()
        while not len((found := _number(keys, slots))[1]):
            slots *= 4
        self._corners, self._neighbours = found
        totals = np.zeros((features.shape[1], 1), np.float32)
        self._grids = np.empty((2, self._neighbours.shape[1], 1), np.float32)
        self.spread(np.ones_like(totals), 1)
        self.add_to(totals)
        self._weights /= np.sqrt(totals)
        self._grids = np.empty((2, self._neighbours.shape[1], channels), np.float32)

    def spread(self, values: Array, gain: float) -> None:
        """Filter contiguous (points, channels) float32 values, times `gain`, for `add_to` to read."""
        grid, spare = self._grids
        grid.fill(0)
        _splat(self._corners, self._weights, values, np.float32(gain), grid)
        for neighbours in self._neighbours:  # An even number of passes, so they end in the first grid.
            _blur(neighbours, grid, spare)
            grid, spare = spare, grid

    def add_to(self, out: Array, first: int = 0) -> None:
        """Add the filtered values to `out`, which holds some points from the `first` on."""
        _slice(self._corners[first:], self._weights[first:], self._grids[0], out)


@kernel
def _enclose(features: Array) -> tuple[Array, Array]:
    """(points, corners) keys of the simplex round each point, and the point's barycentric weights in it."""
    points = features.shape[1]
    keys, weights = np.empty((points, CORNERS), np.int64), np.empty((points, CORNERS), np.float32)
    nearest, rest = np.empty(CORNERS, np.int64), np.empty(CORNERS, np.float32)
    ranked_rest, ranked_step = np.empty(CORNERS, np.float32), np.empty(CORNERS, np.int64)
    for point in range(points):
        tail, excess = np.float32(0), 0
        for axis in range(DIMENSIONS, -1, -1):
            part = features[axis - 1, point] * SCALES[axis - 1] if axis else np.float32(0)
            lifted = (tail - np.float32(axis) * part) / np.float32(CORNERS)
            tail += part
            rounded = np.rint(lifted)
            nearest[axis], rest[axis] = rounded, lifted - rounded
            excess += nearest[axis]
        # Rounding may leave the plane. The coordinates that were rounded furthest step back onto it.
        key = 0
        for axis in range(CORNERS):
            rank = excess
            for other in range(CORNERS):
                rank += (rest[other] > rest[axis]) | ((rest[other] == rest[axis]) & (other < axis))
            shift = int(rank < 0) - int(rank > DIMENSIONS)
            rank += shift * CORNERS
            ranked_rest[rank], ranked_step[rank] = rest[axis] - np.float32(shift), _STEPS[axis]
            key += (nearest[axis] + shift) * CORNERS * WEIGHTS[axis]
        keys[point, 0], weights[point, 0] = key, 1 + ranked_rest[DIMENSIONS] - ranked_rest[0]
        for corner in range(1, CORNERS):
            rank = CORNERS - corner
            key += ranked_step[rank]
            keys[point, corner], weights[point, corner] = key, ranked_rest[rank - 1] - ranked_rest[rank]
    return keys, weights


@compiled(forceinline=True)
def _slot(table: Array, known: Array, key: int) -> int:
    """Where `key` is in an open hash table, or where it would go."""
    slot = (key >> 32) & (len(table) - 1)
    while table[slot] and known[table[slot]] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _number(keys: Array, slots: int) -> tuple[Array, Array]:
    """Number the distinct keys from 1, and list (directions, corners, 2) neighbours; corner 0 stands for a missing one.

    The list is empty if a table of this many slots is too small.
    """
    table, known, count = np.zeros(slots, np.uint32), np.empty(slots // 2, np.int64), 1
    corners = np.empty(keys.shape, np.uint32)
    for point in range(len(keys)):
        for corner in range(CORNERS):
            slot = _slot(table, known, keys[point, corner])
            if not table[slot]:
                if count == len(known):
                    return corners, np.zeros((0, 0, 2), np.uint32)
                table[slot], known[count] = count, keys[point, corner]
                count += 1
            corners[point, corner] = table[slot]
    neighbours = np.zeros((CORNERS, count, 2), np.uint32)
    for direction in range(CORNERS):
        for corner in range(1, count):
            ahead = table[_slot(table, known, known[corner] + _STEPS[direction])]
            if ahead:
                neighbours[direction, corner, 0], neighbours[direction, ahead, 1] = ahead, corner
    return corners, neighbours


@kernel
def _splat(corners: Array, weights: Array, values: Array, gain: np.float32, grid: Array) -> None:
    for point in range(len(values)):
        for corner in range(CORNERS):
            at, weight = corners[point, corner], gain * weights[point, corner]
            for channel in range(values.shape[1]):
                grid[at, channel] += weight * values[point, channel]


@kernel
def _blur(neighbours: Array, grid: Array, out: Array) -> None:
    for corner in range(len(grid)):
        ahead, behind = neighbours[corner, 0], neighbours[corner, 1]
        for channel in range(grid.shape[1]):
            out[corner, channel] = grid[corner, channel] + np.float32(0.5) * (
                grid[ahead, channel] + grid[behind, channel]
            )


@kernel
def _slice(corners: Array, weights: Array, grid: Array, out: Array) -> None:
    for point in range(len(out)):
        for first in range(0, CORNERS, 3):
            a, b, c = corners[point, first], corners[point, first + 1], corners[point, first + 2]
            u, v, w = weights[point, first], weights[point, first + 1], weights[point, first + 2]
            for channel in range(out.shape[1]):
                out[point, channel] += u * grid[a, channel] + v * grid[b, channel] + w * grid[c, channel]
