"""Masks as the user sees them: the run's or a frozen one, with the clicks painted over it."""

import os
from hashlib import sha256
from pathlib import Path
from threading import Lock
from typing import TypeAlias

import numpy as np
from PIL import Image

from tagseg.backbones.cache import Cache
from tagseg.backbones.runtime import Runtime
from tagseg.backbones.scene import Scene
from tagseg.io.atomic import new_file
from tagseg.io.masks import write_mask
from tagseg.io.truth.masks import label_table
from tagseg.review.journal import Click, Decision
from tagseg.review.outcome import Outcome
from tagseg.review.run import Run
from tagseg.run.corrections import clicked_mask
from tagseg.types import Array, Point

FROZEN = "frozen"
OPEN_PHOTOS = 3
KEPT_BYTES = 1 << 28
"""Of the masks after each recent click. The next click starts from the last, and undoing goes back to one."""
Key: TypeAlias = tuple[int, str, bool, tuple[Click, ...]]
"""A row, its frozen mask, whether a true mask bounds the clicks, and the clicks."""


class Easel:
    """For one run. Threads may share it, and none waits for another's photo."""

    def __init__(self, run: Run, home: Path) -> None:
        self._gallery, self._given, self._home, self._lock = run.gallery, run.given, home, Lock()
        self._device = run.recipe.options.get("--device", "auto")
        self._open: dict[int, Scene] = {}
        self._kept: dict[Key, Array] = {}

    def open(self, row: int) -> None:
        """Encode the photo, so that a click on it is quick."""
        scene, mask = self._scene(row), self._gallery.mask(row)
        # A click that disagrees with the mask loads all that any click needs.
        self._painted(scene, mask, [Point(0, 0, int(mask[0, 0] == 0))], None)
        with self._lock:
            others = [own for own in self._open.items() if own[0] != row]
            self._open = dict([*others, (row, scene)][-OPEN_PHOTOS:])

    def mask(self, row: int, outcome: Outcome) -> Array:
        """(height, width) labels of the run. It is shared, and must not be changed."""
        labels, frozen = self._gallery.labels, outcome.base.frozen if outcome.base else ""
        clicks = tuple(click for click in outcome.painted if click.tag in labels)
        drawn = None if outcome.rejected else self._given.masks.get(self._given.places.get(row, -1))
        start = row, frozen, drawn is not None
        with self._lock:
            done = next((n for n in range(len(clicks), 0, -1) if (*start, clicks[:n]) in self._kept), 0)
            kept = self._kept.get((*start, clicks[:done]))
        mask = self._base(row, outcome.base) if kept is None else kept
        if done == len(clicks):
            return mask
        scene, points = self._scene(row), [Point(c.x, c.y, labels.index(c.tag), c.width, c.height) for c in clicks]
        truth = drawn() if drawn else None
        for n in range(done + 1, len(clicks) + 1):
            # Earlier points that the mask has right cost nothing. They keep their pixels, and bound the new one.
            held = [own for own in points[: n - 1] if not own.width and mask[own.y, own.x] == own.label]
            mask = self._painted(scene, mask, [*held, points[n - 1]], truth)
            self._keep((*start, clicks[:n]), mask)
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

    def _scene(self, row: int) -> Scene:
        source = self._gallery.photo(row).source
        return self._open.get(row) or Scene(source, cache=Cache.default(), runtime=Runtime.choose(self._device))

    def _painted(self, scene: Scene, before: Array, points: list[Point], truth: Array | None) -> Array:
        return clicked_mask(scene, before, points, truth, background=self._gallery.record["background"])

    def _base(self, row: int, mark: Decision | None) -> Array:
        own = self._gallery.mask(row)
        if mark is None:
            return own
        frozen = frozen_mask(self._home, mark, self._gallery.labels)
        return np.where(frozen < 0, own, frozen).astype(own.dtype)

    def _keep(self, key: Key, mask: Array) -> None:
        with self._lock:
            self._kept[key] = mask
            while len(self._kept) > 2 and sum(kept.nbytes for kept in self._kept.values()) > KEPT_BYTES:
                del self._kept[next(iter(self._kept))]


def frozen_mask(home: Path, mark: Decision, labels: tuple[str, ...]) -> Array:
    """(height, width) int16 indices into `labels`; -1 where it shows a class that is not among them."""
    with Image.open(home / mark.frozen) as values:
        return label_table(mark.shows, labels)[np.asarray(values)]
