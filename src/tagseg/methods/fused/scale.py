"""Finding out whether the classes need a finer scale than the whole photo gives."""

from dataclasses import replace
from statistics import median

import torch
from sklearn.metrics import average_precision_score
from torch import Tensor

from tagseg.backbones.dino import PATCH, Dino
from tagseg.learning.sampling import balanced_rows
from tagseg.methods.base import Job
from tagseg.methods.fused.bank import Bank
from tagseg.types import Array
from tagseg.weak.crossfit import folds
from tagseg.weak.farness import oddness
from tagseg.weak.mil import bag_logits, contrast_start, fit_mil, rare_first

ZOOMS = 2, 4
PROBED_PHOTOS = 120
PROBE_STEPS = 150
TOP = 3
GOOD = 0.85
"""A mean average precision from which a finer scale is not worth trying."""
GAIN = 0.05


def load_bank(job: Job, encoder: Dino, rows: Array, what: str) -> Bank:
    patches = sum(h * w for h, w in (job.scene(row).grid(encoder.patches) for row in rows)) * encoder.zoom**2
    return Bank(job.features(encoder, rows, what), patches, job.runtime)


def choose_zoom(job: Job, encoder: Dino) -> int:
    """Tile more finely while the photos have the pixels for it and their tags become clearly easier to predict."""
    rows = balanced_rows(job.dataset.tags, PROBED_PHOTOS, job.seed)
    area = median(width * height for width, height in (job.scene(row).size for row in rows))
    zooms = [zoom for zoom in ZOOMS if area >= 0.5 * encoder.patches * (PATCH * zoom) ** 2 * 1.5]
    chosen, best = 1, _predictability(job, encoder, rows) if zooms else 1.0
    for zoom in zooms:
        if best >= GOOD:
            break
        if (finer := _predictability(job, replace(encoder, zoom=zoom), rows)) > best + GAIN:
            chosen, best = zoom, finer
        elif finer < best - GAIN:
            break
    return chosen


def _predictability(job: Job, encoder: Dino, rows: Array) -> float:
    """The tags' mean average precision, with each half of the photos scored from the other's; 1 if none can be told."""
    given = torch.from_numpy(job.dataset.tags[rows] > 0).float()
    testable = (given.sum(0) >= 4) & ((1 - given).sum(0) >= 4)
    if not testable.any():
        return 1.0
    bank = load_bank(job, encoder, rows, f"Trying zoom {encoder.zoom}")
    side = folds(bank.groups, given, 2) == 0
    odd = torch.stack([_odd_patches(bank.photo(index).float()) for index in range(len(bank))])
    taught = torch.stack([side, ~side], 1)
    classifiers = fit_mil(
        lambda photos: bank.bags(photos, int(bank.starts[-1]) // len(bank)),
        given,
        [TOP, TOP],
        runtime=bank.runtime,
        steps=PROBE_STEPS,
        starts=torch.stack([contrast_start(given, odd, own) for own in taught.T]),
        taught=taught,
        chances=rare_first(given),
        batch=16,
    )
    scores = torch.stack([bag_logits(classifiers[int(own)](bank.photo(k)), TOP) for k, own in enumerate(side)])
    return float(average_precision_score(given[:, testable], scores[:, testable]))


def _odd_patches(patches: Tensor) -> Tensor:
    """(width,) how a photo's most unusual patches depart from its mean."""
    return patches[oddness(patches).topk(TOP).indices].mean(0) - patches.mean(0)
