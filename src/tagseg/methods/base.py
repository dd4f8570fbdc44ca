"""What every method takes, gives and offers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self, TypeAlias

from torch import nn

from tagseg.backbones.cache import Cache
from tagseg.backbones.runtime import Runtime
from tagseg.backbones.scene import Encoder, Scene, encode
from tagseg.errors import TagsegError
from tagseg.parallel.progress import track
from tagseg.parallel.threads import Executor, in_threads
from tagseg.types import BACKGROUND, Array, Arrays, Dataset, PathLike, Point, Prediction

Extra: TypeAlias = Dataset | Path
"""An input of one method's own: more photos with the same classes, or a file or folder that it opens itself."""
ReadExtra: TypeAlias = Callable[[PathLike, Dataset, PathLike | None], Extra]
"""From the path that the user gave, the tagged photos, and the classes file if there is one."""
Rule: TypeAlias = tuple[str, bool, str]
"""A setting's name, whether its value will do, and what it must be."""


class TrueMask(Protocol):
    """A mask that the user gave, read when it is needed."""

    def __call__(self) -> Array:
        """(height, width) int16 indices into `Job.labels`; -1 is ignored."""


@dataclass(frozen=True, eq=False)
class Job:
    """One fit's inputs. Every photo in it was readable a moment ago, and every class has a photo."""

    dataset: Dataset
    background: bool
    seed: int
    work: Path
    """A folder for checkpoints. It outlives a kill, and is new whenever inputs or settings change."""
    cache: Cache | None = None
    masks: Mapping[int, TrueMask] = field(default_factory=dict)
    """By row of `dataset`."""
    extras: Mapping[str, Any] = field(default_factory=dict)
    """Those of `Method.extras` that the user gave, read."""
    executor: Executor = in_threads
    runtime: Runtime = field(default_factory=Runtime.choose)
    points: Mapping[int, Sequence[Point]] = field(default_factory=dict)
    """By row, in the order that they were made. The tag of each class that they show is confirmed."""

    @property
    def labels(self) -> tuple[str, ...]:
        """What each mask value means."""
        return (BACKGROUND,) * self.background + self.dataset.classes

    def scene(self, row: int) -> Scene:
        photo = self.dataset.photos[row]
        return Scene(photo.source, tags=self.dataset.tags[row], cache=self.cache, runtime=self.runtime)

    def features(self, encoder: Encoder, rows: Sequence[int] | Array, what: str) -> Iterator[Arrays]:
        """Stream these photos' features, in order, under a progress bar named `what`."""
        size = self.runtime.batch
        batches = ([self.scene(row) for row in rows[at : at + size]] for at in range(0, len(rows), size))
        encoded = self.executor(lambda scenes: encode(scenes, encoder), batches)
        return track((features for batch in encoded for features in batch), what, len(rows))


@dataclass(frozen=True, eq=False)
class Stage:
    """A finished step of a fit, as it is saved: enough to predict with."""

    name: str
    weights: Arrays
    facts: dict[str, Any] = field(default_factory=dict)
    """JSON values that prediction needs, or that explain what was learned."""


@dataclass(frozen=True, eq=False)
class Choice:
    """Unlike guesses at one class in one photo, for the user to pick from."""

    name: str
    row: int
    masks: Array
    """(guesses, height, width) bools that cover the upright photo, at a size of their own."""


@dataclass(frozen=True, eq=False)
class Fitted:
    """The stages, of which the last is the model, and what the fit found out about its own photos."""

    stages: Sequence[Stage]
    posteriors: Mapping[int, Array] = field(default_factory=dict)
    """By row: (classes,) probabilities of presence, from the photo's tags and from evidence that never saw them.

    They come back as `Scene.posterior` when the run's masks are made, and so decide the audit.
    """
    held_out: Mapping[int, Array] = field(default_factory=dict)
    """By row: the same from that evidence alone, for the tags' precision and recall."""
    new_scores: Mapping[int, Array] = field(default_factory=dict)
    """By row: the `Prediction.scores` that the photo would get as a new one, from parts that did not learn from it."""
    warnings: Sequence[str] = ()
    """What the user should know, in plain sentences."""
    ceilings: Mapping[str, float] = field(default_factory=dict)
    """By class: the IoU with the fit's own labels on photos taken as new. The true IoU is unlikely to be higher."""
    measured: Mapping[str, tuple[float, int]] = field(default_factory=dict)
    """By class: the IoU, from 0 to 1, on true masks that learning held out, and how many of them show the class."""
    choices: Sequence[Choice] = ()
    """For the classes whose cues disagree."""
    leads: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """By class: the rows to click on, in order."""


class Segmenter(Protocol):
    """A loaded stage."""

    def infer(self, scenes: Sequence[Scene]) -> list[Prediction]:
        """Mask each scene, using its `posterior` or else its `tags` if it has any. Threads may share it."""

    def portable(self) -> nn.Module:
        """`infer` without tags, as a module on the CPU that exports to ONNX for photos of any size.

        It takes (height, width, 3) uint8 RGB, and gives the `probabilities` and `live` of `to_prediction`.
        """


@dataclass(frozen=True)
class Method:
    """A frozen dataclass of settings, each a bool, int, float or str, that `--set` can change."""

    ranges: ClassVar[Mapping[str, tuple[float, float]]] = {}
    """The least and the greatest value of some settings."""
    extras: ClassVar[Mapping[str, ReadExtra]] = {}
    """The inputs that only this method takes, by their keyword in `tagseg.fit`."""
    needed_facts: ClassVar[Mapping[str, type]] = {}
    """What `load` reads of a stage's facts."""

    def __post_init__(self) -> None:
        bounds = ((key, a <= getattr(self, key) <= b, f"from {a} to {b}") for key, (a, b) in self.ranges.items())
        for name, holds, wanted in chain(bounds, self.rules()):
            if not holds:
                raise TagsegError(f"The setting {name} is {getattr(self, name)!r}, and must be {wanted}.")

    def rules(self) -> Iterable[Rule]:
        """What `ranges` cannot say."""
        return ()

    @classmethod
    def presets(cls) -> Mapping[str, Self]:
        """Settings by name, `default` among them."""
        raise NotImplementedError

    def fit(self, job: Job) -> Fitted:
        raise NotImplementedError

    def load(self, stage: Stage, classes: tuple[str, ...], background: bool, runtime: Runtime) -> Segmenter:
        """Make a saved stage ready to predict."""
        raise NotImplementedError
