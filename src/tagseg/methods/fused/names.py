"""When to ask the classes' names, and how far they place their classes."""

import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.backbones.siglip import SIDE
from tagseg.learning.sampling import balanced_rows
from tagseg.methods.fused.bank import Bank
from tagseg.methods.names import MAPPED_PHOTOS, NameMatches
from tagseg.weak.crossfit import roc_area
from tagseg.weak.label_noise import NoiseFit
from tagseg.weak.mil import InstanceClassifier

NOISY = 0.03
"""The share of the tags that must seem wrong or missing for the names to help in weighing them."""
CLEAR = 0.8
"""The area under the tags' ROC curve below which noise may go unseen without the names."""
NEEDED = 0.15
"""The weight in placing some class for which the names are worth their time."""


def photos_to_name(tags: Tensor, noise: NoiseFit, seed: int) -> list[int]:
    """All if the tags may be noisy, a sample if they cannot place some class, and else none."""
    given = tags > 0
    doubted = (noise.posterior - given.float()).abs().sum()
    if doubted > NOISY * given.sum() or roc_area(noise.held_out, given)[0].mean() < CLEAR:
        return list(range(len(tags)))
    needed = _need(noise, torch.ones(tags.shape[1])).max() > NEEDED
    return balanced_rows(tags.numpy(), MAPPED_PHOTOS, seed).tolist() if needed else []


def name_classifier(bank: Bank, names: NameMatches) -> InstanceClassifier:
    """Carry the coarse, noisy name maps over to the bank's sharp features, by ridge regression."""
    shares = names.shares
    gram, moment = torch.zeros(bank.width + 1, bank.width + 1), torch.zeros(bank.width + 1, shares[0].shape[1])
    for index, share in zip(names.photos, shares, strict=False):
        x = F.adaptive_avg_pool2d(bank.maps(index, bank.photo(index).float()), SIDE).flatten(1)
        x = F.pad(x, (0, 0, 0, 1), value=10)  # A large constant, so that the ridge spares the intercept.
        gram += x @ x.T
        moment += x @ share
    solution = torch.linalg.solve(gram + 0.1 * len(shares) * SIDE**2 * torch.eye(len(gram)), moment) * names.trusted
    return InstanceClassifier(solution[:-1].T, 10 * solution[-1])


def name_weights(names: NameMatches, noise: NoiseFit) -> Tensor:
    """(classes,) from 0 to 1: how far each name should place its class."""
    area, _ = roc_area(names.scores.sum(2), noise.posterior[names.photos] > 0.5)
    return _need(noise, ((area - 0.8) / 0.15).clamp(0, 1)) * names.trusted


def _need(noise: NoiseFit, skill: Tensor) -> Tensor:
    """(classes,) how far the tags cannot place each class, beside names of this skill from 0 to 1.

    Tags say little of a class that is in nearly every photo, nearly always comes with another, is rare, or is often
    left out.
    """
    present = noise.posterior > 0.5
    lost = 1 - noise.keep
    # Lost tags make two classes seem to part more often than they do.
    blind = 1 / (1 + ((_apart(present) - lost / 2).relu() / 0.25) ** 4)
    weak = skill * (0.5 / (1 + (present.sum(0) / 12) ** 2) + lost / 2)
    blind *= present.shape[1] > 1  # A set's only class is its subject, which the other cues find.
    return torch.maximum(blind.clamp(min=blind.mean()), weak)


def _apart(present: Tensor) -> Tensor:
    """(classes,) the share of photos without the class or, if less, its Jaccard distance to the nearest other class."""
    x = present.float()
    has, both = x.sum(0), x.T @ x
    either = (has[:, None] + has - both).clamp(min=1)
    return torch.minimum((1 - both / either).fill_diagonal_(1).amin(1), 1 - has / len(x))
