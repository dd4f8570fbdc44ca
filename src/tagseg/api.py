"""`fit` and `predict`: the parts joined."""

import dataclasses
import hashlib
import logging
import os
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from threading import Lock

from tagseg.audit import audit_photo, audit_writer
from tagseg.backbones.cache import Cache
from tagseg.backbones.runtime import Runtime
from tagseg.errors import TagsegError
from tagseg.io.output import Output, new_folder
from tagseg.io.photos import find_photos
from tagseg.io.tables import table_writer
from tagseg.io.tags import read_tags
from tagseg.methods.base import Fitted, Job
from tagseg.methods.settings import read_extras, resolve
from tagseg.model import Model, load
from tagseg.parallel import ranks
from tagseg.parallel.threads import Executor, in_threads
from tagseg.run.batches import new_batch
from tagseg.run.inputs import check_inputs, name_skipped
from tagseg.run.masking import Masker, mask_photos, note_missed
from tagseg.run.record import command_words, describe_run, fit_warnings, write_record
from tagseg.types import Array, Dataset, PathLike, Photo

log = logging.getLogger("tagseg")
_FITTING = Lock()
"""Fits in threads take turns. Each uses every core, and they would share torch's thread count and the networks."""


def fit(
    tags: PathLike,
    out: PathLike | None = None,
    *,
    method: str = "fused",
    preset: str = "default",
    background: bool = True,
    classes: PathLike | None = None,
    seed: int = 0,
    settings: Mapping[str, object] | None = None,
    masks: PathLike | None = None,
    device: str = "auto",
    ray: bool = False,
    **extras: PathLike | None,
) -> Model:
    """Learn from tagged photos, a table or a folder, and write the run to `out`. Without `out`, only learn.

    The arguments are those of `tagseg fit`; `settings` is its `--set`, and `extras` are the method's own inputs.
    """
    with _FITTING:
        clock = [time.perf_counter()]
        chosen, runtime = resolve(method, preset, settings or {}), Runtime.choose(device)
        if not 0 <= seed < 2**32:
            raise TagsegError(f"The seed is {seed}. Choose one from 0 to {2**32 - 1}.")
        dataset = read_tags(tags, classes=classes)
        own = read_extras(method, {name: path for name, path in extras.items() if path}, dataset, classes)
        paths = {"classes": classes, "masks": masks, **extras}
        photos = chain(dataset.photos, *(extra.photos for extra in own.values() if isinstance(extra, Dataset)))
        executor, cache = _executor(ray, runtime), Cache.default()
        ranks.connect(runtime.device)

        with _run_folder(out, _sources(photos, tags, *paths.values())) as output:
            inputs = check_inputs(dataset, background=background, masks=masks, extras=own)
            key = hashlib.sha256(repr((chosen, seed, background, runtime.key, inputs.content)).encode()).hexdigest()
            work = output.checkpoints(key[:16])
            job = Job(inputs.taught, background, seed, work, cache, inputs.masks, inputs.extras, executor, runtime)
            clock.append(time.perf_counter())
            fitted = chosen.fit(job)
            model = Model(method, chosen, job.dataset.classes, background, {s.name: s for s in fitted.stages}, runtime)
            clock.append(time.perf_counter())
            if out is None:
                for warning in fit_warnings(job.dataset, fitted):
                    log.warning(warning)
            elif leads():
                options = {
                    "-o": output.target,
                    "--method": method != "fused" and method,
                    "--preset": preset != "default" and preset,
                    "--no-background": not background,
                    "--seed": seed,
                    **{f"--{name}": path and Path(path).resolve() for name, path in paths.items()},
                    "--device": device != "auto" and device,
                    "--ray": ray,
                }
                words = command_words(options, {key: getattr(chosen, key) for key in settings or ()})
                asked = {"tags": str(Path(tags).resolve()), "preset": preset, "seed": seed, "options": words}
                _write_run(output.draft, model, job, inputs.given, fitted, asked, clock)
            return model


def leads() -> bool:
    """Whether this process writes the run. Of those that `torchrun` starts, only the first does."""
    return ranks.place()[0] == 0


def _sources(photos: Iterable[Photo], *others: PathLike | None) -> Iterator[Path]:
    """Everything that a command reads, and so must not replace."""
    return chain((Path(path) for path in others if path), (photo.path for photo in photos))


@contextmanager
def _run_folder(out: PathLike | None, sources: Iterable[Path]) -> Iterator[Output]:
    if out is None:
        with tempfile.TemporaryDirectory() as folder:
            yield Output(Path(folder) / "run")
    elif leads():
        with new_folder(out, "run", inputs=sources) as output:
            yield output
    else:
        yield Output(Path(out).resolve())


def _write_run(
    folder: Path,
    model: Model,
    job: Job,
    given: Dataset,
    fitted: Fitted,
    asked: dict[str, object],
    clock: list[float],
) -> None:
    from tagseg.report import write_report

    model.write(folder / "model")
    with audit_writer(folder / "audit.csv") as add, table_writer(folder / "missed.csv", ("file", "tag")) as write:
        masked = mask_photos(
            Masker(model, None, folder / "masks", cache=job.cache),
            given.photos,
            folder / "photos.csv",
            executor=job.executor,
            tags=job.dataset.tags,
            posteriors=fitted.posteriors,
            truths=job.masks,
            audit=partial(audit_photo, add, given),
            missed=partial(note_missed, write, given),
        )
    record = describe_run(model, job, given, fitted, masked)
    for warning in record["warnings"]:
        log.warning(warning)
    spans = zip(("read", "learn", "mask"), pairwise([*clock, time.perf_counter()]), strict=True)
    record["seconds"] = {step: round(end - start, 1) for step, (start, end) in spans}
    write_record(folder, record | asked)
    write_report(folder, given)


@dataclasses.dataclass(frozen=True)
class Predicted:
    """What `predict` wrote."""

    masks: int
    blank: int
    """Masks that hold no class."""
    skipped: Mapping[str, str]
    held: int
    """Masks in the folder, with those of earlier calls."""


def predict(
    model: Model | PathLike,
    photos: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    tags: PathLike | None = None,
    classes: PathLike | None = None,
    stage: str | None = None,
    overlay: bool = False,
    replace: bool = False,
    device: str | None = None,
    ray: bool = False,
) -> Predicted:
    """Mask these files and folders into `out`. Photos that `tags` lists are masked with their tags as evidence.

    The masks join those that the same model left in `out`. With `replace` they take the place of any model's.
    Without `device`, a `Model` stays on its own, and a folder is opened on `auto`.
    """
    if not isinstance(model, Model):
        model = load(model, device=device or "auto")
    elif device:
        model = dataclasses.replace(model, runtime=Runtime.choose(device))
    found, missing = _photos([photos] if isinstance(photos, str | os.PathLike) else list(photos))
    rows = _tag_rows(found, tags, classes, model) if tags else [None] * len(found)
    with new_batch(out, model, stage, found, inputs=_sources(found, tags, classes), replace=replace) as batch:
        masked = mask_photos(
            Masker(model, stage, batch.folder, overlay),
            found,
            batch.folder / "photos.csv",
            executor=_executor(ray, model.runtime),
            tags=rows,
            posteriors={},
            truths={},
            names=batch.names,
        )
    return Predicted(masked.count, masked.blank, missing | masked.skipped, masked.count + batch.kept)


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


def _tag_rows(photos: list[Photo], tags: PathLike, classes: PathLike | None, model: Model) -> list[Array | None]:
    tagged = read_tags(tags, classes=classes, known=model.classes)
    by_path = {photo.path.resolve(): row for photo, row in zip(tagged.photos, tagged.tags, strict=True)}
    rows = [by_path.get(photo.path.resolve()) for photo in photos]
    if (unlisted := sum(row is None for row in rows)) == len(rows):
        raise TagsegError(f"{tags} lists none of these photos. A table's paths are absolute or relative to it.")
    if unlisted:
        log.warning("%s does not list %d of the photos. They are masked without tags.", tags, unlisted)
    return rows


def _executor(ray: bool, runtime: Runtime) -> Executor:
    if not ray:
        return in_threads
    from tagseg.parallel.cluster import connect

    return connect(gpus=runtime.asked != "cpu")
