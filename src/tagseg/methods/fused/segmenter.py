"""Prediction: one small encoder, and the decoder."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import nn

from tagseg.backbones.dino import Dino, middle_features, patch_features
from tagseg.backbones.scene import Scene, encode
from tagseg.methods.fused.decoder import Decoder
from tagseg.methods.fused.painter import pictures
from tagseg.methods.fused.portable import PortableFused
from tagseg.types import Arrays, Prediction
from tagseg.weak.label_noise import weigh_tags
from tagseg.weak.prediction import to_prediction


class FusedSegmenter:
    def __init__(self, encoder: Dino, decoder: Decoder, labels: tuple[str, ...]) -> None:
        self.encoder, self.decoder, self.labels = encoder, decoder, labels

    @torch.inference_mode()
    def infer(self, scenes: Sequence[Scene]) -> list[Prediction]:
        return [self._one(*pair) for pair in zip(scenes, encode(scenes, self.encoder), strict=True)]

    def portable(self) -> nn.Module:
        return PortableFused(self.encoder, self.decoder)

    def _one(self, scene: Scene, features: Arrays) -> Prediction:
        decoder, device, host = self.decoder, self.decoder.presence.keep.device, scene.runtime.host
        last, middle = patch_features(features).to(device), middle_features(features).to(device)
        reading = decoder.read(last, middle, host.precision if last.is_cpu else torch.float32)
        if scene.posterior is not None:
            presence = torch.tensor(scene.posterior, device=device)
        elif scene.tags is not None:
            tags = torch.tensor(scene.tags, device=device)
            presence = weigh_tags(reading.odds, tags, decoder.presence.keep, decoder.presence.add)
        else:
            presence = reading.odds.sigmoid()
        guide, pixels = (x.to(device) for x in pictures(scene, reading.logits.shape, decoder.painter.pixels_a_patch))
        with host.autocast():
            probabilities, live, painted = decoder.draw(reading.logits, presence, guide, pixels)
        familiarity = float(decoder.judge.familiarity(reading.patches))
        said = to_prediction(
            scene,
            probabilities,
            live.tolist(),
            labels=self.labels,
            scores=presence.cpu().numpy(),
            evidence=reading.logits.softmax(2)[..., -len(presence) :].permute(2, 0, 1).cpu().numpy(),
            iou=decoder.judge(reading.patches, presence, painted, live),
        )
        each = {name: quality * familiarity for name, quality in said.class_quality.items()}
        trust = 1.0 if each or scene.tags is not None else decoder.judge.vigilance
        return replace(said, quality=said.quality * familiarity * trust, class_quality=each)
