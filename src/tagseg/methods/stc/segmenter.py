"""Predicting with a stage: the network, the tag constraint and the dense CRF."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from math import log
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tagseg.backbones import portable
from tagseg.backbones.scene import Scene
from tagseg.methods.stc.networks import Dcnn
from tagseg.methods.stc.settings import StcSettings
from tagseg.ops.dense_crf import dense_crf
from tagseg.ops.portable_crf import portable_crf
from tagseg.ops.resize import resize
from tagseg.types import Array, Prediction
from tagseg.weak.label_noise import weigh_tags
from tagseg.weak.prediction import constrain, expected_iou, to_prediction

CRF_AREA = 320 * 240
LEAST_LIVE = 0.05
"""A label that nowhere reaches this share of the best label's probability is left out of the CRF."""
PEAK_SHARE = 0.005
"""A class's score is its mean probability over this share of the photo, where it is highest."""
LEAST_DOUBT = 0.005
"""A network is too sure of itself to overrule a tag outright."""


def hold_to_tags(posteriors: Tensor, tags: Array) -> Tensor:
    """Eq. 6: (labels, height, width) log probabilities, lowered so that only tags and background can win."""
    floored = posteriors.clamp(min=-30).permute(1, 2, 0)  # No lower than the constraint can outweigh.
    return constrain(floored, torch.from_numpy(tags > 0)).permute(2, 0, 1)


def smooth(scene: Scene, logits: Tensor, shape: tuple[int, int], settings: StcSettings) -> Tensor:
    """(labels, *shape) probabilities after the dense CRF, from coarse (labels, rows, columns) logits."""
    probabilities = resize(logits, shape).softmax(0)
    if len(logits) == 1 or not settings.crf_iterations:
        return probabilities
    options = _crf_options(settings, (shape[0] * shape[1]) ** 0.5)
    marginals = dense_crf(scene.pixels(shape[1], shape[0]), probabilities.numpy(), **options)
    return torch.from_numpy(np.ascontiguousarray(marginals))


def _crf_options(settings: StcSettings, side: float | Tensor) -> dict[str, Any]:
    """For a picture with the area of a square of this side."""
    return {
        "iterations": settings.crf_iterations,
        "appearance_weight": settings.crf_weight,
        "appearance_sigma": settings.crf_reach * side,
        "colour_sigma": settings.crf_colour,
        "smoothness_weight": 1,
        "smoothness_sigma": (side / 150).clamp(min=1) if isinstance(side, Tensor) else max(side / 150, 1),
    }


def _live(posteriors: Tensor) -> Tensor:
    """The labels that go into the CRF."""
    return ((posteriors - posteriors.amax(0)).amax((1, 2)) >= log(LEAST_LIVE)).nonzero()[:, 0]


@dataclass(frozen=True, eq=False)
class StcSegmenter:
    """One of the three networks, ready to predict."""

    network: Dcnn
    settings: StcSettings
    labels: tuple[str, ...]
    keep: Tensor
    add: Tensor
    """As in `NoiseFit`."""

    def infer(self, scenes: Sequence[Scene]) -> list[Prediction]:
        """Eq. 4, or Eq. 6 for a scene with tags."""
        return list(map(self._predict, scenes, self.network.posteriors(scenes)))

    def portable(self) -> nn.Module:
        return _Portable(self.network, self.settings).eval()

    def _predict(self, scene: Scene, posteriors: Tensor) -> Prediction:
        evidence = posteriors[1:].exp()
        scores = evidence.flatten(1).topk(max(round(PEAK_SHARE * evidence[0].numel()), 1)).values.mean(1)
        if scene.tags is not None:
            scores = weigh_tags(scores.logit(LEAST_DOUBT), torch.tensor(scene.tags), self.keep, self.add)
            posteriors = hold_to_tags(posteriors, scene.tags)
        live = _live(posteriors)
        logits = posteriors[live]
        return to_prediction(
            scene,
            smooth(scene, logits, scene.grid(min(CRF_AREA, scene.size[0] * scene.size[1])), self.settings),
            live.tolist(),
            labels=self.labels,
            scores=scores.numpy() if scene.posterior is None else scene.posterior,
            evidence=evidence.numpy(),
            iou=expected_iou(logits.softmax(0)),  # The CRF's marginals are nearly 0 or 1, right or wrong.
        )


class _Portable(nn.Module):
    def __init__(self, network: Dcnn, settings: StcSettings) -> None:
        super().__init__()
        self.frozen, self.network, self.settings = network.frozen_layers(), deepcopy(network).cpu(), settings

    def forward(self, photo: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.network(*self.frozen(photo))[0]
        live, shape = _live(logits), portable.grid(photo, portable.sides(photo).prod().clamp(max=CRF_AREA))
        torch._check(live.shape[0] >= 1)
        probabilities = portable.enlarged(logits[live], shape).softmax(0)
        pixels = portable.pixels(photo, shape)
        options = _crf_options(self.settings, portable.sides(pixels).prod().float().sqrt())
        return portable_crf(pixels, probabilities, **options), live
