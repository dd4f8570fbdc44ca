"""Scoring masks against true ones."""

import logging
from pathlib import Path

from tagseg.errors import TagsegError
from tagseg.io.sealed import sealed_file
from tagseg.io.truth import open_masks
from tagseg.io.truth.masks import IGNORED, IGNORED_NAMES, MaskSet, label_key, label_table, some
from tagseg.io.truth.matching import pair, unpaired
from tagseg.parallel.progress import track
from tagseg.scoring import Compared, Comparison, Scores, count_overlaps
from tagseg.types import BACKGROUND, PathLike

log = logging.getLogger("tagseg")


def evaluate(
    predicted: PathLike, truth: PathLike, *, report: PathLike | None = None, white: str | None = None
) -> Scores:
    """Score the masks at `predicted` against those at `truth`, with photos and classes matched by name.

    Each is a run, a folder of masks, or VOC, CVAT or COCO annotations. Pixels that the truth ignores are left out, and
    a predicted class that the truth does not name counts as wrong. `report` is a page to write, with the worst masks.
    `white` says what white means in the true masks: a class, `ignored`, `foreground` or `background`.
    """
    if report is None:
        return _compare(predicted, truth, white).scores()
    with sealed_file(Path(report)) as draft:
        from tagseg.report.comparison import write_comparison

        comparison = _compare(predicted, truth, white)
        write_comparison(draft, comparison, scores := comparison.scores())
    return scores


def _compare(predicted: PathLike, truth: PathLike, white: str | None) -> Comparison:
    guesses = open_masks(predicted)
    truths = open_masks(truth, known=guesses.labels, white=white)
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
    labels = [*classes, *dict.fromkeys(name for name in strange if label_key(name) != IGNORED), IGNORED]
    tables, photos = (true_table, label_table(guesses.labels, labels[:-1]) % len(labels)), []
    for index, mask in track(pairs.items(), "Scoring masks", len(pairs)):
        true, guess = mask.read(), guesses.masks[index].read()
        if true.shape != guess.shape:
            raise TagsegError(
                f"The mask {mask.name!r} is {guess.shape[1]} x {guess.shape[0]} in {predicted} and "
                f"{true.shape[1]} x {true.shape[0]} in {truth}. Give both at the upright photo's size."
            )
        photos.append(Compared(mask, guesses.masks[index], count_overlaps(true, guess, tables)))
    if not any(photo.overlaps for photo in photos):
        raise TagsegError(f"Every pixel in {truth} is ignored. Give each class its line's number, and not 255.")
    return Comparison(labels, tables, photos, len(missing))


def _scored(truths: MaskSet, guesses: MaskSet) -> list[str]:
    """The true labels that are classes. A tool's background is not one for a model that has none."""
    passed = {BACKGROUND, *IGNORED_NAMES} if truths.from_tool else set()
    passed -= set(map(label_key, guesses.labels)) - ({IGNORED} if guesses.from_tool else set())
    return [name for name in dict.fromkeys(truths.labels) if label_key(name) not in passed]
