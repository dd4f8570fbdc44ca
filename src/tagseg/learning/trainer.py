"""The one training loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from tagseg.features.runtime import mixed_precision
from tagseg.parallel.progress import track


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch for this block, and leave the caller's random state as it was."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def train(
    model: nn.Module, loss: Callable[[], Tensor], *, steps: int, what: str, rate: float = 3e-3, decay: float = 0.05
) -> None:
    """Minimise `loss`, which draws its own batch, with AdamW and one cycle. The model ends in eval mode."""
    optimiser = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=max(steps, 10), pct_start=0.2)
    model.train()
    for _ in track(range(steps), what):
        optimiser.zero_grad()
        with mixed_precision():
            value = loss()
        value.backward()
        optimiser.step()
        schedule.step()
    model.eval()
