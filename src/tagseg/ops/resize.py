"""Resizing maps and photos."""

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from tagseg.types import Array

GAP = 3
"""A large photo is first shrunk by whole factors, to no less than this many times the size that is wanted."""


def resize(maps: Tensor, shape: tuple[int, int]) -> Tensor:
    """(maps, height, width) as floats at another height and width: bilinear, and antialiased if a side shrinks."""
    shrinks = shape[0] < maps.shape[1] or shape[1] < maps.shape[2]
    return F.interpolate(maps[None].float(), shape, mode="bilinear", antialias=shrinks)[0]


def resize_photo(photo: Image.Image, width: int, height: int) -> Array:
    """(height, width, 3) uint8, as Pillow's bicubic filter gives them, in a third of its time."""
    factors = max(photo.width // (GAP * width), 1), max(photo.height // (GAP * height), 1)
    pixels = torch.from_numpy(np.array(photo.reduce(factors))).permute(2, 0, 1)[None]
    resized = F.interpolate(pixels, (height, width), mode="bicubic", antialias=True)
    return resized[0].permute(1, 2, 0).contiguous().numpy()
