"""A fitted model: predicting with it, saving it and loading it."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load as unpack
from safetensors.numpy import save as pack

from tagseg.answers.questions import Questions
from tagseg.answers.thresholds import HeldOut, OperatingPoint
from tagseg.backbones.runtime import Runtime
from tagseg.backbones.scene import Scene
from tagseg.errors import TagsegError
from tagseg.io.bands import parse_bands
from tagseg.io.output import new_folder
from tagseg.methods import method_class
from tagseg.methods.base import Method, Segmenter, Stage
from tagseg.methods.migration import FORMAT, migrate
from tagseg.parallel.threads import in_threads
from tagseg.types import BACKGROUND, Arrays, BandChoice, Banded, Bands, PathLike, Prediction, Source

HELD_OUT = "held-out"
"""The name of the held-out scores, among those of the stages."""
_LOADING = Lock()


@dataclass(eq=False)
class Model:
    """Segments photos. It comes from `tagseg.fit` or `tagseg.load`."""

    method: str
    settings: Method
    classes: tuple[str, ...]
    background: bool
    stages: dict[str, Stage] = field(repr=False)
    """In the order they were learned. The last is the one that predicts, unless another is named."""
    runtime: Runtime = field(default_factory=Runtime.choose, repr=False)
    held_out: HeldOut | None = field(default=None, repr=False)
    """Of the last stage, if the method gives such scores."""
    bands: Bands = ()
    """Those of TIFFs and arrays that it learned from, and reads unless it is told otherwise."""
    _segmenters: dict[str, Segmenter] = field(default_factory=dict, init=False, repr=False)

    @property
    def labels(self) -> tuple[str, ...]:
        """What each mask value means."""
        return (BACKGROUND,) * self.background + self.classes

    def predict(
        self,
        photo: Source,
        *,
        tags: Iterable[str] | None = None,
        stage: str | None = None,
        recall: float | None = None,
        subject: bool = False,
        bands: BandChoice = None,
    ) -> Prediction:
        """Segment one photo: a path, a Pillow image, or a (height, width[, channels]) RGB array.

        `tags` names the classes that the photo is tagged with, if that is known. `recall` adds a verdict at
        that `operating_point`, and `subject` each class's share of the photo's main object.
        """
        if isinstance(photo, list | tuple):
            raise TagsegError("`predict` takes one photo. For several, use `predict_many`.")
        questions = self.questions(recall=recall, subject=subject, stage=stage, tagged=tags is not None)
        scene = Scene(self._banded(photo, bands), tags=self._tag_row(tags), runtime=self.runtime)
        return questions.answer(self.segmenter(stage), [scene])[0]

    def predict_many(
        self,
        photos: Iterable[Source],
        *,
        stage: str | None = None,
        recall: float | None = None,
        subject: bool = False,
        bands: BandChoice = None,
    ) -> Iterator[Prediction]:
        """Segment photos in order, on all cores, holding only a few at a time."""
        if isinstance(photos, str | os.PathLike):
            raise TagsegError("`predict_many` takes a list of photos. For a folder, use `tagseg.predict`.")
        questions = self.questions(recall=recall, subject=subject, stage=stage)
        scenes = (Scene(self._banded(photo, bands), runtime=self.runtime) for photo in photos)
        batches = iter(lambda: list(islice(scenes, self.runtime.batch)), [])
        for batch in in_threads(partial(questions.answer, self.segmenter(stage)), batches):
            yield from batch

    def questions(
        self, *, recall: float | None = None, subject: bool = False, stage: str | None = None, tagged: bool = False
    ) -> Questions:
        """These options of `predict`, if the model can answer them."""
        if recall is not None and tagged:
            raise TagsegError("The thresholds of --recall are for photos whose tags are unknown. Drop it or --tags.")
        if subject and not self.background:
            raise TagsegError("This model has no background, so its classes fill every photo. Drop --subject.")
        return Questions(None if recall is None else self.operating_point(recall, stage=stage), subject)

    def operating_point(self, recall: float, *, stage: str | None = None) -> OperatingPoint:
        """The thresholds that catch this share of the photos that have each class, and the false alarms to expect."""
        if self.held_out is None:
            raise TagsegError(
                "--recall needs held-out scores, and this model has none: only the default method saves them, and "
                "tagseg 0.1.0 did not. Fit again with --method fused, or drop --recall."
            )
        if self.stage(stage) is not self.stage():
            raise TagsegError(f"--recall is for the last stage, {self.stage().name}. Drop it or --stage.")
        return self.held_out.operating_point(self.classes, recall)

    def stage(self, name: str | None = None) -> Stage:
        """The stage of that name, in any letter case, or the last."""
        for stage in reversed(self.stages.values()):
            if name is None or stage.name.casefold() == name.casefold():
                return stage
        raise TagsegError(f"This model has no stage {name!r}. Choose from {', '.join(self.stages)}.")

    def segmenter(self, stage: str | None = None) -> Segmenter:
        found = self.stage(stage)
        with _LOADING:
            if found.name not in self._segmenters:
                self._segmenters[found.name] = self.settings.load(found, self.classes, self.background, self.runtime)
            return self._segmenters[found.name]

    def save(self, folder: PathLike) -> None:
        """Write a folder that `tagseg.load` and `tagseg predict` open."""
        with new_folder(folder, "model") as output:
            self.write(output.draft)

    def write(self, folder: Path) -> None:
        """`save`, into a folder that the caller owns."""
        folder.mkdir(exist_ok=True)
        files, checksums = {stage.name: stage.weights for stage in self.stages.values()}, {}
        if self.held_out:
            files[HELD_OUT] = vars(self.held_out)
        for file, arrays in files.items():
            data = pack({name: np.require(array, requirements="C") for name, array in arrays.items()})
            (folder / f"{file}.safetensors").write_bytes(data)
            checksums[file] = _checksum(data, self.method, self.background, self.classes)
        description = {
            "format": FORMAT,
            "method": self.method,
            "settings": asdict(self.settings),
            "classes": self.classes,
            "background": self.background,
            **({"bands": self.bands} if self.bands else {}),
            "stages": {stage.name: stage.facts for stage in self.stages.values()},
            "checksums": checksums,
        }
        (folder / "model.json").write_text(json.dumps(description, indent=1, allow_nan=False), encoding="utf-8")

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_segmenters": {}}

    def _banded(self, photo: Source, bands: BandChoice) -> Source:
        chosen = parse_bands(bands) or self.bands
        return Banded(photo, chosen) if chosen and not isinstance(photo, Banded) else photo

    def _tag_row(self, tags: Iterable[str] | None) -> np.ndarray | None:
        if tags is None:
            return None
        given = {tag.casefold(): tag for tag in ([tags] if isinstance(tags, str) else tags)}
        row = np.array([given.pop(name.casefold(), None) is not None for name in self.classes], np.int8)
        if given:
            raise TagsegError(f"This model has no class {given.popitem()[1]!r}. It has {', '.join(self.classes)}.")
        return row


def load(folder: PathLike, *, device: str = "auto") -> Model:
    """Open a run, or a folder that `Model.save` wrote, to predict on this device."""
    homes: Sequence[Path] = Path(folder) / "model", Path(folder)
    home = next((home for home in homes if (home / "model.json").is_file()), None)
    if home is None:
        cause = "holds no model" if Path(folder).exists() else "does not exist"
        raise TagsegError(f"{folder} {cause}. Name the folder that `tagseg fit -o` wrote.")
    runtime = Runtime.choose(device)
    try:
        saved = json.loads((home / "model.json").read_text(encoding="utf-8"))
        if saved["format"] > FORMAT:
            raise TagsegError(f"{home} has model format {saved['format']}, from a newer tagseg. Upgrade tagseg.")
        method, background, classes, settings = (saved[key] for key in ("method", "background", "classes", "settings"))

        def read(name: str) -> Arrays:
            data = (home / f"{name}.safetensors").read_bytes()
            if saved["checksums"][name] != _checksum(data, method, background, classes):
                raise ValueError(f"{name}.safetensors does not match model.json")
            return unpack(data)

        kind, stages = method_class(method), {}
        for name, facts in saved["stages"].items():
            stages[name] = Stage(name, read(name), facts)
            migrate(saved["format"], method, settings, stages[name])
            _check_types(facts, kind.needed_facts)
        if not stages:
            raise ValueError("model.json lists no stage")
        _check_types(settings, {setting.name: type(setting.default) for setting in fields(kind)})
        held_out = HeldOut(**read(HELD_OUT)) if HELD_OUT in saved["checksums"] else None
        bands = parse_bands(saved.get("bands") or None)
        return Model(method, kind(**settings), tuple(classes), background, stages, runtime, held_out, bands)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, SafetensorError) as error:
        cause = f"model.json lacks {error}" if isinstance(error, KeyError) else str(error)
        raise TagsegError(f"The model in {home} is damaged ({cause}). Copy it again, or fit again.") from error


def _checksum(weights: bytes, method: str, background: bool, classes: Sequence[str]) -> int:
    """Ties weights to the labels that they were learned for. A class may be renamed, but not added or removed."""
    return zlib.crc32(f"{method} {background} {len(classes)}".encode(), zlib.crc32(weights))


def _check_types(values: Mapping[str, Any], kinds: Mapping[str, type]) -> None:
    for name, kind in kinds.items():
        if not isinstance(values[name], (int, float) if kind is float else kind):
            raise ValueError(f"{name} is {values[name]!r} in model.json")
