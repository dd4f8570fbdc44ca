"""Tables: a list of tags in a cell, one row a tag, or one 0/1 column a class."""

import csv
import logging
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from tagseg.errors import TagsegError
from tagseg.io.tables import from_text
from tagseg.io.tags.cells import split_cells, written_as_list
from tagseg.io.tags.columns import choose_columns, is_tag_heading, mark
from tagseg.io.tags.files import check_rows, open_text
from tagseg.io.tags.header import cells_of, find_header
from tagseg.io.tags.listing import Entry, Listing, clean, key
from tagseg.io.tags.locate import locate
from tagseg.io.tags.sheet import Columns, Sheet, batches, packed

log = logging.getLogger("tagseg")

Row = tuple[int, Sequence[str]]
"""A line number and the cells."""
HEADER_WITHIN = 100
"""Lines."""
SAMPLE = 1000
"""The rows that decide what each column holds."""


class Mention(NamedTuple):
    """One row, with its lists as whole cells: only all the cells together tell what separates their tags."""

    entry: Entry
    tags: Sequence[str]
    absent: Sequence[str]
    confirmed: Sequence[str]
    left_out: Sequence[str]


def read_table(path: Path) -> Listing:
    check_rows(path)
    with open_text(path) as file:
        top = list(islice(file, HEADER_WITHIN))
        _, delimiter, start, header = find_header(path, top)
        above = (cells_of(line, delimiter) for line in top[:start] if not line.startswith("```"))
        title = [cells for cells in above if cells != header]
        return read_rows(path, header, _rows(path, chain(top[start:], file), delimiter, start), delimiter, title)


def read_rows(
    path: Path, header: Sequence[str], rows: Iterator[Row], delimiter: str = ",", above: Sequence[Sequence[str]] = ()
) -> Listing:
    """The listing of the rows below a header."""
    rows = (row for row in rows if row[1] != header and any(map(str.strip, row[1])))
    if not (first := list(islice(rows, SAMPLE))):
        raise TagsegError(f"{path} is empty below its header. Add a row for each photo, with its file and its tags.")
    sample = [["" if written_as_list(cell) == () else cell for cell in cells] for _, cells in first]
    columns = choose_columns(path, header, sample)
    names = class_names(columns)
    mentions: list[Mention] = []
    blocks = []
    for batch in batches(chain(first, rows)):
        blocks.append(packed([cells for _, cells in batch]))
        mentions += (_mention(path, columns, names, *row) for row in _named_rows(path, columns, batch))
    pool = {cell for mention in mentions for cells in mention[1:] for cell in cells}
    separator, tags = split_cells(pool, exact=columns.chosen)
    if not columns.chosen:
        _warn_of_phrases(path, tags)
    given = {tag for cell in {cell for mention in mentions for cell in mention.tags} for tag in tags[cell]}
    given |= {tag for mention in mentions for tag in mention.entry.tags}
    keys = set(map(key, given))
    entries = locate([_entry(mention, tags, keys) for mention in mentions], path)

    spare = {name: "no photo has this tag" for name in names.values() if name not in given}
    spare |= {header[i]: "its column holds numbers other than 0 and 1" for i in columns.numbers}
    left_out = {tag for mention in mentions for cell in mention.left_out for tag in tags[cell]}
    spare |= {tag: "it is in the column `left_out`" for tag in sorted(left_out) if key(tag) not in keys}
    paths = {entry.name: entry.path for entry in entries}
    return Listing(
        "table with " + ("a column for each class" if names else f"tags in {_headings(columns)}"),
        entries,
        free=not columns.chosen,
        spare=spare,
        guessed=not (names or is_tag_heading(header[columns.tags[0]])),
        sheets=[Sheet(path, delimiter, above, columns, blocks, separator, tags, paths)],
    )


def _headings(columns: Columns) -> str:
    return ", ".join(repr(key(columns.header[i])) for i in columns.tags)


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
        name = text_of(cells[columns.file])
        if not name:
            if any(clean(cells[i]).strip("-") for i in (*columns.tags, *columns.marks)):
                yield Entry(f"{path.name}, line {line}", problem="the row names no photo."), line, cells
        elif not (columns.marks and name.lower() in ("total", "totals", "sum")):
            yield Entry(name), line, cells


def class_names(columns: Columns) -> dict[int, str]:
    """A header that is all in capitals says nothing about how the classes are spelled."""
    shouted = all(columns.header[i].isupper() for i in (columns.file, *columns.marks))
    return {i: from_text(columns.header[i].lower() if shouted else columns.header[i]) for i in columns.marks}


def text_of(cell: str) -> str:
    return from_text(cell.strip())


def overflow(columns: Columns, row: Sequence[str]) -> Sequence[str]:
    """The rest of a list that was typed without quotes."""
    after = columns.tags[-1] + 1 if columns.tags else len(row)
    return () if any(map(str.strip, columns.header[after:])) else row[after:]


def denies(columns: Columns, row: Sequence[str]) -> bool:
    """Whether the row says that its tags are absent."""
    return (
        columns.confidence is not None and bool(row[columns.confidence].strip()) and mark(row[columns.confidence]) == 0
    )


def _mention(
    path: Path, columns: Columns, names: dict[int, str], entry: Entry, line: int, row: Sequence[str]
) -> Mention:
    def cell(i: int | None) -> tuple[str, ...]:
        return (text,) if i is not None and (text := text_of(row[i])) else ()

    if names:
        entry = _marked(path, names, entry, line, row)
    if reason := cell(columns.skipped):
        entry = entry._replace(problem=f"its cell under `skipped` says: {clean(reason[0])}")
    given = tuple(map(text_of, [*(row[i] for i in columns.tags), *overflow(columns, row)]))
    given, denied = ((), given) if denies(columns, row) else (given, ())
    return Mention(entry, given, denied + cell(columns.absent), cell(columns.confirmed), cell(columns.left_out))


def _marked(path: Path, names: dict[int, str], entry: Entry, line: int, row: Sequence[str]) -> Entry:
    if entry.problem:
        return entry
    tags, absent = [], []
    for i in [i for i in names if row[i] != "0"]:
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


def _entry(mention: Mention, tags: Mapping[str, tuple[str, ...]], keys: Container[str]) -> Entry:
    """`keys` are those of all the table's tags. A `yes` or a 1 under `confirmed` is about its own row's tags."""

    def expand(cells: Sequence[str]) -> tuple[str, ...]:
        return (
            tags[cells[0]] if len(cells) == 1 else tuple(tag for cell in cells for tag in tags[cell]) if cells else ()
        )

    entry = mention.entry
    given, confirmed = entry.tags or expand(mention.tags), []
    for word in expand(mention.confirmed):
        if mark(word) is None or key(word) in map(key, given):
            confirmed.append(word)
        elif mark(word) == 1 and key(word) not in keys:
            confirmed += given
    if mention.left_out:
        given = (*given, *expand(mention.left_out))
    return Entry(entry.name, given, (*entry.absent, *expand(mention.absent)), "", entry.problem, tuple(confirmed))


def _warn_of_phrases(path: Path, tags: Mapping[str, Sequence[str]]) -> None:
    phrases = [cell for cell, own in tags.items() if len(own) == 1 and " " in cell]
    if len(phrases) > max(len({word for phrase in phrases for word in phrase.split()}), len(tags) / 2):
        log.warning("%s: %r is read as one tag. If spaces separate the tags, put `;` instead.", path, min(phrases))
