"""Features on disk, one file for each photo and encoder.

An entry appears by rename and carries a checksum, so a kill, a second run or a damaged file costs only
the time to encode that photo again.
"""

import logging
import os
import threading
import time
import zlib
from contextlib import suppress
from pathlib import Path

import platformdirs
from safetensors.numpy import load, save

from tagseg.errors import TagsegError
from tagseg.io.atomic import new_file
from tagseg.types import Arrays

log = logging.getLogger("tagseg")

DEFAULT_GB = 20.0
SUFFIX = ".features"
RECOUNT_SHARE = 0.02
"""After writing this share of the bound, count the folder again to see what other runs added."""


class Cache:
    """A store bounded in bytes.

    It makes room by dropping the entries unused for longest, but never one used since it was opened: a set
    larger than the bound keeps its first photos, where plain LRU would drop each just before its next use.
    """

    def __init__(self, folder: Path, limit: int) -> None:
        self.folder, self.limit = folder, limit
        self._opened = time.time()
        self._room = 0
        self._full = False
        self._lock = threading.Lock()

    @classmethod
    def default(cls) -> "Cache":
        """The cache that `TAGSEG_CACHE` and `TAGSEG_CACHE_GB` describe."""
        folder = Path(os.environ.get("TAGSEG_CACHE") or platformdirs.user_cache_dir("tagseg")).expanduser()
        size = os.environ.get("TAGSEG_CACHE_GB") or DEFAULT_GB
        with suppress(ValueError, OverflowError):
            if (limit := int(float(size) * 1e9)) >= 0:
                return cls(folder.absolute(), limit)
        raise TagsegError(f"TAGSEG_CACHE_GB is {size!r}. Set it to a number of gigabytes, such as 20.")

    def __getstate__(self) -> dict[str, object]:
        return {"folder": self.folder, "limit": self.limit, "_opened": self._opened, "_full": self._full}

    def __setstate__(self, state: dict[str, object]) -> None:
        self.__dict__.update(state, _room=0, _lock=threading.Lock())

    def get(self, encoder: str, digest: str) -> Arrays | None:
        """The entry, or None if it is missing or damaged."""
        path = self._path(encoder, digest)
        try:
            data = path.read_bytes()
        except OSError:
            return None
        if len(data) <= 4 or zlib.crc32(data[4:]).to_bytes(4) != data[:4]:
            log.warning("The cache entry %s is damaged, so its photo is encoded again.", path)
            with suppress(OSError):
                path.unlink()
            return None
        self._touch(path)
        return load(data[4:])

    def put(self, encoder: str, digest: str, features: Arrays) -> None:
        """Store the entry if the bound allows."""
        data, path = save(features), self._path(encoder, digest)
        if not self._reserve(len(data) + 4):
            return
        try:
            with new_file(path) as draft:
                draft.write_bytes(zlib.crc32(data).to_bytes(4) + data)
        except FileNotFoundError:
            return  # Someone emptied the cache meanwhile.
        except OSError as error:
            raise TagsegError(
                f"Cannot write to the feature cache {self.folder}: {error.strerror}. Free some space, move it with "
                "TAGSEG_CACHE or shrink it with TAGSEG_CACHE_GB, then run the same command to go on."
            ) from error
        self._touch(path)

    def _path(self, encoder: str, digest: str) -> Path:
        return self.folder / encoder / digest[:2] / (digest + SUFFIX)

    @staticmethod
    def _touch(path: Path) -> None:
        with suppress(OSError):
            os.utime(path, (time.time(),) * 2)

    def _reserve(self, size: int) -> bool:
        with self._lock:
            if self._room < size and not self._full:
                wanted = max(size, int(self.limit * RECOUNT_SHARE))
                self._room = min(wanted, self._free(wanted))
                self._full = self._room < size
            if self._room < size:
                return False
            self._room -= size
            return True

    def _free(self, wanted: int) -> int:
        """Drop old entries until `wanted` bytes are free, and return the bytes that are."""
        entries = []
        for path in self.folder.glob(f"*/??/*{SUFFIX}"):
            with suppress(OSError):
                status = path.stat()
                entries.append((status.st_mtime, status.st_size, path))
        free = self.limit - sum(size for _, size, _ in entries)
        for used, size, path in sorted(entries):
            if free >= wanted or used >= self._opened:
                break
            with suppress(PermissionError):  # Another user's entry in a shared cache.
                path.unlink(missing_ok=True)
                free += size
        return free
