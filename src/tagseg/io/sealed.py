"""Single files that are replaced only while they are as tagseg wrote them."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tagseg.errors import TagsegError
from tagseg.io.atomic import new_file

MARK = "tagseg "
BLANK_SEAL = MARK + "0" * 8
"""Goes near the end of a single file. It is filled with a checksum, which later shows that the file may be replaced."""
TAIL = 64


@contextmanager
def sealed_file(out: Path) -> Iterator[Path]:
    """Yield a path for a file with `BLANK_SEAL` near its end. It replaces `out`, if that is as tagseg wrote it."""
    _check(out)
    with new_file(out) as draft:
        yield draft
        at, _, seal = _seal(draft)
        with draft.open("r+b") as file:
            file.seek(at)
            file.write(seal)
        _check(out)


def _seal(path: Path) -> tuple[int, bytes | None, bytes]:
    """Where the file's checksum stands, what stands there, and what would if the file were as tagseg wrote it."""
    with path.open("rb") as file:
        start = file.seek(max(file.seek(0, os.SEEK_END) - TAIL, 0))
        before, mark, after = file.read().rpartition(MARK.encode())
        if not mark:
            return 0, None, b""
        at, checksum = start + len(before + mark), zlib.crc32(after[8:])
        file.seek(0)
        while block := file.read(min(at - file.tell(), 2**20)):
            checksum = zlib.crc32(block, checksum)
    return at, after[:8], b"%08x" % checksum


def _check(out: Path) -> None:
    if out.is_dir():
        raise TagsegError(f"{out} is a folder, and this writes one file. Name a file.")
    if out.exists():
        _, found, expected = _seal(out) if out.is_file() else (0, None, b"")
        if found != expected:
            why = "tagseg did not write it" if found is None else "was changed after tagseg wrote it"
            raise TagsegError(f"{out} exists and {why}. Move it, or choose another name.")
