"""A table as the user wrote it, kept so that it can be handed back with corrections."""

import json
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

BLOCK = 1000
"""Rows are compressed this many at a time."""


@dataclass(frozen=True)
class Columns:
    """Positions in a row."""

    header: Sequence[str]
    file: int
    tags: Sequence[int] = ()
    """Columns that name tags."""
    marks: Sequence[int] = ()
    """Columns of 0 and 1, each headed by a class."""
    numbers: Sequence[int] = ()
    """Columns of other numbers beside those. They are not read."""
    absent: int | None = None
    confirmed: int | None = None
    presence: int | None = None
    """Says how surely the row's tags are in the photo: they count from a half, and 0 denies them."""
    full: int | None = 1
    """The value of `presence` that stands for certainty. None if it holds outlines or counts, which only drop tags."""
    split: int | None = None
    left_out: int | None = None
    """Tags that become classes only when asked for by name."""
    skipped: int | None = None
    """Why the row's photo is not to be used."""
    chosen: bool = False
    """Someone chose each tag as a class."""
    amounts: bool = False
    """`marks` may hold counts and probabilities."""
    unread: Sequence[int] = ()
    """Other columns that could hold tags."""


@dataclass(frozen=True)
class Sheet:
    """One file's rows, and how they were read."""

    path: Path
    delimiter: str
    above: Sequence[Sequence[str]]
    """The rows above the header, such as a title."""
    columns: Columns
    blocks: Sequence[bytes]
    """The rows below the header, compressed: as lists, those of a wide table would outweigh all else in a fit."""
    separator: str
    """Between the tags in a cell, or "" if a cell is one tag."""
    tags: Mapping[str, Sequence[str]]
    """The tags in each cell that lists some."""
    paths: Mapping[str, str]
    """For each photo's name, its file, or "" if none was found."""
    split: str = ""
    """What the table's name or folder says of all its rows, if it is one of several."""

    def rows(self) -> Iterator[list[str]]:
        for block in self.blocks:
            yield from json.loads(zlib.decompress(block))


def batches(rows: Iterable[Any]) -> Iterator[list[Any]]:
    rows = iter(rows)
    while batch := list(islice(rows, BLOCK)):
        yield batch


def packed(rows: Sequence[Any]) -> bytes:
    """The rows as JSON, in zlib's format."""
    return zlib.compress(json.dumps(rows, separators=(",", ":")).encode(), 1)
