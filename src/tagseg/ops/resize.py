"""Resizing maps."""

import torch.nn.functional as F
from torch import Tensor


def resize(maps: Tensor, shape: tuple[int, int]) -> Tensor:
    """(maps, height, width) as floats at another height and width: bilinear, and antialiased if a side shrinks."""
    shrinks = shape[0] < maps.shape[1] or shape[1] < maps.shape[2]
    return F.interpolate(maps[None].float(), shape, mode="bilinear", antialias=shrinks)[0]
