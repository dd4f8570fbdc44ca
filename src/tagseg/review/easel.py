"""Masks as the user sees them: the run's or a frozen one, with the clicks painted over it."""

import os
from collections import OrderedDict
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from threading import RLock

import numpy as np
from PIL import Image

from tagseg.backbones.cache import Cache
from tagseg.backbones.runtime import Runtime
from tagseg.backbones.scene import Scene
from tagseg.io.atomic import new_file
from tagseg.io.masks import write_mask
from tagseg.io.truth.masks import label_table
from tagseg.review.gallery import Gallery
from tagseg.review.journal import Click, Decision
from tagseg.review.outcome import Outcome
from tagseg.types import Array, Point
from tagseg.weak.clicks import corrected

FROZEN = "frozen"
OPEN_PHOTOS = 3
KEPT_BYTES = 1 << 28
"""Of the masks after each recent click. The next click starts from the last, and undoing goes back to one."""


class Easel:
    """For one run. Threads may share it."""

    def __init__(self, gallery: Gallery, home: Path, device: str) -> None:
        self._gallery, self._home, self._device, self._lock = gallery, home, device, RLock()
        self._kept = OrderedDict[tuple[int, str, tuple[Click, ...]], Array]()
        self._scene = lru_cache(OPEN_PHOTOS)(self._opened)

    def open(self, row: int) -> None:
        """Encode the photo, so that a click on it is quick."""
        with self._lock:
            self._scene(row)

    def mask(self, row: int, outcome: Outcome) -> Array:
        """(height, width) labels of the run. It is shared, and must not be changed."""
        labels, frozen = self._gallery.labels, outcome.base.frozen if outcome.base else ""
        if not (clicks := tuple(click for click in outcome.painted if click.tag in labels)):
            return self._base(row, outcome.base)
        with self._lock:
            done = next((n for n in range(len(clicks), 0, -1) if (row, frozen, clicks[:n]) in self._kept), 0)
            mask = self._kept[row, frozen, clicks[:done]] if done else self._base(row, outcome.base)
            points = [Point(c.x, c.y, labels.index(c.tag), c.width, c.height) for c in clicks]
            for n in range(done + 1, len(clicks) + 1):
                mask = _painted(self._scene(row), mask, points[n - 1])
                for point in points[:n]:
                    if not point.width:
                        mask[point.y, point.x] = point.label
                self._keep((row, frozen, clicks[:n]), mask)
            return mask

    def freeze(self, mask: Array) -> tuple[str, tuple[str, ...]]:
        """Save a mask for good, and give `Decision.frozen` and `Decision.shows`."""
        present = np.bincount(mask.ravel()) > 0
        values = (present.cumsum() - 1).astype(mask.dtype)[mask]
        labels = self._gallery.labels
        shows = tuple(labels[k] if k < len(labels) else "" for k in np.flatnonzero(present))  # No data has no label.
        name = f"{FROZEN}/{sha256(repr((shows, mask.shape)).encode() + values.tobytes()).hexdigest()[:16]}.png"
        with new_file(self._home / name) as draft:
            write_mask(draft, values)
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        return name, shows

    def _opened(self, row: int) -> Scene:
        scene = Scene(self._gallery.photo(row).source, cache=Cache.default(), runtime=Runtime.choose(self._device))
        mask = self._gallery.mask(row)
        corrected(scene, mask, [Point(mask.shape[1] // 2, mask.shape[0] // 2, 0, 1, 1)])  # Loads all that one needs.
        return scene

    def _base(self, row: int, mark: Decision | None) -> Array:
        own = self._gallery.mask(row)
        if mark is None:
            return own
        frozen = frozen_mask(self._home, mark, self._gallery.labels)
        return np.where(frozen < 0, own, frozen).astype(own.dtype)

    def _keep(self, key: tuple[int, str, tuple[Click, ...]], mask: Array) -> None:
        self._kept[key] = mask
        while len(self._kept) > 2 and sum(kept.nbytes for kept in self._kept.values()) > KEPT_BYTES:
            self._kept.popitem(last=False)


def _painted(scene: Scene, before: Array, point: Point) -> Array:
    mask = corrected(scene, before, [point])
    return mask if (holes := scene.no_data(*scene.size)) is None else np.where(holes, before, mask)


def frozen_mask(home: Path, mark: Decision, labels: tuple[str, ...]) -> Array:
    """(height, width) int16 indices into `labels`; -1 where it shows a class that is not among them."""
    with Image.open(home / mark.frozen) as values:
        return label_table(mark.shows, labels)[np.asarray(values)]
