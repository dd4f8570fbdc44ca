"""Spreading a click over the thing that it points at."""

from collections.abc import Sequence

import numpy as np

from tagseg.backbones.sam import BOTTOM_RIGHT, INSIDE, TOP_LEFT, Sam
from tagseg.backbones.scene import Scene
from tagseg.types import Array, Point, enlarged


def corrected(scene: Scene, mask: Array, points: Sequence[Point]) -> Array:
    """A copy of the photo's (height, width) mask, with SAM's outline painted round each point that it gets wrong."""
    mask = mask.copy()
    for point in points:
        if point.width or mask[point.y, point.x] != point.label:
            x, y, dx, dy = point.x + 0.5, point.y + 0.5, point.width / 2, point.height / 2
            prompt = [(x - dx, y - dy, TOP_LEFT), (x + dx, y + dy, BOTTOM_RIGHT)] if point.width else [(x, y, INSIDE)]
            (answers,), (confidence,) = Sam().outlines(scene, [np.array(prompt) / (*scene.size, 1)])
            mask[enlarged(answers[confidence.argmax()], mask.shape) > 0] = point.label
    for point in points:
        if not point.width:
            mask[point.y, point.x] = point.label
    return mask
