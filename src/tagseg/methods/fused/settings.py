"""The settings of the default method."""

from collections.abc import Iterator
from dataclasses import dataclass

from tagseg.backbones.weights import DINO
from tagseg.methods.base import Method, Rule

RANGES = {
    "patches": (64, 2500),
    "zoom": (0, 4),
    "photos": (2, 10_000),
    "rounds": (1, 10),
    "steps": (10, 100_000),
    "hidden": (8, 4096),
}


@dataclass(frozen=True)
class FusedSettings(Method):
    encoder: str = "small"
    """The size of DINOv2: small or base."""
    patches: int = 768
    """About how many patches a photo, or a tile of it, is cut into."""
    mirror: bool = False
    """Average each photo's features with those of its mirror image."""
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
    measure: bool = True
    """With true masks, learn once more without half of them, to report an IoU."""
    rounds: int = 2
    """How often labels are made. Each round starts from the head of the one before."""
    steps: int = 2000
    """Of the head's last training. The other steps scale with it."""
    hidden: int = 384
    """The head's width."""

    ranges = RANGES

    def rules(self) -> Iterator[Rule]:
        yield "encoder", self.encoder in DINO, " or ".join(DINO)
