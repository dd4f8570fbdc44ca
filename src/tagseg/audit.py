"""The tags to fix, and how well the tags can be predicted."""

import json
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from tagseg.io.tables import table_writer
from tagseg.types import Array, Box, Dataset, Prediction
from tagseg.weak.prediction import LEAST_SCORE

FLAGGED = 0.5


@dataclass(frozen=True, slots=True)
class Finding:
    """A tag that may be wrong or missing."""

    file: str
    tag: str
    issue: str
    score: float
    """The probability that the tag needs fixing."""
    box: Box | None


def findings(file: str, tags: Array, prediction: Prediction) -> Iterator[Finding]:
    """Where one photo's (classes,) tags and a prediction made with them disagree.

    A decided tag has a score of 0 or 1, so it is listed only where the user's own mask says otherwise.
    """
    for (name, presence), tag in zip(prediction.scores.items(), tags.tolist(), strict=True):
        if tag > 0 and 1 - presence >= LEAST_SCORE:
            yield Finding(file, name, "wrong", 1 - presence, None)
        elif tag <= 0 and presence >= LEAST_SCORE:
            yield Finding(file, name, "missing", presence, prediction.boxes.get(name))


@contextmanager
def audit_writer(path: Path) -> Iterator[Callable[[Finding], None]]:
    """Yield a function that takes findings in any order. They wait on disk, and are written surest first."""
    scores, offsets = array("d"), array("q")
    with TemporaryFile(dir=path.parent) as waiting:

        def add(item: Finding) -> None:
            row = item.file, item.tag, item.issue, round(item.score, 5), " ".join(map(str, item.box or ()))
            scores.append(item.score)
            offsets.append(waiting.tell())
            waiting.write(f"{json.dumps(row)}\n".encode())

        yield add
        with table_writer(path, ("file", "tag", "issue", "score", "box")) as write:
            for index in np.argsort(-np.asarray(scores), kind="stable"):
                waiting.seek(offsets[index])
                write(json.loads(waiting.readline()))


def audit_photo(add: Callable[[Finding], None], dataset: Dataset, row: int, prediction: Prediction) -> int:
    """Hand one photo's findings to `add`, and count those that are flagged."""
    found = list(findings(dataset.photos[row].name, dataset.tags[row], prediction))
    for item in found:
        add(item)
    return sum(item.score >= FLAGGED for item in found)


def write_audit(path: Path, found: Iterable[Finding]) -> None:
    with audit_writer(path) as add:
        for item in found:
            add(item)


def tag_agreement(dataset: Dataset, held_out: Mapping[int, Array]) -> dict[str, dict[str, float | None]]:
    """Each class's precision and recall against the given tags, for presence predicted without them."""
    if not held_out:
        return {name: {"precision": None, "recall": None} for name in dataset.classes}
    said, given = np.stack(list(held_out.values())) >= 0.5, dataset.tags[list(held_out)] > 0
    return {
        name: {"precision": _share(hits, guesses), "recall": _share(hits, tags)}
        for name, hits, guesses, tags in zip(
            dataset.classes, (said & given).sum(0), said.sum(0), given.sum(0), strict=True
        )
    }


def _share(part: int, whole: int) -> float | None:
    return round(float(part / whole), 3) if whole else None
