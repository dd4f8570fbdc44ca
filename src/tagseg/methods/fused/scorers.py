"""The MIL classifiers of a bank's patches."""

import torch
from torch import Tensor

from tagseg.methods.fused.bank import Bank
from tagseg.weak.mil import InstanceClassifier, contrast_start, fit_mil, rare_first

BROAD_SHARES = 0.02, 0.1, 0.33
SHARP_PATCHES = 3
BAG = 192


def broad_scorers(bank: Bank, presence: Tensor, steps: int) -> list[InstanceClassifier]:
    """One for each guess at how much of a photo its classes cover."""
    tops = [round(share * BAG) for share in BROAD_SHARES]
    return _fit(bank, presence, torch.ones(len(bank)), bank.pooled[:, : bank.width], tops, BAG, 32, steps)


def sharp_scorer(bank: Bank, presence: Tensor, steps: int, weights: Tensor | None = None) -> InstanceClassifier:
    """One that sees whole photos and needs only a few patches. Photos of weight 0 are held out."""
    weights = torch.ones(len(bank)) if weights is None else weights
    return _fit(bank, presence, weights, bank.odd, [SHARP_PATCHES], int(bank.starts[-1]) // len(bank), 12, steps)[0]


def _fit(
    bank: Bank, presence: Tensor, weights: Tensor, hints: Tensor, tops: list[int], bag: int, batch: int, steps: int
) -> list[InstanceClassifier]:
    """Start from how (photos, width) `hints` differ by tag. From a random start, a class can go astray."""
    return fit_mil(
        lambda photos: bank.bags(photos, bag),
        presence,
        tops,
        runtime=bank.runtime,
        steps=steps,
        starts=contrast_start(presence, hints, weights).expand(len(tops), -1, -1),
        chances=weights * rare_first(presence),
        batch=batch,
    )
