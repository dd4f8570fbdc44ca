"""Finding a table's delimiter and its header, which may follow a title, bear unknown names, or be absent."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from tagseg.errors import TagsegError
from tagseg.io.tags.listing import clean
from tagseg.io.tags.locate import is_photo_name
from tagseg.io.tags.tables.cells import mark
from tagseg.io.tags.tables.columns import NotATagTable
from tagseg.io.tags.tables.headings import heading, is_file_heading, tag_word

DELIMITERS = ",\t;|"
HEADER_WITHIN = 100
"""Lines."""
_IMPLIED, _ABOVE_PHOTOS, _NAMES_FILES, _NAMES_BOTH, _ASKED_FOR = range(5)
_JOINED = re.compile(r"(.+\.[^\W_]+)_([^./\\]+)")
Row = tuple[int, Sequence[str]]
"""A line number and the cells."""
Tops = Mapping[str, Sequence[Sequence[str]]]
"""A table's first rows, as each delimiter cuts them."""


class Header(NamedTuple):
    certainty: int
    delimiter: str
    start: int
    """The number of lines before the first row."""
    cells: Sequence[str]

    @property
    def implied(self) -> bool:
        """Whether the table has none, and starts with a photo's name."""
        return self.certainty == _IMPLIED


def find_header(path: Path, tops: Tops, asked: Iterable[str]) -> Header:
    """The surest header in a table's first rows. `asked` is the value of `--columns`."""
    lines = [delimiter.join(row) for delimiter, rows in tops.items() for row in rows]
    if not (first := next((line for line in lines if line.strip(DELIMITERS + ' \n"')), "")):
        raise TagsegError(f"{path} is empty. It needs the header `file,tags` and a row for each photo.")
    files = {heading(name.removeprefix("file=")) for name in asked if name.startswith("file=")}
    if not (found := [header for delimiter, rows in tops.items() if (header := _header(rows, delimiter, files))]):
        raise NotATagTable(
            f"{path} has no header with a column of photos and a column of tags; it starts {clean(first)[:60]!r}. "
            "Give it the header `file,tags`, or name its own with --columns file=NAME,NAME."
        )
    return max(found, key=lambda header: (header.certainty, len(header.cells)))


def cells_of(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])


def unjoined(header: Sequence[str], rows: Iterator[Row]) -> tuple[Sequence[str], Iterator[Row]]:
    """With a column whose cells read `a.jpg_cat` as the two columns `file` and `label`, if no other names photos."""
    first = list(islice(rows, 1))
    rows, top = chain(first, rows), first[0][1] if first else ()
    at = next((i for i, cell in enumerate(top[: len(header)]) if _joined(cell)), None)
    if at is None or any(is_photo_name(cell.strip()) for cell in top):
        return header, rows

    def cut(cells: Sequence[str]) -> list[str]:
        cell = "".join(cells[at : at + 1])
        return [*cells[:at], *(_joined(cell) or (cell, "")), *cells[at + 1 :]]

    return [*header[:at], "file", "label", *header[at + 1 :]], ((line, cut(cells)) for line, cells in rows)


def _joined(cell: str) -> tuple[str, str] | None:
    found = _JOINED.fullmatch(cell.strip())
    return (found[1], found[2]) if found and is_photo_name(found[1]) else None


def _header(rows: Sequence[Sequence[str]], delimiter: str, files: set[str]) -> Header | None:
    best, above = None, None
    for number, cells in enumerate(rows, 1):
        filled = [cell.strip() for cell in cells if cell.strip()]
        if len(filled) > 1 and files.intersection(map(heading, filled)):
            return Header(_ASKED_FOR, delimiter, number, cells)
        if len(cells) > 1 and any(is_photo_name(cell) or _joined(cell) for cell in filled):
            listed = is_photo_name(cells[0].strip()) and any(mark(cell) is None for cell in cells[1:])
            implied = Header(_IMPLIED, delimiter, number - 1, ["file", "tags"]) if listed else None
            return best or above or implied
        if len(filled) > 1:
            above = Header(_ABOVE_PHOTOS, delimiter, number, cells)
            if any(map(is_file_heading, filled)):
                header = above._replace(certainty=_NAMES_BOTH if any(map(tag_word, filled)) else _NAMES_FILES)
                best = header if best is None or _supersedes(header, best) else best
    return best


def _supersedes(later: Header, earlier: Header) -> bool:
    """Whether `earlier` was only a detail such as `Name,Export`, or a row of group names.

    Otherwise `later` is the header again, or a row with a tag such as `photo`.
    """
    pairs = zip(later.cells, earlier.cells, strict=False)
    aligned = later.cells != earlier.cells and any(is_file_heading(a) and is_file_heading(b) for a, b in pairs)
    if earlier.certainty == _NAMES_BOTH:
        return aligned and later.start == earlier.start + 1
    return aligned or later.certainty == _NAMES_BOTH or len(later.cells) > len(earlier.cells)
