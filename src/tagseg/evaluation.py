"""Scoring masks against true ones."""

import logging
from pathlib import Path
from typing import TypedDict

import numpy as np

from tagseg.errors import TagsegError
from tagseg.io.rle import run_starts
from tagseg.io.truth import open_masks
from tagseg.io.truth.masks import IGNORED, IGNORED_NAMES, MaskSet, label_key, label_table, some
from tagseg.io.truth.matching import pair, unpaired
from tagseg.parallel.progress import track
from tagseg.types import BACKGROUND, PathLike

log = logging.getLogger("tagseg")


class Scores(TypedDict):
    """In percent, from pixel counts summed over all masks. Only the classes that occur in the truth are scored."""

    miou: float
    class_accuracy: float
    pixel_accuracy: float
    iou: dict[str, float]
    accuracy: dict[str, float]
    masks: int
    """True masks that were scored."""
    missing: int
    """True masks that have no prediction, and were left out."""


def evaluate(predicted: PathLike, truth: PathLike) -> Scores:
    """Score the masks at `predicted` against those at `truth`, with photos and classes matched by name.

    Each is a run, a folder of masks, or VOC, CVAT or COCO annotations. Pixels that the truth ignores are left out, and
    a predicted class that the truth does not name counts as wrong.
    """
    guesses, truths = open_masks(predicted), open_masks(truth)
    paths = [mask.source or Path(mask.name + (mask.suffix or ".png")) for mask in guesses.masks]
    pairs = pair(truths.masks, [mask.name for mask in guesses.masks], paths)
    missing = unpaired(truths.masks, pairs)
    if not pairs:
        raise TagsegError(
            f"No mask in {truth} ({some(missing, 3)}) is named as one in {predicted} "
            f"({some([mask.name for mask in guesses.masks], 3)}). Predict the photos that the true masks belong to."
        )
    if missing:
        log.warning("%d true masks have no prediction, and are left out: %s.", len(missing), some(missing))
    classes = _scored(truths, guesses)
    true_table, guess_table = label_table(truths.labels, classes), label_table(guesses.labels, classes)
    if strange := [name for name, index in zip(guesses.labels, guess_table, strict=False) if index < 0]:
        log.warning("The truth has no class %s. Where that is predicted, it counts as wrong.", some(strange))

    counts = np.zeros((3, len(classes)))
    for index, mask in track(pairs.items(), "Scoring masks", len(pairs)):
        true, guess = mask.read(), guesses.masks[index].read()
        if true.shape != guess.shape:
            raise TagsegError(
                f"The mask {mask.name!r} is {guess.shape[1]} x {guess.shape[0]} in {predicted} and "
                f"{true.shape[1]} x {true.shape[0]} in {truth}. Give both at the upright photo's size."
            )
        starts = run_starts(true.ravel(), guess.ravel())
        lengths = np.diff(starts, append=true.size)
        true, guess = true_table[true.ravel()[starts]], guess_table[guess.ravel()[starts]]
        for total, labels in zip(counts, (np.where(true == guess, true, -1), true, guess), strict=True):
            counted = (true >= 0) & (labels >= 0)
            total += np.bincount(labels[counted], lengths[counted], len(classes))

    seen = np.flatnonzero(counts[1])
    if not seen.size:
        raise TagsegError(f"Every pixel in {truth} is ignored. Give each class its line's number, and not 255.")
    names, (hits, actual, guessed) = [classes[index] for index in seen], counts[:, seen]
    iou, accuracy = 100 * hits / (actual + guessed - hits), 100 * (hits / actual)
    return Scores(
        miou=float(iou.mean()),
        class_accuracy=float(accuracy.mean()),
        pixel_accuracy=float(100 * hits.sum() / actual.sum()),
        iou=dict(zip(names, iou.tolist(), strict=True)),
        accuracy=dict(zip(names, accuracy.tolist(), strict=True)),
        masks=len(pairs),
        missing=len(missing),
    )


def _scored(truths: MaskSet, guesses: MaskSet) -> list[str]:
    """The true labels that are classes. A tool's background is not one for a model that has none."""
    passed = {BACKGROUND, *IGNORED_NAMES} if truths.from_tool else set()
    passed -= set(map(label_key, guesses.labels)) - ({IGNORED} if guesses.from_tool else set())
    return [name for name in dict.fromkeys(truths.labels) if label_key(name) not in passed]
