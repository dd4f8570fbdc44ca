"""What the classes' names say, and how far to believe them."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.features.dino import patch_features
from tagseg.features.siglip import SIDE
from tagseg.methods.fused.bank import Bank
from tagseg.methods.fused.scorers import Scorer
from tagseg.types import Arrays

NOTHING = "background"
"""What a patch is compared with besides the names."""
SHARPNESS = 100.0
BEST_PATCHES = 4
PHOTOS_FOR_SCORER = 500
TWINS = 0.95
"""Names this alike are codes that differ in a digit, not words."""
SURE = 2.5
"""Standard errors by which a name must pick out its tag's photos."""


@dataclass(frozen=True)
class Names:
    wholes: Tensor
    """(photos, 768) each photo in the names' space."""
    scores: Tensor
    """(photos, classes, 2) each name's match to the whole photo and to its best patches; 0 if it is not trusted."""
    trusted: Tensor
    """(classes,) bools."""
    scorer: Scorer
    """From the bank's patches to the probability that each name is the one that fits."""


def read_names(bank: Bank, photos: Iterable[Arrays], texts: Tensor, tags: Tensor) -> Names:
    """`photos` are `Siglip` features in the bank's order; `texts` embed the names and, last, `NOTHING`."""
    wholes, best, maps = [], [], []
    for index, features in enumerate(photos):
        match = SHARPNESS * patch_features(features).flatten(0, 1) @ texts.T
        wholes.append(torch.from_numpy(features["whole"]))
        best.append(match.topk(BEST_PATCHES, 0).values.mean(0))
        if index < PHOTOS_FOR_SCORER:
            maps.append(match)
    scores = torch.stack([SHARPNESS * torch.stack(wholes) @ texts.T, torch.stack(best)], 2)[:, :-1]
    trusted = _trusted(scores.sum(2), tags > 0, texts[:-1])
    unheard = F.pad(torch.where(trusted, 0, -1e4), (0, 1))
    shares = [(match + unheard).softmax(1)[:, :-1] for match in maps]
    return Names(torch.stack(wholes), scores * trusted[:, None], trusted, _regress(bank, shares))


def _trusted(scores: Tensor, given: Tensor, texts: Tensor) -> Tensor:
    """A name is trusted if it ranks its tag's photos first, by the area under the ROC curve.

    Where too few photos have or lack the tag to show that, it is trusted if it is a word and the other names work.
    """
    ranks = scores.argsort(0).argsort(0) + 1
    has, lacks = given.sum(0), (~given).sum(0)
    pairs = (has * lacks).clamp(min=1)
    area = ((ranks * given).sum(0) - has * (has + 1) / 2) / pairs
    error = ((len(given) + 1) / (12 * pairs)).sqrt()
    shown = (area - 0.5 > SURE * error) & (area > 0.6)
    testable = (SURE * error < 0.3) & (lacks > 0.2 * len(given))
    word = (texts @ texts.T).fill_diagonal_(0).amax(1) < TWINS
    others_work = (shown & word)[testable].sum() >= testable.sum() / 3
    return (shown & (word | (area > 0.85))) | (~testable & word & others_work)


def _regress(bank: Bank, shares: list[Tensor]) -> Scorer:
    """Carry the coarse, noisy name maps over to the bank's sharp features, by ridge regression."""
    gram, moment = torch.zeros(bank.width + 1, bank.width + 1), torch.zeros(bank.width + 1, shares[0].shape[1])
    for index, share in enumerate(shares):
        x = F.adaptive_avg_pool2d(bank.maps(index, bank.photo(index).float()), SIDE).flatten(1)
        x = F.pad(x, (0, 0, 0, 1), value=10)  # A large constant, so that the ridge spares the intercept.
        gram += x @ x.T
        moment += x @ share
    solution = torch.linalg.solve(gram + 0.1 * len(shares) * SIDE**2 * torch.eye(len(gram)), moment)
    return Scorer(solution[:-1].T, 10 * solution[-1])


def name_weights(present: Tensor) -> Tensor:
    """(classes,) from 0 to 1: how little (photos, classes) bools can tell of where each class is.

    Tags say little of a class that is in nearly every photo, that nearly always comes with another, or that is rare.
    """
    x = present.float()
    has, both = x.sum(0), x.T @ x
    either = (has[:, None] + has - both).clamp(min=1)
    apart = torch.minimum((1 - both / either).fill_diagonal_(1).amin(1), 1 - has / len(x))
    blind = 1 / (1 + (apart / 0.25) ** 4)
    return torch.maximum(torch.maximum(blind, blind.mean()), 0.3 / (1 + (has / 8) ** 2))
