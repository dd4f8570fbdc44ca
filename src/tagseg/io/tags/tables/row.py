"""What the cells of one row say. The reader and the corrected table both go by this."""

from collections.abc import Sequence

from tagseg.io.names import TRAIN
from tagseg.io.tables import from_text, number
from tagseg.io.tags.sheet import Columns
from tagseg.io.tags.tables.cells import mark
from tagseg.io.tags.tables.headings import COUNT, heading

PRESENT = 0.5
"""From this confidence, a tag counts."""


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


def class_mark(columns: Columns, cell: str) -> int | None:
    """+1, 0 or -1 for a cell of a class's column, or None if it cannot be read."""
    if (value := mark(cell)) is None and columns.amounts and (amount := number(cell)) is not None:
        return int(amount >= PRESENT)
    return value


def presence(columns: Columns, row: Sequence[str]) -> float | None:
    """How surely the row's tags are in the photo, up to 1, or None if its cell cannot be read."""
    if columns.presence is None:
        return 1
    cell = row[columns.presence].strip()
    if columns.full is None:
        return (
            number(cell) != 0 if COUNT.fullmatch(heading(columns.header[columns.presence])) else cell not in ("", "-1")
        )
    if (value := number(cell)) is None:
        return mark(cell) if cell else 1
    return value / (1 if "%" in cell else columns.full) if value <= columns.full else None


def split_of(columns: Columns, row: Sequence[str]) -> str:
    """A column such as `is_valid` names one split, and its other rows are for training."""
    if columns.split is None:
        return ""
    name, cell = heading(columns.header[columns.split]), row[columns.split].strip()
    if name.startswith("is") and (value := mark(cell)) is not None:
        return name.removeprefix("is") if value > 0 else TRAIN
    return cell
