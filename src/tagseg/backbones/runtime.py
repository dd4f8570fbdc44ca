"""Where networks run and in what precision. A frozen one runs as a graph on a CPU, and on torch elsewhere."""

from __future__ import annotations

import gc
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from tagseg.backbones.engines import Network, onnxruntime_network, openvino_network
from tagseg.backbones.graph import to_onnx
from tagseg.errors import TagsegError
from tagseg.io.atomic import new_file
from tagseg.parallel.threads import F, R, once
from tagseg.types import Array

DEVICES = "auto", "cpu", "cuda", "mps"
OPSET = 20
"""The first with GELU as one operation."""

_LOADERS: list[Any] = []
_COMPILING = threading.Lock()
_FEEDER = ThreadPoolExecutor(1, "tagseg-gpu")


@dataclass(frozen=True)
class Runtime:
    """How one process computes. It is pickled as what was asked for, so that a worker finds its own hardware."""

    device: torch.device
    precision: torch.dtype = torch.float32
    batch: int = 1
    """Photos that one thread takes at a time."""
    asked: str = "cpu"
    int8: bool = False
    """The large encoders multiply in 8-bit integers."""

    @staticmethod
    def choose(device: str = "auto") -> Runtime:
        """The fastest way to use one of `DEVICES`. `auto` is CUDA if there is any, and else the CPU."""
        if device not in DEVICES:
            raise TagsegError(f"There is no device {device!r}. Choose from {', '.join(DEVICES)}.")
        if device == "cpu" or (device == "auto" and not torch.cuda.is_available()):
            return _cpu_runtime(device)
        if device == "mps" and torch.backends.mps.is_available():
            return Runtime(torch.device("mps"), torch.float32, 8, device)
        index = int(os.environ.get("LOCAL_RANK", 0))  # torchrun gives each of its processes one.
        if device != "mps" and index < torch.cuda.device_count():
            half = torch.bfloat16 if torch.cuda.get_device_capability(index) >= (8, 0) else torch.float16
            return Runtime(torch.device("cuda", index), half, 32, device)
        raise TagsegError(
            f"torch {torch.__version__} finds no {'mps' if device == 'mps' else f'cuda:{index}'} device on this "
            "machine. Use --device cpu, or check the GPU's driver and that this build of torch supports it."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Runtime.choose, (self.asked,)

    @property
    def key(self) -> str:
        """Differs between runtimes whose features differ."""
        return f"{self.device.type}-{'int8' if self.int8 else str(self.precision).removeprefix('torch.')}"

    @property
    def host(self) -> Runtime:
        """For the tensors that stay on the CPU."""
        return self if self.device.type == "cpu" else Runtime.choose("cpu")

    def autocast(self) -> torch.autocast:
        """Compute in `precision`."""
        half = self.precision != torch.float32
        return torch.autocast(self.device.type, self.precision) if half else torch.autocast("cpu", enabled=False)

    def infer(self, work: Callable[[], R]) -> R:
        """Compute without gradients, in `precision`.

        A GPU takes one piece of work at a time, from one thread. That bounds its memory, and cuDNN plans each shape
        of input once for each thread.
        """

        def run() -> R:
            with torch.no_grad(), self.autocast():
                return work()

        return run() if self.device.type == "cpu" else _FEEDER.submit(run).result()


def loaded_once(load: F) -> F:
    """Keep the networks that `load` returns until `release`."""
    _LOADERS.append(kept := once(load))
    return kept


def release() -> None:
    """Drop the loaded networks, so that a fit holds one large one at a time. A thread that is using one keeps it."""
    if loaded := [loader for loader in _LOADERS if loader.cache_info().currsize]:
        for loader in loaded:
            loader.cache_clear()
        gc.collect()


def compile_network(
    key: str,
    build: Callable[[], nn.Module],
    example: Mapping[str, Tensor],
    free_axes: Mapping[str, Sequence[int]],
    runtime: Runtime,
    *,
    blocks: str = "",
) -> Network:
    """The network that `build` makes, whose forward returns a tuple. `key` names its graph on disk.

    `blocks` names its submodule of transformer blocks, which follow `Runtime.int8`. The layers before and after them
    cost little, and lose much by rounding.
    """

    def export(path: Path) -> None:
        to_onnx(build(), path, example, free_axes, opset_version=OPSET, optimize=False)  # The engines optimise.

    with _COMPILING:  # The lazy imports of transformers are not safe in two threads.
        if runtime.device.type == "cpu":
            network = _cpu_network(key, export, runtime.precision, int8=blocks if runtime.int8 else "")
        else:
            network = torch_network(build(), runtime)
        # Two threads that first read an OpenVINO result together deadlock, on the GIL and a C++ static's guard.
        network(*(x.numpy() for x in example.values()))
    return network


def torch_network(module: nn.Module, runtime: Runtime) -> Network:
    """The module as it is, on the runtime's device."""
    module = module.to(runtime.device).eval()

    def run(inputs: Sequence[Array]) -> list[Array]:
        return [y.float().cpu().numpy() for y in module(*(torch.tensor(x, device=runtime.device) for x in inputs))]

    return lambda *inputs: runtime.infer(lambda: run(inputs))


def _cpu_network(key: str, export: Callable[[Path], None], precision: torch.dtype, *, int8: str) -> Network:
    from huggingface_hub import cached_assets_path

    floats = cached_assets_path("tagseg", "graphs") / f"{key}-opset{OPSET}.onnx"

    def convert(path: Path) -> None:
        from tagseg.backbones.int8 import to_int8

        _stored(floats, export, lambda graph: to_int8(graph, path, int8))

    if int8:
        return _stored(floats.with_stem(f"{floats.stem}-int8-{int8}"), convert, onnxruntime_network)
    return _stored(floats, export, lambda graph: openvino_network(graph, precision))


def _stored(graph: Path, write: Callable[[Path], None], load: Callable[[Path], R]) -> R:
    """Load a graph, which is written first if it is missing or damaged."""
    if graph.exists():
        with suppress(Exception):  # Each library has errors of its own.
            return load(graph)
    with new_file(graph) as draft:
        write(draft)
    return load(graph)


def _cpu_runtime(asked: str) -> Runtime:
    cpu, vectors = torch.device("cpu"), torch.backends.cpu.get_cpu_capability()
    if vectors == "AVX512" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return Runtime(cpu, torch.bfloat16, asked=asked)
    possible = vectors in ("AVX2", "AVX512") and find_spec("onnxruntime") is not None
    return Runtime(cpu, asked=asked, int8=possible and os.environ.get("TAGSEG_INT8") != "0")
