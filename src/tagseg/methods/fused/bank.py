"""The patch features of the photos that a fit learns from, in memory at a byte a value."""

from collections.abc import Iterable
from itertools import chain, islice

import torch
from torch import Tensor

from tagseg.backbones.dino import patch_features
from tagseg.backbones.runtime import Runtime
from tagseg.types import Arrays
from tagseg.weak.saliency import attention_map

STEP = 1 / 20
"""Standard deviations for each stored unit."""
PHOTOS_FOR_MOMENTS = 64
ODD_PATCHES = 3


def pool(patches: Tensor) -> Tensor:
    """(2 width,) a description of the whole photo: the mean and the maximum of its (patches, width) features."""
    return torch.cat([patches.mean(0), patches.amax(0)])


class Bank:
    """Standardised patches of many photos, which it numbers from 0 in the order given."""

    def __init__(self, photos: Iterable[Arrays], capacity: int, runtime: Runtime) -> None:
        """`capacity` is at least the number of patches in all `photos`, which should come in a random order."""
        self.runtime, photos = runtime.host, iter(photos)
        first = list(islice(photos, PHOTOS_FOR_MOMENTS))
        sample = torch.cat([patch_features(features).flatten(0, 1)[::5] for features in first])
        self.mean, spread = sample.mean(0), sample.std(0, correction=0)
        self.std = spread + 0.05 * spread.mean() + 1e-6
        self.width = len(self.mean)
        self._values = torch.empty(capacity, self.width, dtype=torch.int8)
        self.grids: list[tuple[int, int]] = []
        self.attention: list[Tensor] = []
        starts, pooled, odd = [0], [], []
        for features in chain(first, photos):
            x = patch_features(features).flatten(0, 1).sub_(self.mean).div_(self.std)
            pooled.append(pool(x))
            unlike = x - pooled[-1][: self.width]
            odd.append(unlike[unlike.norm(dim=1).topk(ODD_PATCHES).indices].mean(0))
            self._values[starts[-1] : starts[-1] + len(x)] = x.div_(STEP).round_().clamp_(-127, 127)
            starts.append(starts[-1] + len(x))
            self.grids.append(features["patches"].shape[:2])
            self.attention.append(attention_map(features).flatten())
        self.starts = torch.tensor(starts)
        self.pooled = torch.stack(pooled)
        """(photos, 2 width), see `pool`."""
        self.odd = torch.stack(odd)
        """(photos, width) how each photo's most unusual patches depart from its mean."""

    def __len__(self) -> int:
        return len(self.grids)

    def photo(self, index: int) -> Tensor:
        """(patches, width)."""
        return self._values[self.starts[index] : self.starts[index + 1]].to(self.runtime.precision).mul_(STEP)

    def take(self, patches: Tensor) -> Tensor:
        """(..., width) for patch numbers of any shape."""
        values = self._values.index_select(0, patches.flatten())
        return values.to(self.runtime.precision).mul_(STEP).view(*patches.shape, -1)

    def bags(self, photos: Tensor, size: int) -> Tensor:
        """(photos, size, width) patches drawn evenly from each photo."""
        shares = (torch.arange(size) + torch.rand(len(photos), size)) / size
        counts = (self.starts[photos + 1] - self.starts[photos])[:, None]
        return self.take(self.starts[photos, None] + torch.minimum((shares * counts).long(), counts - 1))

    def maps(self, index: int, values: Tensor) -> Tensor:
        """(patches, k) as (k, rows, columns)."""
        return values.T.reshape(-1, *self.grids[index])
