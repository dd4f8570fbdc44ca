"""Weighing each class's cues.

Held-out tags cannot choose between cues, since one on the backdrop may predict them perfectly. But unlike cues that
are wrong are wrong in different ways, so those that agree are believed.
"""

from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.methods.fused.bank import Bank
from tagseg.methods.fused.cues import NAME, Cues, accompanied, own_classes
from tagseg.methods.fused.features import Features
from tagseg.methods.fused.names import name_weights
from tagseg.methods.fused.self_training import LEVEL, class_means, peaked
from tagseg.parallel.threads import in_threads
from tagseg.weak.crossfit import roc_area
from tagseg.weak.label_noise import NoiseFit

SELECTIVITY = 6
"""A cue's weight is its agreement with the others, to this power."""
PHOTOS_FOR_SKILL = 600
SPREAD = 0.4
"""The share of a class's strength that comes from like patches."""
OUTLINE_SHARE = 0.6
BORDER, BORDER_AREA, BORDER_SLOPE = 0.52, 0.04, 0.08
"""A class of this area ends at this evidence. Cues blur small things and are patchy on large ones, so it falls by the
slope for each factor of e in the area."""


@dataclass(frozen=True, eq=False)
class Consensus:
    """The cues, and what the data say of them."""

    cues: Cues
    weights: Tensor
    """(cues, classes), summing to 1 for each class."""
    likeness: Tensor
    """(classes, cues, cues) the mean cosines between the cues' maps."""
    areas: Tensor
    """(classes,) the share of a photo that the weighed cues find, as a geometric mean."""
    stuff: Tensor
    """(classes,) bools: the class has no outline of its own."""
    level: float
    """The strength that counts as even odds."""
    borders: Tensor
    """(classes,) the evidence at which each is expected to end."""
    outline_shares: Tensor
    """(classes,) how far SAM's outlines replace the evidence."""
    _strengths: dict[tuple[int, ...], Tensor] = field(default_factory=dict, init=False)
    """Each round of labels asks for the same ones."""

    def strength(self, bank: Bank, index: int, classes: Tensor) -> Tensor:
        """(patches, classes) from 0 to 1, for the classes that a photo holds."""
        if (key := (index, *classes.tolist())) not in self._strengths:
            joined = _joined(self.cues, self.weights, bank.photo(index), classes)
            self._strengths[key] = peaked(joined.lerp(bank.affinity(index) @ joined, SPREAD))
        return self._strengths[key]


def _joined(cues: Cues, weights: Tensor, patches: Tensor, classes: Tensor) -> Tensor:
    return peaked((cues.maps(patches, classes) * weights[:, None, classes]).sum(0))


def find_consensus(features: Features, cues: Cues, noise: NoiseFit) -> Consensus:
    bank, present, count = features.bank, noise.posterior > 0.5, noise.posterior.shape[1]
    own = own_classes(present, cues.sample)

    def cosines(index: int) -> Tensor:
        unit = F.normalize(cues.maps(bank.photo(index), own[index]) ** 2, dim=1).permute(2, 0, 1)
        return unit @ unit.mT

    def log_areas(index: int) -> Tensor:
        return (_joined(cues, weights, bank.photo(index), own[index]) > LEVEL).float().mean(0).add(1e-3).log()

    # Eigenvector centrality: a cue counts as far as it agrees with cues that count.
    skill, likeness = _skill(bank, cues, present), class_means(in_threads(cosines, own), own, count)
    central = torch.linalg.matrix_power(likeness * skill[:, None] + 1e-3, 8).sum(2)
    weights = F.normalize((central / central.amax(1, keepdim=True)) ** SELECTIVITY * skill, 1, dim=1).T
    if features.names:
        named = torch.tensor([name == NAME for name in cues.names]).float()[:, None]
        weights = weights.lerp(named.expand_as(weights), name_weights(features.names, noise))
    areas = class_means(in_threads(log_areas, own), own, count).exp()
    borders = BORDER - BORDER_SLOPE * (areas / BORDER_AREA).log()
    stuff = cues.things < 0.25
    # Where the tags name the surroundings too, little of a photo is left for the background.
    surrounded = float(present[:, stuff].any(1).sum() / present.any(1).sum()) if features.job.background else 1
    # SAM sees the whole photo at one size, which is too coarse for what needs tiles.
    shares = torch.full((count,), OUTLINE_SHARE / features.encoder.zoom)
    return Consensus(cues, weights, likeness, areas, stuff, LEVEL * (1 - 0.6 * surrounded), borders, shares)


def _skill(bank: Bank, cues: Cues, present: Tensor) -> Tensor:
    """(classes, cues) from 0 to 1: lower for a cue that finds as much in the photos without the tag.

    That counts as far as the class shares its photos with others, whose subjects the cue may have taken for its own.
    """
    photos = cues.sample[:: -(-len(cues.sample) // PHOTOS_FOR_SKILL)]

    def peaks(index: int) -> Tensor:
        scores = cues.scores(bank.photo(index))
        return scores.topk(max(scores.shape[1] // 100, 1), 1, sorted=False).values.mean(1)

    scores = torch.stack(list(in_threads(peaks, photos)), 1)
    lead = torch.stack([roc_area(own, present[photos])[0] - 0.5 for own in scores], 1).clamp(min=0.01)
    return (lead / lead.amax(1, keepdim=True)) ** (4 * accompanied(present)[:, None])
