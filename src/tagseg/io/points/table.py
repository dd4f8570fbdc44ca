"""The table of points: `file,x,y,tag`, and `width,height` for boxes."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from tagseg.errors import TagsegError
from tagseg.io.atomic import new_file
from tagseg.io.tables import number, table_writer
from tagseg.io.tags.listing import clean, key, some
from tagseg.io.tags.tables import workbook
from tagseg.io.tags.tables.header import HEADER_WITHIN, Header, Row, Tops, find_header
from tagseg.io.tags.tables.headings import FILE, PHOTO_ID, POINTS_HEADER, heading, is_file_heading, tag_word
from tagseg.io.tags.tables.reader import TOTALS, open_table
from tagseg.io.tags.tables.row import text_of
from tagseg.types import PathLike

MAX_POINTS = 100_000
SHOWN = 10
_NUMBERS = {"x": "x|cx|xcent(er|re)|cent(er|re)x", "y": "y|cy|ycent(er|re)|cent(er|re)y"}
_NUMBERS |= {"width": "width|w", "height": "height|h"}
_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")


class Click(NamedTuple):
    """A row of the table, in upright pixels. With a width and a height it is a box, centred on x and y."""

    file: str
    x: int
    y: int
    tag: str
    width: int = 0
    height: int = 0


@dataclass(frozen=True)
class PointTable:
    path: Path
    """Absolute."""
    clicks: Sequence[Click]
    places: Sequence[str]
    """Where each click is written, such as `line 3`."""


class _NoHeader(TagsegError):
    """A table or a sheet that is not one of points."""


def write_points(path: PathLike, rows: Iterable[tuple[str, int, int, str, int, int]]) -> None:
    """Replace the file, whole or not at all, with rows like `Click`'s. A point's width and height are 0."""
    with new_file(Path(path)) as draft, table_writer(draft, Click._fields) as write:
        for *point, width, height in rows:
            write([*point, width or "", height or ""])


def read_points(path: PathLike) -> PointTable:
    """The rows of a text table or a workbook, in order. A header alone is a table of no points."""
    path = Path(path).absolute()
    if not path.is_file():
        raise TagsegError(f"{path} is not a file. Name a table of points, with the header `file,x,y,tag`.")
    rows = list(islice(_rows(path), MAX_POINTS + 1))
    if len(rows) > MAX_POINTS:
        raise TagsegError(f"{path} has more than the limit of {MAX_POINTS:,} points. Keep a few for each photo.")
    clicks, problems = [], []
    for place, cells in rows:
        try:
            clicks.append(_click(cells))
        except ValueError as error:
            problems.append(f"{place}: {error}")
    refuse(path, problems)
    _check_units(path, rows)
    return PointTable(path, clicks, [place for place, _ in rows])


def refuse(path: Path, problems: Sequence[str]) -> None:
    """Stop, if there are problems, with the first several."""
    if len(problems) == 1:
        raise TagsegError(f"{path}, {problems[0]}")
    if problems:
        more = [f"And {len(problems) - SHOWN:,} more."] * (len(problems) > SHOWN)
        raise TagsegError("\n  ".join([f"{path} has {len(problems):,} rows to fix:", *problems[:SHOWN], *more]))


def _rows(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row's place, and its cells by the fields of `Click`. A workbook's sheets of points add up."""
    if path.suffix.lower() not in workbook.SUFFIXES:
        with open_table(path, partial(_header, path)) as (header, _, rows):
            yield from _named(path, header, rows, "line")
        return
    sheets, refusals = [], []
    for name, grid in workbook.read_sheets(path):
        try:
            header = _header(path, {",": grid[:HEADER_WITHIN]})
            below = enumerate(grid[header.start :], header.start + 1)
            sheets.append(_named(path, header, below, f"sheet {name!r}, row"))
        except _NoHeader as error:
            refusals.append(error)
    if not sheets:
        raise next(iter(refusals), _no_header(path, "is empty"))
    yield from chain(*sheets)


def _no_header(path: Path, cause: str) -> _NoHeader:
    return _NoHeader(f"{path} {cause}. A table of points has the header `file,x,y,tag`, and for boxes `width,height`.")


def _header(path: Path, tops: Tops) -> Header:
    try:
        header = find_header(path, tops, ())
    except TagsegError:
        raise _no_header(path, "has no header") from None
    return header._replace(cells=Click._fields) if header.implied else header


def _columns(path: Path, header: Sequence[str]) -> dict[str, int]:
    """The position of each field of `Click` that the header has. A field's own name outranks its other names."""
    names = list(map(heading, header))
    alike = {
        field: [i for i, name in enumerate(names) if re.fullmatch(f"({spellings})(px|pixels?)?", name)]
        for field, spellings in _NUMBERS.items()
    }
    alike["tag"] = [i for i, cell in enumerate(header) if tag_word(cell)]
    files = ([i for i, name in enumerate(names) if kind.fullmatch(name)] for kind in (FILE, PHOTO_ID))
    alike["file"] = next(filter(None, files), [i for i, cell in enumerate(header) if is_file_heading(cell)])
    needed = Click._fields if alike["width"] or alike["height"] else POINTS_HEADER
    if lacking := [field for field in needed if not alike[field]]:
        raise _no_header(path, f"has no column {some(lacking)} among {some(filter(clean, header), 8)}")
    found = {field: [i for i in alike[field] if names[i] == field] or alike[field] for field in needed}
    for field, own in found.items():
        if len(own) > 1:
            rivals = some(header[i] for i in own)
            raise TagsegError(f"{path} has the columns {rivals}. Call the one to read `{field}`, and no other.")
    return {field: own[0] for field, own in found.items()}


def _named(path: Path, header: Header, rows: Iterable[Row], unit: str) -> Iterator[tuple[str, dict[str, str]]]:
    columns, width = _columns(path, header.cells), len(header.cells)

    def named(line: int, cells: Sequence[str]) -> tuple[str, dict[str, str]]:
        if any(map(str.strip, cells[width:])):
            raise TagsegError(
                f"{path}, {unit} {line}, has {len(cells)} cells and the header has {width}. "
                "Put quotes round a cell that holds the table's separator, and write decimals with a point."
            )
        return f"{unit} {line}", {field: text_of("".join(cells[i : i + 1])) for field, i in columns.items()}

    filled = (named(line, cells) for line, cells in rows if cells != header.cells)
    return (row for row in filled if _is_point(row[1]))


def _is_point(cells: dict[str, str]) -> bool:
    """Whether the row is meant as one: not empty, nor a spreadsheet's units or totals."""
    if cells["tag"] or cells["file"]:
        return bool(cells["tag"]) or key(cells["file"]) not in TOTALS
    return any(number(cell) is not None for cell in cells.values())


def _click(cells: dict[str, str]) -> Click:
    """Raises `ValueError` with the cause and the fix."""
    if empty := [field for field in POINTS_HEADER if not clean(cells[field])]:
        raise ValueError(f"there is nothing under {some(empty)}. Fill the row in, or delete it.")
    x, y, width, height = (_pixels(field, cells.get(field) or "0") for field in _NUMBERS)
    if min(width, height) <= 0 and (width or height):
        raise ValueError(f"the box is {width:g} x {height:g}. Give it a width and a height above 0, or neither.")
    return Click(cells["file"], math.floor(x), math.floor(y), cells["tag"], math.ceil(width), math.ceil(height))


def _pixels(field: str, cell: str) -> float:
    if "%" in cell or (value := number(cell)) is None:
        raise ValueError(f"{field} is {some([cell])}. Write a number of pixels.")
    return value


def _check_units(path: Path, rows: Sequence[tuple[str, dict[str, str]]]) -> None:
    """Two ways to write numbers would otherwise put the points, without a word, near the top left corner."""
    cells = [(place, row[field]) for place, row in rows for field in _NUMBERS if row.get(field)]
    marked = [(place, cell) for place, cell in cells if "." in cell or "," in cell]
    values = [number(cell) or 0 for _, cell in cells]
    if any(value % 1 for value in values) and all(0 <= value <= 1 for value in values):
        raise TagsegError(
            f"{path} has only numbers from 0 to 1, which look like shares of the photo. "
            "Multiply them by its width and height, to give pixels."
        )
    if marked and all(_THOUSANDS.fullmatch(cell) for _, cell in marked):
        place, cell = marked[0]
        raise TagsegError(
            f"{path}, {place}: {cell} may be {cell[:-4]}{cell[-3:]} pixels, or about {cell[:-4]}. "
            "Write whole numbers, with no mark between thousands."
        )
