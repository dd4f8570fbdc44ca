"""STC's settings."""

from collections.abc import Iterator
from dataclasses import dataclass

from tagseg.backbones.dino import PATCH
from tagseg.methods.base import Method, Rule

STAGES = ("initial", "enhanced", "powerful")
RANGES = {"stages": (1, len(STAGES)), "frozen_blocks": (0, 11), "side": (2 * PATCH, 2048), "balance": (0, 1)}


@dataclass(frozen=True)
class StcSettings(Method):
    """The defaults suit two cores. docs/methods.md explains each."""

    stages: int = len(STAGES)

    least_share: float = 0.3
    most_share: float = 0.5
    least_photos: int = 40
    soft_targets: bool = True

    evidence: bool = True
    evidence_steps: int = 500
    background_level: float = 0.5
    mask_weight: float = 5.0

    network: str = "dino"
    frozen_blocks: int = 10
    warm_steps: int = 600
    side: int = 336
    crop: int = 224
    batch: int = 8
    epochs: float = 1.0
    max_steps: int = 1000
    sgd: bool = False
    rate: float = 5e-5
    classifier_boost: float = 4.0
    decay: float = 0.05
    balance: float = 0.5

    crf_iterations: int = 5
    crf_weight: float = 3.0
    crf_reach: float = 0.135
    crf_colour: float = 6.0

    ranges = RANGES

    def rules(self) -> Iterator[Rule]:
        yield "network", self.network in ("dino", "largefov", "resnet"), "dino, largefov or resnet"
        yield "most_share", self.least_share < self.most_share <= 1, "above least_share, and at most 1"
        yield "background_level", 0 < self.background_level < 1, "between 0 and 1"
        yield "crop", 2 * PATCH <= self.crop <= self.side, f"from {2 * PATCH} to the setting side, {self.side}"
        yield "crop", self.network != "dino" or self.crop % PATCH == 0, f"a multiple of {PATCH}, the size of a patch"
        for name in ("batch", "epochs", "rate", "classifier_boost", "mask_weight", "crf_reach", "crf_colour"):
            yield name, getattr(self, name) > 0, "above 0"
