"""Choosing the points that stand for a region."""

import numpy as np
from scipy import ndimage

from tagseg.types import Array


def depth(region: Array) -> Array:
    """Each pixel's distance from the region's border, which the picture's edge is part of."""
    return ndimage.distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]


def spots(region: Array, sureness: Array, count: int, kind: int) -> Array:
    """(count, 3) points deep in the region, where it is sure, and far from each other; none if it is empty."""
    apart = depth(region)
    worth = np.sqrt(apart) * sureness**3
    points: list[tuple[float, float, int]] = []
    rows, columns = np.ogrid[: region.shape[0], : region.shape[1]]
    while len(points) < count and (worth * apart).any():
        row, column = np.unravel_index((worth * apart).argmax(), region.shape)
        distance = np.sqrt((rows - row) ** 2 + (columns - column) ** 2)
        apart = np.minimum(apart, distance) if points else distance
        points.append((float(column) + 0.5, float(row) + 0.5, kind))
    return np.array(points, float).reshape(-1, 3)
