"""`fit`: from tagged photos to a model and a run."""

import hashlib
import logging
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from threading import Lock

from tagseg.answers.thresholds import HeldOut
from tagseg.api.shared import choose_executor, sources
from tagseg.audit import audit_photo, audit_writer
from tagseg.backbones.cache import Cache
from tagseg.backbones.runtime import Runtime
from tagseg.errors import TagsegError
from tagseg.io.bands import parse_bands, spelled
from tagseg.io.output import Output, new_folder
from tagseg.io.tables import table_writer
from tagseg.io.tags import read_tags
from tagseg.io.tags.reading import Reading
from tagseg.methods.base import Fitted, Job
from tagseg.methods.settings import read_extras, resolve
from tagseg.model import Model
from tagseg.parallel import ranks
from tagseg.run.doubts import write_doubts
from tagseg.run.inputs import check_inputs
from tagseg.run.masking import Masker, mask_photos, note_missed
from tagseg.run.record import command_words, describe_run, fit_warnings, write_record
from tagseg.types import BandChoice, Dataset, PathLike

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
    reading: Reading | None = None,
    seed: int = 0,
    settings: Mapping[str, object] | None = None,
    masks: PathLike | None = None,
    white: str | None = None,
    points: PathLike | None = None,
    bands: BandChoice = None,
    device: str = "auto",
    ray: bool = False,
    **extras: PathLike | None,
) -> Model:
    """Learn from tagged photos, a table or a folder, and write the run to `out`. Without `out`, only learn.

    The arguments are those of `tagseg fit`; `settings` is its `--set`, and `extras` are the method's own inputs.
    `reading` holds `--format`, `--columns`, `--separator` and `--splits`.
    """
    with _FITTING:
        clock = [time.perf_counter()]
        chosen, runtime = resolve(method, preset, settings or {}), Runtime.choose(device)
        if not 0 <= seed < 2**32:
            raise TagsegError(f"The seed is {seed}. Choose one from 0 to {2**32 - 1}.")
        shown = parse_bands(bands)
        dataset = read_tags(tags, classes=classes, reading=reading, background=background)
        for note in dataset.notes:
            log.warning(note)
        own = read_extras(method, {name: path for name, path in extras.items() if path}, dataset, classes)
        paths = {"classes": classes, "masks": masks, "points": points, **extras}
        photos = chain(dataset.photos, *(extra.photos for extra in own.values() if isinstance(extra, Dataset)))
        executor, cache = choose_executor(ray, runtime), Cache.default()
        ranks.connect(runtime.device)

        with _run_folder(out, sources(photos, tags, *paths.values())) as output:
            inputs = check_inputs(
                dataset, background=background, masks=masks, extras=own, bands=shown, white=white, points=points
            )
            key = hashlib.sha256(repr((chosen, seed, background, runtime.key, inputs.content)).encode()).hexdigest()
            work = output.checkpoints(key[:16])
            job = Job(
                inputs.taught,
                background,
                seed,
                work,
                cache,
                inputs.masks,
                inputs.extras,
                executor,
                runtime,
                inputs.points,
            )
            clock.append(time.perf_counter())
            fitted = chosen.fit(job)
            stages, held_out = {stage.name: stage for stage in fitted.stages}, HeldOut.of(fitted, job.dataset.tags)
            model = Model(method, chosen, job.dataset.classes, background, stages, runtime, held_out, shown)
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
                    **(reading.options() if reading else {}),
                    "--seed": seed,
                    **{f"--{name}": path and Path(path).resolve() for name, path in paths.items()},
                    "--white": white,
                    "--bands": spelled(shown),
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


@contextmanager
def _run_folder(out: PathLike | None, inputs: Iterable[Path]) -> Iterator[Output]:
    if out is None:
        with tempfile.TemporaryDirectory() as folder:
            yield Output(Path(folder) / "run")
    elif leads():
        with new_folder(out, "run", inputs=inputs) as output:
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
            points=job.points,
            audit=partial(audit_photo, add, given),
            missed=partial(note_missed, write, given),
        )
    record = describe_run(model, job, given, fitted, masked)
    for warning in record["warnings"]:
        log.warning(warning)
    spans = zip(("read", "learn", "mask"), pairwise([*clock, time.perf_counter()]), strict=True)
    record["seconds"] = {step: round(end - start, 1) for step, (start, end) in spans}
    write_record(folder, record | asked)
    write_doubts(folder, fitted, given)
    write_report(folder, given)
