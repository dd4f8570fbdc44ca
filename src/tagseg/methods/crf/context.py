"""R of Eq. 5: how much two classes overlap, from the boxes that masking out sub-windows finds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from tagseg.backbones.scene import Scene, encode
from tagseg.methods.crf.backbones import Backbone
from tagseg.types import Array, Arrays

WINDOWS = np.array(
    [
        (left, top, left + side, top + side)
        for side, places in ((1 / 3, 5), (1 / 2, 3))
        for top, left in product(np.linspace(0, 1 - side, places), repeat=2)
    ]
)
"""Left, top, right and bottom, as shares of the photo."""


@dataclass(frozen=True)
class MaskedViews:
    """Encodes `views` (1 + windows, width): the whole photo, then the photo less each of `WINDOWS`."""

    backbone: Backbone

    @property
    def key(self) -> str:
        return f"views-1-{self.backbone.encoder.key}"

    def encode(self, scenes: Sequence[Scene]) -> list[Arrays]:
        photos = encode(scenes, self.backbone.encoder)
        views = (self.backbone.photos(f, _kept(*f["patches"].shape[:2]), scenes[0].runtime) for f in photos)
        return [{"views": np.ascontiguousarray(x, np.float16)} for x in views]


def _kept(rows: int, columns: int) -> Array:
    y, x = ((np.arange(n) + 0.5) / n for n in (rows, columns))
    masked = [np.outer((top <= y) & (y < bottom), (left <= x) & (x < right)) for left, top, right, bottom in WINDOWS]
    return ~np.stack([np.zeros((rows, columns), bool), *masked])


def informative_box(drops: Array) -> Array:
    """The box of one class, from how far its score drops without each of `WINDOWS`.

    The window with the largest drop for its area is the centre. The box also covers the windows that overlap the
    centre and have at least half its figure.
    """
    density = drops / _area(WINDOWS)
    centre = density.argmax()
    around = (box_iou(WINDOWS)[centre] > 1e-9) & (density >= min(density[centre] / 2, density[centre]))
    return np.concatenate([WINDOWS[around, :2].min(0), WINDOWS[around, 2:].max(0)])


def box_iou(boxes: Array) -> Array:
    """Eq. 5 for each pair of (boxes, 4)."""
    a, b = boxes[:, None], boxes[None]
    shared = _area(np.concatenate([np.maximum(a, b)[..., :2], np.minimum(a, b)[..., 2:]], -1))
    return shared / (_area(a) + _area(b) - shared)


def _area(boxes: Array) -> Array:
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(-1)


def mean_overlap(photos: Iterable[tuple[Array, Array]], classes: int) -> Array:
    """(classes, classes) R in 0..1, with R(i, i) = 1.

    Each photo gives its (classes,) bool tags and the (1 + windows, classes) scores of its `MaskedViews`. Each pair's
    mean counts one more photo with no overlap, so that a single chance meeting cannot make two classes alike.
    """
    total, count = np.zeros((classes, classes)), np.ones((classes, classes))
    for present, scores in photos:
        boxes = np.stack([informative_box(drops) for drops in (scores[0] - scores[1:]).T[present]])
        total[np.ix_(present, present)] += box_iou(boxes)
        count[np.ix_(present, present)] += 1
    return np.where(np.eye(classes), 1.0, total / count)
