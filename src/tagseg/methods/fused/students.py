"""What learns from the pseudo-labels: two heads that check each other, and then the decoder."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tagseg.methods.fused.features import Features
from tagseg.methods.fused.head import DROPOUT, Head, PseudoLabel, fit_head, peak_scores
from tagseg.methods.fused.painter import Crops, Painter, cut_crops, fit_painter
from tagseg.methods.fused.presence import thing_features
from tagseg.ops.pamr import SCALE
from tagseg.parallel.progress import track
from tagseg.parallel.threads import in_threads
from tagseg.weak.crossfit import halves
from tagseg.weak.prediction import constrain

MASKS_FOR_HALF = 20
"""With this many true masks, they get half of their greatest share of the training, which is a half."""
PAINTED_PHOTOS = 400
CROPS, MOST_CROPS_A_PHOTO = 3000, 40


@dataclass(frozen=True, eq=False)
class CrossFit:
    """Two heads, each of which learned from half of the photos, and what each says of the other half."""

    heads: list[Head]
    peaks: Tensor
    """(photos, classes, 3), see `peak_scores`."""
    things: Tensor
    """(photos, width), see `thing_features`."""
    reliability: Tensor
    """(labels,) the IoU with the pseudo-labels."""


@dataclass(frozen=True, eq=False)
class LabelledPhotos:
    features: Features
    labels: Sequence[PseudoLabel]
    posterior: Tensor

    @property
    def weights(self) -> Tensor:
        """(photos,) how much each is learned from: less if its tags are in doubt, and more if its mask is true."""
        masks, sureness = self.features.masks, torch.maximum(self.posterior, 1 - self.posterior).amin(1)
        weights = torch.tensor([label.weight for label in self.labels]) * sureness**2
        masked = torch.tensor([index in masks for index in range(len(weights))])
        share = 0.5 * len(masks) / (len(masks) + MASKS_FOR_HALF)
        boost = share / (1 - share) * weights[~masked].sum() / (weights[masked].sum() + 1)
        return torch.where(masked, weights * boost.clamp(min=1), weights)


def learn_head(examples: LabelledPhotos, *, hidden: int, steps: int, taught: Tensor | float = 1.0) -> Head:
    """`taught` is (photos,) bools, to leave some out."""
    features, weights = examples.features, examples.weights * taught + 1e-9
    count = len(features.job.labels)
    return fit_head(
        features.bank, examples.labels, weights, examples.posterior, labels=count, hidden=hidden, steps=steps
    )


def cross_fit(examples: LabelledPhotos, *, hidden: int, steps: int) -> CrossFit:
    features, present = examples.features, examples.posterior > 0.5
    side = halves(features.groups, present.float())
    heads = [learn_head(examples, hidden=hidden, steps=steps, taught=taught) for taught in (side, ~side)]

    def score(index: int) -> tuple[Tensor, Tensor, Tensor]:
        patches, label = features.bank.photo(index), examples.labels[index]
        logits = heads[int(side[index])].logits(patches)
        said, wanted = constrain(logits, present[index]).argmax(1), label.labels[:, 0].long()
        counts = torch.stack(
            [torch.bincount(x, minlength=logits.shape[1]) for x in (said[said == wanted], said, wanted)]
        )
        classes = present.shape[1]
        return peak_scores(logits, classes), thing_features(patches.float(), logits, classes), counts * label.weight

    peaks, things, counts = map(torch.stack, zip(*in_threads(score, range(len(side))), strict=True))
    hits, said, wanted = counts.sum(0)
    return CrossFit(heads, peaks, things, (hits + 1) / (said + wanted - hits + 2))


def learn_painter(examples: LabelledPhotos, head: Head, *, steps: int) -> Painter:
    features, bank = examples.features, examples.features.bank
    truths = {index: label.pixels for index, label in enumerate(examples.labels) if label.pixels is not None}
    drawn = sorted(truths, key=lambda index: index not in features.masks)[:PAINTED_PHOTOS]

    def crops(index: int) -> Crops | None:
        patches, scene, (rows, columns) = bank.photo(index), features.scene(index), bank.grids[index]
        random = torch.Generator().manual_seed(index)
        # The head has seen this photo. With dropout it errs more as it will on new ones.
        kept = torch.rand(bank.width, generator=random) > DROPOUT
        coarse = constrain(head.logits(patches * kept / (1 - DROPOUT)), examples.posterior[index]).softmax(1)
        guide, pixels = (torch.from_numpy(scene.pixels(columns * k, rows * k)) for k in (SCALE, Painter.pixels_a_patch))
        count = min(CROPS // len(drawn), MOST_CROPS_A_PHOTO)
        return cut_crops(bank.maps(index, coarse), guide, pixels, truths[index], count, random)

    cut = zip(drawn, track(in_threads(crops, drawn), "Cutting borders", len(drawn)), strict=True)
    found = {index: own for index, own in cut if own}
    weights, labels = examples.weights[list(found)], len(features.job.labels)
    return fit_painter(list(found.values()), weights, labels=labels, steps=steps, runtime=bank.runtime)
