"""A prediction as the user's true mask and points correct it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tagseg.answers.questions import with_mask
from tagseg.backbones.scene import Scene
from tagseg.types import BACKGROUND, Array, Point, Prediction
from tagseg.weak.clicks import corrected
from tagseg.weak.prediction import mask_quality

CLICKED = 0.5
"""The quality of what points add to a mask: the class is surely there, and nothing has checked its outline."""


def with_truth(prediction: Prediction, truth: Array) -> Prediction:
    """The user's own mask wins wherever it says something."""
    said = with_mask(prediction, np.where(truth >= 0, truth, prediction.mask).astype(prediction.mask.dtype))
    known = float((truth >= 0).mean())

    def raised(estimate: float) -> float:
        return known + (1 - known) * estimate

    return replace(
        said,
        class_quality={name: raised(prediction.class_quality.get(name, 1)) for name in said.class_quality},
        quality=raised(said.quality),
        objects=[replace(found, score=raised(found.score)) for found in said.objects],
    )


def clicked_mask(
    scene: Scene, before: Array, points: Sequence[Point], truth: Array | None, *, background: bool
) -> Array:
    """A clicked pixel has its label. Its outline spreads neither over a true mask nor where the photo has no data."""
    mask = corrected(scene, before, points, background=background)
    for kept in (scene.no_data(*scene.size), None if truth is None else truth >= 0):
        if kept is not None:
            mask[kept] = before[kept]
    for point in points:
        if not point.width:
            mask[point.y, point.x] = point.label
    return mask


def with_points(prediction: Prediction, scene: Scene, points: Sequence[Point], truth: Array | None) -> Prediction:
    before = prediction.mask
    mask = clicked_mask(scene, before, points, truth, background=prediction.labels[0] == BACKGROUND)
    if not (painted := mask != before).any():
        return prediction
    # Objects are scored from the maps, and the model's would hold what the user added to be unlikely.
    added = {prediction.labels[label]: painted & (mask == label) for label in np.unique(mask[painted])}
    maps = {name: np.maximum(prediction.probability(name), own) for name, own in added.items()}
    said = with_mask(replace(prediction, maps={**prediction.maps, **maps}), mask)

    def blended(name: str, estimate: float) -> float:
        share = float(added[name].mean()) / said.areas[name] if name in added else 0
        return share * CLICKED + (1 - share) * estimate

    each = {name: blended(name, estimate) for name, estimate in said.class_quality.items()}
    return replace(said, class_quality=each, quality=mask_quality(said.scores, each, scene.tags))
