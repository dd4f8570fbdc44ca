"""Tags in: every source becomes a `Dataset`."""

import csv
from pathlib import Path

import numpy as np

from tagseg.types import Dataset, PathLike, Photo


def read_tags(source: PathLike, *, classes: PathLike | None = None, known: tuple[str, ...] | None = None) -> Dataset:
    """Read a table or a folder. `classes` is a classes file. With `known`, the data set has exactly those classes."""
    path = Path(source).absolute()
    with path.open(encoding="utf-8-sig") as file:
        rows = {row["file"]: row["tags"].split(";") for row in csv.DictReader(file)}
    names = known or tuple(sorted({tag for tags in rows.values() for tag in tags} - {""}))
    tags = np.array([[name in own for name in names] for own in rows.values()], np.int8)
    return Dataset([Photo(name, (path.parent / name).resolve()) for name in rows], names, tags)
