"""Pixel-adaptive mask refinement (PAMR), after Araslanov and Roth (2020): borders follow the photo's colours."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

SCALE = 8
"""The guide, and the result, have this many pixels for each side of a patch."""
CHROMA = 3.0
"""A change of hue marks a border more surely than a change of brightness, which shadows also make."""
TOLERANCE = 0.1
AROUND = torch.eye(9)[torch.arange(9) != 4].view(8, 1, 3, 3)
"""Kernels that each pick one neighbour."""


def pamr(probabilities: Tensor, guide: Tensor) -> Tensor:
    """(labels, rows, columns) to the size of `guide`, which is (8 rows, 8 columns, 3) RGB in 0..255."""
    return pamr_from_half(F.interpolate(probabilities[None], scale_factor=SCALE / 2, mode="bilinear")[0], guide)


def pamr_from_half(maps: Tensor, guide: Tensor) -> Tensor:
    """The same from maps of half the guide's size.

    Far averaging at that size moves borders by up to a few patches; near averaging at full size sharpens them.
    """
    colours = guide.permute(2, 0, 1)[None].float().contiguous() / 255
    grey = colours.mean(1, keepdim=True)
    colours = grey + CHROMA * (colours - grey)
    coarse = _average(maps[None], F.avg_pool2d(colours, 2), (1, 2, 4), 8)
    return _average(F.interpolate(coarse, scale_factor=2.0, mode="bilinear"), colours, (1, 2), 2)[0]


def _average(maps: Tensor, colours: Tensor, reaches: Sequence[int], rounds: int) -> Tensor:
    """Replace each value by the mean of those neighbours whose colours are closer than is usual at that pixel."""
    if torch.compiler.is_exporting():  # Adding neighbours one by one is faster, but makes ten times the nodes.
        stacked = _weights((_stacked_neighbours(colours, reaches) - colours.transpose(0, 1)).abs().sum(0, keepdim=True))
        for _ in range(rounds):
            maps = (_stacked_neighbours(maps, reaches) * stacked).sum(1)[None]
        return maps
    distances = torch.stack([(other - colours).abs().sum(1) for other in _neighbours(colours, reaches)], 1)
    weights = _weights(distances).split(1, 1)
    for _ in range(rounds):
        first, *others = _neighbours(maps, reaches)
        maps = weights[0] * first
        for weight, other in zip(weights[1:], others, strict=True):
            maps = maps.addcmul_(weight, other)
    return maps


def _weights(distances: Tensor) -> Tensor:
    return (distances / (-3e-3 - TOLERANCE * distances.mean(1, keepdim=True))).softmax(1)


def _stacked_neighbours(x: Tensor, reaches: Sequence[int]) -> Tensor:
    """(channels, neighbours, height, width) from (1, channels, height, width)."""
    x = x.transpose(0, 1)
    return torch.cat([F.conv2d(F.pad(x, (r,) * 4, mode="replicate"), AROUND, dilation=r) for r in reaches], 1)


def _neighbours(x: Tensor, reaches: Sequence[int]) -> list[Tensor]:
    edge = max(reaches)
    x = F.pad(x, (edge,) * 4, mode="replicate")
    steps = [(a * reach, b * reach) for reach in reaches for a in (-1, 0, 1) for b in (-1, 0, 1) if a or b]
    return [x[..., edge + a : a - edge or None, edge + b : b - edge or None] for a, b in steps]
