"""Cross-fitting: scoring each photo's tags without those of the photo itself or of its near-duplicates."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components
from torch import Tensor

SAME_LOOK, SAME_LAYOUT = 0.9, 0.5
"""The cosines, between centred descriptions or between centred layouts, from which two photos count as one."""
RIDGE = 10.0
"""Strong, since the tags may be noisy. On clean tags it costs next to nothing."""


def unit(descriptions: Tensor) -> Tensor:
    """Centred rows of length 1."""
    return F.normalize(descriptions - descriptions.mean(0), dim=1)


def layout(maps: Tensor) -> Tensor:
    """Where (channels, rows, columns) features stand out from their surroundings, which no exposure changes."""
    cells = F.adaptive_avg_pool2d(maps[:32], 12)
    return (cells - F.avg_pool2d(cells, 3, 1, 1, count_include_pad=False)).flatten()


def duplicate_groups(descriptions: Tensor, layouts: Tensor) -> list[Tensor]:
    """The photos, grouped with their near-duplicates. The bar rises while chains of them join much of a set."""
    units = (unit(descriptions), SAME_LOOK), (unit(layouts), SAME_LAYOUT)
    distances = torch.minimum(*((1 - x @ x.T) / (1 - same) for x, same in units))
    for bar in (1, 0.5, 0.2, 0.05):
        _, group = connected_components(csr_matrix((distances < bar).numpy()), directed=False)
        if np.bincount(group).max() <= max(len(distances) // 10, 8):
            break
    return list(torch.from_numpy(np.argsort(group, kind="stable")).split(np.bincount(group).tolist()))


def held_out_ridge(x: Tensor, targets: Tensor, groups: list[Tensor]) -> Tensor:
    """(photos, classes) what ridge regression on (photos, features) predicts for each group, fitted without it.

    One inverse serves all groups: a group's held-out residual is its block of the inverse, solved against its duals.
    """
    kernel = (x @ x.T + RIDGE).double()  # The constant is the intercept, so that it too is fitted without the group.
    kernel.diagonal().add_(RIDGE)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel))
    duals, predictions = inverse @ targets.double(), targets.clone()
    for group in groups:
        predictions[group] -= torch.linalg.solve(inverse[group[:, None], group], duals[group]).float()
    return predictions


def ridge_weights(x: Tensor, targets: Tensor) -> Tensor:
    """(features, classes) of the same regression on all photos, for centred `x`."""
    return torch.linalg.solve(x.T @ x + RIDGE * torch.eye(x.shape[1]), x.T @ targets)


def folds(groups: list[Tensor], presence: Tensor, count: int) -> Tensor:
    """(photos,) numbers below `count` that split each class's photos about evenly, and no group."""
    totals, fold = presence.sum(0).clamp(min=1), torch.zeros(len(presence), dtype=torch.long)
    held, sizes = torch.zeros(count, len(totals)), torch.zeros(count)
    for group in sorted(groups, key=len, reverse=True):
        own = presence[group].sum(0)
        fold[group] = emptiest = (held @ (own / totals) + 1e-6 * sizes).argmin()
        held[emptiest] += own
        sizes[emptiest] += len(group)
    return fold


def roc_area(scores: Tensor, given: Tensor) -> tuple[Tensor, Tensor]:
    """(classes,) the area under the ROC curve of (photos, classes) scores, and its standard error by chance."""
    pairs, scores = given.sum(0) * (~given).sum(0), scores.T.float().contiguous()
    others = scores.masked_fill(given.T, torch.inf).sort().values
    beaten = (torch.searchsorted(others, scores) + torch.searchsorted(others, scores, right=True)) * given.T
    areas = torch.where(pairs > 0, beaten.sum(1) / (2 * pairs), 0.5)
    return areas, ((len(given) + 1) / (12 * pairs.clamp(min=1))).sqrt()
