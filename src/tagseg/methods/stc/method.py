"""The three stages in order (sections 3.1 and 3.2)."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from tagseg.backbones.runtime import Runtime
from tagseg.errors import TagsegError
from tagseg.io.atomic import new_file
from tagseg.io.tags import read_tags
from tagseg.io.truth.masks import some
from tagseg.learning.trainer import seeded
from tagseg.methods.base import Fitted, Job, Stage
from tagseg.methods.stc.networks import ENCODER, Dcnn, DinoDcnn, LargeFov
from tagseg.methods.stc.patches import TagClassifiers
from tagseg.methods.stc.segmenter import StcSegmenter
from tagseg.methods.stc.settings import STAGES, StcSettings
from tagseg.methods.stc.simple import choose_simple
from tagseg.methods.stc.targets import PseudoLabeller, best_shifts
from tagseg.methods.stc.training import TrainingSet
from tagseg.parallel import ranks
from tagseg.parallel.progress import track
from tagseg.parallel.threads import in_threads
from tagseg.types import BACKGROUND, Array, Dataset, PathLike
from tagseg.weak.mil import InstanceClassifier
from tagseg.weak.saliency import match_maps

CALIBRATING_MASKS = 500
LOSS_POINTS = 10


def _read_simple(path: PathLike, dataset: Dataset, classes: PathLike | None) -> Dataset:
    return read_tags(path, classes=classes, known=dataset.classes)


def _find_maps(path: PathLike, *_: object) -> Path:
    if not Path(path).is_dir():
        raise TagsegError(f"{path} is not a folder. --saliency takes a folder with one grey picture a photo.")
    return Path(path).resolve()


@dataclass(frozen=True)
class Stc(StcSettings):
    """Simple to complex: I-DCNN learns from saliency, E-DCNN from I-DCNN, and P-DCNN from E-DCNN on all photos."""

    extras: ClassVar = {"simple": _read_simple, "saliency": _find_maps}
    needed_facts: ClassVar = {"keep": list, "add": list}

    @classmethod
    def presets(cls) -> Mapping[str, Self]:
        return {
            "fast": cls(epochs=0.2, max_steps=200),
            "default": cls(),
            "paper": cls(
                evidence=False,
                network="largefov",
                side=330,
                crop=321,
                epochs=15,
                max_steps=0,
                sgd=True,
                rate=1e-3,
                classifier_boost=10,
                decay=5e-4,
                balance=0,
                crf_iterations=10,
            ),
        }

    def fit(self, job: Job) -> Fitted:
        if not job.background:
            raise TagsegError(
                "The stc method needs a background: it learns by telling salient objects from what is round them. "
                "Drop --no-background, or choose --method fused or crf."
            )
        own, (job, preferred) = len(job.dataset.photos), _pooled(job)
        tags, (rank, processes) = job.dataset.tags, ranks.place()
        maps = match_maps(job.extras["saliency"], job.dataset.photos) if "saliency" in job.extras else {}
        if processes > 1:
            for _ in job.features(ENCODER, range(rank, len(tags), processes), "Encoding photos"):
                pass
            ranks.wait()
        classifiers = TagClassifiers.learn(job, self.evidence_steps)
        labeller = PseudoLabeller(job, self, InstanceClassifier.mean(classifiers.members), maps)
        simple = self._simple_rows(labeller, preferred)
        noise, held_out, posterior = classifiers.weigh(job, own)

        stages: list[Stage] = []
        easy = np.union1d(simple, np.fromiter(job.masks, int))
        for name, rows in zip(STAGES[: self.stages], (easy, easy, np.union1d(easy, np.arange(own))), strict=False):
            saved = job.work / f"{name}.safetensors"
            finished = _read_stage(saved, name)
            ranks.wait()
            if finished is None:
                finished = self._learn(
                    TrainingSet(job, self, rows, job.work / name), labeller, stages[-1] if stages else None
                )
                finished.facts.update(keep=noise.keep.tolist(), add=noise.add.tolist())
                if rank == 0:
                    _write_stage(saved, finished)
            stages.append(finished)
        posteriors, unseen = (dict(enumerate(values.numpy())) for values in (posterior, held_out))
        return Fitted(stages, posteriors, unseen, warnings=_warnings(labeller, simple))

    def load(self, stage: Stage, classes: tuple[str, ...], background: bool, runtime: Runtime) -> StcSegmenter:
        network = self._restore(stage, len(classes) + 1, runtime)
        keep, add = (torch.tensor(stage.facts[name]) for name in ("keep", "add"))
        return StcSegmenter(network, self, (BACKGROUND, *classes), keep, add)

    def _simple_rows(self, labeller: PseudoLabeller, preferred: Array) -> Array:
        job = labeller.job
        tags, shares = job.dataset.tags, np.zeros(len(job.dataset.tags))
        single = np.flatnonzero((tags > 0).sum(1) == 1).tolist()
        shares[single] = list(
            track(in_threads(labeller.foreground_share, single), "Finding simple photos", len(single))
        )
        return choose_simple(tags, shares, preferred, self, job.seed)

    def _learn(self, training: TrainingSet, labeller: PseudoLabeller, before: Stage | None) -> Stage:
        """Make the stage's targets, then train a network on them from the pretrained weights."""
        job, name = training.job, training.folder.name
        _label(training, labeller, self._restore(before, len(job.labels), job.runtime) if before else None)
        with seeded(job.seed + STAGES.index(name)):
            network = self._network(len(job.labels))
            if isinstance(network, DinoDcnn) and self.warm_steps:
                training.warm_up(network)
            losses = training.teach(network, f"Training {name[0].upper()}-DCNN")
        facts = {
            "photos": len(training.rows),
            "steps": len(losses),
            "loss": [round(float(part.mean()), 4) for part in losses.tensor_split(min(LOSS_POINTS, len(losses)))],
        }
        return Stage(name, {key: value.contiguous().numpy() for key, value in network.state_dict().items()}, facts)

    def _network(self, labels: int) -> Dcnn:
        if self.network == "dino":
            return DinoDcnn(labels, self.frozen_blocks)
        return LargeFov(labels, self.side, light=self.network == "resnet")

    def _restore(self, stage: Stage, labels: int, runtime: Runtime) -> Dcnn:
        with seeded(0):
            network = self._network(labels)
        try:
            network.load_state_dict({key: torch.tensor(value) for key, value in stage.weights.items()})
        except RuntimeError as error:
            raise TagsegError(
                f"The weights of the stage {stage.name} do not fit the model's settings. Copy it again, or fit again."
            ) from error
        return network.to(runtime.device).eval().requires_grad_(False)


def _pooled(job: Job) -> tuple[Job, Array]:
    """The job with the source of simple photos after its own photos, and which photos are in that source."""
    own, simple = job.dataset, job.extras.get("simple")
    if simple is None:
        return job, np.ones(len(own.photos), bool)
    known, offered = ({photo.path for photo in dataset.photos} for dataset in (own, simple))
    new = simple.take([row for row, photo in enumerate(simple.photos) if photo.path not in known])
    pool = replace(own, photos=[*own.photos, *new.photos], tags=np.concatenate([own.tags, new.tags]))
    return replace(job, dataset=pool), np.array([photo.path in offered for photo in pool.photos])


def _label(training: TrainingSet, labeller: PseudoLabeller, teacher: Dcnn | None) -> None:
    """Write the targets that are not there yet. Each process takes a share, then whatever it still cannot see."""
    job, (rank, processes) = training.job, ranks.place()
    shifts = torch.zeros(len(job.dataset.classes))
    if teacher and job.masks and training.settings.evidence:
        true = sorted(job.masks)[:: 1 + len(job.masks) // CALIBRATING_MASKS]
        overlaps = in_threads(lambda row: labeller.overlaps(row, teacher), true)
        shifts = best_shifts(list(track(overlaps, "Comparing true masks", len(true))))
    for share in (training.rows[rank::processes], training.rows):
        rows = [row for row in share.tolist() if not training.path(row).exists()]
        batches = (rows[at : at + job.runtime.batch] for at in range(0, len(rows), job.runtime.batch))
        made = in_threads(lambda batch: labeller.targets(batch, teacher, shifts), batches)
        targets = track((target for batch in made for target in batch), "Making targets", len(rows))
        for row, target in zip(rows, targets, strict=True):
            target.write(training.path(row))
        ranks.wait()


def _warnings(labeller: PseudoLabeller, simple: Array) -> list[str]:
    job, warnings = labeller.job, []
    if crowded := [name for name, share in zip(job.dataset.classes, labeller.alone, strict=True) if not share]:
        warnings.append(
            f"No photo is tagged only {', '.join(crowded)}, so these were learned from photos with several tags. "
            "Photos that show one class alone, given with --simple, would help."
        )
    folder = job.extras.get("saliency")
    if folder and (lacking := [job.dataset.photos[row].name for row in simple if row not in labeller.maps]):
        warnings.append(f"{len(lacking)} simple photos have no map in {folder}, and got tagseg's own: {some(lacking)}.")
    return warnings


def _write_stage(path: Path, stage: Stage) -> None:
    with new_file(path) as draft:
        draft.write_bytes(save(stage.weights, {"facts": json.dumps(stage.facts)}))


def _read_stage(path: Path, name: str) -> Stage | None:
    """The stage that an interrupted fit finished, if there is one."""
    try:
        with safe_open(path, "np") as file:
            return Stage(
                name, {key: file.get_tensor(key) for key in file.offset_keys()}, json.loads(file.metadata()["facts"])
            )
    except (OSError, SafetensorError):
        return None
