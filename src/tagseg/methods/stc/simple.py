"""Choosing the simple photos (section 4.1)."""

import numpy as np

from tagseg.types import Array


def choose_simple(
    tags: Array, shares: Array, preferred: Array, *, least_share: float, most_share: float, least_photos: int, seed: int
) -> Array:
    """The sorted rows of (photos, classes) tags that I-DCNN and E-DCNN learn from.

    `shares` is each single-tag photo's foreground share, and `preferred` marks the source of simple photos. All its
    single-tag photos that pass the filter are kept. A class with fewer than `least_photos` of them is filled up: with
    the rest of them, nearest the filter first, then with other single-tag photos, then with those of fewest tags.
    """
    counts = (tags > 0).sum(1)
    miss = np.where(counts == 1, np.maximum(np.maximum(least_share - shares, shares - most_share), 0), 0)
    chosen = preferred & (counts == 1) & (miss == 0)
    order = np.lexsort((np.random.default_rng(seed).random(len(tags)), miss, ~preferred, counts))
    for column in tags.T:
        chosen[order[column[order] > 0][: max(least_photos, 1)]] = True
    return np.flatnonzero(chosen)
