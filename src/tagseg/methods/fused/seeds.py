"""The first guess at each photo's mask: tag evidence, names and saliency, each as far as it suits the class."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.methods.fused.bank import Bank
from tagseg.methods.fused.scorers import MARGIN, Scorer
from tagseg.ops.affinity import Affinity, stretch
from tagseg.parallel.threads import in_threads

TEMPERATURE = 0.1
SHARPNESS = 20.0
BACKGROUND = 0.47
"""The share of a class's peak evidence below which the background begins."""
SMALL_CORE = 0.75
"""The same for small things, whose evidence has a halo."""
PHOTOS_FOR_KINDS = 16
STUFF = 0.85
"""Stuff draws less than this share of a photo's mean saliency."""


@dataclass(frozen=True)
class Evidence:
    """Where classes are, before it is known what kind of thing each is."""

    bank: Bank
    broad: list[Scorer]
    sharp: Scorer
    names: Scorer | None
    name_weights: Tensor

    def of(self, index: int, classes: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Broad and sharp evidence and the sharp one spread, each (patches, classes) with peak 1, and saliency."""
        x = self.bank.photo(index)
        affinity = Affinity(x, TEMPERATURE)
        scores = [scorer(x, classes) for scorer in self.broad]
        broad = _peaked(
            _peaked(affinity @ (scores[1] - MARGIN).sigmoid()) + _peaked(affinity @ sum(scores[1:], scores[0]))
        )
        if self.names:
            named = (affinity @ self.names(x, classes)).relu()
            broad = _peaked(broad.lerp(named / named.amax(0).clamp(min=1e-6), self.name_weights[classes]))
        sharp = self.sharp(x, classes)
        saliency = affinity @ (affinity @ self.bank.attention[index])
        return broad, _peaked(sharp), _peaked(affinity @ sharp), saliency


def _peaked(values: Tensor) -> Tensor:
    return values.relu() / values.amax(0).clamp(min=1e-6)


@dataclass(frozen=True)
class Kinds:
    """What the data say of each class."""

    salience: Tensor
    """(classes,) the saliency where the class's evidence lies, over the photo's mean."""
    small: Tensor
    """(classes,) bools: its evidence covers few patches, which look like their surroundings."""
    background: float
    """Where the background begins. It is lower in a set whose tags name the surroundings too."""

    @property
    def stuff(self) -> Tensor:
        return (self.salience < STUFF) & ~self.small


def find_kinds(evidence: Evidence, present: Tensor) -> Kinds:
    """Measure each class on some of its photos. `present` is (photos, classes) bools."""
    measured = present & (present.cumsum(0) <= PHOTOS_FOR_KINDS)

    def measure(index: int) -> Tensor:
        broad, sharp, spread, saliency = evidence.of(index, measured[index].nonzero()[:, 0])
        salience = saliency @ F.normalize(broad**4, 1, dim=0) / saliency.mean()
        area = (sharp > 0.5).float().mean(0)
        return torch.stack([salience, area, (spread > 0.5).float().mean(0) / area.clamp(min=1e-6)], 1)

    photos = measured.any(1).nonzero()[:, 0].tolist()
    values, classes = torch.cat(list(in_threads(measure, photos))), measured.nonzero()[:, 1]
    salience, area, smear = torch.stack([values[classes == k].median(0).values for k in range(present.shape[1])]).T
    small = (smear > 1.8) & (area < 0.2) & (evidence.name_weights < 0.5)
    surrounded = present[:, (salience < STUFF) & ~small].any(1).sum() / present.any(1).sum()
    return Kinds(salience, small, BACKGROUND * (1 - 0.6 * float(surrounded)))


def seed(evidence: Evidence, kinds: Kinds, index: int, classes: Tensor, background: bool) -> tuple[Tensor, Tensor]:
    """Probabilities (background + classes, rows, columns), and each class's sharp evidence (classes, rows, columns)."""
    broad, sharp, _, saliency = evidence.of(index, classes)
    gate = ((kinds.salience[classes] - STUFF) / 0.3).clamp(0, 1) / 2
    strength = _peaked(broad * stretch(saliency)[:, None] ** gate)
    strength = torch.where(kinds.small[classes], 2 * (sharp - SMALL_CORE) + kinds.background, strength)
    logits = SHARPNESS * F.pad(strength, (int(background), 0), value=kinds.background)
    return evidence.bank.maps(index, logits.softmax(1)), evidence.bank.maps(index, sharp)
