"""The corrected table of tags, as a file.

`report.table` decides its columns and splits its cells. Here its rows are edited as `report/page/table.js` edits them
in a browser, where no Python runs. The tests hold both to the same tables.
"""

import json
import re
import zlib
from base64 import b64decode
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tagseg.io.atomic import new_file
from tagseg.io.tables import as_text
from tagseg.report.table import editable_table
from tagseg.types import CONFIRMED, DENIED, Dataset

SEPARATORS = ";|,"
_NUMBER = re.compile(r"(-|[+-][\d.,]+(e[+-]?\d+|%)?)\s*", re.IGNORECASE)
_QUOTED = re.compile(r'[",;|\t\r\n]|^ ')
_MISREAD = re.compile(r"^[\[{]|; *[=+\-@]")


@dataclass(frozen=True)
class Cell:
    text: str | None
    """None for a list of tags that must be written anew."""
    tags: Sequence[str] = ()
    spaced: bool = False

    def holding(self, tags: Sequence[str]) -> "Cell":
        return Cell(None, tags, self.spaced or any(tag.startswith(" ") for tag in self.tags[1:]))


def write_table(folder: Path, dataset: Dataset, decided: Mapping[int, Mapping[int, bool]]) -> tuple[Path, list[str]]:
    """Write it into `folder`, and give its path and the options that read it.

    `decided` says, by row and class of the data set, whether the class is present.
    """
    table = _Table(editable_table(dataset, set(decided)))
    lines = [table.line([Cell(text) for text in row]) for row in table.layout["top"]]
    for cells, *about in table.rows():
        changes = []
        for k, present in decided[about[0]].items() if about else ():
            if (given := dataset.tags[about[0], k]) != (CONFIRMED if present else DENIED):
                changes.append((k, present, given > 0))
        lines += map(table.line, table.edited(cells, changes, *about[1:]) if changes else [cells])
    text = "".join(lines)
    with new_file(path := folder / table.layout["name"]) as draft:
        # Excel needs the mark to see UTF-8.
        draft.write_text(text, "utf-8" if text.isascii() else "utf-8-sig", "surrogateescape", "")
    return path, table.layout["reading"]


class _Table:
    def __init__(self, layout: dict[str, Any]) -> None:
        self.layout, self._meanings = layout, dict(layout["meanings"])

    def rows(self) -> Iterator[list[Any]]:
        for block in self.layout["blocks"]:
            for cells, *about in json.loads(zlib.decompress(b64decode(block))):
                yield [[Cell(own) if isinstance(own, str) else Cell(own[0], own[1:]) for own in cells], *about]

    def line(self, cells: Sequence[Cell]) -> str:
        texts = (self._listed(cell) if cell.text is None else _own_text(cell.text) for cell in cells)
        quoted = ('"{}"'.format(text.replace('"', '""')) if _QUOTED.search(text) else text for text in texts)
        return str(self.layout["delimiter"].join(quoted)) + "\n"

    def edited(
        self, cells: list[Cell], changes: list[tuple[int, bool, bool]], first: bool, denies: bool, marked: Any
    ) -> list[list[Cell]]:
        """A row after its photo's changes, then any new rows. A change is a class, is present, and was given."""
        layout, rows, values = self.layout, [cells], dict(marked)
        tags, absent, confirmed = layout["tags"], layout["absent"], layout["confirmed"]
        giving, denying = ([], [*tags, absent]) if denies else (tags, [absent])
        for k, present, given in changes:
            columns = [(place, name) for place, name in layout["marks"] if self._meanings.get(name) == k]
            had = [word for place in giving for word in cells[place].tags if self._meanings.get(word) == k]
            had += [name for place, name in columns if values.get(place, 0) > 0]
            had = had or [word for word in cells[confirmed].tags if self._meanings.get(word) == k]
            for place in [*denying, confirmed] if present else [*giving, absent, confirmed]:
                others = [word for word in cells[place].tags if self._meanings.get(word) != k]
                if len(others) < len(cells[place].tags):
                    cells[place] = cells[place].holding(others)
            for place, _ in columns:
                if values.get(place) == (-1 if present else 1):
                    cells[place] = Cell(layout["markWords"][0])
            if had:
                _put(cells, confirmed if present else absent, *(had[:1] if present else dict.fromkeys(had)))
            elif first and not given:
                shared = layout["perPhoto"]
                if new := shared is not None and (denies or any(cells[place].tags for place in (*tags, absent))):
                    rows.append([cell if place in shared else Cell("") for place, cell in enumerate(cells)])
                self._add(rows[-1] if new else cells, columns, layout["spellings"][k], present=present)
        return rows

    def _add(self, row: list[Cell], columns: list[tuple[int, str]], spelling: str, *, present: bool) -> None:
        """Write a decision on a class that the photo was not tagged with."""
        layout = self.layout
        column, name = min(columns, key=lambda own: own[1].strip() != spelling, default=(None, spelling))
        _put(row, layout["confirmed" if present else "absent"], name)
        if not present:
            return
        if layout["confidence"] is not None:
            row[layout["confidence"]] = Cell(layout["certain"])
        if column is not None:
            row[column] = Cell(layout["markWords"][1])
        if layout["tags"]:
            _put(row, next((place for place in layout["tags"] if not row[place].tags), layout["tags"][-1]), name)

    def _listed(self, cell: Cell) -> str:
        """As JSON where a name would be cut in two, or a separator would start a formula."""
        names, separator = [tag.strip() for tag in cell.tags], self.layout["separator"]
        text = (separator + " " * cell.spaced).join(names)
        cutting = [*SEPARATORS[: SEPARATORS.find(separator) + 1], separator, "\n"]
        if self.layout["json"] or _MISREAD.search(text) or any(mark in name for name in names for mark in cutting):
            return json.dumps(names, ensure_ascii=False, separators=(",", ":")).replace(";", r"\u003b") * bool(names)
        return as_text(text + separator * (self.layout["closed"] and len(names) == 1))


def _put(row: list[Cell], place: int, *tags: str) -> None:
    row[place] = row[place].holding([*row[place].tags, *tags])


def _own_text(text: str) -> str:
    """The user's own cells already have any apostrophe that they need, and their numbers stay numbers."""
    return text if text.startswith("'") or _NUMBER.fullmatch(text) else as_text(text)
