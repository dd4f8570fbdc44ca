"""Affinity propagation: spreading maps over the patches or regions that look alike."""

import torch.nn.functional as F
from torch import Tensor

TEMPERATURE = 0.1
LANDMARKS = 1400
"""Larger grids average over this many of their patches, so that the cost stays linear."""


class Affinity:
    """`affinity @ maps` replaces each row of (..., patches, k) maps by a mean over the patches with like features."""

    def __init__(self, features: Tensor, sizes: Tensor | None = None) -> None:
        """From (..., patches, width) features. Each patch counts by its (..., patches) size, if they differ."""
        unit = F.normalize(features.float(), dim=-1).to(features.dtype)
        self._stride = (unit.shape[-2] - 1) // LANDMARKS + 1
        logits = (unit @ unit[..., :: self._stride, :].mT).float().div_(TEMPERATURE)
        self._weights = (logits if sizes is None else logits + sizes[..., None, :: self._stride].log()).softmax(-1)

    def __matmul__(self, maps: Tensor) -> Tensor:
        return self._weights @ maps[..., :: self._stride, :]


def stretch(values: Tensor) -> Tensor:
    """Rescale to run from 0 to 1 along the last axis."""
    low, high = values.aminmax(dim=-1, keepdim=True)
    return (values - low) / (high - low + 1e-6)
