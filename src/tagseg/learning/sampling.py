"""Choosing a bounded number of photos to learn from."""

import numpy as np

from tagseg.types import Array


def balanced_rows(tags: Array, limit: int, seed: int) -> Array:
    """At most `limit` sorted rows of (photos, classes) tags. Rare classes keep all their photos, common ones a share.

    Photos with no tag count as one more class. Each class keeps a photo, even if that passes the limit.
    """
    if len(tags) <= limit:
        return np.arange(len(tags))
    order = np.random.default_rng(seed).permutation(len(tags))
    turn = np.full(len(tags), len(tags))
    for column in (*tags.T, tags.max(1) <= 0):
        members = order[column[order] > 0]
        turn[members] = np.minimum(turn[members], np.arange(len(members)))
    return np.sort(order[np.argsort(turn[order], kind="stable")[: max(limit, (turn == 0).sum())]])
