"""Model-made labels for the patches of each photo."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.features.sam import Sam
from tagseg.features.scene import Scene
from tagseg.methods.fused.bank import resized
from tagseg.methods.fused.head import LABELS_A_PATCH, Head, Target
from tagseg.methods.fused.outlines import outline_objects, outline_small
from tagseg.methods.fused.seeds import Evidence, Kinds, seed
from tagseg.types import Array

ROUGH = 0.3
"""The weight of a photo that SAM did not outline."""
SEED_SHARE = 1 / 3
"""Of the guess in later rounds. A head that learns from itself alone shrinks the hard classes."""
TOUCHED = 4.0
"""A patch belongs to a small thing that covers a quarter of it."""


@dataclass(frozen=True)
class Labeller:
    evidence: Evidence
    kinds: Kinds
    background: bool
    sam: Sam
    zoom: int
    heads: Sequence[Head] = field(default=())
    """From the round before."""

    def __call__(self, index: int, present: Tensor, scene: Scene | None) -> Target:
        """Label a photo with the classes that are `present` (bools), and with SAM's outlines if it has a `scene`."""
        bank, first = self.evidence.bank, int(self.background)
        classes, grid = present.nonzero()[:, 0], bank.grids[index]
        labels = F.pad(classes + first, (first, 0))
        if len(labels) < 2:
            return target(torch.ones(1, *grid) * len(labels), F.pad(labels, (0, 1))[:1], 1.0)
        guess, sharp = seed(self.evidence, self.kinds, index, classes, self.background)
        if self.heads:
            learned = torch.stack([head.logits(bank.photo(index))[:, labels].softmax(1) for head in self.heads]).mean(0)
            guess = bank.maps(index, learned).lerp(guess, SEED_SHARE)
            sharp = sharp * (guess[first:] + 0.2)
        if scene is None:
            return target(guess, labels, ROUGH)

        small = F.pad(self.kinds.small[classes], (first, 0))
        objects = F.pad(~self.kinds.stuff[classes], (first, 0)) & ~small
        if not small.all():
            rest = F.normalize(guess[~small] + 1e-12, 1, dim=0)
            guess = guess * small[:, None, None]
            guess[~small] = resized(outline_objects(self.sam, scene, rest, objects[~small]), grid)
        outlines = {}
        for place in small.nonzero()[:, 0].tolist():
            guess[place] = 0
            outlines[int(labels[place])] = logits = outline_small(self.sam, scene, sharp[place - first], self.zoom)
            touched = (TOUCHED * resized((logits > 0)[None], grid)[0]).clamp(max=1)
            guess *= 1 - touched
            guess[place] = touched
        return target(guess, labels, 1.0, outlines)


def target(maps: Tensor, labels: Tensor, weight: float, outlines: dict[int, Tensor] | None = None) -> Target:
    """Keep each patch's likeliest labels from (labels, rows, columns) probabilities."""
    spare = max(LABELS_A_PATCH - len(labels), 0)
    shares, best = F.pad(maps.flatten(1).T, (0, spare)).topk(LABELS_A_PATCH, 1)
    kept = {label: logits.half() for label, logits in (outlines or {}).items()}
    return Target(F.pad(labels, (0, spare))[best].short(), shares.half(), weight, kept)


def true_target(mask: Array, grid: tuple[int, int], small: Tensor, side: int) -> Target:
    """The same from a user's mask of labels, with −1 ignored. `small` is bools by label."""
    truth = F.interpolate(torch.from_numpy(mask)[None, None].float(), (8 * grid[0], 8 * grid[1]), mode="nearest-exact")
    labels = truth.unique().long().clamp(min=0).unique()
    masks = (truth[0] == labels[:, None, None]).float()
    shares = F.avg_pool2d(masks, 8)
    boosted = shares * torch.where(small[labels], 2 * TOUCHED, 1.0)[:, None, None]
    outlines = {
        int(label): 10 * resized(own[None], (side, side))[0] - 5
        for label, own in zip(labels, masks, strict=True)
        if small[label]
    }
    return target(F.normalize(boosted, 1, dim=0) * shares.sum(0), labels, 1.0, outlines)
