"""An operating point: for each class, the score from which a photo counts as having it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import ceil, floor

import numpy as np

from tagseg.errors import TagsegError
from tagseg.methods.base import Fitted
from tagseg.types import Array
from tagseg.weak.prediction import HELD


@dataclass(frozen=True)
class Threshold:
    """One class's threshold, and what to expect of it on photos like those of the fit."""

    score: float
    photos: int
    """The held-out photos with the class, which it rests on."""
    recall: float
    """The share of new photos with the class that reach it, on average. Less than was asked if `photos` are few."""
    false_alarms: float | None
    """The share of the held-out photos without the class that reach it, if there are any."""


@dataclass(frozen=True)
class OperatingPoint:
    """The thresholds that catch `recall` of the photos of each class."""

    recall: float
    thresholds: Mapping[str, Threshold]
    needed: int
    """A class with fewer photos cannot be promised this recall."""
    faultless: int
    """The held-out photos that have no class."""
    false_alarms: float | None
    """The share of those that reach any threshold, if there are any."""
    merged_false_alarms: float | None
    """About what that share would be if the classes were one, and so needed no telling apart."""

    def caught(self, scores: Mapping[str, float]) -> list[str]:
        """The classes whose `Prediction.scores` reach their thresholds."""
        return [name for name, threshold in self.thresholds.items() if scores[name] >= threshold.score]


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The scores that a fit's photos would get as new ones, and which classes they have. Both are (photos, classes)."""

    scores: Array
    present: Array

    @classmethod
    def of(cls, fitted: Fitted, tags: Array) -> "HeldOut | None":
        """The tags count as the fit repaired them: a few wrong ones would pull every threshold down to nothing."""
        if not fitted.new_scores:
            return None
        present = [fitted.posteriors.get(row, tags[row]) >= HELD for row in fitted.new_scores]
        return cls(np.array(list(fitted.new_scores.values()), np.float32), np.array(present))

    def operating_point(self, classes: Sequence[str], recall: float) -> OperatingPoint:
        """Split conformal prediction, class by class (Vovk, 2012; Sadinle et al., 2019).

        A new photo's score is as likely to fall in one gap between n held-out scores as in another, so it reaches
        the k-th lowest with probability 1 − k / (n + 1). If even the lowest promises too little, that is taken.
        """
        if not 0 < recall < 1:
            raise TagsegError(f"--recall is {recall:g}. Choose a share between 0 and 1, such as 0.95.")
        misses, faulty = 1 - Fraction(str(recall)), self.present.sum(1) > 0
        columns = zip(classes, self.scores.T, self.present.T, strict=True)
        thresholds = {name: _threshold(scores, present, misses) for name, scores, present in columns}
        alarms = (self.scores[~faulty] >= [threshold.score for threshold in thresholds.values()]).sum(1) > 0
        merged = _threshold(self.scores.sum(1), faulty, misses).false_alarms
        return OperatingPoint(recall, thresholds, ceil(1 / misses) - 1, len(alarms), _share(alarms), merged)


def _threshold(scores: Array, present: Array, misses: Fraction) -> Threshold:
    own = np.sort(scores[present])
    rank = max(floor((len(own) + 1) * misses), 1)
    score = float(own[rank - 1]) if len(own) else HELD
    return Threshold(score, len(own), 1 - rank / (len(own) + 1), _share(scores[~present] >= score))


def _share(hits: Array) -> float | None:
    return float(hits.mean()) if len(hits) else None
