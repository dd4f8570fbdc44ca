"""What the user is asked, and what a pick teaches."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from tagseg.review.journal import PICK, Ledger
from tagseg.review.outcome import Outcome
from tagseg.review.run import Run
from tagseg.types import Array
from tagseg.weak.prompts import depth

POINTS = 3
"""A pick gives at most this many of the class, and as many of the background."""
SHALLOW = 0.3
"""A part with less than this share of the deepest one's depth is a sliver along a border, and gets no point."""


def open_choices(run: Run, ledger: Ledger) -> list[int]:
    """Indices into `Doubts.choices`. A photo is not asked about twice for one class, also after a refit."""
    gallery = run.gallery
    picks = (own for own in ledger.standing if own.kind == PICK)
    done = {(own.tag, gallery.names[row]) for own in picks for row in gallery.rows_of(own.digest, own.file)}
    return [
        index
        for index, (name, file, _) in enumerate(run.doubts.choices)
        if (name, file) not in done and file in gallery.by_name and gallery.by_name[file] not in gallery.unusable
    ]


def next_photos(run: Run, decided: Mapping[int, Outcome], k: int, count: int) -> list[int]:
    """The rows where to click for class `k`: the fit's leads, then tagged photos that lack it, then its worst masks."""
    gallery, name = run.gallery, run.gallery.classes[k]
    quality = dict.fromkeys(np.flatnonzero(run.tags[:, k] > 0).tolist(), -1.0)
    quality |= {row: value for row, own in enumerate(gallery.masked) for held, value in own if held == k}
    leads = [gallery.by_name[file] for file in run.doubts.leads.get(name, ()) if file in gallery.by_name]
    done = {row for row, own in decided.items() if own.clicks or own.mark or own.tags.get(name) is False}
    done |= gallery.unusable.keys() | run.annotated
    rows = dict.fromkeys([*leads, *sorted(quality, key=quality.__getitem__)])
    return [row for row in rows if row not in done][:count]


def pick_points(masks: Array, picked: int | None, size: tuple[int, int]) -> tuple[list[tuple[int, int]], ...]:
    """The upright pixels that a pick says are the class, and those that it says are not.

    `masks` are as in `Choice`. With none picked nothing is known, since each may be partly right.
    """
    if picked is None:
        return [], []
    own, others = masks[picked], np.delete(masks, picked, 0).any(0)
    # Where the others hold all of it, what sets it apart is what it leaves out. It still needs a point of its own.
    return _deepest(own & ~others, size) or _deepest(own, size), _deepest(others & ~own, size)


def _deepest(region: Array, size: tuple[int, int]) -> list[tuple[int, int]]:
    """The innermost pixel of each of the thickest parts."""
    parts, count = ndimage.label(region)
    if not count:
        return []
    deep = depth(region)
    cells = sorted(ndimage.maximum_position(deep, parts, range(1, count + 1)), key=lambda cell: -deep[cell])
    return [
        (int((column + 0.5) * size[0] / region.shape[1]), int((row + 0.5) * size[1] / region.shape[0]))
        for row, column in cells[:POINTS]
        if deep[row, column] >= SHALLOW * deep.max()
    ]
