"""Opening the user's text, JSON and XML files, with limits and plain errors."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from tagseg.errors import TagsegError
from tagseg.io.tables import not_utf8

MAX_BYTES = 2 * 2**30
MAX_ROWS = 10_000_000
SPLIT_IT = "Split it, or keep only the photos that you need."


def check_size(path: Path) -> None:
    if path.stat().st_size > MAX_BYTES:
        raise TagsegError(f"{path} is larger than the limit of {MAX_BYTES // 2**30} GiB. {SPLIT_IT}")


def check_rows(path: Path) -> None:
    """Refuse a table that is too long, without parsing it."""
    check_size(path)
    feeds = returns = 0
    with path.open("rb") as file:
        while max(feeds, returns) <= MAX_ROWS and (block := file.read(1 << 22)):
            feeds, returns = feeds + block.count(b"\n"), returns + block.count(b"\r")
    check_count(path, max(feeds, returns))


def check_count(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise TagsegError(f"{path} has more than the limit of {MAX_ROWS:,} rows. {SPLIT_IT}")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    check_size(path)
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise not_utf8(path) from None


def read_json(path: Path, keep: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    """The file's value. `keep` slims each object as it is parsed."""
    with open_text(path) as file:
        return parse_json(file.read(), path, keep=keep)


def parse_json(text: str, path: Path, line: int = 1, keep: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    """The value of `text`, which starts on this line of this file."""
    try:
        return json.loads(text, object_hook=keep)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        near = text[max(getattr(error, "pos", 0) - 15, 0) :][:30].strip()
        cause = f"{getattr(error, 'msg', error)}, near {near!r}" if text.strip() else "the file is empty"
        raise TagsegError(f"{path}, line {line}, is not valid JSON: {cause}. Fix it, or export it again.") from None


def read_xml(path: Path) -> Element:
    check_size(path)
    try:
        return ElementTree.fromstring(path.read_bytes().strip())
    except (ParseError, ValueError, LookupError) as error:
        raise TagsegError(f"{path} is not valid XML: {error}. Fix it, or export it again.") from None


@contextmanager
def shaped_as(kind: str, path: Path) -> Iterator[None]:
    """Turn the failure to find a field where the format has it into a message."""
    try:
        yield
    except (LookupError, TypeError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else "a field has the wrong type"
        raise TagsegError(f"{path} is not a whole {kind} file: {cause}. Export it again.") from None


def head(path: Path) -> str:
    """The start of a file, to tell its format by."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(1 << 16)
