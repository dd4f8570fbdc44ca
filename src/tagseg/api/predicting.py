"""`predict`: from a model and new photos to a folder of masks."""

import dataclasses
import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from tagseg.answers.thresholds import OperatingPoint
from tagseg.api.shared import choose_executor, sources
from tagseg.backbones.runtime import Runtime
from tagseg.errors import TagsegError
from tagseg.io.bands import parse_bands, with_bands
from tagseg.io.photos import find_photos
from tagseg.io.tags import read_tags
from tagseg.io.tags.reading import Reading
from tagseg.model import Model, load
from tagseg.run.batches import new_batch
from tagseg.run.inputs import name_skipped
from tagseg.run.masking import Masker, mask_photos
from tagseg.types import Array, BandChoice, Dataset, PathLike, Photo

log = logging.getLogger("tagseg")


@dataclasses.dataclass(frozen=True)
class Predicted:
    """What `predict` wrote."""

    masks: int
    blank: int
    """Masks that hold no class."""
    skipped: Mapping[str, str]
    held: int
    """Masks in the folder, with those of earlier calls."""
    objects: int
    failed: int
    """Photos whose verdict is `fail`."""
    operating_point: OperatingPoint | None
    """That of `recall`."""
    tags_format: str
    """How `tags` was read, in a line, if it was given."""


def predict(
    model: Model | PathLike,
    photos: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    tags: PathLike | None = None,
    classes: PathLike | None = None,
    reading: Reading | None = None,
    stage: str | None = None,
    recall: float | None = None,
    subject: bool = False,
    probabilities: bool = False,
    overlay: bool = False,
    replace: bool = False,
    bands: BandChoice = None,
    device: str | None = None,
    ray: bool = False,
) -> Predicted:
    """Mask these files and folders into `out`. Photos that `tags` lists are masked with their tags as evidence.

    The masks join those that the same model left in `out`. With `replace` they take the place of any model's.
    The other arguments are those of `tagseg predict`.
    Without `device`, a `Model` stays on its own, and a folder is opened on `auto`.
    """
    if not isinstance(model, Model):
        model = load(model, device=device or "auto")
    elif device:
        model = dataclasses.replace(model, runtime=Runtime.choose(device))
    if reading and reading.options() and not tags:
        raise TagsegError(f"{', '.join(reading.options())} says how --tags is read. Give --tags too, or drop it.")
    questions = model.questions(recall=recall, subject=subject, stage=stage, tagged=bool(tags))
    found, missing = _photos([photos] if isinstance(photos, str | os.PathLike) else list(photos))
    tagged = read_tags(tags, classes=classes, known=model.classes, reading=reading, learning=False) if tags else None
    rows = _tag_rows(found, tags, tagged) if tags and tagged else [None] * len(found)
    with new_batch(out, model, stage, found, inputs=sources(found, tags, classes), replace=replace) as batch:
        masked = mask_photos(
            Masker(model, stage, batch.folder, overlay, questions=questions, probabilities=probabilities),
            with_bands(found, parse_bands(bands) or model.bands),
            batch.folder / "photos.csv",
            executor=choose_executor(ray, model.runtime),
            tags=rows,
            posteriors={},
            truths={},
            names=batch.names,
        )
    masked.notes.tell()
    skipped, held = missing | masked.skipped, masked.count + batch.kept
    read = tagged.format if tagged else ""
    return Predicted(masked.count, masked.blank, skipped, held, masked.objects, masked.failed, questions.point, read)


def _photos(paths: list[PathLike]) -> tuple[list[Photo], dict[str, str]]:
    """The photos at these paths, and the paths that do not exist, which must have no say in the masks' names."""
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise TagsegError("`tagseg.predict` takes files and folders. For images and arrays, use `Model.predict`.")
    missing = {
        str(path): f"{path}: no such file or folder. Check its path." for path in paths if not Path(path).exists()
    }
    found = find_photos(path for path in paths if str(path) not in missing)
    if not found:
        raise TagsegError(next(iter(missing.values()), f"There are no photos in {', '.join(map(str, paths))}."))
    name_skipped(missing)
    return found, missing


def _tag_rows(photos: list[Photo], tags: PathLike, tagged: Dataset) -> list[Array | None]:
    for note in tagged.notes:
        log.warning(note)
    by_path = {photo.path.resolve(): row for photo, row in zip(tagged.photos, tagged.tags, strict=True)}
    rows = [by_path.get(photo.path.resolve()) for photo in photos]
    if (unlisted := sum(row is None for row in rows)) == len(rows):
        raise TagsegError(f"{tags} lists none of these photos. A table's paths are absolute or relative to it.")
    if unlisted:
        log.warning("%s does not list %d of the photos. They are masked without tags.", tags, unlisted)
    return rows
