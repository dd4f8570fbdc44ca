"""What a fit would ask its user: which of a class's cues is meant, and where to click."""

import torch
from torch import Tensor

from tagseg.methods.base import Choice
from tagseg.methods.fused.features import Features
from tagseg.methods.fused.labels import Teacher
from tagseg.ops.pamr import SCALE, pamr
from tagseg.parallel.threads import in_threads

ASKED_CLASSES, ASKED_PHOTOS, MOST_GUESSES = 12, 3, 4
UNLIKE = 0.5
"""The cosine under which two cues mean different things."""
SAME = 0.7
"""The IoU from which two masks are not worth telling apart."""
LEADS = 40


def find_choices(teacher: Teacher) -> list[Choice]:
    """For the classes with the least agreed cues, a few photos with the masks of the most believed unlike ones."""
    features, consensus = teacher.features, teacher.consensus
    agreement = (consensus.weights.T[:, None] @ consensus.likeness)[:, 0].median(1).values
    asked = []
    for k in agreement.argsort()[:ASKED_CLASSES].tolist():
        cues: list[int] = []
        for cue in consensus.weights[:, k].argsort(descending=True).tolist():
            if (consensus.likeness[k, cue, cues] < UNLIKE).all():
                cues.append(cue)
        photos = _open_photos(features, teacher.posterior[:, k])[:ASKED_PHOTOS]
        asked += [(index, k, cues[:MOST_GUESSES]) for index in photos if len(cues) > 1]
    return [choice for choice in in_threads(lambda each: _choice(teacher, *each), asked) if len(choice.masks) > 1]


def _choice(teacher: Teacher, index: int, k: int, cues: list[int]) -> Choice:
    features, classes = teacher.features, teacher.classes(index)
    bank, classes = features.bank, torch.cat([torch.tensor([k]), classes[classes != k]])
    maps = bank.maps(index, teacher.consensus.cues.maps(bank.photo(index), classes)[cues, :, 0].T)
    guide = torch.from_numpy(features.scene(index).pixels(SCALE * maps.shape[2], SCALE * maps.shape[1]))
    drawn = pamr(maps, guide)
    masks: list[Tensor] = []
    for mask in drawn > drawn.amax((1, 2), keepdim=True) * teacher.consensus.borders[k]:
        if mask.any() and all((mask & other).sum() < SAME * (mask | other).sum() for other in masks):
            masks.append(mask)
    found = torch.stack(masks) if masks else drawn[:0].bool()
    return Choice(features.job.dataset.classes[k], int(features.rows[index]), found.numpy())


def find_leads(features: Features, posterior: Tensor) -> dict[str, list[int]]:
    """By class, a fair sample of its rows. Clicks set how far a class reaches, and its hardest photos would mislead."""
    present = (posterior > 0.5).T.float()
    return {
        name: features.rows[_open_photos(features, own)[:LEADS]].tolist()
        for name, own in zip(features.job.dataset.classes, present, strict=True)
    }


def _open_photos(features: Features, presence: Tensor) -> list[int]:
    """Those with the class, the likeliest first: one of each group of near-duplicates that nobody has reviewed."""
    likely = presence.tolist()
    groups = filter(features.reviewed.isdisjoint, (group.tolist() for group in features.bank.groups))
    best = (max(group, key=likely.__getitem__) for group in groups)
    return sorted((index for index in best if likely[index] > 0.5), key=lambda index: (-likely[index], index))
