"""What the report says: a bounded choice from a run's tables."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path, PurePath
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tagseg.audit import FLAGGED
from tagseg.io.paths import common_folders
from tagseg.io.tables import table_rows
from tagseg.learning.correlation import cooccurrence
from tagseg.types import Dataset

Examples: TypeAlias = list[tuple[int, float]]
"""Rows of the data set, each with the estimated quality of one class's mask."""

EXAMPLES = 3
"""Best masks for each class, and as many worst."""
ALL_EXAMPLES = 1200
"""With many classes each gets fewer, down to one best and one worst, so as to stay under this."""
CANDIDATES = 100_000
"""The page lists every flagged tag, and the less sure ones until it has this many in all."""
MATRIX_CLASSES = 24
PAIRS = 15


class Fix(NamedTuple):
    """A row of the audit, with the photo and the class as indices. A tag that the photo has is the `wrong` kind."""

    photo: int
    tag: int
    score: float
    box: list[int]


@dataclass(frozen=True)
class Masks:
    """Where a run's masks are, and what they hold."""

    files: dict[int, Path]
    """By row of the data set."""
    quality: list[dict[int, float]]
    """For each class, by row, in the masks that hold it."""
    overall: dict[int, float]
    """By row, the quality of the whole mask."""


def read_masks(run: Path, dataset: Dataset) -> Masks:
    rows, masks = _rows(dataset), Masks({}, [{} for _ in dataset.classes], {})
    columns = [f"quality:{name}" for name in dataset.classes]
    for cells in table_rows(run / "photos.csv"):
        row = rows[cells["file"]]
        masks.files[row] = run / cells["mask"]
        if cells["quality"]:
            masks.overall[row] = float(cells["quality"])
        for column, quality in zip(columns, masks.quality, strict=True):
            if cells[column]:
                quality[row] = float(cells[column])
    return masks


def photo_columns(dataset: Dataset, masks: Masks) -> dict[str, list[Any]]:
    """The columns that `page/source.js` describes, all but the names."""
    masked: list[list[int]] = [[] for _ in dataset.photos]
    for k, rows in enumerate(masks.quality):
        for row in rows:
            masked[row].append(k)
    return {
        "tags": [np.flatnonzero(row > 0).tolist() for row in dataset.tags],
        "masked": masked,
        "qualities": [[masks.quality[k][row] for k in own] for row, own in enumerate(masked)],
        "quality": [masks.overall.get(row) for row in range(len(masked))],
    }


def read_fixes(run: Path, dataset: Dataset) -> list[Fix]:
    """The audit, surest first."""
    rows, classes = _rows(dataset), {name: k for k, name in enumerate(dataset.classes)}
    fixes: list[Fix] = []
    for cells in table_rows(run / "audit.csv"):
        score, box = float(cells["score"]), list(map(int, cells["box"].split()))
        if score < FLAGGED and len(fixes) >= CANDIDATES:
            break
        fixes.append(Fix(rows[cells["file"]], classes[cells["tag"]], score, box))
    return fixes


def read_missed(run: Path) -> dict[str, str]:
    """By photo, the tags that its mask lacks."""
    photos = groupby(table_rows(run / "missed.csv"), lambda cells: cells["file"])
    return {file: ", ".join(cells["tag"] for cells in rows) for file, rows in photos}


def examples(masks: Masks) -> list[tuple[Examples, Examples]]:
    """Each class's best masks, best first, and its worst, worst first. No mask is both."""
    each = min(max(ALL_EXAMPLES // (2 * len(masks.quality)), 1), EXAMPLES)
    chosen = []
    for quality in masks.quality:
        best = heapq.nlargest(min(each, (len(quality) + 1) // 2), quality.items(), key=lambda item: item[1])
        others = (item for item in quality.items() if item not in best)
        chosen.append((best, heapq.nsmallest(each, others, key=lambda item: item[1])))
    return chosen


def correlations(dataset: Dataset) -> dict[str, Any]:
    """The pairs of tags that come together most, and the matrix of the classes with the strongest such ties."""
    strength, names, given = cooccurrence(dataset.tags), dataset.classes, dataset.tags > 0
    np.fill_diagonal(strength, 0)
    first, second = np.nonzero(np.triu(strength))
    strongest = np.argsort(-strength[first, second], kind="stable")[:PAIRS]
    kept = np.sort(np.argsort(-strength.max(1), kind="stable")[:MATRIX_CLASSES])
    return {
        "pairs": [
            (names[i], names[j], int((given[:, i] & given[:, j]).sum()), float(strength[i, j]))
            for i, j in zip(first[strongest], second[strongest], strict=True)
        ],
        "names": [names[k] for k in kept],
        "matrix": strength[np.ix_(kept, kept)].tolist(),
    }


def locations(photos: Sequence[PurePath]) -> dict[str, Any]:
    """What the page leaves off the start of each photo's path, and for each drive a folder with its URL."""
    folders = common_folders(photos)
    separator = folders[0].anchor[-1]
    urls = [(str(f).removesuffix(separator) + separator, f.as_uri().removesuffix("/") + "/") for f in folders]
    return {"root": urls[0][0] if len(urls) == 1 else "", "folders": urls, "separator": separator}


def _rows(dataset: Dataset) -> dict[str, int]:
    return {photo.name: row for row, photo in enumerate(dataset.photos)}
