"""Pseudo-labels: a model-made mask for each photo, from the cues, SAM's outlines and the photo's colours."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.backbones.sam import Sam
from tagseg.methods.fused.consensus import Consensus
from tagseg.methods.fused.features import Features
from tagseg.methods.fused.head import LABELS_A_PATCH, Head, PseudoLabel
from tagseg.methods.fused.outlines import outline_objects
from tagseg.methods.fused.truth import label_shares, pixel_labels
from tagseg.ops.pamr import SCALE, pamr_from_half
from tagseg.ops.resize import resize
from tagseg.parallel.progress import track
from tagseg.parallel.threads import in_threads
from tagseg.weak.clicks import corrected
from tagseg.weak.extent import THRESHOLDS, best_threshold, separation
from tagseg.weak.prediction import constrain

POSSIBLE = 0.3
"""The posterior from which a class is looked for in a photo."""
MOST_CLASSES = 40
SHARPNESS = 20.0
LEAST_DRAWN = 500
"""Photos that are labelled pixel by pixel, if SAM outlines fewer."""
ROUGH = 0.05
"""The weight of the others, which are labelled patch by patch."""
CLICKED = 3.0
"""The weight of a photo with points."""
CUE_SHARE = 0.5
"""Of the evidence in later rounds. A head that learns from itself alone shrinks the hard classes."""
PROMPTED = 0.45
"""The evidence from which a patch is in SAM's prompt, which should hold the whole thing."""


@dataclass(frozen=True, eq=False)
class Teacher:
    """What labels photos."""

    features: Features
    consensus: Consensus
    posterior: Tensor
    head: Head | None = None
    """From the round before."""

    def classes(self, index: int) -> Tensor:
        """Those that the photo may hold."""
        likeliest = self.posterior[index].topk(min(MOST_CLASSES, self.posterior.shape[1]))
        return likeliest.indices[likeliest.values > POSSIBLE].sort().values

    def patch_evidence(self, index: int, classes: Tensor) -> Tensor:
        """(classes, rows, columns), about one half where each ends."""
        bank, posterior = self.features.bank, self.posterior[index]
        strength = self.consensus.strength(bank, index, classes) * posterior[classes].sqrt()
        evidence = strength - self.consensus.level + 0.5
        if self.head:
            learned = constrain(self.head.logits(bank.photo(index)), posterior).softmax(1)
            learned = learned[:, classes + self.features.job.background]
            evidence = learned.lerp(evidence, CUE_SHARE)
        return bank.maps(index, evidence)

    def pixel_evidence(self, index: int, classes: Tensor) -> tuple[Tensor, Tensor]:
        """(2, classes, 8 rows, 8 columns) the same before and after SAM has outlined it, and the photo at that size."""
        evidence, scene = self.patch_evidence(index, classes), self.features.scene(index)
        rows, columns = evidence.shape[1:]
        half = SCALE // 2 * rows, SCALE // 2 * columns
        guide = torch.from_numpy(scene.pixels(SCALE * columns, SCALE * rows))
        maps = F.interpolate(evidence[None], half, mode="bicubic")[0]
        if index not in self.features.outlined:
            return pamr_from_half(maps, guide).expand(2, -1, -1, -1), guide
        objects = F.pad(~self.consensus.stuff[classes], (1, 0))
        outlined = outline_objects(Sam(), scene, _compete(evidence - PROMPTED), objects)
        return pamr_from_half(torch.cat([maps, resize(outlined[1:], half)]), guide).unflatten(0, (2, -1)), guide

    def pixel_label(self, index: int) -> PseudoLabel:
        """As the photo's points correct it."""
        features, classes = self.features, self.classes(index)
        claims = torch.zeros(1, *(SCALE * cells for cells in features.bank.grids[index]))
        if len(classes):
            (plain, outlined), guide = self.pixel_evidence(index, classes)
            evidence = plain.lerp(outlined, self.consensus.outline_shares[classes, None, None])
            ends = THRESHOLDS[best_threshold(separation(evidence, guide), self.consensus.borders[classes])]
            claims = torch.cat([claims, evidence * (evidence > ends[:, None, None])])
        pixels = self._labels(classes)[claims.max(0).indices].short()
        if index not in features.points:
            return _from_pixels(pixels)
        scene, background = features.scene(index), features.job.background
        fixed = torch.from_numpy(corrected(scene, pixels.numpy(), features.points[index], background=background))
        changed = fixed != pixels
        return replace(_from_pixels(fixed), weight=CLICKED, corrections=changed if changed.any() else None)

    def label(self, index: int) -> PseudoLabel:
        features, classes, grid = self.features, self.classes(index), self.features.bank.grids[index]
        if index in features.ignored:
            return _from_shares(torch.ones(grid[0] * grid[1], 1), torch.tensor([-1]), 0.0)
        if index in features.masks:
            return _from_pixels(pixel_labels(features.masks[index](), grid))
        if index in features.points:
            return self.pixel_label(index)
        if not len(classes):
            return _from_shares(torch.ones(grid[0] * grid[1], 1), self._labels(classes), 1.0)
        if index < LEAST_DRAWN or index in features.outlined:
            return self.pixel_label(index)
        lead = self.patch_evidence(index, classes) - self.consensus.borders[classes, None, None]
        return _from_shares(_compete(lead).flatten(1).T, self._labels(classes), ROUGH)

    def _labels(self, classes: Tensor) -> Tensor:
        """Theirs, after that of what no class claims: the background or, in a set without one, ignored."""
        first = int(self.features.job.background)
        return F.pad(classes + first, (1, 0), value=first - 1)


def pseudo_labels(teacher: Teacher) -> list[PseudoLabel]:
    """One for each photo."""
    photos = range(len(teacher.features.bank))
    return list(track(in_threads(teacher.label, photos), "Labelling photos", len(photos)))


def points_as_masks(teacher: Teacher) -> Features:
    """The features, with the corrected label of each photo that has points standing in for its true mask."""
    features = teacher.features
    labels = track(in_threads(teacher.pixel_label, features.points), "Spreading points", len(features.points))
    drawn = zip(features.points, (label.pixels for label in labels), strict=True)
    masks = {index: pixels.numpy for index, pixels in drawn if pixels is not None}
    return replace(features, masks={**features.masks, **masks})


def _compete(lead: Tensor) -> Tensor:
    """Probabilities (1 + classes, rows, columns), first that of no class, from each one's lead over that."""
    return (SHARPNESS * F.pad(lead, (0, 0, 0, 0, 1, 0))).softmax(0)


def _from_pixels(pixels: Tensor) -> PseudoLabel:
    labels = torch.bincount(pixels.flatten().int() + 1).nonzero()[:, 0] - 1
    return _from_shares(label_shares(pixels, labels), labels, 1.0, pixels)


def _from_shares(shares: Tensor, labels: Tensor, weight: float, pixels: Tensor | None = None) -> PseudoLabel:
    """Keep each patch's likeliest labels from (patches, labels) shares. The label −1 is ignored."""
    spare = max(LABELS_A_PATCH - len(labels), 0)
    kept, best = F.pad(shares * (labels >= 0), (0, spare)).topk(LABELS_A_PATCH, 1)
    return PseudoLabel(F.pad(labels.clamp(min=0), (0, spare))[best].short(), kept.half(), weight, pixels)
