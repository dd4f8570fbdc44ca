"""What every method takes, gives and offers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self, TypeAlias

from torch import nn

from tagseg.backbones.cache import Cache
from tagseg.backbones.runtime import BATCH
from tagseg.backbones.scene import Encoder, Scene, encode
from tagseg.parallel.progress import track
from tagseg.parallel.threads import in_threads
from tagseg.types import BACKGROUND, Array, Arrays, Dataset, Prediction

Spread: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""The ordered `map` that runs encoding and masking: threads, or a Ray cluster."""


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
    simple: Dataset | None = None
    """With the same classes as `dataset`."""
    saliency: Path | None = None
    spread: Spread = in_threads

    @property
    def labels(self) -> tuple[str, ...]:
        """What each mask value means."""
        return (BACKGROUND,) * self.background + self.dataset.classes

    def scene(self, row: int, dataset: Dataset | None = None) -> Scene:
        dataset = dataset or self.dataset
        return Scene(dataset.photos[row].path, tags=dataset.tags[row], cache=self.cache)

    def features(
        self, encoder: Encoder, rows: Sequence[int] | Array, what: str, dataset: Dataset | None = None
    ) -> Iterator[Arrays]:
        """Stream these photos' features, in order, under a progress bar named `what`."""
        batches = ([self.scene(row, dataset) for row in rows[at : at + BATCH]] for at in range(0, len(rows), BATCH))
        encoded = self.spread(lambda scenes: encode(scenes, encoder), batches)
        return track((features for batch in encoded for features in batch), what, len(rows))


@dataclass(frozen=True, eq=False)
class Stage:
    """A finished step of a fit: enough to predict with."""

    name: str
    weights: Arrays
    facts: dict[str, Any] = field(default_factory=dict)
    """JSON values that prediction needs, or that explain what was learned."""
    beliefs: Mapping[int, Array] = field(default_factory=dict)
    """By row: (classes,) probabilities of presence, from the photo's tags and from evidence that never saw them.

    They come back as `Scene.belief` when the run's masks are made, and so decide the audit. Not saved.
    """
    held_out: Mapping[int, Array] = field(default_factory=dict)
    """By row: the same from that evidence alone, for the tags' precision and recall. Not saved."""
    warnings: Sequence[str] = ()
    """What the user should know, in plain sentences."""


class Segmenter(Protocol):
    """A loaded stage."""

    def infer(self, scenes: Sequence[Scene]) -> list[Prediction]:
        """Mask each scene, using its `belief` or else its `tags` if it has any. Safe to call from several threads."""

    def portable(self) -> nn.Module:
        """`infer` without tags, as a module on the CPU that traces to ONNX for photos of any size.

        It takes (height, width, 3) uint8 RGB, and gives the `probabilities` and `live` of `to_prediction`.
        """


class Method(Protocol):
    """A frozen dataclass of settings, each a bool, int, float or str, that `--set` can change."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @classmethod
    def presets(cls) -> Mapping[str, Self]:
        """Settings by name, `default` among them."""

    def fit(self, job: Job) -> Iterator[Stage]:
        """Learn. The last stage is the model."""

    def load(self, stage: Stage, classes: tuple[str, ...], background: bool) -> Segmenter:
        """Make a saved stage ready to predict."""
