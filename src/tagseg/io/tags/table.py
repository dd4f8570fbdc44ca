"""Tables: a list of tags in a cell, one row a tag, or one 0/1 column a class."""

import csv
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from tagseg.errors import TagsegError
from tagseg.io.tables import from_text
from tagseg.io.tags.cells import split_cells
from tagseg.io.tags.columns import CORRECTED_HEADER, Columns, choose_columns, heading, is_tag_heading, mark
from tagseg.io.tags.files import check_rows, open_text
from tagseg.io.tags.header import find_header
from tagseg.io.tags.listing import Entry, Listing, clean, key
from tagseg.io.tags.locate import locate

log = logging.getLogger("tagseg")

Row = tuple[int, Sequence[str]]
"""A line number and the cells."""
HEADER_WITHIN = 100
"""Lines."""
SAMPLE = 1000
"""The rows that decide what each column holds."""


def read_table(path: Path) -> Listing:
    check_rows(path)
    with open_text(path) as file:
        top = list(islice(file, HEADER_WITHIN))
        _, delimiter, start, header = find_header(path, top)
        return read_rows(path, header, _rows(path, chain(top[start:], file), delimiter, start))


def read_rows(path: Path, header: Sequence[str], rows: Iterator[Row]) -> Listing:
    """The listing of the rows below a header."""
    rows = (row for row in rows if row[1] != header and any(map(str.strip, row[1])))
    if not (first := list(islice(rows, SAMPLE))):
        raise TagsegError(f"{path} is empty below its header. Add a row for each photo, with its file and its tags.")
    columns = choose_columns(path, header, [cells for _, cells in first])
    named = _named_rows(path, columns, chain(first, rows))
    if columns.marks:
        names = _class_names(columns)
        entries = [_marked(path, columns, names, *row) for row in named]
        given = {tag for entry in entries for tag in entry.tags}
        unused = {name: "no photo has this tag" for name in names.values() if name not in given}
        unused |= {header[i]: "its column holds numbers other than 0 and 1" for i in columns.numbers}
        return Listing("table with a column for each class", locate(entries, path), spare=unused)
    corrected = [heading(cell) for cell in header if cell.strip()] == CORRECTED_HEADER
    entries = _split([_listed(columns, *row) for row in named], corrected, path)
    kind = f"table with tags in {', '.join(repr(key(header[i])) for i in columns.tags)}"
    return Listing(kind, locate(entries, path), free=not corrected, guessed=not is_tag_heading(header[columns.tags[0]]))


def _rows(path: Path, lines: Iterable[str], delimiter: str, start: int) -> Iterator[Row]:
    # Strict, since otherwise one open quote silently swallows the rows after it. A space after a quote is no fault.
    loose = re.compile(rf'(?<=") +(?={re.escape(delimiter)}|$)')
    tidy = ("" if line.startswith("```") else loose.sub("", line) if '" ' in line else line for line in lines)
    reader = csv.reader(tidy, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise TagsegError(
            f"{path}, line {line}, cannot be read: {error}. Look there for a quote that is not closed."
        ) from None


def _named_rows(path: Path, columns: Columns, rows: Iterable[Row]) -> Iterator[tuple[Entry, int, Sequence[str]]]:
    """Each row with an entry for its photo. Cells are padded to the header's width."""
    width = len(columns.header)
    named = max(i for i, cell in enumerate(columns.header) if cell.strip())
    for line, cells in rows:
        if len(cells) < width:
            cells = [*cells, *[""] * (width - len(cells))]
        elif len(cells) > width and named not in columns.tags and any(map(str.strip, cells[width:])):
            raise TagsegError(
                f"{path}, line {line}, has {len(cells)} cells and the header has {width}. "
                "Put quotes round a cell that holds the table's separator."
            )
        name = from_text(cells[columns.file].strip())
        if not name:
            if any(clean(cells[i]).strip("-") for i in (*columns.tags, *columns.marks)):
                yield Entry(f"{path.name}, line {line}", problem="the row names no photo."), line, cells
        elif not (columns.marks and name.lower() in ("total", "totals", "sum")):
            yield Entry(name), line, cells


def _class_names(columns: Columns) -> dict[int, str]:
    """A header that is all in capitals says nothing about how the classes are spelled."""
    shouted = all(columns.header[i].isupper() for i in (columns.file, *columns.marks))
    return {i: from_text(columns.header[i].lower() if shouted else columns.header[i]) for i in columns.marks}


def _marked(path: Path, columns: Columns, names: dict[int, str], entry: Entry, line: int, row: Sequence[str]) -> Entry:
    if entry.problem:
        return entry
    tags, absent = [], []
    for i in [i for i in columns.marks if row[i] != "0"]:
        if (value := mark(row[i])) is None:
            raise TagsegError(
                f"{path}, line {line}: the column {clean(names[i])!r} holds {clean(row[i])[:40]!r}. "
                "Write 1 or 0 there, or delete the column if it is no class."
            )
        if value > 0:
            tags.append(names[i])
        elif value < 0:
            absent.append(names[i])
    return Entry(entry.name, tuple(tags), tuple(absent))


def _listed(columns: Columns, entry: Entry, line: int, row: Sequence[str]) -> Entry:
    """The entry with whole cells for tags."""
    cells = [row[i] for i in columns.tags]
    if not any(map(str.strip, columns.header[columns.tags[-1] + 1 :])):
        cells += row[columns.tags[-1] + 1 :]  # A list that was typed without quotes.
    given = tuple(from_text(cell.strip()) for cell in cells)
    if columns.confidence is not None and row[columns.confidence].strip() and mark(row[columns.confidence]) == 0:
        return Entry(entry.name, (), given, problem=entry.problem)
    absent = () if columns.absent is None else (from_text(row[columns.absent].strip()),)
    return Entry(entry.name, given, absent, problem=entry.problem)


def _split(entries: Sequence[Entry], exact: bool, path: Path) -> list[Entry]:
    tags = split_cells({cell for entry in entries for cell in (*entry.tags, *entry.absent)}, exact=exact)
    phrases = [cell for cell, own in tags.items() if len(own) == 1 and " " in cell]
    if len(phrases) > max(len({word for phrase in phrases for word in phrase.split()}), len(tags) / 2):
        log.warning("%s: %r is read as one tag. If spaces separate the tags, put `;` instead.", path, min(phrases))

    def expand(cells: Sequence[str]) -> tuple[str, ...]:
        return tags[cells[0]] if len(cells) == 1 else tuple(tag for cell in cells for tag in tags[cell])

    return [Entry(entry.name, expand(entry.tags), expand(entry.absent), problem=entry.problem) for entry in entries]
