"""Filling the holes in a picture with its own surroundings."""

import numpy as np
from scipy import ndimage

from tagseg.types import Array

ROUNDS = 8
"""Each about doubles the depth that is filled."""


def mirror_into(picture: Array, holes: Array) -> Array:
    """A (height, width, channels) picture with its (height, width) holes showing the rest, mirrored at their edges.

    Unlike a flat colour, that makes no edge or texture that the picture lacks.
    """
    picture, holes = picture.copy(), holes.copy()
    for _ in range(ROUNDS):
        if not holes.any() or holes.all():
            break
        places = np.array(np.nonzero(holes))
        nearest = ndimage.distance_transform_edt(holes, return_distances=False, return_indices=True)[:, *places]
        mirrored = 2 * nearest - places - np.sign(nearest - places)
        inside = ((mirrored >= 0) & (mirrored < np.array(holes.shape)[:, None])).all(0)
        inside[inside] = ~holes[*mirrored[:, inside]]
        picture[*places] = picture[*np.where(inside, mirrored, nearest)]
        holes[*places[:, inside]] = False
    return picture
