"""What `photos.csv` says of tagseg's own masks."""

import csv
from pathlib import Path
from typing import Any

from tagseg.errors import TagsegError
from tagseg.io.bands import parse_bands
from tagseg.io.masks import TABLE
from tagseg.io.tables import table_rows, value_of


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
            for row in table_rows(table)
            if "mask" in row and row["mask"].startswith(start)
        }
    except (KeyError, ValueError, AttributeError, csv.Error) as error:
        raise TagsegError(f"{table} is not as tagseg wrote it ({error!r}). Restore it, or move it away.") from error
