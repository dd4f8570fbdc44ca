"""STC's settings."""

from dataclasses import dataclass

from tagseg.backbones.dino import PATCH
from tagseg.errors import TagsegError

STAGES = ("initial", "enhanced", "powerful")


@dataclass(frozen=True)
class Settings:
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

    def __post_init__(self) -> None:
        dino = self.network == "dino"
        for name, holds, wanted in (
            ("network", dino or self.network == "largefov", "dino or largefov"),
            ("stages", 1 <= self.stages <= len(STAGES), "1, 2 or 3"),
            ("most_share", self.least_share < self.most_share <= 1, "above least_share, and at most 1"),
            ("background_level", 0 < self.background_level < 1, "between 0 and 1"),
            ("frozen_blocks", self.frozen_blocks < 12, "under 12, so that a block is left to train"),
            ("side", 2 * PATCH <= self.side <= 2048, f"from {2 * PATCH} to 2048"),
            ("crop", 2 * PATCH <= self.crop <= self.side, f"from {2 * PATCH} to the setting side, {self.side}"),
            ("crop", not dino or self.crop % PATCH == 0, f"a multiple of {PATCH}, the size of a patch"),
            ("balance", self.balance <= 1, "from 0 to 1"),
            *(
                (name, getattr(self, name) > 0, "above 0")
                for name in ("batch", "epochs", "rate", "classifier_boost", "mask_weight", "crf_reach", "crf_colour")
            ),
        ):
            if not holds:
                raise TagsegError(f"The setting {name} is {getattr(self, name)!r}, and must be {wanted}.")
