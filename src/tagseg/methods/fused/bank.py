"""The patch features of the photos that a fit learns from, in memory at a byte a value."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, islice, starmap

import torch
from torch import Tensor

from tagseg.backbones.dino import middle_features, patch_features
from tagseg.backbones.runtime import Runtime
from tagseg.methods.fused.tensors import Tensors
from tagseg.ops.stacking import stack_rows
from tagseg.parallel.threads import in_threads
from tagseg.types import Arrays
from tagseg.weak.affinity import Affinity
from tagseg.weak.crossfit import duplicate_groups, layout
from tagseg.weak.farness import principal_axes
from tagseg.weak.saliency import attention_map

STEP = 1 / 20
"""Standard deviations for each stored unit."""
PHOTOS_FOR_MOMENTS = 64
MIDDLE_WIDTH = 160


def pool(patches: Tensor) -> Tensor:
    """(2 width,) a description of the whole photo: the mean and the maximum of its (patches, width) features."""
    return torch.cat([patches.mean(0), patches.amax(0)])


class Standardiser(Tensors):
    """Joins a patch's last features, standardised, and the main components of its middle ones."""

    mean: Tensor
    std: Tensor
    middle_mean: Tensor
    projection: Tensor

    @classmethod
    def of(cls, photos: Sequence[Arrays]) -> "Standardiser":
        last, middle = (
            torch.cat([read(features).flatten(0, 1)[::5] for features in photos])
            for read in (patch_features, middle_features)
        )
        spreads = (x.std(0, correction=0) for x in (last, middle))
        std, middle_std = (spread + 0.05 * spread.mean() + 1e-6 for spread in spreads)
        axes = principal_axes((middle - middle.mean(0)) / middle_std, MIDDLE_WIDTH)
        # Turned at random, the components share their variance evenly, and so all fit in a byte.
        turn = torch.linalg.qr(torch.randn(MIDDLE_WIDTH, MIDDLE_WIDTH)).Q * (MIDDLE_WIDTH / len(axes)) ** 0.5
        return cls(mean=last.mean(0), std=std, middle_mean=middle.mean(0), projection=axes @ turn / middle_std[:, None])

    def forward(self, last: Tensor, middle: Tensor) -> Tensor:
        standard = (last - self.mean) / self.std
        if not len(self.projection):
            return standard
        return torch.cat([standard, (middle - self.middle_mean) @ self.projection], -1)


class Bank:
    """Standardised patches of many photos, which it numbers from 0 in the order given."""

    def __init__(self, photos: Iterable[Arrays], sizes: Sequence[int], runtime: Runtime) -> None:
        """`sizes` are the numbers of patches in `photos`, which should come in a random order."""
        self.runtime, self._precision, photos = runtime, runtime.host.precision, iter(photos)
        first = list(islice(photos, PHOTOS_FOR_MOMENTS))
        self.standardiser = Standardiser.of(first)
        self.last, self.middle = slice(len(self.standardiser.mean)), slice(len(self.standardiser.mean), None)
        """Each layer's part of a patch's values."""
        self.width = len(self.standardiser.mean) + MIDDLE_WIDTH
        self.starts = torch.tensor([0, *accumulate(sizes)])
        self._values = torch.empty(sum(sizes), self.width, dtype=torch.int8)
        self.saliency = torch.empty(sum(sizes)).split(list(sizes))
        """For each photo, (patches,) the class token's attention, spread over like patches."""
        self.grids: list[tuple[int, int]] = []

        def store(index: int, features: Arrays) -> tuple[Tensor, Tensor]:
            x = self.standardiser(patch_features(features), middle_features(features))
            described = pool(x.flatten(0, 1)), layout(x[..., self.middle].permute(2, 0, 1))
            x = x.flatten(0, 1).div_(STEP).round_().clamp_(-127, 127)
            self._values[self.starts[index] : self.starts[index + 1]] = x
            self.grids.append(features["patches"].shape[:2])
            self.saliency[index].copy_(attention_map(features).flatten())
            return described

        self.pooled, layouts = stack_rows(starmap(store, enumerate(chain(first, photos))), len(sizes))
        """(photos, 2 width), see `pool`."""
        self._on_device = self._values.to(runtime.device)
        self.centre = self.pooled.mean(0).view(2, -1)
        self.groups = duplicate_groups(self.pooled, layouts)
        """Of near-duplicates."""

        def spread(index: int) -> Tensor:
            affinity = self.affinity(index)
            return (affinity @ (affinity @ self.saliency[index][:, None]))[:, 0]

        for own, values in zip(self.saliency, in_threads(spread, range(len(self))), strict=True):
            own.copy_(values)

    def __len__(self) -> int:
        return len(self.grids)

    def photo(self, index: int) -> Tensor:
        """(patches, width) on the CPU."""
        return self._values[self.starts[index] : self.starts[index + 1]].to(self._precision).mul_(STEP)

    def affinity(self, index: int) -> Affinity:
        return Affinity(self.photo(index)[:, self.last])

    def take(self, patches: Tensor, layer: slice = slice(None)) -> Tensor:
        """(..., width) for patch numbers of any shape, on the runtime's device."""
        values = self._on_device[:, layer].index_select(0, patches.flatten().to(self.runtime.device))
        return values.to(self.runtime.precision).mul_(STEP).view(*patches.shape, -1)

    def bags(self, photos: Tensor, size: int, layer: slice = slice(None)) -> Tensor:
        """(photos, size, width) patches drawn evenly from each photo, on the runtime's device."""
        shares = (torch.arange(size) + torch.rand(len(photos), size)) / size
        counts = (self.starts[photos + 1] - self.starts[photos])[:, None]
        return self.take(self.starts[photos, None] + torch.minimum((shares * counts).long(), counts - 1), layer)

    def maps(self, index: int, values: Tensor) -> Tensor:
        """(patches, k) as (k, rows, columns)."""
        return values.T.reshape(-1, *self.grids[index])
