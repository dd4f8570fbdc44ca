"""Linear patch scorers whose best patches must explain each photo's tags."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tagseg.learning.trainer import train
from tagseg.methods.fused.bank import Bank

MARGIN = 3.0
"""A score of 0 means "no evidence"; even odds lie this far above it."""
BROAD_SHARES = 0.02, 0.1, 0.33
SHARP_PATCHES = 3
BAG = 192
CLASSES_A_STEP = 40


@dataclass(frozen=True)
class Scorer:
    weight: Tensor
    """(classes, width)."""
    bias: Tensor

    def __call__(self, patches: Tensor, classes: Tensor | slice = slice(None)) -> Tensor:
        """(..., classes) float32 scores."""
        return (patches @ self.weight[classes].T.to(patches.dtype)).float() + self.bias[classes]


def broad_scorers(bank: Bank, presence: Tensor, steps: int) -> list[Scorer]:
    """One scorer for each guess at how much of a photo its classes cover."""
    weights, means = torch.ones(len(bank)), bank.pooled[:, : bank.width]
    return [_fit(bank, presence, weights, means, round(share * BAG), BAG, 32, steps) for share in BROAD_SHARES]


def sharp_scorer(bank: Bank, presence: Tensor, steps: int, weights: Tensor | None = None) -> Scorer:
    """A scorer that sees whole photos and needs only a few patches. Photos of weight 0 are held out."""
    weights = torch.ones(len(bank)) if weights is None else weights
    return _fit(bank, presence, weights, bank.odd, SHARP_PATCHES, int(bank.starts[-1]) // len(bank), 12, steps)


def _fit(
    bank: Bank, presence: Tensor, weights: Tensor, hints: Tensor, top: int, bag: int, batch: int, steps: int
) -> Scorer:
    """Start from how (photos, width) `hints` differ by tag. From a random start, a class can go astray."""
    count = presence.shape[1]
    layer = nn.Linear(bank.width, count)
    contrast = F.normalize(presence, 1, dim=0) - F.normalize(1 - presence, 1, dim=0)
    layer.weight.data = 0.1 * F.normalize((contrast * weights[:, None]).T @ hints, dim=1)
    nn.init.zeros_(layer.bias)
    rarity = presence.sum(0).clamp(min=1).rsqrt()
    chances = weights * torch.maximum((presence * rarity).amax(1), rarity.min())

    def loss() -> Tensor:
        photos = torch.multinomial(chances, batch, replacement=True)
        # With many classes, a step sees those of its photos and some others, so that its cost does not grow.
        classes = (presence[photos].amax(0) + torch.rand(count) / 2).topk(min(count, CLASSES_A_STEP)).indices
        scores = F.linear(bank.bags(photos, bag), layer.weight[classes], layer.bias[classes]).float()
        pooled = scores.transpose(1, 2).contiguous().topk(min(top, bag), sorted=False).values.mean(2)
        return F.binary_cross_entropy_with_logits(pooled - MARGIN, presence[photos][:, classes])

    longer = min(max(count / CLASSES_A_STEP, 1) ** 0.5, 3)
    train(layer, loss, runtime=bank.runtime, steps=round(steps * longer), what="Finding evidence", decay=2.0)
    return Scorer(layer.weight.detach(), layer.bias.detach())
