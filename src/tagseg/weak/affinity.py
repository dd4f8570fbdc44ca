"""Spreading maps over patches that look alike."""

import torch.nn.functional as F
from torch import Tensor

LANDMARKS = 1400
"""Larger grids average over this many of their patches, so that the cost stays linear."""


class Affinity:
    """`affinity @ maps` replaces each row of (patches, k) maps by a mean over the patches with like features."""

    def __init__(self, features: Tensor, temperature: float) -> None:
        unit = F.normalize(features.float(), dim=1).to(features.dtype)
        self._stride = (len(unit) - 1) // LANDMARKS + 1
        self._weights = (unit @ unit[:: self._stride].T).float().div_(temperature).softmax(1)

    def __matmul__(self, maps: Tensor) -> Tensor:
        return self._weights @ maps[:: self._stride]


def stretch(values: Tensor) -> Tensor:
    """Rescale to run from 0 to 1."""
    return (values - values.min()) / (values.max() - values.min() + 1e-6)
