"""A user's mask at the sizes that a fit works in, and how another overlaps it."""

import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.ops.pamr import SCALE
from tagseg.types import Array


def pixel_labels(mask: Array, grid: tuple[int, int]) -> Tensor:
    """(8 rows, 8 columns) int16 from a mask of labels at any size. −1 is ignored."""
    rows, columns = (
        ((torch.arange(SCALE * cells) + 0.5) * side / (SCALE * cells)).long()
        for cells, side in zip(grid, mask.shape, strict=True)
    )
    return torch.from_numpy(mask)[rows[:, None], columns].short()


def label_shares(pixels: Tensor, labels: Tensor) -> Tensor:
    """(patches, labels) the share of each patch that these labels cover in `pixel_labels`."""
    return F.avg_pool2d((pixels == labels[:, None, None]).float(), SCALE).flatten(1).T


def overlaps(said: Tensor, true: Tensor, labels: int) -> Tensor:
    """(3, labels) how many places are rightly given each label, are given it, and have it. −1 in `true` is ignored."""
    said, true = said[true >= 0].int(), true[true >= 0].int()
    return torch.stack([torch.bincount(x, minlength=labels) for x in (true[said == true], said, true)])
