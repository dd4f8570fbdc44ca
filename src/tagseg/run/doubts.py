"""`doubts.json`: what a fit would like to ask its user."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tagseg.io.rle import run_starts
from tagseg.methods.base import Fitted
from tagseg.types import Array, Dataset

DOUBTS = "doubts.json"


@dataclass(frozen=True, eq=False)
class Doubts:
    """Photos go by their names in `photos.csv`."""

    choices: list[tuple[str, str, Array]] = field(default_factory=list)
    """A class, a photo, and `Choice.masks`."""
    leads: dict[str, list[str]] = field(default_factory=dict)
    """By class: the photos to click on, in order."""


def write_doubts(folder: Path, fitted: Fitted, dataset: Dataset) -> None:
    choices = [
        {
            "class": choice.name,
            "file": dataset.photos[choice.row].name,
            "shape": choice.masks.shape,
            "flips": run_starts(np.append(False, choice.masks))[1:].tolist(),
        }
        for choice in fitted.choices
    ]
    leads = {name: [dataset.photos[row].name for row in rows] for name, rows in fitted.leads.items()}
    (folder / DOUBTS).write_text(json.dumps({"choices": choices, "leads": leads}), encoding="utf-8")


def read_doubts(folder: Path) -> Doubts:
    """A run of format 1 has none."""
    if not (folder / DOUBTS).exists():
        return Doubts()
    stored = json.loads((folder / DOUBTS).read_text(encoding="utf-8"))

    def masks(shape: list[int], flips: list[int]) -> Array:
        return np.logical_xor.accumulate(np.isin(np.arange(np.prod(shape)) + 1, flips)).reshape(shape)

    return Doubts([(c["class"], c["file"], masks(c["shape"], c["flips"])) for c in stored["choices"]], stored["leads"])
