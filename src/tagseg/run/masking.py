"""Masking many photos into a folder: the last pass of `fit`, and all of `predict`."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from tagseg.answers.questions import Questions
from tagseg.backbones.cache import Cache
from tagseg.backbones.scene import Scene
from tagseg.errors import PhotoError, TagsegError
from tagseg.io.masks import CLASSES, mask_names, write_labels, write_mask
from tagseg.io.notes import Notes
from tagseg.methods.base import TrueMask
from tagseg.model import Model
from tagseg.parallel.progress import track
from tagseg.parallel.threads import Executor
from tagseg.run.corrections import with_points, with_truth
from tagseg.run.inputs import name_skipped
from tagseg.run.rows import rows_writer
from tagseg.types import Array, Dataset, Photo, Point, Prediction
from tagseg.weak.prediction import held_quality


@dataclass(frozen=True, slots=True)
class Task:
    """One photo to mask, and what is known of it."""

    row: int
    photo: Photo
    mask: str
    tags: Array | None
    posterior: Array | None
    truth: TrueMask | None
    points: Sequence[Point] = ()
    digest: str = ""
    """Of the photo, once it is masked."""
    held: Mapping[str, float] = field(default_factory=dict)
    """Once it is masked, the `held_quality` of the model's own mask: a correction says nothing for the model."""
    notes: tuple[str, ...] = ()
    """On how the photo was read, once it is masked."""


@dataclass(frozen=True)
class Masker:
    """The work on one batch. Threads and Ray workers both run it."""

    model: Model
    stage: str | None
    folder: Path
    overlays: bool = False
    cache: Cache | None = None
    questions: Questions = field(default_factory=Questions)
    probabilities: bool = False

    def __call__(self, tasks: Sequence[Task]) -> list[tuple[Task, Prediction | str]]:
        """Write the masks. Each task comes back with its prediction, less its arrays, or with why it has none."""
        if not (self.folder / CLASSES).is_file():
            raise TagsegError(
                f"A worker cannot see {self.folder}. Leave it in place while tagseg runs and, on a Ray cluster, "
                "write to storage that every machine has at the same path."
            )
        cache, runtime = self.cache, self.model.runtime
        scenes = [
            Scene(t.photo.source, tags=t.tags, posterior=t.posterior, cache=cache, runtime=runtime) for t in tasks
        ]
        try:
            # Taken first, so that a photo that changes meanwhile counts as changed.
            tasks = [replace(task, digest=_digest(scene)) for task, scene in zip(tasks, scenes, strict=True)]
            predictions = self.questions.answer(self.model.segmenter(self.stage), scenes)
            tasks = [replace(task, notes=scene.notes) for task, scene in zip(tasks, scenes, strict=True)]
        except PhotoError as error:
            return [(tasks[0], str(error))] if len(tasks) == 1 else [self([task])[0] for task in tasks]
        return [self._write(*each) for each in zip(tasks, scenes, predictions, strict=True)]

    def _write(self, task: Task, scene: Scene, prediction: Prediction) -> tuple[Task, Prediction | str]:
        task = replace(task, held=held_quality(prediction.scores, prediction.class_quality))
        truth = task.truth() if task.truth else None
        if truth is not None:
            prediction = with_truth(prediction, truth)
        if task.points:
            prediction = with_points(prediction, scene, task.points, truth)
        write_mask(self.folder / task.mask, prediction.mask)
        overlay, maps = (self.folder / name for name in companions(task.mask))
        if self.overlays:
            from tagseg.io.overlay import write_overlay

            write_overlay(overlay, prediction)
        if self.probabilities:
            from tagseg.io.probabilities import write_probabilities

            write_probabilities(maps, prediction)
        return task, replace(prediction, mask=np.empty((0, 0), np.uint8), subject=None, maps={}, evidence={})


def companions(mask: str) -> tuple[str, str]:
    """Where a mask's overlay and its probabilities lie, from the masks' folder."""
    stem = mask.removesuffix(".png")
    return f"overlays/{stem}.jpg", f"probabilities/{stem}.tif"


def _digest(scene: Scene) -> str:
    _ = scene.size  # Refuses what is no photo, before all of it is read.
    return scene.digest


@dataclass
class Masked:
    """What a pass found."""

    count: int = 0
    blank: int = 0
    """Masks that hold no class."""
    objects: int = 0
    failed: int = 0
    """Photos with that verdict."""
    skipped: dict[str, str] = field(default_factory=dict)
    notes: Notes = field(default_factory=Notes)
    flagged_tags: int = 0
    flagged_photos: int = 0
    missed_tags: int = 0
    missed_photos: int = 0
    masks_with: Counter[str] = field(default_factory=Counter)
    holding: Counter[str] = field(default_factory=Counter)
    quality_sum: dict[str, float] = field(default_factory=dict)
    """For each class, over the photos `holding` it."""

    def quality(self, name: str, ceiling: float) -> float | None:
        """A class's mean estimated IoU over the photos that hold it, if any does."""
        return round(min(self.quality_sum[name] / self.holding[name], ceiling), 3) if self.holding[name] else None


def note_missed(write: Callable[[Sequence[str]], None], dataset: Dataset, row: int, prediction: Prediction) -> int:
    """Write `file, tag` for each of a photo's tags that its mask lacks or only guesses at, and count them."""
    tagged = (dataset.classes[k] for k in np.flatnonzero(dataset.tags[row] > 0))
    missed = [name for name in tagged if not prediction.class_quality.get(name)]
    for name in missed:
        write([dataset.photos[row].name, name])
    return len(missed)


def mask_photos(
    masker: Masker,
    photos: Sequence[Photo],
    table: Path,
    *,
    executor: Executor,
    tags: Sequence[Array | None] | Array,
    posteriors: Mapping[int, Array],
    truths: Mapping[int, TrueMask],
    points: Mapping[int, Sequence[Point]] | None = None,
    names: Sequence[str] = (),
    audit: Callable[[int, Prediction], int] | None = None,
    missed: Callable[[int, Prediction], int] | None = None,
) -> Masked:
    """Write each photo's mask, `classes.txt`, `table` and its objects. These two lie in or above the masks' folder.

    The masks get their `mask_names` unless `names` are given.
    `audit` is handed each photo's row and prediction, and returns how many of its tags it flags. So is `missed`,
    which returns how many of them the mask lacks.
    """
    names, classes, size = names or mask_names(photos), masker.model.classes, masker.model.runtime.batch
    write_labels(masker.folder, masker.model.labels)
    masker.model.stage(masker.stage)
    clicks = points or {}

    def batches() -> Iterator[list[Task]]:
        for start in range(0, len(photos), size):
            rows = range(start, min(start + size, len(photos)))
            yield [
                Task(k, photos[k], names[k], tags[k], posteriors.get(k), truths.get(k), clicks.get(k, ())) for k in rows
            ]

    done = Masked(quality_sum=dict.fromkeys(classes, 0.0))
    with rows_writer(table, classes, masker.questions, banded=any(photo.bands for photo in photos)) as write:
        results = (result for batch in executor(masker, batches()) for result in batch)
        for task, said in track(results, "Masking photos", len(photos)):
            if isinstance(said, str):
                done.skipped[task.photo.name] = said
                continue
            mask = (masker.folder.relative_to(table.parent) / task.mask).as_posix()
            write(task.photo, mask, task.digest, said)
            done.notes.add(task.photo.name, task.notes)
            done.count += 1
            done.objects += len(said.objects)
            done.failed += said.verdict == "fail"
            done.blank += not said.class_quality
            done.masks_with.update(said.class_quality.keys())
            for name, quality in task.held.items():
                done.holding[name] += 1
                done.quality_sum[name] += quality
            if audit:
                flagged = audit(task.row, said)
                done.flagged_tags += flagged
                done.flagged_photos += flagged > 0
            if missed:
                lacking = missed(task.row, said)
                done.missed_tags += lacking
                done.missed_photos += lacking > 0
    if not done.count:
        raise TagsegError(f"No photo could be read. {next(iter(done.skipped.values()))}")
    name_skipped(done.skipped)
    return done
