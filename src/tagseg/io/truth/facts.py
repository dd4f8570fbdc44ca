"""What `photos.csv` says of tagseg's own masks."""

import csv
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tagseg.errors import TagsegError
from tagseg.io.bands import parse_bands
from tagseg.io.masks import TABLE
from tagseg.io.tables import not_utf8, table_rows, value_of

_UNDECODED = re.compile("[\0\udc80-\udcff]")


def read_facts(folder: Path) -> dict[str, dict[str, Any]]:
    """By the name of each mask in `folder`, the fields of `Mask` that the table in or above it gives."""
    table, start = folder / TABLE, ""
    if not table.is_file():
        table, start = folder.parent / TABLE, f"{folder.name}/"
    if not table.is_file():
        return {}
    try:
        return {
            row["mask"][len(start) : -4]: {
                "source": Path(row["source"]),
                "digest": row.get("digest", ""),
                "bands": parse_bands(row.get("bands") or None),
                "quality": value_of(row["quality"]),
                "class_quality": {
                    column.removeprefix("quality:"): value_of(cell)
                    for column, cell in row.items()
                    if cell and column.startswith("quality:")
                },
            }
            for row in _legible_rows(table)
            if "mask" in row and row["mask"].startswith(start)
        }
    except (KeyError, ValueError, AttributeError, csv.Error) as error:
        raise TagsegError(f"{table} is not as tagseg wrote it ({error!r}). Restore it, or move it away.") from error


def _legible_rows(table: Path) -> Iterator[dict[str, str]]:
    """A cell that is not UTF-8 is right only as the path of a file whose own name is not."""
    for row in table_rows(table):
        paths = (cell for cell in (row.get("source", ""), row.get("mask", "")) if _UNDECODED.search(cell))
        if _UNDECODED.search("".join(row)) or not all(os.path.lexists(table.parent / path) for path in paths):
            raise not_utf8(table)
        yield row
