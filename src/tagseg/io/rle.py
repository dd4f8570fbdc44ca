"""Run lengths, and COCO's text form of them."""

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


def to_coco_text(lengths: Array) -> str:
    """From the fourth on, each length is taken less the one two before it. Signed, five bits a letter, low first."""
    numbers = lengths.astype(np.int64)
    numbers[3:] -= lengths[1:-2]
    rests = numbers[:, None] >> np.arange(0, 35, 5)
    more = (rests < -16) | (rests > 15)
    used = np.column_stack([np.ones(len(numbers), bool), more[:, :-1]])
    return (48 + (rests & 31) + 32 * more)[used].astype(np.uint8).tobytes().decode()


def from_coco_text(text: str) -> Array:
    """The inverse of `to_coco_text`."""
    letters = np.frombuffer(text.encode(), np.uint8).astype(np.int64) - 48
    last = letters < 32
    starts = np.flatnonzero(np.append(True, last[:-1]))
    places = np.arange(len(letters)) - np.repeat(starts, np.diff(starts, append=len(letters)))
    digits = (letters & 31) - 32 * (last & (letters >= 16))
    lengths = np.add.reduceat(digits << 5 * places, starts)
    lengths[1::2], lengths[2::2] = lengths[1::2].cumsum(), lengths[2::2].cumsum()
    return lengths
