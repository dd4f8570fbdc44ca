"""From the text of a table's cells to lists of tags."""

import ast
import json
import re
from collections.abc import Collection
from typing import Any

from tagseg.io.tags.columns import is_tag_heading
from tagseg.io.tags.listing import key

SEPARATORS = ";|,"
ANY_SEPARATOR = re.compile(r"[;|,\n\t，、；]")


def split_cells(cells: Collection[str], *, exact: bool = False) -> tuple[str, dict[str, tuple[str, ...]]]:
    """A column's separator, and the tags in each of its cells.

    The column's separator is the first of `SEPARATORS` that it holds. People mix them, so another one also separates
    where it sets off a tag that stands alone elsewhere: `cat, dog` splits, and `salt, fine` does not. That is not done
    if the column is `exact` and has semicolons, or if a cell ends with one.
    """
    lists = {cell: tags for cell in cells if (tags := written_as_list(cell)) is not None}
    plain = [cell for cell in cells if cell not in lists]
    separator = next((mark for mark in SEPARATORS if any(mark in cell for cell in plain)), ";")
    pieces = {cell: tuple(cell.split(separator)) if cell else () for cell in plain}
    if not (separator == ";" and (exact or any(cell.endswith(";") for cell in plain))):
        distinct = {piece for own in pieces.values() for piece in own}
        alone = set(map(key, distinct)) - {""}
        mixed = {piece: ANY_SEPARATOR.split(piece) for piece in distinct if ANY_SEPARATOR.search(piece)}
        if mixed := {piece: parts for piece, parts in mixed.items() if alone.intersection(map(key, parts))}:
            pieces = {
                cell: tuple(tag for piece in own for tag in mixed.get(piece, (piece,))) for cell, own in pieces.items()
            }
    return separator, pieces | lists


def tags_in(value: Any) -> tuple[str, ...]:
    """The tags in a JSON value: text, a number, a list, or an object such as `{"choices": [...]}`."""
    if isinstance(value, dict):
        return tags_in([inner for name, inner in value.items() if name == "name" or _holds_tags(str(name))])
    if isinstance(value, list | tuple | set):
        return tuple(tag for inner in value for tag in tags_in(inner))
    return () if value is None else (str(value),)


def _holds_tags(field: str) -> bool:
    return is_tag_heading(field) or field.endswith("labels")


def written_as_list(cell: str) -> tuple[str, ...] | None:
    """The tags of a cell that pandas or an annotation tool wrote as a Python or JSON value."""
    if cell[:1] + cell[-1:] not in ("[]", "{}"):
        return None
    for parse in (json.loads, ast.literal_eval):
        try:
            return tags_in(parse(cell))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None
