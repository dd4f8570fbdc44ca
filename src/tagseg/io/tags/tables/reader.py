"""Tables: a list of tags in a cell, one row a tag, or one 0/1 column a class."""

import csv
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from tagseg.errors import TagsegError
from tagseg.io.tags.files import check_rows, open_text
from tagseg.io.tags.listing import Entry, Listing, clean, key, some
from tagseg.io.tags.locate import locate
from tagseg.io.tags.reading import Reading
from tagseg.io.tags.sheet import Columns, Sheet, batches, packed
from tagseg.io.tags.tables.cells import mark, written_as_list
from tagseg.io.tags.tables.columns import NotATagTable, choose_columns
from tagseg.io.tags.tables.header import DELIMITERS, HEADER_WITHIN, Header, Row, Tops, cells_of, find_header, unjoined
from tagseg.io.tags.tables.headings import POINTS_HEADER, heading, tag_word
from tagseg.io.tags.tables.row import PRESENT, class_mark, class_names, overflow, presence, split_of, text_of
from tagseg.io.tags.tables.separators import split_cells

SAMPLE = 1000
"""The rows that decide what each column holds."""
TOTALS = ("total", "totals", "sum")


class Mention(NamedTuple):
    """One row, with its lists as whole cells: only all the cells together tell what separates their tags."""

    entry: Entry
    tags: Sequence[str]
    absent: Sequence[str]
    confirmed: Sequence[str]
    left_out: Sequence[str]
    doubted: Sequence[str]
    """The row's tags, if it says that they are not in the photo, or hardly."""


@contextmanager
def open_table(path: Path, find: Callable[[Tops], Header]) -> Iterator[tuple[Header, list[list[str]], Iterator[Row]]]:
    """Yield the header that `find` picks in a text table, the rows above it, and those below."""
    check_rows(path)
    with open_text(path) as file:
        top = list(islice(file, HEADER_WITHIN))
        header = find({delimiter: [cells_of(line, delimiter) for line in top] for delimiter in DELIMITERS})
        _, delimiter, start, names = header
        above = (cells_of(line, delimiter) for line in top[:start] if not line.startswith("```"))
        rows = _rows(path, chain(top[start:], file), delimiter, start)
        yield header, [cells for cells in above if cells != names], rows


def read_table(path: Path, reading: Reading) -> Listing:
    with open_table(path, lambda tops: find_header(path, tops, reading.columns)) as (header, above, rows):
        return read_rows(path, header.cells, rows, reading, header.delimiter, above)


def read_grid(path: Path, rows: Sequence[Sequence[str]], reading: Reading) -> Listing:
    """The listing of a workbook's sheet."""
    _, _, start, header = find_header(path, {",": rows[:HEADER_WITHIN]}, reading.columns)
    above = [cells for cells in rows[:start] if cells != header]
    return read_rows(path, header, enumerate(rows[start:], start + 1), reading, ",", above)


def read_rows(
    path: Path,
    header: Sequence[str],
    rows: Iterator[Row],
    reading: Reading,
    delimiter: str = ",",
    above: Sequence[Sequence[str]] = (),
) -> Listing:
    """The listing of the rows below a header."""
    written = header
    header, rows = unjoined(header, (row for row in rows if row[1] != written and any(map(str.strip, row[1]))))
    if not (first := list(islice(rows, SAMPLE))):
        raise NotATagTable(f"{path} is empty below its header. Add a row for each photo, with its file and its tags.")
    sample = [["" if written_as_list(cell) == () else cell for cell in cells] for _, cells in first]
    sample = [cells for cells in sample if key(next(filter(None, cells), "")) not in TOTALS] or sample
    columns = choose_columns(path, header, sample, reading.columns)
    names = class_names(columns)
    mentions: list[Mention] = []
    blocks = []
    for batch in batches(chain(first, rows)):
        blocks.append(packed([cells for _, cells in batch]))
        mentions += (_mention(path, columns, names, *row) for row in _named_rows(path, columns, batch))
    pool = {cell for mention in mentions for cells in mention[1:] for cell in cells}
    plural = any(heading(header[i]).endswith(("tags", "labels", "keywords")) for i in columns.tags)
    separator, tags = split_cells(path, pool, reading.separator, exact=columns.chosen, plural=plural)
    _check_not_vectors(path, [own for cell, own in tags.items() if cell])
    given = {tag for cell in {cell for mention in mentions for cell in mention.tags} for tag in tags[cell]}
    given |= {tag for mention in mentions for tag in mention.entry.tags}
    keys = set(map(key, given))
    entries = locate([_entry(mention, tags, keys) for mention in mentions], path)

    spare = {name: "no photo has this tag" for name in names.values() if name not in given}
    spare |= {header[i]: "its column holds numbers other than 0 and 1" for i in columns.numbers}
    left_out = {tag for mention in mentions for cell in mention.left_out for tag in tags[cell]}
    spare |= {tag: "it is in the column `left_out`" for tag in sorted(left_out) if key(tag) not in keys}
    doubted = {tag for mention in mentions for cell in mention.doubted for tag in tags[cell] if key(tag) not in keys}
    spare |= dict.fromkeys(sorted(doubted), "no row says that it is present")
    paths = {entry.name: entry.path for entry in entries}
    of_points = set(map(heading, header)) - {"", "width", "height"} == set(POINTS_HEADER)
    return Listing(
        _describe(columns, separator, tags),
        entries,
        free=not columns.chosen,
        spare=spare,
        guessed=not reading.columns and (of_points or not (names or tag_word(header[columns.tags[0]]))),
        sheets=[Sheet(path, delimiter, above, columns, blocks, separator, tags, paths)],
        notes=[f"Not read: {_titles(columns, columns.unread)}. --columns picks the columns."] * bool(columns.unread),
    )


def _describe(columns: Columns, separator: str, tags: Mapping[str, Sequence[str]]) -> str:
    """How the table was read."""
    said = ["a column for each class"] * bool(columns.marks)
    said += [f"tags in {_titles(columns, columns.tags)}"] * bool(columns.tags)
    plain = [own for cell, own in tags.items() if written_as_list(cell) is None]
    if any(len(own) > 1 for own in plain):
        said.append("separated by " + ("spaces" if separator == " " else repr(separator)))
    elif columns.tags and any(" " in tag for own in plain for tag in own):
        said.append("not separated by spaces")
    if columns.presence is not None:
        least = f"at least {PRESENT * columns.full:g}, or yes" if columns.full else "more than nothing"
        said.append(f"where {_titles(columns, [columns.presence])} is {least}")
    return "table with " + ", ".join(said)


def _titles(columns: Columns, places: Iterable[int]) -> str:
    return some(columns.header[i] for i in places)


def _check_not_vectors(path: Path, lists: Sequence[Sequence[str]]) -> None:
    if len(set(map(len, lists))) == 1 < len(lists[0]) and all(tag in ("0", "1") for own in lists for tag in own):
        raise TagsegError(
            f"{path} has lists of 0 and 1 for tags, which do not name their classes. Give each class a column."
        )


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
        elif not ((columns.marks or columns.presence is not None) and key(name) in TOTALS):
            yield Entry(name), line, cells


def _mention(
    path: Path, columns: Columns, names: dict[int, str], entry: Entry, line: int, row: Sequence[str]
) -> Mention:
    def cell(i: int | None) -> tuple[str, ...]:
        return (text,) if i is not None and (text := text_of(row[i])) else ()

    if names:
        entry = _marked(path, columns, names, entry, line, row)
    if reason := cell(columns.skipped):
        entry = entry._replace(problem=f"its cell under `skipped` says: {clean(reason[0])}")
    given = tuple(map(text_of, [*(row[i] for i in columns.tags), *overflow(columns, row)]))
    doubted: tuple[str, ...] = ()
    absent = cell(columns.absent)
    if columns.presence is not None:
        if (sure := presence(columns, row)) is None:
            raise _odd_cell(path, line, columns, columns.presence, row, f"yes, no or a number up to {columns.full}")
        given, doubted = (given, ()) if sure >= PRESENT else ((), given)
        absent += doubted if sure <= 0 and columns.full else ()
    if columns.split is not None:
        entry = entry._replace(split=split_of(columns, row))
    return Mention(entry, given, absent, cell(columns.confirmed), cell(columns.left_out), doubted)


def _marked(path: Path, columns: Columns, names: dict[int, str], entry: Entry, line: int, row: Sequence[str]) -> Entry:
    if entry.problem:
        return entry
    tags, absent = [], []
    for i in [i for i in names if row[i] != "0"]:
        if (value := class_mark(columns, row[i])) is None:
            raise _odd_cell(path, line, columns, i, row, "1 or 0")
        if value > 0:
            tags.append(names[i])
        elif value < 0:
            absent.append(names[i])
    return Entry(entry.name, tuple(tags), tuple(absent))


def _odd_cell(path: Path, line: int, columns: Columns, i: int, row: Sequence[str], wanted: str) -> TagsegError:
    return TagsegError(
        f"{path}, line {line}: the column {_titles(columns, [i])} holds {some([row[i]])}. "
        f"Write {wanted} there, or name the columns to read with --columns."
    )


def _entry(mention: Mention, tags: Mapping[str, tuple[str, ...]], keys: Container[str]) -> Entry:
    """`keys` are those of all the table's tags. A `yes` or a 1 under `confirmed` is about its own row's tags."""

    def expand(cells: Sequence[str]) -> tuple[str, ...]:
        return (
            tags[cells[0]] if len(cells) == 1 else tuple(tag for cell in cells for tag in tags[cell]) if cells else ()
        )

    entry = mention.entry
    given, confirmed = (*entry.tags, *expand(mention.tags)) if entry.tags else expand(mention.tags), []
    for word in expand(mention.confirmed):
        if mark(word) is None or key(word) in map(key, given):
            confirmed.append(word)
        elif mark(word) == 1 and key(word) not in keys:
            confirmed += given
    if mention.left_out:
        given = (*given, *expand(mention.left_out))
    absent = (*entry.absent, *expand(mention.absent))
    return Entry(entry.name, given, absent, "", entry.problem, tuple(confirmed), entry.split)
