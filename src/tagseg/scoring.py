"""From the pixels that masks share with true ones to scores, and to what went wrong."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TypeAlias, TypedDict

import numpy as np

from tagseg.io.rle import run_starts
from tagseg.io.truth.masks import Mask, label_key
from tagseg.types import BACKGROUND, Array

Overlaps: TypeAlias = Mapping[tuple[int, int], int]
"""The number of pixels that have each true and predicted label."""
CONFUSIONS = 10


class Confusion(TypedDict):
    true: str
    predicted: str
    of_true: float
    """The percentage of the true label's pixels that it takes."""
    of_predicted: float
    """And of the predicted label's."""


class Scores(TypedDict):
    """In percent, from pixel counts summed over all masks. Only the classes that occur in the truth are scored."""

    miou: float
    foreground_iou: float | None
    """The mean without the background."""
    class_accuracy: float
    pixel_accuracy: float
    iou: dict[str, float]
    accuracy: dict[str, float]
    """The share of the true pixels that are painted so: the recall."""
    precision: dict[str, float | None]
    """The share of the painted pixels that are right, if any are painted."""
    area: dict[str, float]
    """Painted over true area."""
    confusions: list[Confusion]
    """Those with most pixels."""
    photos: dict[str, int]
    """How many true masks have each class."""
    missed_photos: dict[str, list[str]]
    """Those of them whose prediction has none of it."""
    false_alarms: dict[str, list[str]]
    """The true masks that lack a class which their prediction has. This has every class that is painted, too."""
    masks: int
    """True masks that were scored."""
    missing: int
    """True masks that have no prediction, and were left out."""


def count_overlaps(true: Array, guess: Array, tables: tuple[Array, Array]) -> Overlaps:
    """Of two masks of one shape, once `tables` have renumbered them. What is then -1 in the truth is left out."""
    starts = run_starts(true.ravel(), guess.ravel())
    lengths = np.diff(starts, append=true.size)
    true, guess = tables[0][true.ravel()[starts]], tables[1][guess.ravel()[starts]]
    pairs, which = np.unique(true.astype(np.int64) << 32 | guess, return_inverse=True)
    counts = np.bincount(which, lengths).astype(np.int64)
    return {
        divmod(pair, 1 << 32): count for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True) if pair >= 0
    }


def totals(overlaps: Overlaps) -> tuple[Counter[int], Counter[int], Counter[int]]:
    """By label, the pixels that are right, that are true, and that are painted."""
    hits, actual, painted = Counter[int](), Counter[int](), Counter[int]()
    for (true, guess), pixels in overlaps.items():
        hits[true] += pixels * (true == guess)
        actual[true] += pixels
        painted[guess] += pixels
    return hits, actual, painted


def ious(overlaps: Overlaps) -> dict[int, float]:
    """In percent, for the labels that are true or painted."""
    hits, actual, painted = totals(overlaps)
    return {k: 100 * hits[k] / (either - hits[k]) for k, either in sorted((actual + painted).items())}


@dataclass(frozen=True, slots=True)
class Compared:
    """One photo's two masks."""

    true: Mask
    guess: Mask
    overlaps: Overlaps


@dataclass(frozen=True, eq=False)
class Comparison:
    """Predicted masks beside true ones."""

    labels: Sequence[str]
    """The truth's, then those that only the predictions have, and last a name for where they say nothing."""
    tables: tuple[Array, Array]
    """From the values of a true and of a predicted mask to indices into `labels`."""
    photos: Sequence[Compared]
    missing: int

    def classes(self) -> set[int]:
        """The labels that are things to find."""
        return {k for k, name in enumerate(self.labels[:-1]) if label_key(name) != BACKGROUND}

    def scores(self) -> Scores:
        names, classes, overlaps, photos = self.labels, self.classes(), Counter[tuple[int, int]](), Counter[int]()
        missed: dict[int, list[str]] = {k: [] for k in sorted(classes)}
        alarms: dict[int, list[str]] = {k: [] for k in sorted(classes)}
        for photo in self.photos:
            overlaps.update(photo.overlaps)
            true, said = ({pair[side] for pair in photo.overlaps} & classes for side in (0, 1))
            photos.update(true)
            for k in true ^ said:
                (missed if k in true else alarms)[k].append(photo.true.name)
        (hits, actual, painted), iou = totals(overlaps), ious(overlaps)
        seen = sorted(actual)
        accuracy, foreground = {names[k]: 100 * hits[k] / actual[k] for k in seen}, [iou[k] for k in photos]
        wrong = [(true, guess, pixels) for (true, guess), pixels in overlaps.most_common() if true != guess]
        return Scores(
            miou=fmean(iou[k] for k in seen),
            foreground_iou=fmean(foreground) if foreground else None,
            class_accuracy=fmean(accuracy.values()),
            pixel_accuracy=100 * hits.total() / actual.total(),
            iou={names[k]: iou[k] for k in seen},
            accuracy=accuracy,
            precision={names[k]: 100 * hits[k] / painted[k] if painted[k] else None for k in seen},
            area={names[k]: 100 * painted[k] / actual[k] for k in seen},
            confusions=[
                Confusion(
                    true=names[a], predicted=names[b], of_true=100 * n / actual[a], of_predicted=100 * n / painted[b]
                )
                for a, b, n in wrong[:CONFUSIONS]
            ],
            photos={names[k]: photos[k] for k in sorted(photos)},
            missed_photos={names[k]: own for k, own in missed.items() if actual[k]},
            false_alarms={names[k]: own for k, own in alarms.items() if actual[k] or own},
            masks=len(self.photos),
            missing=self.missing,
        )
