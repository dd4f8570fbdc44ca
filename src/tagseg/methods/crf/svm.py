"""The linear SVMs of Eq. 2, for all classes and folds at once."""

from collections.abc import Callable

import torch
from torch import Tensor

FOLDS = 5


def minimise(loss: Callable[[], Tensor], parameters: list[Tensor], steps: int) -> None:
    """L-BFGS, in place."""
    optimiser = torch.optim.LBFGS(parameters, max_iter=steps, history_size=6, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        value = loss()
        value.backward()
        return value

    optimiser.step(evaluate)


def fit_svms(x: Tensor, positive: Tensor, negative: Tensor, *, cost: float, steps: int = 40) -> Tensor:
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


def out_of_fold(x: Tensor, presence: Tensor, *, cost: float, seed: int) -> tuple[Tensor, Tensor]:
    """The mean of the folds' SVMs, and (photos, classes) scores by the SVMs that did not learn from each photo."""
    fold = torch.randperm(len(x), generator=torch.Generator().manual_seed(seed)) % FOLDS
    taught = (fold[:, None] != torch.arange(FOLDS))[:, :, None]
    positive, negative = ((taught * share[:, None]).flatten(1) for share in (presence, 1 - presence))
    weights = fit_svms(x, positive, negative, cost=cost).unflatten(1, (FOLDS, -1))
    scores = torch.einsum("nd,dfc->nfc", x, weights[:-1]) + weights[-1]
    return weights.mean(1), scores[torch.arange(len(x)), fold]
