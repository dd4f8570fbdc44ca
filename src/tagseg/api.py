"""`fit` and `predict`: the parts joined."""

import hashlib
import logging
import os
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

from tagseg.audit import audit_writer
from tagseg.backbones.cache import Cache
from tagseg.errors import TagsegError
from tagseg.io.output import Output, new_folder
from tagseg.io.photos import find_photos
from tagseg.io.tags import read_tags
from tagseg.methods.base import Job, Spread, Stage
from tagseg.methods.settings import resolve
from tagseg.model import Model, load
from tagseg.parallel.ranks import join
from tagseg.parallel.threads import in_threads
from tagseg.run.inputs import check_inputs, name_skipped
from tagseg.run.masking import Masker, mask_photos
from tagseg.run.record import describe_run, fit_warnings, write_record
from tagseg.types import Array, Dataset, PathLike, Photo

log = logging.getLogger("tagseg")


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
    simple: PathLike | None = None,
    saliency: PathLike | None = None,
    ray: bool = False,
) -> Model:
    """Learn from tagged photos, a table or a folder, and write the run to `out`. Without `out`, only learn.

    The arguments are those of `tagseg fit`; `settings` is its `--set`.
    """
    clock = [time.perf_counter()]
    chosen = resolve(method, preset, settings or {})
    if not 0 <= seed < 2**32:
        raise TagsegError(f"The seed is {seed}. Choose one from 0 to {2**32 - 1}.")
    if method != "stc" and (simple or saliency):
        raise TagsegError("--simple and --saliency belong to --method stc. Add that, or drop them.")
    maps = Path(saliency).resolve() if saliency else None
    if maps and not maps.is_dir():
        raise TagsegError(f"{saliency} is not a folder. --saliency takes a folder with one grey picture a photo.")
    dataset = read_tags(tags, classes=classes)
    extra = read_tags(simple, classes=classes, known=dataset.classes) if simple else None
    spread, cache = _spread(ray), Cache.default()
    sources = _sources(chain(dataset.photos, extra.photos if extra else ()), tags, classes, masks, simple, saliency)

    with _run_folder(out, sources) as output:
        inputs = check_inputs(dataset, background=background, masks=masks, simple=extra, saliency=maps)
        key = hashlib.sha256(repr((chosen, seed, background, inputs.content)).encode()).hexdigest()
        work = output.checkpoints(key[:16])
        job = Job(inputs.taught, background, seed, work, cache, inputs.masks, inputs.simple, maps, spread)
        clock.append(time.perf_counter())
        stages = list(chosen.fit(job))
        saved = {stage.name: Stage(stage.name, stage.weights, stage.facts) for stage in stages}
        model = Model(method, chosen, job.dataset.classes, background, saved)
        clock.append(time.perf_counter())
        if out is None:
            for warning in fit_warnings(job.dataset, stages):
                log.warning(warning)
        elif leads():
            asked = {"tags": str(Path(tags).resolve()), "preset": preset, "seed": seed}
            _write_run(output.draft, model, job, inputs.given, stages, asked, clock)
        return model


def leads() -> bool:
    """Whether this process writes the run. Of those that `torchrun` starts, only the first does."""
    return join()[0] == 0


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
    stages: list[Stage],
    asked: dict[str, object],
    clock: list[float],
) -> None:
    from tagseg.report import write_report

    model.write(folder / "model")
    with audit_writer(folder / "audit.csv") as audit:
        masked = mask_photos(
            Masker(model, None, folder / "masks", cache=job.cache),
            given.photos,
            folder / "photos.csv",
            spread=job.spread,
            tags=given.tags,
            beliefs=stages[-1].beliefs,
            truths=job.masks,
            audit=audit,
        )
    record = describe_run(model, job, given, stages, masked)
    for warning in record["warnings"]:
        log.warning(warning)
    spans = zip(("read", "learn", "mask"), pairwise([*clock, time.perf_counter()]), strict=True)
    record["seconds"] = {step: round(end - start, 1) for step, (start, end) in spans}
    write_record(folder, record | asked)
    write_report(folder, given)


@dataclass(frozen=True)
class Predicted:
    """What `predict` wrote."""

    masks: int
    blank: int
    """Masks that hold no class."""
    skipped: Mapping[str, str]


def predict(
    model: Model | PathLike,
    photos: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    tags: PathLike | None = None,
    classes: PathLike | None = None,
    stage: str | None = None,
    overlay: bool = False,
    ray: bool = False,
) -> Predicted:
    """Mask these files and folders into `out`. Photos that `tags` lists are masked with their tags as evidence."""
    model = model if isinstance(model, Model) else load(model)
    found, missing = _photos([photos] if isinstance(photos, str | os.PathLike) else list(photos))
    rows = _tag_rows(found, tags, classes, model) if tags else [None] * len(found)
    with new_folder(out, "folder of masks", inputs=_sources(found, tags, classes)) as output:
        overlays = output.draft / "overlays" if overlay else None
        masker = Masker(model, stage, output.draft, overlays)
        table = output.draft / "photos.csv"
        masked = mask_photos(masker, found, table, spread=_spread(ray), tags=rows, beliefs={}, truths={})
    return Predicted(masked.count, masked.blank, missing | masked.skipped)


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


def _spread(ray: bool) -> Spread:
    if not ray:
        return in_threads
    from tagseg.parallel.cluster import connect

    return connect()
