"""Checking what a fit was given, before any learning."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from tagseg.backbones.scene import Scene
from tagseg.errors import BandsError, PhotoError, TagsegError
from tagseg.io.bands import with_bands
from tagseg.io.notes import Notes
from tagseg.io.points import match_points, read_points
from tagseg.io.tags.listing import some
from tagseg.io.truth import UserMask, match_masks
from tagseg.methods.base import Extra, TrueMask
from tagseg.parallel.progress import track
from tagseg.parallel.threads import in_threads
from tagseg.types import BACKGROUND, CONFIRMED, DENIED, Array, Bands, Dataset, PathLike, Photo, Point

log = logging.getLogger("tagseg")
SHOWN = 10


@dataclass(frozen=True)
class Inputs:
    """What a fit learns from. The data sets have the same classes, and each class has a photo."""

    given: Dataset
    """The readable photos, with the user's tags: what the audit judges."""
    taught: Dataset
    """The same photos, with their tags decided by the true masks and the points."""
    masks: Mapping[int, UserMask]
    points: Mapping[int, Sequence[Point]]
    extras: Mapping[str, Extra]
    content: str
    """Changes whenever a photo, a tag, a mask, a point or an extra input does."""


def check_inputs(
    dataset: Dataset,
    *,
    background: bool,
    masks: PathLike | None,
    extras: Mapping[str, Extra],
    bands: Bands = (),
    white: str | None = None,
    points: PathLike | None = None,
) -> Inputs:
    """Read every photo and mask once, and leave out what cannot be learned from."""
    if white and not masks:
        raise TagsegError("--white says what white means in true masks. Give them with --masks, or drop it.")
    table = read_points(points) if points else None
    dataset, content = readable(dataset, bands)
    clicks = match_points(table, dataset, background=background) if table else {}
    checked = {name: readable(x, bands) if isinstance(x, Dataset) else (x, _stamps(x)) for name, x in extras.items()}
    extras, stamps = {name: x for name, (x, _) in checked.items()}, [stamp for _, stamp in checked.values()]
    labels = (BACKGROUND,) * background + dataset.classes
    truths = match_masks(masks, dataset.photos, labels, tags=dataset.tags, white=white) if masks else {}
    tags, mask_content = _with_masks(dataset, truths, background=background)
    taught = _with_points(replace(dataset, tags=tags), clicks, background=background)
    _warn_of_conflicts(dataset, truths, clicks, background=background)
    everything = repr((dataset.classes, bands, content, mask_content, stamps, clicks))
    return _learnable(Inputs(dataset, taught, truths, clicks, extras, everything), background=background)


def readable(dataset: Dataset, bands: Bands = ()) -> tuple[Dataset, str]:
    """The data set less the photos that cannot be read, which are named, and a hash of what is left."""

    def check(photo: Photo) -> tuple[tuple[str, ...], str] | PhotoError:
        scene = Scene(photo.source)
        try:
            return scene.notes, scene.digest
        except BandsError:
            raise
        except PhotoError as error:
            return error

    dataset = replace(dataset, photos=with_bands(dataset.photos, bands))
    content, rows, skipped, notes = hashlib.sha256(), [], dict(dataset.skipped), Notes()
    for row, result in enumerate(track(in_threads(check, dataset.photos), "Reading photos", len(dataset.photos))):
        if isinstance(result, PhotoError):
            skipped[dataset.photos[row].name] = str(result)
        else:
            rows.append(row)
            notes.add(dataset.photos[row].name, result[0])
            content.update(result[1].encode() + dataset.tags[row].tobytes())
    notes.tell()
    name_skipped(skipped)
    if not rows:
        hint = " A table's paths are absolute or relative to the table." * (not bands)
        raise TagsegError(f"None of the {len(skipped)} photos can be read.{hint}")
    return replace(dataset.take(rows), skipped=skipped), content.hexdigest()


def name_skipped(skipped: Mapping[str, str]) -> None:
    for name, reason in list(skipped.items())[:SHOWN]:
        log.warning("Skipped %s", reason if Path(name).name in reason else f"{name}: {reason}")
    if len(skipped) > SHOWN:
        log.warning("Skipped %d more photos.", len(skipped) - SHOWN)


def _with_masks(dataset: Dataset, masks: Mapping[int, TrueMask], *, background: bool) -> tuple[Array, str]:
    """The tags as the true masks set them, and a hash of the masks. A mostly ignored mask can only add tags."""
    tags, content = dataset.tags.copy(), hashlib.sha256()
    for row, read in track(masks.items(), "Reading masks", len(masks)):
        mask = read()
        content.update(f"{row}".encode() + mask.tobytes())
        shown = np.bincount(mask[mask >= 0], minlength=background + tags.shape[1])[int(background) :] > 0
        tags[row] = np.where(shown, CONFIRMED, DENIED if (mask >= 0).mean() > 0.5 else tags[row])
    return tags, content.hexdigest()


def _with_points(dataset: Dataset, points: Mapping[int, Sequence[Point]], *, background: bool) -> Dataset:
    """A point of a class confirms that tag, whatever the tags or a true mask said."""
    tags = dataset.tags.copy()
    for row, own in points.items():
        tags[row, _shown(own, background=background)] = CONFIRMED
    return replace(dataset, tags=tags)


def _shown(points: Sequence[Point], *, background: bool) -> list[int]:
    """The columns of the classes that the points show."""
    return [point.label - background for point in points if point.label >= background]


def _warn_of_conflicts(
    given: Dataset, masks: Mapping[int, TrueMask], points: Mapping[int, Sequence[Point]], *, background: bool
) -> None:
    denied, drawn = [], []
    for row, own in points.items():
        if DENIED in given.tags[row, _shown(own, background=background)]:
            denied.append(given.photos[row].name)
        if row in masks:
            mask = masks[row]()
            if any(not point.width and mask[point.y, point.x] not in (-1, point.label) for point in own):
                drawn.append(given.photos[row].name)
    if denied:
        log.warning("A point shows a class that the tags rule out, and the point wins, in %s.", some(denied))
    if drawn:
        log.warning("A point contradicts the true mask, and wins only its own pixel, in %s. Fix one.", some(drawn))


def _learnable(inputs: Inputs, *, background: bool) -> Inputs:
    """The inputs less the classes that nothing shows."""
    given, more = inputs.given, {name: x for name, x in inputs.extras.items() if isinstance(x, Dataset)}
    keep: Array = np.max([dataset.tags.max(0) for dataset in (inputs.taught, *more.values())], 0) > 0
    classes = tuple(compress(given.classes, keep))
    if not classes:
        cause = "The true masks show none of the tags" if (given.tags > 0).any() else "No readable photo has a tag"
        raise TagsegError(f"{cause}, so there is nothing to learn. Tag some photos that show a class.")
    if len(classes) == 1 and not background:
        raise TagsegError(
            f"{classes[0]!r} is the only class, so with no background every pixel would be it. "
            "Drop --no-background, or tag a second class."
        )
    if keep.all():
        return inputs
    lost = {
        name: "the true masks of its photos do not show it" if tagged else "no readable photo has this tag"
        for name, tagged in compress(zip(given.classes, given.tags.max(0) > 0, strict=True), ~keep)
    }

    def narrowed(dataset: Dataset) -> Dataset:
        return replace(dataset, classes=classes, tags=dataset.tags[:, keep], left_out={**dataset.left_out, **lost})

    kept = np.array([*[True] * background, *keep, False])  # The last entry is where -1, ignored, lands.
    renumbered = np.where(kept, kept.cumsum() - 1, -1).astype(np.int16)
    masks = {row: replace(mask, table=renumbered[mask.table]) for row, mask in inputs.masks.items()}
    extras = {**inputs.extras, **{name: narrowed(dataset) for name, dataset in more.items()}}
    points = {row: [replace(p, label=int(renumbered[p.label])) for p in own] for row, own in inputs.points.items()}
    return Inputs(narrowed(given), narrowed(inputs.taught), masks, points, extras, inputs.content)


def _stamps(path: Path) -> str:
    """Something that changes when this file, or one below this folder, does."""
    return repr(sorted((str(file), file.stat().st_mtime_ns) for file in (path, *path.rglob("*")) if file.is_file()))
