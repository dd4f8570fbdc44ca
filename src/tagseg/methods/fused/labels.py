"""Model-made labels for the patches of each photo."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.backbones.sam import Sam
from tagseg.backbones.scene import Scene
from tagseg.methods.fused.head import LABELS_A_PATCH, Head, PseudoLabel
from tagseg.methods.fused.outlines import outline_objects, outline_small
from tagseg.methods.fused.seeds import Evidence, Kinds, seed
from tagseg.ops.resize import resize
from tagseg.types import Array
from tagseg.weak.prediction import constrain

POSSIBLE = 0.3
"""The belief from which a class is looked for in a photo."""
MOST_CLASSES = 40
ROUGH = 0.05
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

    def __call__(self, index: int, beliefs: Tensor, scene: Scene | None) -> PseudoLabel:
        """Label a photo with the classes that it may hold, and with SAM's outlines if it has a `scene`.

        What no class claims is background or, in a set without one, ignored.
        """
        bank, first, grid = self.evidence.bank, int(self.background), self.evidence.bank.grids[index]
        likeliest = beliefs.topk(min(MOST_CLASSES, len(beliefs)))
        classes = likeliest.indices[likeliest.values > POSSIBLE].sort().values
        labels = F.pad(classes + first, (first, 0))
        if not len(classes):
            return target(torch.full((1, *grid), float(first)), torch.zeros(1, dtype=torch.long), 1.0)
        guess, sharp = seed(self.evidence, self.kinds, index, classes, beliefs)
        if self.heads:
            logits = torch.stack([head.logits(bank.photo(index)) for head in self.heads])
            learned = constrain(logits, beliefs).softmax(2).mean(0)[:, classes + first]
            learned = torch.cat([(1 - learned.sum(1, keepdim=True)).relu(), learned], 1)
            guess = bank.maps(index, learned).lerp(guess, SEED_SHARE)
            sharp = sharp * (guess[1:] + 0.2)
        if scene is None:
            return target(guess[1 - first :], labels, ROUGH)

        small = F.pad(self.kinds.small[classes], (1, 0))
        objects = F.pad(~self.kinds.stuff[classes], (1, 0))[~small]
        rest = F.normalize(guess[~small] + 1e-12, 1, dim=0)
        guess[small], guess[~small] = 0, resize(outline_objects(self.sam, scene, rest, objects), grid)
        outlines = {}
        for place in small.nonzero()[:, 0].tolist():
            outline = outline_small(self.sam, scene, sharp[place - 1], self.zoom)
            touched = (TOUCHED * resize((outline > 0)[None], grid)[0]).clamp(max=1)
            guess *= 1 - touched
            guess[place], outlines[int(classes[place - 1]) + first] = touched, outline
        return target(guess[1 - first :], labels, 1.0, outlines)


def target(maps: Tensor, labels: Tensor, weight: float, outlines: dict[int, Tensor] | None = None) -> PseudoLabel:
    """Keep each patch's likeliest labels from (labels, rows, columns) probabilities."""
    spare = max(LABELS_A_PATCH - len(labels), 0)
    shares, best = F.pad(maps.flatten(1).T, (0, spare)).topk(LABELS_A_PATCH, 1)
    kept = {label: logits.half() for label, logits in (outlines or {}).items()}
    return PseudoLabel(F.pad(labels, (0, spare))[best].short(), shares.half(), weight, kept)


def true_target(mask: Array, grid: tuple[int, int], small: Tensor, side: int) -> PseudoLabel:
    """The same from a user's mask of labels, with −1 ignored. `small` is bools by label."""
    truth = F.interpolate(torch.from_numpy(mask)[None, None].float(), (8 * grid[0], 8 * grid[1]), mode="nearest-exact")
    labels = truth.unique().long().clamp(min=0).unique()
    masks = (truth[0] == labels[:, None, None]).float()
    shares = F.avg_pool2d(masks, 8)
    boosted = shares * torch.where(small[labels], 2 * TOUCHED, 1.0)[:, None, None]
    outlines = {
        int(label): 10 * resize(own[None], (side, side))[0] - 5
        for label, own in zip(labels, masks, strict=True)
        if small[label]
    }
    return target(F.normalize(boosted, 1, dim=0) * shares.sum(0), labels, 1.0, outlines)
