"""Cross-fitting: scoring each photo's tags without those of the photo itself or of its near-duplicates."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components
from torch import Tensor

DUPLICATE = 0.9
"""The cosine, between centred descriptions, from which two photos count as one."""
RIDGE = 10.0
"""Strong, since the tags may be noisy. On clean tags it costs next to nothing."""


def unit(descriptions: Tensor) -> Tensor:
    """Centred rows of length 1."""
    return F.normalize(descriptions - descriptions.mean(0), dim=1)


def duplicate_groups(descriptions: Tensor) -> list[Tensor]:
    """The photos, grouped with their near-duplicates. The bar rises while chains of them join much of a set."""
    similarity = (x := unit(descriptions)) @ x.T
    for bar in (DUPLICATE, 0.95, 0.98, 0.995):
        _, group = connected_components(csr_matrix((similarity > bar).numpy()), directed=False)
        if np.bincount(group).max() <= max(len(x) // 10, 8):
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


def halves(groups: list[Tensor], presence: Tensor) -> Tensor:
    """(photos,) bools that split each class's photos about evenly, and no group."""
    counts, side = presence.sum(0), torch.zeros(len(presence), dtype=torch.bool)
    lead, size_lead = torch.zeros_like(counts), 0
    for group in sorted(groups, key=len, reverse=True):
        own = presence[group].sum(0)
        sign = -1 if float((lead * own / counts.clamp(min=1)).sum()) + 1e-6 * size_lead > 0 else 1
        lead, size_lead, side[group] = lead + sign * own, size_lead + sign * len(group), sign > 0
    return side
