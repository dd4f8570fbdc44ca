"""The first guess at each photo's mask: tag evidence, names and saliency, each as far as it suits the class."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.methods.fused.bank import Bank
from tagseg.parallel.threads import in_threads
from tagseg.weak.affinity import Affinity
from tagseg.weak.mil import MARGIN, InstanceClassifier
from tagseg.weak.saliency import STUFF, THING, confine, salience

SHARPNESS = 20.0
BACKGROUND = 0.47
"""The share of a class's peak evidence below which the background begins."""
SMALL_CORE = 0.75
"""The same for small things, whose evidence has a halo."""
FEW_PATCHES, STEEP = 24, 0.47
"""A small thing's evidence falls by this share of its height within this many patches."""
LONELY = 0.84
"""It also keeps less than this share of its peak when averaged over like patches: most of those are not it."""
FAINT_NAME = 0.2
"""A name that fits no patch better than this is not raised to full strength."""
PHOTOS_FOR_KINDS = 24
DOUBT_PHOTOS = 3


@dataclass(frozen=True)
class Evidence:
    """Where classes are, before it is known what kind of thing each is."""

    bank: Bank
    broad: list[InstanceClassifier]
    sharp: InstanceClassifier
    names: InstanceClassifier | None
    name_weights: Tensor

    def of(self, index: int, classes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Broad evidence up to 1 and sharp scores, each (patches, classes), and (patches,) saliency."""
        x = self.bank.photo(index)
        affinity = Affinity(x)
        scores = [scorer(x, classes) for scorer in self.broad]
        broad = _peaked(
            _peaked(affinity @ (scores[1] - MARGIN).sigmoid()) + _peaked(affinity @ sum(scores[1:], scores[0]))
        )
        if self.names:
            named = (affinity @ self.names(x, classes)).relu()
            broad = broad.lerp(named / named.amax(0).clamp(min=FAINT_NAME), self.name_weights[classes])
        saliency = (affinity @ (affinity @ self.bank.attention[index][:, None]))[:, 0]
        return broad, self.sharp(x, classes), saliency


def _peaked(values: Tensor) -> Tensor:
    return values.relu() / values.amax(0).clamp(min=1e-6)


@dataclass(frozen=True)
class Kinds:
    """What the data say of each class."""

    salience: Tensor
    """(classes,) the saliency where the class's evidence lies, over the photo's mean."""
    small: Tensor
    """(classes,) bools: its evidence is a narrow peak."""
    background: float
    """Where the background begins. It is lower in a set whose tags name the surroundings too."""

    @property
    def stuff(self) -> Tensor:
        return (self.salience < STUFF) & ~self.small


def find_kinds(evidence: Evidence, present: Tensor) -> Kinds:
    """Measure each class on some of its photos. `present` is (photos, classes) bools."""
    measured = present & (present.cumsum(0) <= PHOTOS_FOR_KINDS)

    def measure(index: int) -> Tensor:
        broad, sharp, saliency = evidence.of(index, measured[index].nonzero()[:, 0])
        shared = (Affinity(evidence.bank.photo(index)) @ sharp).amax(0) / sharp.amax(0).clamp(min=1e-6)
        ranked = sharp.sort(0, descending=True).values
        fall = (ranked[0] - ranked[min(FEW_PATCHES, len(ranked) // 8)]) / (ranked[0] - ranked[len(ranked) // 2] + 1e-6)
        return torch.stack([salience(broad, saliency), fall, shared], 1)

    photos = measured.any(1).nonzero()[:, 0].tolist()
    values, classes = torch.cat(list(in_threads(measure, photos))), measured.nonzero()[:, 1]
    medians = [values[classes == k].median(0).values for k in range(present.shape[1])]
    drawn, fall, shared = torch.stack(medians).T
    # With few photos, a class is taken for an ordinary object unless the evidence is plain.
    doubt = DOUBT_PHOTOS / (DOUBT_PHOTOS + present.sum(0))
    drawn = drawn + doubt * (THING - drawn).relu()
    small = (fall > STEEP + doubt / 4) & (shared < LONELY) & (evidence.name_weights < 0.5)
    surrounded = present[:, (drawn < STUFF) & ~small].any(1).sum() / present.any(1).sum()
    return Kinds(drawn, small, BACKGROUND * (1 - 0.6 * float(surrounded)))


def seed(evidence: Evidence, kinds: Kinds, index: int, classes: Tensor, beliefs: Tensor) -> tuple[Tensor, Tensor]:
    """Probabilities (1 + classes, rows, columns), first that of no class, and each class's sharp evidence."""
    broad, sharp, saliency = evidence.of(index, classes)
    strength = broad.amax(0) * _peaked(confine(broad, saliency, kinds.salience[classes]))
    sharp = _peaked(sharp - sharp.median(0).values)
    strength = torch.where(kinds.small[classes], 2 * (sharp - SMALL_CORE) + kinds.background, strength)
    logits = SHARPNESS * F.pad(strength * beliefs[classes].sqrt(), (1, 0), value=kinds.background)
    return evidence.bank.maps(index, logits.softmax(1)), evidence.bank.maps(index, sharp)
