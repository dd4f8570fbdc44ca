"""`fit` and `predict`: the parts joined."""

import hashlib
import logging
import os
import tempfile
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from tagseg.audit import write_audit
from tagseg.errors import TagsegError
from tagseg.features.cache import Cache
from tagseg.io.output import Output, new_folder
from tagseg.io.photos import find_photos
from tagseg.io.tags import read_tags
from tagseg.methods.base import Job, Spread, Stage, TrueMask
from tagseg.methods.settings import resolve
from tagseg.model import Model, load
from tagseg.parallel.threads import in_threads
from tagseg.run.inputs import learnable, name_skipped, readable, stamps, tags_from_masks
from tagseg.run.masking import Masker, mask_photos
from tagseg.run.record import describe_run, write_record
from tagseg.types import BACKGROUND, Array, PathLike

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
    if saliency and not Path(saliency).is_dir():
        raise TagsegError(f"{saliency} is not a folder. --saliency takes a folder with one grey picture a photo.")
    spread, dataset = _spread(ray), read_tags(tags, classes=classes)
    inputs = [Path(path).resolve() for path in (tags, classes, masks, simple, saliency) if path]
    leader = os.environ.get("RANK", "0") == "0" or "TORCHELASTIC_RUN_ID" not in os.environ

    with ExitStack() as stack:
        if out is None:
            output = Output(Path(stack.enter_context(tempfile.TemporaryDirectory())) / "run")
        elif leader:
            output = stack.enter_context(new_folder(out, "run", inputs=inputs + [p.path for p in dataset.photos]))
        else:
            output = Output(Path(out).resolve())
        dataset, content = readable(dataset)
        dataset = learnable(
            dataset,
            background=background,
            simple=read_tags(simple, classes=classes, known=dataset.classes) if simple else None,
        )
        extra, extra_content = (
            readable(read_tags(simple, classes=classes, known=dataset.classes)) if simple else (None, "")
        )
        truths: Mapping[int, TrueMask] = {}
        if masks:
            from tagseg.io.truth import match_masks

            truths = match_masks(masks, dataset.photos, (BACKGROUND,) * background + dataset.classes)
        taught, mask_content = tags_from_masks(dataset, truths, background=background)
        maps = Path(saliency).resolve() if saliency else None
        key = repr((chosen, seed, background, dataset.classes, content, extra_content, mask_content, stamps(maps)))
        work = output.checkpoints(hashlib.sha256(key.encode()).hexdigest()[:16])
        job = Job(taught, background, seed, work, Cache.default(), truths, extra, maps, spread)

        clock.append(time.perf_counter())
        stages = list(chosen.fit(job))
        saved = {stage.name: Stage(stage.name, stage.weights, stage.facts) for stage in stages}
        model = Model(method, chosen, dataset.classes, background, saved)
        clock.append(time.perf_counter())
        if out is not None and leader:
            asked = {"tags": str(inputs[0]), "preset": preset, "seed": seed}
            _write_run(output.draft, model, replace(job, dataset=dataset), stages, asked, clock)
        return model


def _write_run(
    folder: Path, model: Model, job: Job, stages: list[Stage], asked: dict[str, object], clock: list[float]
) -> None:
    from tagseg.report import write_report

    model.write(folder / "model")
    masked = mask_photos(
        Masker(model, None, folder / "masks", cache=job.cache),
        job.dataset.photos,
        folder / "photos.csv",
        spread=job.spread,
        tags=job.dataset.tags,
        beliefs=stages[-1].beliefs,
        truths=job.masks,
    )
    name_skipped(masked.skipped)
    write_audit(folder / "audit.csv", masked.findings)
    record = describe_run(model, job.dataset, stages, masked) | asked
    for warning in record["warnings"]:
        log.warning(warning)
    ends = [*clock[1:], time.perf_counter()]
    record["seconds"] = {
        step: round(end - start, 1) for step, start, end in zip(("read", "learn", "mask"), clock, ends, strict=True)
    }
    write_record(folder, record)
    write_report(folder, job.dataset)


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
    paths = [photos] if isinstance(photos, str | os.PathLike) else list(photos)
    found = find_photos(paths)
    if not found:
        raise TagsegError(f"There are no photos in {', '.join(map(str, paths))}.")
    rows: list[Array | None] = [None] * len(found)
    if tags:
        tagged = read_tags(tags, classes=classes, known=model.classes)
        by_path = {photo.path.resolve(): row for photo, row in zip(tagged.photos, tagged.tags, strict=True)}
        rows = [by_path.get(photo.path.resolve()) for photo in found]
        if (unlisted := sum(row is None for row in rows)) == len(rows):
            raise TagsegError(f"{tags} lists none of these photos. A table's paths are absolute or relative to it.")
        if unlisted:
            log.warning("%d photos are not in %s, and are masked without tags.", unlisted, tags)
    with new_folder(out, "folder of masks", inputs=(photo.path for photo in found)) as output:
        overlays = output.draft / "overlays" if overlay else None
        masker = Masker(model, stage, output.draft, overlays)
        table = output.draft / "photos.csv"
        masked = mask_photos(masker, found, table, spread=_spread(ray), tags=rows, beliefs={}, truths={})
        if not masked.count:
            raise TagsegError(f"No photo could be read. {next(iter(masked.skipped.values()))}")
        name_skipped(masked.skipped)
    return Predicted(masked.count, masked.blank, masked.skipped)


def _spread(ray: bool) -> Spread:
    if not ray:
        return in_threads
    from tagseg.parallel.cluster import connect

    return connect()
