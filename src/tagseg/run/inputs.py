"""Checking what a fit was given, before any learning."""

import hashlib
import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from tagseg.errors import PhotoError, TagsegError
from tagseg.features.scene import Scene
from tagseg.io.photos import read_photo
from tagseg.methods.base import TrueMask
from tagseg.parallel.progress import track
from tagseg.parallel.threads import in_threads
from tagseg.types import Dataset, Photo

log = logging.getLogger("tagseg")
SHOWN = 10


def readable(dataset: Dataset) -> tuple[Dataset, str]:
    """The data set less the photos that cannot be read, which are named, and a hash of what is left."""

    def check(photo: Photo) -> str | PhotoError:
        try:
            read_photo(photo.path, reduce=8)
            return Scene(photo.path).digest
        except PhotoError as error:
            return error

    content, rows, skipped = hashlib.sha256(), [], dict(dataset.skipped)
    for row, result in enumerate(track(in_threads(check, dataset.photos), "Reading photos", len(dataset.photos))):
        if isinstance(result, PhotoError):
            skipped[dataset.photos[row].name] = str(result)
        else:
            rows.append(row)
            content.update(result.encode() + dataset.tags[row].tobytes())
    name_skipped(skipped)
    if not rows:
        raise TagsegError(
            f"None of the {len(skipped)} photos can be read. A table's paths are absolute or relative to the table."
        )
    return replace(dataset.take(rows), skipped=skipped), content.hexdigest()


def name_skipped(skipped: Mapping[str, str]) -> None:
    for name, reason in list(skipped.items())[:SHOWN]:
        log.warning("Skipped %s", reason if Path(name).name in reason else f"{name}: {reason}")
    if len(skipped) > SHOWN:
        log.warning("Skipped %d more photos.", len(skipped) - SHOWN)


def learnable(dataset: Dataset, *, background: bool, simple: Dataset | None = None) -> Dataset:
    """The data set less the classes that no photo is tagged with."""
    tagged = {name for d in (dataset, simple) if d for name, n in zip(d.classes, d.tags.max(0), strict=True) if n > 0}
    keep = [name in tagged for name in dataset.classes]
    lost = {name: "no readable photo has this tag" for name in dataset.classes if name not in tagged}
    classes = tuple(name for name in dataset.classes if name in tagged)
    if not classes:
        raise TagsegError("No readable photo has a tag, so there is nothing to learn. Tag some photos.")
    if len(classes) == 1 and not background:
        raise TagsegError(
            f"{classes[0]!r} is the only class, so with no background every pixel would be it. "
            "Drop --no-background, or tag a second class."
        )
    return replace(dataset, classes=classes, tags=dataset.tags[:, keep], left_out={**dataset.left_out, **lost})


def tags_from_masks(dataset: Dataset, masks: Mapping[int, TrueMask], *, background: bool) -> tuple[Dataset, str]:
    """Let each true mask set its photo's tags, and hash the masks. A mostly ignored mask can only add tags."""
    tags, content = dataset.tags.copy(), hashlib.sha256()
    for row, read in masks.items():
        mask = read()
        content.update(f"{row}".encode() + mask.tobytes())
        shown = np.bincount(mask[mask >= 0], minlength=background + tags.shape[1])[int(background) :] > 0
        tags[row] = np.where(shown, 1, -1 if (mask >= 0).mean() > 0.5 else tags[row])
    return replace(dataset, tags=tags), content.hexdigest()


def stamps(folder: Path | None) -> Iterable[tuple[str, int]]:
    """Something that changes when a file below the folder does."""
    return sorted((str(path), path.stat().st_mtime_ns) for path in folder.rglob("*")) if folder else ()
