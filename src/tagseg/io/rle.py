"""Runs of equal values."""

from collections.abc import Iterator

import numpy as np

from tagseg.types import Array


def run_starts(*rows: Array) -> Array:
    """The positions at which any of these equally long rows takes a new value, 0 among them."""
    changes = np.logical_or.reduce([row[1:] != row[:-1] for row in rows])
    return np.append(0, np.flatnonzero(changes) + 1)


def label_runs(row: Array) -> Iterator[tuple[int, Array]]:
    """Each value in the row, with the lengths of its gaps and runs in turn. Only the first gap can be empty."""
    starts = run_starts(row)
    spans, values = np.column_stack([starts, np.append(starts[1:], row.size)]), row[starts]
    for value in np.unique(values):
        lengths = np.diff(spans[values == value].ravel(), prepend=0, append=row.size)
        yield int(value), lengths if lengths[-1] else lengths[:-1]
