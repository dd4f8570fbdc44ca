"""Simulated tag noise, as in section 4.2 of the joint CRF's paper."""

import numpy as np
from numpy.typing import ArrayLike

from tagseg.errors import TagsegError
from tagseg.learning.correlation import conditional
from tagseg.types import Array


def cooccurrence_confusion(tags: Array) -> Array:
    """(classes, classes): row j is P(i|j), in proportion to how often i is tagged beside j, with a zero diagonal.

    A class that is always alone is confused with the others by how common they are.
    """
    others = 1 - np.eye(tags.shape[1])
    together = conditional(tags) * others
    together = np.where(together.any(1, keepdims=True), together, others * (tags > 0).sum(0))
    return together / np.maximum(together.sum(1, keepdims=True), 1e-12)


def add_noise(
    tags: Array, miss: ArrayLike, *, replace: float = 1.0, confusion: ArrayLike | None = None, seed: int = 0
) -> Array:
    """A noisy int8 copy of (photos, classes) tags, in which a value above 0 is a tag.

    Each tag j goes missing with probability `miss`, the paper's P_miss(j): one number, or one for each class. With
    probability `replace`, a wrong tag i then takes its place. It is drawn in proportion to `confusion[j, i]`, the
    paper's P(i|j), from the classes whose value for that photo is 0, so it is neither a true tag nor one that the user
    ruled out. If the row allows none of those, the tag is only lost.

    The paper estimated `confusion` from Flickr and did not publish it. The default is `cooccurrence_confusion`.

    >>> add_noise(np.array([[1, 0, 0]]), 1.0, confusion=[[0, 0, 1], [1, 0, 0], [1, 0, 0]]).tolist()
    [[0, 0, 1]]
    """
    tags = np.asarray(tags)
    if tags.ndim != 2:
        raise TagsegError(
            f"The tags have the shape {tags.shape}. Give a row for each photo and a column for each class."
        )
    classes = tags.shape[1]
    missing = np.asarray(miss, float)
    if missing.shape not in ((), (classes,)) or not ((missing >= 0) & (missing <= 1)).all():
        raise TagsegError(
            f"miss is {missing}. Give a probability from 0 to 1, or one for each of the {classes} classes."
        )
    if not 0 <= replace <= 1:
        raise TagsegError(f"replace is {replace}. Give a probability from 0 to 1.")
    odds = cooccurrence_confusion(tags) if confusion is None else np.asarray(confusion, float)
    if odds.shape != (classes, classes) or not (np.isfinite(odds) & (odds >= 0)).all():
        raise TagsegError(f"confusion must be {classes} × {classes} numbers, none negative: a row for each true class.")

    random = np.random.default_rng(seed)
    lost = (tags > 0) & (random.random(tags.shape) < missing)
    noisy = np.where(lost, 0, np.sign(tags.astype(float))).astype(np.int8)
    for photo, tag in np.argwhere(lost & (random.random(tags.shape) < replace)):
        allowed = odds[tag] * (tags[photo] == 0)
        if allowed.any():
            noisy[photo, random.choice(classes, p=allowed / allowed.sum())] = 1
    return noisy
