"""The folder that a crawl fills: its photos, its table, and the journal that lets it resume."""

import hashlib
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from filelock import FileLock, Timeout
from PIL import Image

from tagseg.collect.service import Hit
from tagseg.errors import PhotoError, TagsegError
from tagseg.io.atomic import new_file
from tagseg.io.photos import read_photo
from tagseg.io.tables import table_writer
from tagseg.types import Array

JOURNAL = ".tagseg-collect"
TABLE = "tags.csv"
SUFFIXES = {"JPEG": ".jpg", "PNG": ".png", "WEBP": ".webp", "GIF": ".gif"}
LOOK = 12
"""A photo is compared with the others at this many pixels a side."""
SAME_WITHIN = 4
"""Grey levels by which a resized or recompressed copy may differ there."""
LEAST_CONTRAST = 10
"""Flatter photos all look alike at that size, so only their exact copies count."""


@dataclass(frozen=True)
class Download:
    """A photo that was fetched and can be decoded."""

    data: bytes
    suffix: str
    look: bytes

    @classmethod
    def of(cls, data: bytes) -> "Download":
        try:
            with Image.open(BytesIO(data), formats=list(SUFFIXES)) as image:
                look = read_photo(image).resize((LOOK, LOOK), Image.Resampling.BILINEAR)
                return cls(data, SUFFIXES.get(image.format or "", ".jpg"), look.tobytes())
        except (OSError, Image.DecompressionBombError):
            raise PhotoError("not a photo") from None


class Shelf:
    """Each change is one journal line, written after the file that it speaks of, so a kill loses at most one photo."""

    def __init__(self, folder: Path, journal: TextIO) -> None:
        self.folder, self._journal = folder, journal
        self._photos: dict[str, dict[str, Any]] = {}
        self._files: dict[str, str] = {}
        """By a hit's id or a content's hash."""
        self._looks: dict[int, list[tuple[Array, str]]] = defaultdict(list)
        """By their mean, so that only a few are compared."""
        self._found: dict[str, set[str]] = defaultdict(set)
        self._tables: list[int] = []
        journal.seek(0)
        for line in journal:
            try:
                self._apply(json.loads(line))
            except ValueError:
                continue  # A kill cut this line short.
        journal.write("\n")
        self._deleted = {file for file in self._photos if not (folder / file).exists()}
        for files in self._found.values():
            files -= self._deleted
        self._check_table()

    def keyword(self, typed: str) -> str:
        """The keyword as it was first typed for this folder."""
        return next((known for known in self._found if known.casefold() == typed.casefold()), typed)

    def count(self, keyword: str) -> int:
        return len(self._found[keyword])

    def has(self, hit: Hit) -> bool:
        return hit.id in self._files

    def tag(self, hit: Hit, keyword: str) -> None:
        """Note that the keyword finds a photo that was fetched before. One that the user deleted stays deleted."""
        file = self._files[hit.id]
        if file not in self._deleted and file not in self._found[keyword]:
            self._note({"file": file, "keyword": keyword})

    def add(self, hit: Hit, download: Download) -> bool:
        """Keep the photo, unless it is a copy of one that was kept. Says whether it was new."""
        digest = hashlib.sha256(download.data).hexdigest()
        if twin := self._files.get(digest) or self._lookalike(np.frombuffer(download.look, np.uint8)):
            self._note({"file": twin, "id": hit.id})
            return False
        file = f"photos/{hit.id}{download.suffix}"
        with new_file(self.folder / file) as draft:
            draft.write_bytes(download.data)
        self._note({"file": file, **asdict(hit), "sha256": digest, "look": download.look.hex()})
        return True

    def write_table(self) -> int:
        """Tag each photo with the keywords that found it, and those that its owner tagged it with. Returns the rows."""
        tags = defaultdict(set)
        for keyword, files in self._found.items():
            for file in files:
                tags[file].add(keyword)
        if not tags and not self._tables:
            return 0
        squeezed = {"".join(filter(str.isalnum, keyword.casefold())): keyword for keyword in self._found}
        rows = [(file, photo) for file, photo in self._photos.items() if file in tags and (self.folder / file).exists()]
        credits = "author", "licence", "licence_url", "page"
        self._check_table()
        with new_file(self.folder / TABLE) as draft:
            with table_writer(draft, ("file", "tags", *credits)) as write:
                for file, photo in rows:
                    names = tags[file] | {squeezed[tag] for tag in photo["owner_tags"].split() if tag in squeezed}
                    cell = ";".join(sorted(names))
                    closed = cell if len(names) > 1 or cell.isalnum() else f"{cell};"  # No other separator fits.
                    write((file, closed, *(photo[column] for column in credits)))
            self._note({"table": zlib.crc32(draft.read_bytes())})
        return len(rows)

    def _check_table(self) -> None:
        table = self.folder / TABLE
        if table.exists() and zlib.crc32(table.read_bytes()) not in self._tables:
            raise TagsegError(
                f"{table} was changed after tagseg wrote it, and would be lost. Rename it, and run again."
            )

    def _lookalike(self, look: Array) -> str | None:
        if look.reshape(-1, 3).std(0).max() < LEAST_CONTRAST:
            return None
        mean = round(look.mean())
        if not (near := [entry for level in (mean - 1, mean, mean + 1) for entry in self._looks[level]]):
            return None
        distance = np.abs(np.array([other for other, _ in near], np.int16) - look).max(1)
        return near[distance.argmin()][1] if distance.min() <= SAME_WITHIN else None

    def _note(self, entry: dict[str, Any]) -> None:
        self._journal.write(json.dumps(entry) + "\n")
        self._journal.flush()
        self._apply(entry)

    def _apply(self, entry: dict[str, Any]) -> None:
        if "table" in entry:
            self._tables.append(entry["table"])
        if "keyword" in entry:
            self._found[entry["keyword"]].add(entry["file"])
        if "id" in entry:
            self._files[entry["id"]] = entry["file"]
        if "look" in entry:
            look = np.frombuffer(bytes.fromhex(entry.pop("look")), np.uint8)
            self._looks[round(look.mean())].append((look, entry["file"]))
            self._photos[entry["file"]] = entry
            self._files[entry["sha256"]] = entry["file"]


@contextmanager
def open_shelf(folder: Path) -> Iterator[Shelf]:
    """Open a new folder, or one that an earlier crawl left."""
    journal = folder / JOURNAL
    if folder.exists() and not journal.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise TagsegError(f"{folder} exists and `tagseg collect` did not write it. Choose a new or an empty folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with journal.open("a+", encoding="utf-8") as lines, FileLock(f"{journal}.lock", timeout=0):
            yield Shelf(folder, lines)
    except Timeout:
        raise TagsegError(f"Another tagseg is collecting into {folder}. Wait for it to finish.") from None
    except OSError as error:
        raise TagsegError(
            f"Cannot write to {folder}: {error.strerror or error}. Fix that and run the same command to go on."
        ) from error
