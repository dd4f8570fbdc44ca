"""A run's photos and masks, by number."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from PIL import Image
from pyarrow import csv

from tagseg.errors import PhotoError, TagsegError
from tagseg.io.bands import parse_bands
from tagseg.io.masks import TABLE
from tagseg.io.photos import photo_digest, photo_size
from tagseg.io.tables import from_text
from tagseg.review.home import stamp
from tagseg.types import BACKGROUND, Array, Photo

RECORD = "run.json"
TEXTS = "file", "source", "mask", "digest", "bands"


@dataclass(frozen=True, eq=False)
class Gallery:
    """The lists are the columns of `photos.csv`. Format 1 has no digests."""

    folder: Path
    id: str
    """Differs from fit to fit."""
    record: dict[str, Any]
    names: list[str]
    sources: list[str]
    masks: list[str]
    digests: list[str]
    bands: list[str]
    quality: Array
    masked: list[list[tuple[int, float]]]
    """The classes in each mask, each with its quality."""
    unusable: dict[int, str] = field(default_factory=dict)
    """The photos that were found to be changed or gone, each with what the user is told."""
    _hashed: dict[int, tuple[tuple[int, ...], str]] = field(default_factory=dict)

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.record["classes"])

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return (BACKGROUND,) * self.record["background"] + self.classes

    @cached_property
    def by_name(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names)}

    @cached_property
    def by_source(self) -> dict[str, int]:
        return {source: row for row, source in enumerate(self.sources)}

    @cached_property
    def by_digest(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, digest in enumerate(self.digests):
            rows[digest].append(row)
        return {digest: own for digest, own in rows.items() if digest}

    def photo(self, row: int) -> Photo:
        return Photo(self.names[row], Path(self.sources[row]), parse_bands(self.bands[row] or None))

    def mask(self, row: int) -> Array:
        with Image.open(self.folder / self.masks[row]) as mask:
            return np.array(mask)

    def size(self, row: int) -> tuple[int, int]:
        """The upright width and height, from the mask's header."""
        with Image.open(self.folder / self.masks[row]) as mask:
            return mask.size

    def digest(self, row: int) -> str:
        """Of the photo as it was masked."""
        return self.digests[row] or self.checked(row)

    def checked(self, row: int) -> str:
        """The digest of the photo's file. Raises `PhotoError` unless that is still the photo that was masked."""
        path = Path(self.sources[row])
        try:
            if not (now := stamp(path)):
                raise PhotoError(f"{path} is gone. Put it back, or name its new place in your tags.")
            if self._hashed.get(row, ((),))[0] != now:
                self._hashed[row] = now, photo_digest(path)
            digest, masked = self._hashed[row][1], self.digests[row]
            if digest != masked if masked else self._resized(row):
                raise PhotoError(f"{path} has changed since it was masked. Put the original back, or learn again.")
        except PhotoError as error:
            self.unusable[row] = str(error)
            raise
        self.unusable.pop(row, None)
        return digest

    def _resized(self, row: int) -> bool:
        return not (self.folder / self.masks[row]).exists() or photo_size(self.sources[row]) != self.size(row)

    def usable(self, row: int) -> bool:
        try:
            return bool(self.checked(row))
        except PhotoError:
            return False

    def rows_of(self, digest: str, source: str) -> list[int]:
        """Where a photo is, by its content. A run without digests is searched only where the photo was."""
        if (row := self.by_source.get(source)) is not None and not self.digests[row]:
            return [row] if self.usable(row) and self.checked(row) == digest else []
        return [row for row in self.by_digest.get(digest, ()) if row not in self.unusable]


def need_run(folder: Path) -> None:
    if not ((folder / RECORD).is_file() and (folder / TABLE).is_file()):
        raise TagsegError(f"{folder} is not a run: it lacks {RECORD} or {TABLE}. Name the folder that `fit -o` wrote.")


@contextmanager
def as_written(folder: Path, files: str) -> Iterator[None]:
    """Names the files that the block reads, if it cannot make sense of them."""
    try:
        yield
    except (ValueError, KeyError, TypeError) as error:
        raise TagsegError(f"{files} in {folder} is not as tagseg wrote it ({error}). Fit again.") from error


def read_gallery(folder: Path) -> Gallery:
    need_run(folder)
    with as_written(folder, f"{RECORD} or {TABLE}"):
        stored = (folder / RECORD).read_bytes()
        record = json.loads(stored)
        texts, quality, masked = _columns(folder / TABLE, list(record["classes"]))
        name = sha256(stored + photo_digest(folder / TABLE).encode()).hexdigest()[:12]
        return Gallery(folder, name, record, *texts, quality, masked)  # type: ignore[call-arg, arg-type]


def _columns(table: Path, classes: list[str]) -> tuple[list[list[str]], Array, list[list[tuple[int, float]]]]:
    """Block by block, and without the columns that are not needed: there are four for each class."""
    own = [f"quality:{name}" for name in classes]
    kinds = dict.fromkeys(TEXTS, pa.binary()) | dict.fromkeys(["quality", *own], pa.float64())
    wanted = csv.ConvertOptions(column_types=kinds, include_columns=list(kinds), include_missing_columns=True)
    texts: list[list[str]] = [[] for _ in TEXTS]
    quality: list[Array] = []
    masked: list[list[tuple[int, float]]] = []
    with table.open("rb") as file:
        blocks = csv.ReadOptions(block_size=1 << 23, use_threads=False)
        for block in csv.open_csv(file, blocks, csv.ParseOptions(newlines_in_values=True), wanted):
            for cells, name in zip(texts, TEXTS, strict=True):
                cells += [from_text((cell or b"").decode(errors="surrogateescape")) for cell in block[name].to_pylist()]
            values = np.column_stack([block[name].to_numpy(zero_copy_only=False) for name in ("quality", *own)])
            quality.append(np.nan_to_num(values[:, 0]))
            found: list[list[tuple[int, float]]] = [[] for _ in values]
            rows, columns = np.nonzero(held := ~np.isnan(values[:, 1:]))
            for row, k, value in zip(rows.tolist(), columns.tolist(), values[:, 1:][held].tolist(), strict=True):
                found[row].append((k, value))
            masked += found
    if not all(all(cells) for cells in texts[:3]) or not masked:
        raise ValueError("a photo's file, source or mask is missing")
    return texts, np.concatenate(quality), masked
