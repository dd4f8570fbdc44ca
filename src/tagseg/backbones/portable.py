"""What `Scene` and Pillow do for a photo, as operations that export to ONNX for photos of any size."""

from typing import TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

Size: TypeAlias = tuple[int, int]
"""A height and a width. While a graph is exported, they are symbols."""


def sides(maps: Tensor) -> Tensor:
    """(2,) the first two lengths, as float64."""
    return torch.stack([torch.scalar_tensor(length, dtype=torch.int64) for length in maps.shape[:2]]).double()


def rounded(size: Tensor) -> Size:
    """From (2,) floats, and at least 1 by 1."""
    height, width = size.round().long().clamp(min=1).tolist()
    for length in (height, width):
        torch._check(length >= 1)
    return height, width


def grid(photo: Tensor, cells: int | Tensor) -> Size:
    """`Scene.grid` for a (height, width, 3) photo."""
    size = sides(photo)
    return rounded((cells * size / size.flip(0)).sqrt().clamp(max=cells))


def pixels(photo: Tensor, size: Size, times: int = 1) -> Tensor:
    """`Scene.pixels` at so many times `size`, as floats."""
    x = photo.permute(2, 0, 1)[None].float()
    height, width = (length * times for length in size)
    # Pillow rounds to bytes after each axis, which an encoder notices on a smooth photo. Its pixels come in patches;
    # for others, torch cannot export the first step.
    for shape in [[photo.shape[0], width]] * (times > 1) + [[height, width]]:
        x = F.interpolate(x, shape, mode="bicubic", antialias=True).round().clamp(0, 255)
    return x[0].permute(1, 2, 0)


def enlarged(maps: Tensor, size: Size) -> Tensor:
    """(maps, rows, columns) at another size, bilinearly."""
    return F.interpolate(maps[None], size, mode="bilinear")[0]


def positions(stored: Tensor, grid: Size) -> Tensor:
    """DINOv2's `positions`, from its `stored_positions`."""
    return F.interpolate(stored, grid, mode="bicubic", antialias=True).flatten(2).transpose(1, 2)
