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


def connect(device: torch.device) -> None:
    """Join the other processes, to exchange tensors that are on this device."""
    if "TORCHELASTIC_RUN_ID" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1" and not dist.is_initialized():
        if device.type == "cuda":
            torch.cuda.set_device(device)
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
        atexit.register(dist.destroy_process_group)


def place() -> tuple[int, int]:
    """This process's rank and the number of processes."""
    joined = "TORCHELASTIC_RUN_ID" in os.environ and dist.is_initialized()
    return (dist.get_rank(), dist.get_world_size()) if joined else (0, 1)


def wait() -> None:
    """Return when every process has come this far."""
    if place()[1] > 1:
        dist.barrier()


def average(tensors: Iterable[Tensor]) -> None:
    """Replace each tensor by its mean over the processes, in one exchange."""
    if (count := place()[1]) > 1:
        parts = [tensor.detach() for tensor in tensors]
        total = torch.cat([part.flatten() for part in parts])
        dist.all_reduce(total)
        for part, summed in zip(parts, total.split([part.numel() for part in parts]), strict=True):
            part.copy_(summed.view(part.shape) / count)
