"""How far a class reaches: the threshold on its evidence at which the mask best parts the photo's colours."""

import numpy as np
import torch
from torch import Tensor

from tagseg.ops.compiled import kernel
from tagseg.types import Array

THRESHOLDS = torch.linspace(0.2, 0.8, 13)
NEAR = 0.15
"""Only the pixels with this much evidence are compared."""
PRIOR = 3.0
"""What the squared distance from the expected threshold costs, in shares of the colours' variance."""


def above(evidence: Tensor, values: Tensor, thresholds: Tensor = THRESHOLDS) -> Tensor:
    """(thresholds, k) the sums of (pixels, k) values over the pixels whose evidence passes each rising threshold."""
    sums = _between(evidence.contiguous().numpy(), values.double().T.contiguous().numpy(), thresholds.numpy())
    return torch.from_numpy(sums).flip(0).cumsum(0).flip(0).to(values.dtype)


@kernel
def _between(evidence: Array, values: Array, thresholds: Array) -> Array:
    """(thresholds, k) the sums of (k, pixels) values from each threshold to the next."""
    sums = np.zeros((len(thresholds), len(values)))
    for pixel in range(len(evidence)):
        if evidence[pixel] > thresholds[0]:
            last = -1
            for threshold in thresholds:
                last += evidence[pixel] > threshold
            for k in range(len(values)):
                sums[last, k] += values[k, pixel]
    return sums


def separation(evidence: Tensor, pixels: Tensor) -> Tensor:
    """(classes, thresholds) Otsu's criterion: the share of the colours' variance that each mask explains.

    `evidence` is (classes, height, width), and `pixels` (height, width, 3) RGB.
    """
    # Hue counts twice, as shadows change only the brightness.
    colours = (2 * torch.eye(3, dtype=torch.double) - 1 / 3) @ pixels.flatten(0, 1).double().T
    powers = torch.stack([torch.ones_like(colours[0]), *colours, colours.square().sum(0)])
    thresholds = torch.cat([torch.tensor([NEAR]), THRESHOLDS])
    moments = torch.stack([above(own.flatten(), powers.T, thresholds) for own in evidence])
    counts, sums, squares = moments.split([1, 3, 1], 2)
    near = counts[:, :1].clamp(min=1)
    mean = sums[:, :1] / near
    variance = squares[:, :1] - near * mean.square().sum(2, keepdim=True)
    explained = (sums - counts * mean).square().sum(2, keepdim=True) / (counts * (1 - counts / near) + 1)
    return (explained / (variance + 1))[:, 1:, 0].float()


def best_threshold(separations: Tensor, expected: Tensor) -> Tensor:
    """(...) places in `THRESHOLDS`, from (..., thresholds) `separation` and (...) expected thresholds."""
    return (separations - PRIOR * (THRESHOLDS - expected[..., None]) ** 2).argmax(-1)
