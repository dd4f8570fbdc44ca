"""What true masks decide: which cues each class follows, how far it reaches, and whether SAM outlines it."""

from dataclasses import replace

import torch
from torch import Tensor

from tagseg.methods.fused.consensus import Consensus
from tagseg.methods.fused.cues import Cues, own_classes
from tagseg.methods.fused.features import Features
from tagseg.methods.fused.labels import Teacher
from tagseg.methods.fused.self_training import class_means
from tagseg.methods.fused.truth import label_shares, pixel_labels
from tagseg.parallel.progress import track
from tagseg.parallel.threads import in_threads
from tagseg.weak.crossfit import folds
from tagseg.weak.extent import THRESHOLDS, above, best_threshold, separation

MASKS_A_CLASS = 20
TEMPERATURE = 0.04
"""Of the softmax over the cues' IoUs."""
LEAST_WEIGHT = 0.02
"""What a cue starts from if the tags have ruled it out."""
DOUBT = 1.0
"""The masks that the tags' own choice is worth."""
INERTIA = 5.0
"""What the squared distance from the tags' own threshold costs in IoU, over the number of masks."""
FOLDS = 5
OUTLINE_SHARES = torch.tensor([0.0, 0.3, 0.6, 0.9])


def calibrate_consensus(features: Features, consensus: Consensus, posterior: Tensor) -> Consensus:
    """A class that no true mask shows keeps what the tags chose."""
    shown = (posterior > 0.5) & features.masked[:, None]
    chosen = (shown & (shown.cumsum(0) <= MASKS_A_CLASS)).any(1).nonzero()[:, 0].tolist()
    if not chosen or len(features.masks) == len(posterior):
        return consensus
    bank, first, count = features.bank, int(features.job.background), shown[chosen].sum(0)
    own = own_classes(shown, chosen)
    truths = {index: pixel_labels(features.masks[index](), bank.grids[index]) for index in chosen}
    trust = count / (count + DOUBT)
    # The masks' own cue would seem perfect on the masks that it was fitted to.
    fold = folds(list(torch.arange(len(chosen))[:, None]), shown[chosen].float(), FOLDS)
    unseen: dict[int, Cues] = {}
    for number in fold.unique():
        photos = torch.tensor(chosen)[fold == number].tolist()
        unseen |= dict.fromkeys(photos, consensus.cues.with_masks(features, posterior, photos))

    def cue_ious(index: int) -> Tensor:
        """(own classes, cues, thresholds)."""
        shares = label_shares(truths[index], own[index] + first)
        known = 1 - label_shares(truths[index], torch.tensor([-1]))[:, 0]
        maps = unseen[index].maps(bank.photo(index), own[index]).permute(2, 0, 1)
        return torch.stack(
            [torch.stack([_ious(m, true, known) for m in ms]) for ms, true in zip(maps, shares.T, strict=True)]
        )

    fits = class_means(in_threads(cue_ious, chosen), own, len(count)).amax(2).T
    weights = ((consensus.weights + LEAST_WEIGHT).log() + trust * fits / TEMPERATURE).softmax(0)
    consensus = replace(consensus, weights=weights.where(count > 0, consensus.weights))

    def mask_ious(index: int) -> Tensor:
        """(own classes, outline shares, expected thresholds)."""
        teacher = Teacher(features, replace(consensus, cues=unseen[index]), posterior)
        (plain, outlined), guide = teacher.pixel_evidence(index, own[index])
        truth, found = truths[index].flatten(), torch.empty(len(plain), len(OUTLINE_SHARES), len(THRESHOLDS))
        for column, share in enumerate(OUTLINE_SHARES):
            evidence = plain.lerp(outlined, share)
            separations = separation(evidence, guide)
            for row, claim in enumerate(evidence * (evidence == evidence.amax(0))):
                ious = _ious(claim.flatten(), (truth == own[index][row] + first).float(), (truth >= 0).float())
                found[row, column] = ious[best_threshold(separations[row], THRESHOLDS)]
        return found

    ious = class_means(track(in_threads(mask_ious, chosen), "Comparing true masks", len(chosen)), own, len(count))
    # Of settings that do about as well, the nearest to the tags' own choice wins.
    moved = (THRESHOLDS - consensus.borders[:, None, None]) ** 2
    moved = moved + ((OUTLINE_SHARES - consensus.outline_shares[:, None])[..., None] / 3) ** 2
    places = (count[:, None, None] * ious - INERTIA * moved).flatten(1).argmax(1)
    return replace(
        consensus,
        borders=THRESHOLDS[places % len(THRESHOLDS)].where(count > 0, consensus.borders),
        outline_shares=OUTLINE_SHARES[places // len(THRESHOLDS)].where(count > 0, consensus.outline_shares),
    )


def _ious(evidence: Tensor, true: Tensor, known: Tensor) -> Tensor:
    """(thresholds,) from flat evidence, the share of each place that is the class, and the share that is labelled."""
    hits, said = above(evidence, torch.stack([true, known], 1)).T
    return hits / (said + true.sum() - hits + 1e-6)
