"""The default method: its presets, and where it learns and predicts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

from tagseg.backbones.dino import Dino
from tagseg.backbones.runtime import Runtime
from tagseg.methods.base import Fitted, Job, Stage
from tagseg.methods.fused.decoder import Decoder
from tagseg.methods.fused.segmenter import FusedSegmenter
from tagseg.methods.fused.settings import FusedSettings
from tagseg.types import BACKGROUND


@dataclass(frozen=True)
class Fused(FusedSettings):
    needed_facts: ClassVar = {"zoom": int}

    @classmethod
    def presets(cls) -> Mapping[str, Self]:
        return {
            "fast": cls(patches=256, outlined=0, names=False, steps=1000),
            "default": cls(),
            "best": cls(mirror=True, outlined=3000),
        }

    def fit(self, job: Job) -> Fitted:
        from tagseg.methods.fused.fitting import fit

        return fit(self, job)

    def load(self, stage: Stage, classes: tuple[str, ...], background: bool, runtime: Runtime) -> FusedSegmenter:
        decoder = Decoder.from_weights(stage.weights).to(runtime.device)
        middle = len(decoder.standardiser.projection) > 0
        encoder = Dino(self.encoder, self.patches, stage.facts["zoom"], middle, self.mirror)
        return FusedSegmenter(encoder, decoder, (BACKGROUND,) * background + classes)
