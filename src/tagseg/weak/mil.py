"""Multiple-instance learning (MIL): linear classifiers of patches or regions, whose top k must explain the tags.

A photo is a bag and its patches or regions are the instances. A classifier's scores over a photo are its class
activation maps (CAMs; Zhou et al., 2016).
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tagseg.backbones.runtime import Runtime
from tagseg.learning.trainer import train

MARGIN = 3.0
"""A score of 0 means "no evidence"; even odds lie this far above it."""
CLASSES_A_STEP = 40


@dataclass(frozen=True)
class InstanceClassifier:
    """Scores each instance for each class."""

    weight: Tensor
    """(classes, width)."""
    bias: Tensor

    def __call__(self, instances: Tensor, classes: Tensor | slice = slice(None)) -> Tensor:
        """(..., classes) float32 scores for (..., width) features."""
        return (instances @ self.weight[classes].T.to(instances.dtype)).float() + self.bias[classes]

    @classmethod
    def together(cls, members: Iterable["InstanceClassifier"], instances: Tensor, classes: Tensor | slice) -> Tensor:
        """(members, instances, classes) the scores of them all, for (instances, width) features."""
        weights, biases = zip(*((member.weight[classes], member.bias[classes]) for member in members), strict=True)
        return cls(torch.cat(weights), torch.cat(biases))(instances).unflatten(1, (len(weights), -1)).transpose(0, 1)

    @classmethod
    def mean(cls, members: Sequence["InstanceClassifier"]) -> "InstanceClassifier":
        """The classifier whose scores are the mean of theirs."""
        return cls(torch.stack([m.weight for m in members]).mean(0), torch.stack([m.bias for m in members]).mean(0))


def bag_logits(scores: Tensor, top: int) -> Tensor:
    """(..., classes) logits of presence, from the `top` best of (..., instances, classes) scores."""
    return scores.mT.contiguous().topk(min(top, scores.shape[-2]), sorted=False).values.mean(-1) - MARGIN


def contrast_start(presence: Tensor, hints: Tensor, weights: Tensor) -> Tensor:
    """(classes, width) starting weights: how (photos, width) `hints` differ by class, over photos of these weights."""
    has, lacks = (F.normalize(share * weights[:, None], 1, dim=0) for share in (presence, 1 - presence))
    return 0.1 * F.normalize((has - lacks).T @ hints, dim=1)


def rare_first(presence: Tensor) -> Tensor:
    """(photos,) chances of being drawn that favour the photos of rare classes."""
    rarity = presence.sum(0).clamp(min=1).rsqrt()
    return torch.maximum((presence * rarity).amax(1), rarity.min())


def fit_mil(
    draw: Callable[[Tensor], Tensor],
    presence: Tensor,
    tops: Sequence[int],
    *,
    runtime: Runtime,
    steps: int,
    starts: Tensor | None = None,
    taught: Tensor | None = None,
    chances: Tensor | None = None,
    batch: int = 32,
    rate: float = 3e-3,
    decay: float = 2.0,
) -> list[InstanceClassifier]:
    """One independent classifier for each k in `tops`, all trained in one pass.

    `draw` gives (photos, instances, width) bags for a tensor of rows of the (photos, classes) probabilities
    `presence`. Rows are drawn in proportion to (photos,) `chances`. The weights begin at `starts`, (classifiers,
    classes, width), or else at the `contrast_start` of the bags' means. `taught` is (photos, classifiers): how much
    each photo counts for each, so 0 holds it out.
    """
    photos, count = presence.shape
    counted = torch.ones(photos, len(tops)) if taught is None else taught.float()
    if starts is None:  # From 0 or from noise, a class can go astray.
        means = torch.cat([draw(rows).float().mean(1).cpu() for rows in torch.arange(photos).split(batch)])
        starts = torch.stack([contrast_start(presence, means, own) for own in counted.T])
    weight, bias = nn.Parameter(starts.clone()), nn.Parameter(torch.zeros(len(tops), count))
    drawn = torch.ones(photos) if chances is None else chances

    def loss(_: int) -> Tensor:
        rows = torch.multinomial(drawn, batch, replacement=True)
        # With many classes, a step sees those of its photos and some others, so that its cost does not grow.
        classes = (presence[rows].amax(0) + torch.rand(count) / 2).topk(min(count, CLASSES_A_STEP)).indices
        own = draw(rows), presence[rows][:, None, classes], counted[rows, :, None]
        bags, wanted, counts = (x.to(runtime.device) for x in own)
        scores = F.linear(bags, weight[:, classes].flatten(0, 1), bias[:, classes].flatten()).float()
        logits = torch.stack(list(map(bag_logits, scores.chunk(len(tops), 2), tops)), 1)
        return F.binary_cross_entropy_with_logits(logits, wanted.expand_as(logits), counts)

    steps = round(steps * min(max(count / CLASSES_A_STEP, 1) ** 0.5, 3))
    model = nn.ParameterList([weight, bias])
    train(model, loss, runtime=runtime, steps=steps, what="Locating classes", rate=rate, decay=decay)
    return list(map(InstanceClassifier, weight.detach(), bias.detach()))
