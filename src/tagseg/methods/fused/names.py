"""What the classes' names say, and how far to believe them."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.backbones.dino import patch_features
from tagseg.backbones.siglip import SIDE
from tagseg.methods.fused.bank import Bank
from tagseg.types import Arrays
from tagseg.weak.label_noise import NoiseFit
from tagseg.weak.mil import InstanceClassifier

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
class NameMatches:
    wholes: Tensor
    """(photos, 768) each photo in the names' space."""
    scores: Tensor
    """(photos, classes, 2) each name's match to the whole photo and to its best patches; 0 if it is not trusted."""
    trusted: Tensor
    """(classes,) bools."""
    shares: list[Tensor]
    """For the first photos, (patches, classes) probabilities that each name is the one that fits."""


def read_names(photos: Iterable[Arrays], texts: Tensor, tags: Tensor) -> NameMatches:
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
    return NameMatches(torch.stack(wholes), scores * trusted[:, None], trusted, shares)


def roc_area(scores: Tensor, given: Tensor) -> tuple[Tensor, Tensor]:
    """(classes,) the area under the ROC curve of (photos, classes) scores, and its standard error by chance."""
    pairs, scores = given.sum(0) * (~given).sum(0), scores.T.float().contiguous()
    others = scores.masked_fill(given.T, torch.inf).sort().values
    beaten = (torch.searchsorted(others, scores) + torch.searchsorted(others, scores, right=True)) * given.T
    areas = torch.where(pairs > 0, beaten.sum(1) / (2 * pairs), 0.5)
    return areas, ((len(given) + 1) / (12 * pairs.clamp(min=1))).sqrt()


def _trusted(scores: Tensor, given: Tensor, texts: Tensor) -> Tensor:
    """A name is trusted if it ranks its tag's photos first.

    Where the tags are too few, too common or too noisy to show that, a word is trusted if the other names work.
    """
    area, error = roc_area(scores, given)
    shown = (area - 0.5 > SURE * error) & (area > 0.6)
    testable = (SURE * error < 0.3) & (given.float().mean(0) < 0.8)
    word = (texts @ texts.T).fill_diagonal_(0).amax(1) < TWINS
    working = ((shown & word)[testable].sum() + 1) / (testable.sum() + 1)
    return torch.where(
        word, shown | (~testable & (working > 0.3)) | ((area > 0.5) & (working > 0.7)), shown & (area > 0.85)
    )


def name_classifier(bank: Bank, names: NameMatches) -> InstanceClassifier:
    """Carry the coarse, noisy name maps over to the bank's sharp features, by ridge regression."""
    shares = names.shares
    gram, moment = torch.zeros(bank.width + 1, bank.width + 1), torch.zeros(bank.width + 1, shares[0].shape[1])
    for index, share in enumerate(shares):
        x = F.adaptive_avg_pool2d(bank.maps(index, bank.photo(index).float()), SIDE).flatten(1)
        x = F.pad(x, (0, 0, 0, 1), value=10)  # A large constant, so that the ridge spares the intercept.
        gram += x @ x.T
        moment += x @ share
    solution = torch.linalg.solve(gram + 0.1 * len(shares) * SIDE**2 * torch.eye(len(gram)), moment) * names.trusted
    return InstanceClassifier(solution[:-1].T, 10 * solution[-1])


def name_weights(names: NameMatches, noise: NoiseFit) -> Tensor:
    """(classes,) from 0 to 1: how far each name should place its class, which is as far as the tags cannot.

    Tags say little of a class that is in nearly every photo, nearly always comes with another, is rare, or is often
    left out.
    """
    present = noise.posterior > 0.5
    lost = 1 - noise.keep
    # Lost tags make two classes seem to part more often than they do.
    blind = 1 / (1 + ((_apart(present) - lost / 2).relu() / 0.25) ** 4)
    skill = ((roc_area(names.scores.sum(2), present)[0] - 0.8) / 0.15).clamp(0, 1)
    weak = skill * (0.5 / (1 + (present.sum(0) / 12) ** 2) + lost / 2)
    blind *= present.shape[1] > 1  # A set's only class is its subject, which the other cues find.
    return torch.maximum(blind.clamp(min=blind.mean()), weak) * names.trusted


def _apart(present: Tensor) -> Tensor:
    """(classes,) the share of photos without the class or, if less, its Jaccard distance to the nearest other class."""
    x = present.float()
    has, both = x.sum(0), x.T @ x
    either = (has[:, None] + has - both).clamp(min=1)
    return torch.minimum((1 - both / either).fill_diagonal_(1).amin(1), 1 - has / len(x))
