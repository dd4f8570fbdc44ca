"""Estimating a mask's IoU, with evidence that a steady mistake cannot fake."""

import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.methods.fused.consensus import Consensus
from tagseg.methods.fused.features import Features
from tagseg.methods.fused.self_training import peaked
from tagseg.methods.fused.tensors import Tensors
from tagseg.ops.pamr import SCALE
from tagseg.weak.prediction import expected_iou

POWERS = 3.0, 0.5, 0.2, 0.5
"""Of the IoU that the probabilities imply, the presence, the witness's agreement, and the reliability."""
CALIBRATED_POWER = 1.5
"""In place of the first for a decoder that learned from true masks. Pseudo-labels are easier to repeat."""
EXAMPLES = 256
USUAL = 0.99
"""The share of the learned photos that count as familiar."""
UNLIMITED = 1e6


class Judge(Tensors):
    powers: Tensor
    reliability: Tensor
    """Each label's IoU with the pseudo-labels, when the photos are taken as new ones."""
    witnesses: Tensor
    """(classes, width) for each class, a cue unlike those that its masks mostly follow."""
    examples: Tensor
    """(photos, width) the mean patches of some of the photos that were learned from."""
    radius: Tensor
    """How far a familiar photo lies from the nearest of them."""

    @classmethod
    def fit(cls, features: Features, consensus: Consensus, overlaps: Tensor) -> "Judge":
        """`overlaps` are `stranger_overlaps`."""
        hits, said, wanted = overlaps
        cues, means = consensus.cues, features.bank.pooled[:, : features.bank.width]
        texture, far = (cues.classifiers[name].weight for name in ("texture", "far"))
        distances = torch.cdist(means, means[:EXAMPLES])
        for group in features.bank.groups:
            distances[group[:, None], group[group < EXAMPLES]] = UNLIMITED
        powers = torch.tensor(POWERS)
        powers[0] += (CALIBRATED_POWER - POWERS[0]) * len(features.masks) / len(means)
        return cls(
            powers=powers,
            reliability=(hits + 1) / (said + wanted - hits + 2),
            witnesses=torch.where(consensus.stuff[:, None], far, texture),
            examples=means[:EXAMPLES].clone(),
            radius=distances.amin(1).quantile(USUAL, interpolation="higher"),
        )

    @property
    def vigilance(self) -> float:
        """How far to believe it that a photo holds nothing. A model that draws its classes badly also misses them."""
        return float(self.reliability[-len(self.witnesses) :].mean() ** self.powers[-1])

    def familiarity(self, patches: Tensor) -> Tensor:
        """1 for a photo like those that were learned from, and 0 at 1.5 times their `radius`."""
        distance = (self.examples - patches.mean((0, 1))).norm(dim=1).min()
        return (3 - 2 * distance / (self.radius + 1e-6)).clamp(0, 1)

    def forward(self, patches: Tensor, presence: Tensor, probabilities: Tensor, live: Tensor) -> Tensor:
        """(live,) each label's estimated IoU, for a photo's standardised (rows, columns, width) features."""
        classes = (live - (len(self.reliability) - len(presence))).clamp(min=0)
        scores = patches.flatten(0, 1) @ self.witnesses[classes].T
        shares = F.avg_pool2d(probabilities, SCALE).flatten(1).T
        agreement = F.cosine_similarity(shares.sqrt(), peaked(scores - scores.quantile(0.3, 0)) ** 2, 0)
        factors = torch.stack([expected_iou(probabilities), presence[classes], agreement, self.reliability[live]], 1)
        return (factors**self.powers).prod(1)
