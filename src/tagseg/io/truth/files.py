"""Files in a folder or in a zip, read alike."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

from PIL import Image

from tagseg.errors import TagsegError
from tagseg.io.opening import DAMAGE
from tagseg.io.output import MANIFEST, WORK_SUFFIX
from tagseg.io.photos import SYSTEM_FOLDERS
from tagseg.io.tables import not_utf8

_UNREADABLE = (*DAMAGE, BadZipFile, zlib.error)


@dataclass(frozen=True, slots=True)
class File:
    """A file below a folder or inside a zip."""

    home: Path
    name: str

    def __str__(self) -> str:
        return str(self.home / self.name)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """A failure to read or decode the file inside the block becomes a `TagsegError`."""
        try:
            with (self.home / self.name).open("rb") if self.home.is_dir() else _zip(self.home).open(self.name) as file:
                yield file
        except UnicodeDecodeError as error:
            raise not_utf8(self) from error
        except (*_UNREADABLE, Image.DecompressionBombError) as error:
            raise TagsegError(f"{self} cannot be read ({error}). Save or export it again.") from error

    def lines(self) -> list[str]:
        with self.open() as file:
            return [line.strip() for line in file.read().decode("utf-8-sig").rstrip().splitlines()]


def _zip(path: Path) -> ZipFile:
    return _open_zip(path, path.stat().st_mtime_ns, path.stat().st_size, os.getpid())


@lru_cache(maxsize=2)
def _open_zip(path: Path, *version: int) -> ZipFile:
    """Kept open, because reading the index again for each mask would take quadratic time."""
    return ZipFile(path, metadata_encoding="utf-8")


def list_files(home: Path) -> list[str]:
    """The sorted relative paths in a folder or a zip, less what systems and other tagseg runs left there."""
    if home.is_dir():
        names = []
        for folder, below, files in os.walk(home):
            below[:] = [name for name in below if not Path(folder, name, MANIFEST).exists()]
            start = f"{Path(folder).relative_to(home).as_posix()}/".removeprefix("./")
            names += [start + file for file in files]
    else:
        try:
            names = _zip(home).namelist()
        except _UNREADABLE as error:
            raise TagsegError(
                f"{home} cannot be read as a zip ({error}). Name a folder, or export it again."
            ) from error
    return sorted(name for name in names if not any(map(_litter, name.split("/"))))


def _litter(name: str) -> bool:
    return name in SYSTEM_FOLDERS or name.startswith(("._", ".ipynb_checkpoints")) or name.endswith(WORK_SUFFIX)
