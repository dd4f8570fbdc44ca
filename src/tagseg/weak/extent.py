"""How far a class reaches: the threshold on its evidence at which the mask best parts the photo's colours."""

import torch
from torch import Tensor

THRESHOLDS = torch.linspace(0.2, 0.8, 13)
NEAR = 0.15
"""Only the pixels with this much evidence are compared."""
PRIOR = 3.0
"""What the squared distance from the expected threshold costs, in shares of the colours' variance."""


def above(evidence: Tensor, values: Tensor) -> Tensor:
    """(thresholds, k) the sums of (pixels, k) values over the pixels whose evidence passes each of `THRESHOLDS`."""
    passed = torch.bucketize(evidence.contiguous(), THRESHOLDS)
    sums = torch.zeros(len(THRESHOLDS) + 1, values.shape[1]).index_add(0, passed, values)
    return sums.flip(0).cumsum(0).flip(0)[1:]


def separation(evidence: Tensor, pixels: Tensor) -> Tensor:
    """(thresholds,) Otsu's criterion: the share of the variance of (height, width, 3) RGB that each mask explains."""
    near = evidence > NEAR
    colours = pixels[near].float()
    colours = 2 * colours - colours.mean(1, keepdim=True)  # Hue counts twice, as shadows change only the brightness.
    colours -= colours.mean(0)
    counts, sums = above(evidence[near], torch.cat([torch.ones(len(colours), 1), colours], 1)).split([1, 3], 1)
    sizes = counts[:, 0] * (1 - counts[:, 0] / max(len(colours), 1)) + 1
    return sums.square().sum(1) / sizes / (colours.square().sum() + 1)


def best_threshold(separations: Tensor, expected: Tensor) -> Tensor:
    """(...) places in `THRESHOLDS`, from (..., thresholds) `separation` and (...) expected thresholds."""
    return (separations - PRIOR * (THRESHOLDS - expected[..., None]) ** 2).argmax(-1)
