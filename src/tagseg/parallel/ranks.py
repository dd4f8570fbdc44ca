"""The processes that `torchrun` starts. Without it there is one, and nothing here does anything."""

import atexit
import os
from collections.abc import Iterable
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor

PATIENCE = timedelta(hours=12)
"""How long a process waits for the others, whose share of a large set may be slower."""


def join() -> tuple[int, int]:
    """This process's rank and the number of processes. The first call connects them."""
    if "TORCHELASTIC_RUN_ID" not in os.environ or os.environ.get("WORLD_SIZE", "1") == "1":
        return 0, 1
    if not dist.is_initialized():
        if torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        dist.init_process_group("nccl" if torch.cuda.is_available() else "gloo", timeout=PATIENCE)
        atexit.register(dist.destroy_process_group)
    return dist.get_rank(), dist.get_world_size()


def wait() -> None:
    """Return when every process has come this far."""
    if join()[1] > 1:
        dist.barrier()


def average(tensors: Iterable[Tensor]) -> None:
    """Replace each tensor by its mean over the processes, in one exchange."""
    if (count := join()[1]) > 1:
        parts = [tensor.detach() for tensor in tensors]
        total = torch.cat([part.flatten() for part in parts])
        dist.all_reduce(total)
        for part, summed in zip(parts, total.split([part.numel() for part in parts]), strict=True):
            part.copy_(summed.view(part.shape) / count)
