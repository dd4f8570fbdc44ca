"""Choosing the simple photos (section 4.1)."""

import numpy as np

from tagseg.methods.stc.settings import StcSettings
from tagseg.types import Array


def choose_simple(tags: Array, shares: Array, preferred: Array, settings: StcSettings, seed: int) -> Array:
    """The sorted rows of (photos, classes) tags that I-DCNN and E-DCNN learn from.

    `shares` is each single-tag photo's foreground share, and `preferred` marks the source of simple photos. All its
    single-tag photos that pass the filter are kept. A class with fewer than `least_photos` of them is filled up: with
    the rest of them, nearest the filter first, then with other single-tag photos, then with those of fewest tags.
    Sharing those out takes `evidence`, so without it they serve only a class that is never alone.
    """
    counts = (tags > 0).sum(1)
    miss = np.where(counts == 1, np.maximum(settings.least_share - shares, shares - settings.most_share).clip(0), 0)
    chosen = preferred & (counts == 1) & (miss == 0)
    order = np.lexsort((np.random.default_rng(seed).random(len(tags)), miss, ~preferred, counts))
    for column in tags.T:
        own = order[column[order] > 0]
        alone = own[counts[own] == 1]
        chosen[(own if settings.evidence or not len(alone) else alone)[: max(settings.least_photos, 1)]] = True
    return np.flatnonzero(chosen)
