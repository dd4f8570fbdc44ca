"""The settings of the default method."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

from tagseg.backbones.dino import Dino
from tagseg.backbones.weights import DINO
from tagseg.errors import TagsegError
from tagseg.methods.base import Job, Stage
from tagseg.methods.fused.segmenter import Decoder, FusedSegmenter
from tagseg.types import BACKGROUND

RANGES = {
    "patches": (64, 2500),
    "zoom": (0, 4),
    "photos": (2, 10_000),
    "rounds": (1, 10),
    "steps": (10, 100_000),
    "hidden": (8, 4096),
}


@dataclass(frozen=True)
class Fused:
    encoder: str = "small"
    """The size of DINOv2: small or base."""
    patches: int = 768
    """About how many patches a photo, or a tile of it, is cut into."""
    zoom: int = 0
    """Tiles a side; 0 finds it from the data."""
    photos: int = 3000
    """The most photos to learn from. The others are masked and audited by the model."""
    outlined: int = 1000
    """How many of them SAM outlines."""
    names: bool = True
    """Use the classes' names where they help."""
    repair: bool = True
    """Treat tags as evidence, not as truth."""
    rounds: int = 2
    """How often labels are made. Each round starts from the heads of the one before."""
    steps: int = 2000
    """Of the last head's training. The other steps scale with it."""
    hidden: int = 384
    """The head's width."""

    def __post_init__(self) -> None:
        if self.encoder not in DINO:
            raise TagsegError(f"The setting encoder is {self.encoder!r}. Choose from {', '.join(DINO)}.")
        for name, (low, high) in RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise TagsegError(f"The setting {name} is {getattr(self, name)}. Choose from {low} to {high}.")

    @classmethod
    def presets(cls) -> Mapping[str, Self]:
        return {
            "fast": cls(patches=432, outlined=500, names=False, steps=1500),
            "default": cls(),
            "best": cls(patches=1370, outlined=3000, rounds=3, steps=4000, hidden=768),
        }

    def fit(self, job: Job) -> Iterator[Stage]:
        from tagseg.methods.fused.fitting import fit

        yield fit(self, job)

    def load(self, stage: Stage, classes: tuple[str, ...], background: bool) -> FusedSegmenter:
        encoder = Dino(self.encoder, self.patches, stage.facts["zoom"])
        return FusedSegmenter(encoder, Decoder.from_weights(stage.weights), (BACKGROUND,) * background + classes)
