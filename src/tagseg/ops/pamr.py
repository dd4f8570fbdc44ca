"""Pixel-adaptive mask refinement (PAMR), after Araslanov and Roth (2020): borders follow the photo's colours."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.ops.compiled import kernel
from tagseg.types import Array

SCALE = 8
"""The guide, and the result, have this many pixels for each side of a patch."""
CHROMA = 3.0
"""A change of hue marks a border more surely than a change of brightness, which shadows also make."""
TOLERANCE, LEAST_TOLERANCE = 0.1, 3e-3
AROUND = torch.eye(9)[torch.arange(9) != 4].view(8, 1, 3, 3)
"""Kernels that each pick one neighbour."""


def pamr(probabilities: Tensor, guide: Tensor) -> Tensor:
    """(labels, rows, columns) to the size of `guide`, which is (8 rows, 8 columns, 3) RGB in 0..255."""
    return pamr_from_half(F.interpolate(probabilities[None], scale_factor=SCALE / 2, mode="bilinear")[0], guide)


def pamr_from_half(maps: Tensor, guide: Tensor) -> Tensor:
    """The same from maps of half the guide's size.

    Far averaging at that size moves borders by up to a few patches; near averaging at full size sharpens them.
    """
    colours = guide.permute(2, 0, 1)[None].contiguous().float() / 255
    grey = colours.mean(1, keepdim=True)
    colours = grey + CHROMA * (colours - grey)
    coarse = _average(maps[None], F.avg_pool2d(colours, 2), (1, 2, 4), 8)
    return _average(F.interpolate(coarse, scale_factor=2.0, mode="bilinear"), colours, (1, 2), 2)[0]


def _average(maps: Tensor, colours: Tensor, reaches: Sequence[int], rounds: int) -> Tensor:
    """Replace each value by the mean of those neighbours whose colours are closer than is usual at that pixel."""
    if maps.is_cpu and not torch.compiler.is_exporting():
        return torch.from_numpy(_average_rows(maps[0].numpy(), colours[0].numpy(), reaches, rounds))[None]
    distances = (_neighbours(colours, reaches) - colours.transpose(0, 1)).abs().sum(0, keepdim=True)
    weights = (distances / (-LEAST_TOLERANCE - TOLERANCE * distances.mean(1, keepdim=True))).softmax(1)
    for _ in range(rounds):
        maps = (_neighbours(maps, reaches) * weights).sum(1)[None]
    return maps


def _neighbours(x: Tensor, reaches: Sequence[int]) -> Tensor:
    """(channels, neighbours, height, width) from (1, channels, height, width)."""
    x, around = x.transpose(0, 1), AROUND.to(x.device)
    return torch.cat([F.conv2d(F.pad(x, (r,) * 4, mode="replicate"), around, dilation=r) for r in reaches], 1)


def _average_rows(maps: Array, colours: Array, reaches: Sequence[int], rounds: int) -> Array:
    """`_average` for a CPU, on which a row and its neighbours stay in the cache."""
    edge = max(reaches)
    steps = edge + np.array([(a * r, b * r) for r in reaches for a in (-1, 0, 1) for b in (-1, 0, 1) if a or b])
    logits = _likeness(_framed(np.ascontiguousarray(colours), edge), steps, edge)
    weights, maps = torch.from_numpy(logits).softmax(1).numpy(), np.ascontiguousarray(maps)
    for _ in range(rounds):
        maps = _weighted(_framed(maps, edge), weights, steps)
    return maps


@kernel
def _framed(maps: Array, edge: int) -> Array:
    """With the outer pixels repeated `edge` times."""
    count, height, width = maps.shape
    framed = np.empty((count, height + 2 * edge, width + 2 * edge), np.float32)
    for k in range(count):
        for y in range(height + 2 * edge):
            row, out = maps[k, min(max(y - edge, 0), height - 1)], framed[k, y]
            inside = out[edge:]
            for x in range(width):
                inside[x] = row[x]
            for x in range(edge):
                out[x], inside[width + x] = row[0], row[width - 1]
    return framed


@kernel
def _likeness(colours: Array, steps: Array, edge: int) -> Array:
    """(height, neighbours, width) logits, from framed colours."""
    height, width = colours.shape[1] - 2 * edge, colours.shape[2] - 2 * edge
    logits, scale = np.zeros((height, len(steps), width), np.float32), np.empty(width, np.float32)
    share, least = np.float32(TOLERANCE / len(steps)), np.float32(LEAST_TOLERANCE)
    for y in range(height):
        scale.fill(least)
        for k in range(len(steps)):
            out = logits[y, k]
            for channel in range(len(colours)):
                own, other = colours[channel, y + edge, edge:], colours[channel, y + steps[k, 0], steps[k, 1] :]
                for x in range(width):
                    out[x] -= abs(other[x] - own[x])
            for x in range(width):
                scale[x] -= share * out[x]
        for k in range(len(steps)):
            out = logits[y, k]
            for x in range(width):
                out[x] /= scale[x]
    return logits


@kernel
def _weighted(maps: Array, weights: Array, steps: Array) -> Array:
    """The sums of each pixel's neighbours in framed maps, by (height, neighbours, width) weights."""
    height, _, width = weights.shape
    sums = np.zeros((len(maps), height, width), np.float32)
    for y in range(height):
        for label in range(len(maps)):
            out = sums[label, y]
            for k in range(len(steps)):
                weight, other = weights[y, k], maps[label, y + steps[k, 0], steps[k, 1] :]
                for x in range(width):
                    out[x] += weight[x] * other[x]
    return sums
