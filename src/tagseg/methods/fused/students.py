"""What learns from the pseudo-labels: the heads, and the painter."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tagseg.methods.fused.bank import Bank
from tagseg.methods.fused.features import Features
from tagseg.methods.fused.head import FOLDS, Head, PseudoLabel, fit_committee, patch_targets, peak_scores
from tagseg.methods.fused.painter import Crops, Painter, cut_crops, fit_painter, pictures
from tagseg.methods.fused.presence import Presence, description
from tagseg.methods.fused.truth import overlaps
from tagseg.ops.stacking import stack_rows
from tagseg.parallel.progress import track
from tagseg.parallel.threads import in_threads
from tagseg.weak.crossfit import folds

MASKS_FOR_HALF = 20
"""With this many true masks, they get half of their greatest share of the training, which is a half."""
BALANCE = 0.3
"""See `fit_committee`. It doubles as true masks replace pseudo-labels, whose small classes are the least sure."""
PAINTED_PHOTOS = 400
ALIKE = 0.5
"""The IoU from which two heads have found the same things."""
CROPS, MOST_CROPS_A_PHOTO = 3000, 40
CORRECTED_SHARE, CORRECTIONS_FOR_HALF = 0.35, 4
"""The most of the painter's training that goes to what points changed, and the photos with which it is half of that."""


@dataclass(frozen=True, eq=False)
class LabelledPhotos:
    features: Features
    labels: Sequence[PseudoLabel]
    posterior: Tensor

    @property
    def targets(self) -> tuple[Tensor, Tensor]:
        return patch_targets(self.labels, len(self.features.job.labels))

    @property
    def weights(self) -> Tensor:
        """(photos,) how much each is learned from: less if its tags are in doubt, and more if its mask is true."""
        masked, sureness = self.features.masked, torch.maximum(self.posterior, 1 - self.posterior).amin(1)
        weights = torch.tensor([label.weight for label in self.labels]) * sureness**2
        share = 0.5 * masked.sum() / (masked.sum() + MASKS_FOR_HALF)
        boost = share / (1 - share) * weights[~masked].sum() / (weights[masked].sum() + 1)
        return torch.where(masked, weights * boost.clamp(min=1), weights)


@dataclass(frozen=True, eq=False)
class CrossFit:
    """The head, and how each photo looks to a part of it that did not learn from that photo."""

    head: Head
    strangers: list[Head]
    """For each photo."""
    peaks: Tensor
    """(photos, classes, 3), see `peak_scores`."""
    descriptions: Tensor
    """(photos, 4 width), see `description`."""


def cross_fit(examples: LabelledPhotos, *, hidden: int, steps: int) -> CrossFit:
    bank, posterior, labels = examples.features.bank, examples.posterior, len(examples.features.job.labels)
    fold, classes = folds(bank.groups, (posterior > 0.5).float(), FOLDS), posterior.shape[1]
    weights, balance = examples.weights + 1e-9, BALANCE * (1 + len(examples.features.masks) / len(bank))
    committee = fit_committee(
        bank, examples.targets, weights, posterior, fold, labels=labels, hidden=hidden, steps=steps, balance=balance
    )
    members = committee.members()
    strangers = [members[own] for own in fold]

    def score(index: int) -> tuple[Tensor, Tensor]:
        logits = strangers[index].logits(patches := bank.photo(index))
        return peak_scores(logits, classes), description(patches.float(), logits, bank.centre, classes)

    peaks, descriptions = stack_rows(in_threads(score, range(len(bank))), len(bank))
    return CrossFit(committee.mean(), strangers, peaks, descriptions)


def _coarse(bank: Bank, index: int, head: Head, presence: Presence, likely: Tensor) -> Tensor:
    """`Presence.coarse` of a learned photo. `likely` is (classes,) presence."""
    return presence.coarse(head.logits(bank.photo(index)).unflatten(0, bank.grids[index]), likely)


def stranger_overlaps(examples: LabelledPhotos, crossed: CrossFit, presence: Presence, odds: Tensor) -> Tensor:
    """(3, labels) weighted `overlaps` with the pseudo-labels, of photos taken as new with these log-odds."""
    features, labels = examples.features, len(examples.features.job.labels)
    names, shares = examples.targets
    best, place = shares.max(1, keepdim=True)
    targets = names.gather(1, place).where(best > 0, -1)[:, 0].split(features.bank.starts.diff().tolist())

    def count(index: int) -> Tensor:
        coarse = _coarse(features.bank, index, crossed.strangers[index], presence, odds[index].sigmoid())
        return examples.labels[index].weight * overlaps(coarse.flatten(1).max(0).indices, targets[index], labels)

    return sum(in_threads(count, range(len(odds))), torch.zeros(3, labels))


def learn_painter(examples: LabelledPhotos, crossed: CrossFit, presence: Presence, *, steps: int) -> Painter:
    features, bank = examples.features, examples.features.bank
    truths = {index: label.pixels for index, label in enumerate(examples.labels) if label.pixels is not None}
    drawn = sorted(truths, key=lambda index: index not in features.reviewed)[:PAINTED_PHOTOS]

    def crops(index: int, only: Tensor | None) -> Crops | None:
        heads = crossed.strangers[index], crossed.head
        new, known = (_coarse(bank, index, head, presence, examples.posterior[index]) for head in heads)
        # A stranger errs as the head will on new photos. But a thing that it wholly misses or makes up is no border's
        # fault, and would teach the painter to overrule the head.
        both, either = ((1 + pick(new, known).sum((1, 2))) for pick in (torch.minimum, torch.maximum))
        coarse = new if (both / either).min() > ALIKE else known
        guide, pixels = pictures(features.scene(index), bank.grids[index], Painter.pixels_a_patch)
        count, random = min(CROPS // len(drawn), MOST_CROPS_A_PHOTO), torch.Generator().manual_seed(index)
        return cut_crops(coarse, guide, pixels, truths[index], count, random, only)

    # The rest of a clicked mask is as wide as ever, so the corrections come once more, alone.
    corrected = [(index, only) for index in drawn if (only := examples.labels[index].corrections) is not None]
    asked = [*((index, None) for index in drawn), *corrected]
    cut = list(track(in_threads(lambda each: crops(*each), asked), "Cutting borders", len(asked)))
    weights, share = examples.weights[drawn], CORRECTED_SHARE / (len(corrected) + CORRECTIONS_FOR_HALF)
    weights = torch.cat([weights, (weights.sum() * share / (1 - share * len(corrected))).repeat(len(corrected))])
    weights, labels = weights[[own is not None for own in cut]], len(features.job.labels)
    return fit_painter([own for own in cut if own], weights, labels=labels, steps=steps, runtime=bank.runtime)
