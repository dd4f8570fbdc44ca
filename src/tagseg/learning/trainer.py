"""The one training loop."""

import logging
import pickle
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, OneCycleLR

from tagseg.backbones.runtime import Runtime
from tagseg.errors import TagsegError
from tagseg.io.atomic import new_file
from tagseg.parallel import ranks
from tagseg.parallel.progress import track
from tagseg.parallel.threads import thread_pool

log = logging.getLogger("tagseg")

PART = 512
"""The examples of a `Divisible` loss that one core takes at a time."""
SAVE_SECONDS = 20.0
"""The most work that a kill can cost."""
_SEEDING = RLock()


class Divisible(NamedTuple):
    """A loss that is a sum over a batch's examples."""

    over: Callable[[slice], Tensor]
    examples: int


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch for this block, and leave the caller's random state as it was. Threads take turns."""
    with _SEEDING, torch.random.fork_rng([torch.cuda.current_device()] if torch.cuda.is_initialized() else []):
        torch.manual_seed(seed)
        yield


def train(
    model: nn.Module,
    loss: Callable[[int], Tensor | Divisible],
    *,
    runtime: Runtime,
    steps: int,
    what: str,
    rate: float = 3e-3,
    decay: float = 0.05,
    sgd: bool = False,
    boosts: Mapping[nn.Module, float] | None = None,
    checkpoint: Path | None = None,
    shared: bool = False,
) -> Tensor:
    """Minimise `loss`, which takes the step's number and draws its own batch, and return each step's value.

    A CPU works out the parts of a `Divisible` loss side by side, with no thread spinning. A GPU takes it whole.

    The optimiser is AdamW with one cycle or, with `sgd`, momentum 0.9 and a rate that falls tenfold after each third.
    `boosts` multiplies the rate of some of the model's layers. The model learns on the runtime's device, and ends on
    the CPU in eval mode.

    Training goes on from `checkpoint` if that file exists, exactly so if `loss` draws from torch's generator alone.
    With `shared`, the processes of `torchrun` average their gradients, and `loss` takes its rank's part of a batch.
    """
    parameters = [p for p in model.to(runtime.device).parameters() if p.requires_grad]
    optimiser, schedule = _optimiser(parameters, boosts or {}, steps, rate, decay, sgd)
    scaler = torch.amp.GradScaler(enabled=runtime.precision == torch.float16)
    parts = {"model": model, "optimiser": optimiser, "schedule": schedule, "scaler": scaler}
    losses = torch.zeros(steps, device=runtime.device)
    first = _resume(checkpoint, parts, losses, what) if checkpoint and checkpoint.exists() else 0
    if shared:
        ranks.average(parameters)
    saves, saved = not shared or ranks.place()[0] == 0, time.monotonic()

    model.train()
    with thread_pool() as pool:
        for step in track(range(first, steps), what):
            optimiser.zero_grad()
            with runtime.autocast():
                value = loss(step)
                if isinstance(value, Divisible) and runtime.device.type != "cpu":
                    value = value.over(slice(value.examples))
            if isinstance(value, Tensor):
                scaler.scale(value).backward()
            else:
                value = _backward_in_parts(value, parameters, runtime, pool)
            losses[step] = value.detach()
            if shared:
                ranks.average([losses[step], *(p.grad for p in parameters if p.grad is not None)])
            scaler.step(optimiser)
            scaler.update()
            schedule.step()
            if checkpoint and saves and time.monotonic() - saved >= SAVE_SECONDS:
                _check(parameters, what, rate)
                _save(checkpoint, parts, losses[: step + 1])
                saved = time.monotonic()
    _check(parameters, what, rate)
    model.cpu().eval()
    return losses.cpu()


def _backward_in_parts(
    loss: Divisible, parameters: list[nn.Parameter], runtime: Runtime, pool: ThreadPoolExecutor
) -> Tensor:
    """Set its gradients, and return it. The parts are added in order, whichever ends first."""

    def work(start: int) -> tuple[Tensor, ...]:
        with runtime.autocast():
            value = loss.over(slice(start, min(start + PART, loss.examples)))
        return value.detach(), *torch.autograd.grad(value, parameters)

    parts = pool.map(work, range(0, loss.examples, PART))
    value, *gradients = (reduce(torch.add, each) for each in zip(*parts, strict=True))
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.grad = gradient.contiguous()  # The fused optimisers take any other layout for this one.
    return value


def minimise(loss: Callable[[], Tensor], parameters: list[Tensor], steps: int) -> None:
    """L-BFGS, in place, for a smooth loss over all the data."""
    optimiser = torch.optim.LBFGS(parameters, max_iter=steps, history_size=6, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        value = loss()
        value.backward()
        return value

    optimiser.step(evaluate)


def _optimiser(
    parameters: list[nn.Parameter], boosts: Mapping[nn.Module, float], steps: int, rate: float, decay: float, sgd: bool
) -> tuple[torch.optim.Optimizer, LRScheduler]:
    boost = {p: factor for layer, factor in boosts.items() for p in layer.parameters()}
    rates = {p: rate * boost.get(p, 1) for p in parameters}
    distinct = sorted(set(rates.values()))
    groups = [{"params": [p for p in parameters if rates[p] == value], "lr": value} for value in distinct]
    if sgd:
        descent = torch.optim.SGD(groups, momentum=0.9, weight_decay=decay, fused=True)
        return descent, LambdaLR(descent, lambda step: 0.1 ** (3 * step // max(steps, 1)))
    adam = torch.optim.AdamW(groups, weight_decay=decay, fused=True)
    return adam, OneCycleLR(adam, distinct, total_steps=max(steps, 10), pct_start=0.2)


def _check(parameters: list[nn.Parameter], what: str, rate: float) -> None:
    if not all(p.isfinite().all() for p in parameters):
        raise TagsegError(f"{what} diverged at the learning rate {rate:g}. Set a lower rate.")


def _save(path: Path, parts: Mapping[str, Any], losses: Tensor) -> None:
    state = {name: part.state_dict() for name, part in parts.items()}
    state |= {"losses": losses, "random": torch.get_rng_state()}
    if losses.is_cuda:
        state["cuda random"] = torch.cuda.get_rng_state()
    with new_file(path) as draft, draft.open("wb") as file:
        torch.save(state, file)


def _resume(path: Path, parts: Mapping[str, Any], losses: Tensor, what: str) -> int:
    """Restore what `_save` wrote, and return the number of steps done."""
    try:
        state = torch.load(path, "cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
        log.warning("The checkpoint %s is damaged, so this step starts again.", path)
        return 0
    for name, part in parts.items():
        if state[name]:  # A scaler that was off has no state.
            part.load_state_dict(state[name])
    torch.set_rng_state(state["random"])
    if losses.is_cuda and "cuda random" in state:
        torch.cuda.set_rng_state(state["cuda random"])
    done = len(state["losses"])
    losses[:done] = state["losses"]
    log.warning("%s resumes at step %d of %d.", what, done, len(losses))
    return done
