"""How far each patch lies from the patches of other photos: nearest-neighbour anomaly detection, as in PatchCore.

What also appears in photos without a tag is not its class, so the class is among the patches that are far from them.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

KEPT = 20
"""Patches of each photo in the memory."""
NEAREST = 2
"""Photos that a distance is averaged over, so that one which lacks its tag does not hide the class."""


def principal_axes(samples: Tensor, count: int) -> Tensor:
    """(width, count) the directions in which centred (samples, width) features vary most."""
    return torch.linalg.eigh(samples.T @ samples).eigenvectors[:, -count:]


def oddness(patches: Tensor) -> Tensor:
    """(patches,) each one's squared distance from the mean of its own photo's (patches, width) features."""
    return (patches - patches.mean(0)).float().square().sum(1)


class Memory:
    """A few patches of each of some photos."""

    def __init__(self, photos: Sequence[Tensor]) -> None:
        """From each photo's (patches, width) features. Half are drawn by `oddness`, to cover the rare but normal."""
        kept = []
        for x in photos:
            odd = oddness(x).double() ** 3 + 1e-30
            kept.append(x[torch.multinomial(torch.stack([odd, odd**0]), KEPT // 2, replacement=True).flatten()])
        self._patches = torch.stack(kept, 1).flatten(0, 1)
        self._norms = self._patches.square().sum(1)

    def farness(self, patches: Tensor, among: Tensor) -> Tensor:
        """(patches, sets) distances to each of the (sets, photos) bools. They are 0 for a set of too few photos."""
        squares = torch.addmm(self._norms, patches, self._patches.T, alpha=-2).view(len(patches), KEPT, -1).amin(1)
        distances = (squares + patches.square().sum(1, keepdim=True)).relu().sqrt()
        found = torch.zeros(len(patches), len(among))
        for place, photos in enumerate(among):
            if photos.sum() > NEAREST:
                found[:, place] = distances[:, photos].topk(NEAREST, largest=False, sorted=False).values.mean(1)
        return found
