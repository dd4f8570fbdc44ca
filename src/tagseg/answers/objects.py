"""The objects in a mask, with their sizes and scores."""

import numpy as np

from tagseg.ops.parts import Part, find_parts
from tagseg.types import Array, Object, Prediction

SAMPLED = 1 << 16
"""A larger object's score is the mean over about this many of its pixels."""


def find_objects(said: Prediction) -> list[Object]:
    """Class by class, the largest first."""
    objects = []
    for value, name in enumerate(said.labels):
        if name in said.class_quality:
            own = [_object(said, name, part) for part in find_parts(said.mask == value)]
            objects += sorted(own, key=lambda found: -found.pixels)
    return objects


def _object(said: Prediction, name: str, part: Part) -> Object:
    sure = _mean_within(part, said.maps[name], said.mask.shape) if name in said.maps else 0
    return Object(name, part.pixels, *part.centre, part.box, *part.length_and_width(), sure * said.scores[name])


def _mean_within(part: Part, values: Array, shape: tuple[int, ...]) -> float:
    """Of a map that covers a mask of this shape at another resolution."""
    places = np.flatnonzero(part.image)[:: part.pixels // SAMPLED + 1]
    rows, columns = np.unravel_index(places, part.image.shape)
    rows = (rows + part.box[1] + 0.5) * values.shape[0] / shape[0]
    columns = (columns + part.box[0] + 0.5) * values.shape[1] / shape[1]
    return float(values[rows.astype(int), columns.astype(int)].mean())
