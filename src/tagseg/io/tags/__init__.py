"""Tags in: every source becomes a `Dataset`. `detect` picks a reader, and `dataset` chooses the classes."""

from pathlib import Path

from tagseg.io.tags.dataset import to_dataset
from tagseg.io.tags.detect import read_listing
from tagseg.types import Dataset, PathLike


def read_tags(source: PathLike, *, classes: PathLike | None = None, known: tuple[str, ...] | None = None) -> Dataset:
    """Read a table or a folder. `classes` is a classes file. With `known`, the data set has exactly those classes."""
    return to_dataset(read_listing(Path(source)), Path(source), Path(classes) if classes else None, known)
