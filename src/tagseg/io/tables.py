"""The tables that tagseg writes, and reads back."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice, zip_longest
from pathlib import Path

from tagseg.errors import TagsegError

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_HEADER = re.compile(r'^"?file"?([,;\t|])|([,;\t|])"?file\b')


def as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula. `from_text` undoes it."""
    return f"'{cell}" if cell.lstrip("'").startswith(FORMULA_STARTS) else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell.lstrip("'").startswith(FORMULA_STARTS) else cell


@contextmanager
def table_writer(path: Path, header: Sequence[str]) -> Iterator[Callable[[Iterable[object]], None]]:
    """Yield a function that writes one row of a UTF-8 CSV file."""
    with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")

        def write(row: Iterable[object]) -> None:
            writer.writerow([as_text(cell) if isinstance(cell, str) else cell for cell in row])

        write(header)
        yield write


def table_rows(path: Path) -> Iterator[dict[str, str]]:
    """Stream a table that `table_writer` wrote, with a column `file`, also if a spreadsheet saved it again."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        top = list(islice(file, 20))
        start, found = next(((i, m) for i, line in enumerate(top) if (m := _HEADER.search(line))), (0, None))
        reader = csv.reader(chain(top[start:], file), delimiter=(found[1] or found[2]) if found else ",")
        header = [name.strip() for name in next(reader, [])]
        for cells in reader:
            if any(map(str.strip, cells)):
                yield {name: from_text(cell) for name, cell in zip_longest(header, cells, fillvalue="") if name}


def not_utf8(file: object) -> TagsegError:
    return TagsegError(f'{file} is not UTF-8 text. Save it with the encoding UTF-8 (in Excel, as "CSV UTF-8").')


def value_of(cell: str) -> float:
    """A number as a spreadsheet may write it, such as `0,75` or `75%`. Raises `ValueError` for other text."""
    text = cell.strip().replace(",", ".")
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def number(cell: str) -> float | None:
    """The cell's value, or None if it holds no finite number."""
    try:
        return value if math.isfinite(value := value_of(cell)) else None
    except ValueError:
        return None
