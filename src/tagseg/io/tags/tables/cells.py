"""From the text of a table's cells to lists of tags, and to yes and no."""

import ast
import json
import math
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from tagseg.io.tags.listing import key
from tagseg.io.tags.tables.headings import is_id_heading, tag_word

_WORDS = dict.fromkeys(("", "no", "n", "false", "-", "absent"), 0)
_WORDS |= dict.fromkeys(("yes", "y", "true", "x", "✓", "✔", "present"), 1)
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"(?:np\.\w+\()?[ub]?({_QUOTED}|-?\d+(?:\.\d*)?(?![\w.]))\)?")
_WRAPPED = re.compile(
    r"(?:(?:array|tensor|list)\()?\[(.*)\](?:,\s*dtype=.*\)|\))?|c?\((.*['\",].*)\)|\{(.*)\}|(?:set|character)\(0?()\)",
    re.DOTALL,
)


@lru_cache(maxsize=1024)
def mark(cell: str) -> int | None:
    """+1, 0 or -1 for a cell of a class's column, or None if it is none of them."""
    try:
        return int(value) if (value := float(cell)) in (-1, 0, 1) else None
    except ValueError:
        return _WORDS.get(key(cell))


def cell_text(value: Any) -> str:
    """The text of a value from JSON, a workbook or Parquet. These keep many a whole number as a float."""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, float):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    return "" if value is None else str(value)


def tags_in(value: Any) -> tuple[str, ...]:
    """The tags in a JSON value: text, a number, a list, or an object such as `{"choices": [...]}`."""
    if isinstance(value, dict):
        named = [inner for field, inner in value.items() if _holds_tags(str(field))]
        return tags_in(named or [inner for field, inner in value.items() if tag_word(str(field))])
    if isinstance(value, list | tuple | set):
        return tuple(tag for inner in value for tag in tags_in(inner))
    return () if value is None else (cell_text(value),)


def _holds_tags(field: str) -> bool:
    return field == "name" or field.endswith("labels") or bool(tag_word(field) and not is_id_heading(field))


def written_as_list(cell: str) -> tuple[str, ...] | None:
    """The tags of a cell that was printed as a list: by JSON, Python, NumPy or R."""
    if cell[-1:] not in ("]", "}", ")") or not (wrapped := _WRAPPED.fullmatch(cell)):
        return None
    inner = wrapped[wrapped.lastindex or 0]
    with suppress(ValueError, RecursionError):
        return tags_in(json.loads(cell))
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        # NumPy puts no commas between its items, and Python would join the strings.
        if not _ITEM.sub("", inner).strip(", \n\t[]"):
            return tuple(
                cell_text(ast.literal_eval(item)) if item[0] in "'\"" or "." in item else item
                for item in _ITEM.findall(inner)
            )
        return tags_in(ast.literal_eval(cell))
    return None
