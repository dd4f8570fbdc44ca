"""What is asked of each photo beyond its mask, and how any method's predictions come to answer it."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from tagseg.answers.objects import find_objects
from tagseg.answers.subject import find_subject
from tagseg.answers.thresholds import OperatingPoint
from tagseg.backbones.scene import Scene
from tagseg.methods.base import Segmenter
from tagseg.types import CONFIRMED, DENIED, Array, Prediction, enlarged
from tagseg.weak.prediction import mask_quality

MARK_CELLS = 768
"""A mark is one of about this many cells of the photo."""


@dataclass(frozen=True)
class Questions:
    """Objects are always asked for."""

    point: OperatingPoint | None = None
    """For a verdict."""
    subject: bool = False

    def answer(self, segmenter: Segmenter, scenes: Sequence[Scene]) -> list[Prediction]:
        """`segmenter.infer`, with the answers."""
        answers = []
        for scene, said in zip(scenes, segmenter.infer(scenes), strict=True):
            said = replace(said, objects=find_objects(said))
            if self.point:
                said = _judged(said, self.point.caught(said.scores), scene, segmenter)
            answers.append(_with_subject(said, scene) if self.subject else said)
        return answers


def with_mask(said: Prediction, mask: Array) -> Prediction:
    """The prediction with another mask, and with that mask's areas and objects. A class new to it has no quality."""
    shares = np.bincount(mask.ravel())[: len(said.labels)] / mask.size
    areas = {said.labels[k]: float(shares[k]) for k in np.flatnonzero(shares)}
    each = {name: said.class_quality.get(name, 0.0) for name in areas if name in said.scores}
    said = replace(said, mask=mask, areas=areas, class_quality=each)
    return replace(said, objects=find_objects(said))


def _judged(said: Prediction, caught: Sequence[str], scene: Scene, segmenter: Segmenter) -> Prediction:
    """With a verdict, and a mask that has an object of each class that is `caught` and nothing of any other."""
    if {*said.class_quality} - {*caught} or _unseen(said, caught):
        decided = copy(scene)  # It shares the features, so nothing is encoded again.
        decided.tags = np.array([CONFIRMED if name in caught else DENIED for name in said.scores], np.int8)
        [drawn] = segmenter.infer([decided])
        drawn = replace(drawn, scores=said.scores)
        drawn = _marked(replace(drawn, objects=find_objects(drawn)), caught, scene)
        # It was drawn as if certain, but a class's mask is no likelier to be right than the class to be there.
        each = {name: min(quality, said.scores[name]) for name, quality in drawn.class_quality.items()}
        said = replace(drawn, class_quality=each, quality=mask_quality(said.scores, each, None))
    return replace(said, verdict="fail" if caught else "pass")


def _unseen(said: Prediction, names: Sequence[str]) -> list[str]:
    counts = said.counts
    return [name for name in names if not counts[name]]


def _marked(said: Prediction, caught: Sequence[str], scene: Scene) -> Prediction:
    """Each class that is caught and that the method did not draw gets the free cell where its evidence is highest."""
    width, height = scene.size
    rows, columns = scene.grid(min(MARK_CELLS, width * height))
    free = np.ones((min(rows, height), min(columns, width)), bool)
    while unseen := _unseen(said, caught)[: free.sum()]:  # A mark can cover another class's only object.
        mask = said.mask.copy()
        for name in unseen:
            evidence = np.where(free, enlarged(said.evidence[name], free.shape), -1)
            row, column = np.unravel_index(evidence.argmax(), free.shape)
            top, bottom = (at * height // free.shape[0] for at in (row, row + 1))
            left, right = (at * width // free.shape[1] for at in (column, column + 1))
            mask[top:bottom, left:right], free[row, column] = said.labels.index(name), False
        holes = scene.no_data(width, height)
        said = with_mask(said, mask if holes is None else np.where(holes, said.mask, mask))
    return said


def _with_subject(said: Prediction, scene: Scene) -> Prediction:
    subject = find_subject(scene) | (said.mask > 0)
    if (holes := scene.no_data(*scene.size)) is not None:
        subject &= ~holes
    area = (np.count_nonzero(subject) or 1) / subject.size
    shares = {name: min(said.areas.get(name, 0) / area, 1) for name in said.scores}
    return replace(said, subject=subject, subject_area=area, shares=shares)
