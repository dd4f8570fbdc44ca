"""`dense_crf` in tensor operations that export to ONNX. Slower than its compiled kernels, which no graph can hold."""

import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.ops.dense_crf import FLOOR
from tagseg.ops.lattice import CORNERS, DIMENSIONS, SCALES, WEIGHTS

KEY_WEIGHTS = torch.from_numpy(WEIGHTS >> 18)
"""Small enough not to overflow, which ONNX leaves undefined."""
KEY_STEPS = KEY_WEIGHTS.sum() - CORNERS * KEY_WEIGHTS
LIFT = (torch.ones(DIMENSIONS, CORNERS).tril() - torch.arange(CORNERS).float().diag()[1:]) / CORNERS
LIFT *= torch.from_numpy(SCALES)[:, None]


def portable_crf(
    pixels: Tensor,
    probabilities: Tensor,
    *,
    iterations: int,
    appearance_weight: float,
    appearance_sigma: Tensor,
    colour_sigma: float,
    smoothness_weight: float,
    smoothness_sigma: Tensor,
) -> Tensor:
    """The arguments and the result are those of `dense_crf`."""
    ys, xs = (torch.arange(length).float() for length in pixels.shape[:2])
    blank = torch.zeros_like(pixels[..., 0])
    places = torch.stack([blank + xs, blank + ys[:, None]], 2)
    lattice = _Lattice(torch.cat([places / appearance_sigma, pixels / colour_sigma], 2).flatten(0, 1))
    down, across = (_gaussian(line / smoothness_sigma) for line in (ys, xs))
    marginals = probabilities.clamp(min=FLOOR)
    unary = marginals.log()
    for _ in range(iterations):
        alike = lattice.filter(marginals.flatten(1).T).T.reshape(unary.shape)
        energy = unary + appearance_weight * alike + smoothness_weight * (down @ marginals @ across)
        marginals = energy.softmax(0)
    return marginals


def _gaussian(line: Tensor) -> Tensor:
    """The symmetrically normalised kernel between places on a line."""
    kernel = (-0.5 * (line - line[:, None]).square()).exp()
    kernel = kernel * (kernel > 1e-4)  # Subnormal numbers are slow.
    scale = kernel.sum(0).rsqrt()
    return kernel * scale * scale[:, None]


class _Lattice:
    """`ops.lattice.Lattice` over (points, 5) features, with sorting in place of its hash table."""

    def __init__(self, features: Tensor) -> None:
        lifted = features @ LIFT
        nearest = lifted.round()
        rest, axes = lifted - nearest, torch.arange(CORNERS)
        own, other = rest[:, :, None], rest[:, None]
        rank = ((other > own) | ((other == own) & (axes < axes[:, None]))).float().sum(2) + nearest.sum(1, keepdim=True)
        shift = (rank < 0).float() - (rank > DIMENSIONS).float()
        backwards = (DIMENSIONS - rank - shift * CORNERS).long()
        rest = rest.scatter(1, backwards, rest - shift)
        weights = torch.cat([1 + rest[:, :1] - rest[:, -1:], rest[:, 1:] - rest[:, :-1]], 1)
        steps = backwards.scatter(1, backwards, KEY_STEPS.expand_as(backwards))
        # Added one by one: onnxruntime's sums pass integers through floats.
        first, *terms = ((nearest + shift).long() * CORNERS * KEY_WEIGHTS).unbind(1)
        keys = [sum(terms, first)]
        for corner in range(DIMENSIONS):
            keys.append(keys[-1] + steps[:, corner])
        self.known, self.corners = torch.unique(torch.stack(keys, 1), return_inverse=True)
        self.neighbours = self._find(self.known + torch.stack([KEY_STEPS, -KEY_STEPS], 1)[..., None]).unbind()
        self.weights = weights[:, :, None]
        self.weights = self.weights * self.filter(torch.ones_like(rest[:, :1])).rsqrt()[:, None]

    def _find(self, keys: Tensor) -> Tensor:
        """Each key's place in `known`, counted from 1; 0 if it is not there."""
        count = self.known.shape[0]
        both, places = torch.unique(torch.cat([self.known, keys.flatten()]), return_inverse=True)
        own, sought = places.split([count, keys.numel()])
        return torch.zeros_like(both).scatter(0, own, torch.arange(count) + 1)[sought].view_as(keys)

    def filter(self, values: Tensor) -> Tensor:
        """(points, channels)."""
        spread = (self.weights * values[:, None]).flatten(0, 1)
        grid = torch.zeros(self.known.shape[0], values.shape[1])
        grid = grid.scatter_add(0, self.corners.reshape(-1, 1).expand_as(spread), spread)
        for pair in self.neighbours:
            grid = grid + 0.5 * F.pad(grid, (0, 0, 1, 0))[pair].sum(0)
        return (self.weights.transpose(1, 2) @ grid[self.corners])[:, 0]
