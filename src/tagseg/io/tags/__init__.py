"""Tags in: every source becomes a `Dataset`. `detect` picks a reader, and `dataset` chooses the classes."""

from pathlib import Path

from tagseg.io.tags.dataset import to_dataset
from tagseg.io.tags.detect import read_listing
from tagseg.io.tags.reading import Reading
from tagseg.types import Dataset, PathLike


def read_tags(
    source: PathLike,
    *,
    classes: PathLike | None = None,
    known: tuple[str, ...] | None = None,
    reading: Reading | None = None,
    background: bool = True,
    learning: bool = True,
) -> Dataset:
    """Read a table or a folder. `classes` is a classes file. With `known`, the data set has exactly those classes.

    With no `background`, a tag such as `healthy` is a class. Only for `learning` are test splits held out.
    """
    reading = reading or Reading()
    return to_dataset(
        read_listing(Path(source), reading),
        Path(source),
        classes=Path(classes) if classes else None,
        known=known,
        reading=reading,
        background=background,
        learning=learning,
    )
