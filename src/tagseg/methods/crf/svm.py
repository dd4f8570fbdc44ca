"""The linear SVMs of Eq. 2, for all classes and folds at once."""

import torch
from torch import Tensor

from tagseg.learning.trainer import minimise

FOLDS = 5


def fit_svms(x: Tensor, positive: Tensor, negative: Tensor, *, cost: float, steps: int = 20) -> Tensor:
    """(values + 1, svms) weights, the bias last, with the loss ½‖w‖² + cost × squared hinge.

    Each of the (photos, values) `x` counts as a positive and as a negative by these (photos, svms) amounts. All SVMs
    share each matrix product, which is many times faster than fitting one for each class and fold in turn.
    """
    weights = torch.zeros(x.shape[1] + 1, positive.shape[1], requires_grad=True)
    step = min(3 / len(x) ** 0.5, 1)  # The bias moves every score, so L-BFGS does better with it scaled down.

    def loss() -> Tensor:
        scores = x @ weights[:-1] + step * weights[-1] - 1
        hinge = positive * (1 - scores).relu().square() + negative * (1 + scores).relu().square()
        return weights[:-1].square().sum() / 2 + cost * hinge.sum()

    minimise(loss, [weights], steps)
    return torch.cat([weights[:-1], step * weights[-1:] - 1]).detach()


def cross_fit(x: Tensor, presence: Tensor, folds: Tensor, *, without: int, cost: float) -> tuple[Tensor, Tensor]:
    """SVMs that never learn from the fold `without`: each leaves out one more of the (photos,) `folds`.

    Returns their mean, (values + 1, classes), and each photo's (photos, classes) margins by those that left it out.
    """
    others = torch.tensor([fold for fold in range(FOLDS) if fold != without])
    taught = ((folds[:, None] != others) & (folds[:, None] != without))[:, :, None]
    positive, negative = ((taught * share[:, None]).flatten(1) for share in (presence, 1 - presence))
    weights = fit_svms(x, positive, negative, cost=cost).unflatten(1, (len(others), -1))
    margins = torch.einsum("nd,dfc->nfc", x, weights[:-1]) + weights[-1]
    return weights.mean(1), (margins * ~taught).sum(1) / (~taught).sum(1)
