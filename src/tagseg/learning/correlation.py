"""Which classes come together, from the tags alone."""

import numpy as np

from tagseg.types import Array


def conditional(tags: Array) -> Array:
    """(classes, classes): entry (j, i) is P(i|j), the share of photos tagged j that are also tagged i.

    `tags` is (photos, classes), and a value above 0 is a tag. A class with no photo has a row of zeros.
    """
    given = (np.asarray(tags) > 0).astype(np.float64)
    together = given.T @ given
    return together / np.maximum(together.diagonal(), 1)[:, None]


def cooccurrence(tags: Array) -> Array:
    """Eq. 4 of the joint CRF: the symmetric (classes, classes) A(i, j) = 1 − (1 − P(i|j))(1 − P(j|i)), from 0 to 1."""
    apart = 1 - conditional(tags)
    return 1 - apart * apart.T
