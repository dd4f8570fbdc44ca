"""Where networks run and in what precision. A frozen one runs on OpenVINO on a CPU, and on torch elsewhere."""

from __future__ import annotations

import gc
import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from tagseg.backbones.graph import to_onnx
from tagseg.errors import TagsegError
from tagseg.io.atomic import new_file
from tagseg.parallel.threads import CORES, F, R, once
from tagseg.types import Array

Network: TypeAlias = Callable[..., list[Array]]
"""Arrays in, float32 arrays out. Safe to call from several threads."""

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

    @staticmethod
    def choose(device: str = "auto") -> Runtime:
        """The fastest way to use one of `DEVICES`. `auto` is CUDA if there is any, and else the CPU."""
        if device not in DEVICES:
            raise TagsegError(f"There is no device {device!r}. Choose from {', '.join(DEVICES)}.")
        if device == "cpu" or (device == "auto" and not torch.cuda.is_available()):
            return Runtime(torch.device("cpu"), _cpu_precision(), 1, device)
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
        return f"{self.device.type}-{str(self.precision).removeprefix('torch.')}"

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
) -> Network:
    """The network that `build` makes, whose forward returns a tuple. `key` names its graph on disk."""
    with _COMPILING:  # The lazy imports of transformers are not safe in two threads.
        if runtime.device.type == "cpu":
            options = {"opset_version": OPSET, "optimize": False}  # OpenVINO optimises the graph itself.
            network = _stored_network(key, lambda at: to_onnx(build(), at, example, free_axes, **options), runtime)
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


def _stored_network(key: str, write: Callable[[Path], None], runtime: Runtime) -> Network:
    from huggingface_hub import cached_assets_path

    graph = cached_assets_path("tagseg", "graphs") / f"{key}-opset{OPSET}.onnx"
    if graph.exists():
        try:
            return _openvino_network(graph, runtime)
        except RuntimeError:
            pass  # A damaged graph is written again.
    with new_file(graph) as draft:
        write(draft)
    return _openvino_network(graph, runtime)


@once
def _openvino() -> Any:
    """OpenVINO. Its converter sends usage events when imported, so it is left until the user's own code asks for it."""
    converter = "openvino.tools.ovc"
    if "openvino" in sys.modules:
        return import_module("openvino")
    sys.modules[converter] = None  # type: ignore[assignment]
    try:
        openvino = import_module("openvino")
    finally:
        del sys.modules[converter]

    def on_demand(name: str) -> Any:
        if name != "convert_model":
            raise AttributeError(f"module 'openvino' has no attribute {name!r}")
        return import_module(converter).convert_model

    vars(openvino)["__getattr__"] = on_demand
    return openvino


def _cpu_precision() -> torch.dtype:
    native = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu.get_capabilities().get("avx512_bf16")
    return torch.bfloat16 if native else torch.float32


def _openvino_network(graph: Path, runtime: Runtime) -> Network:
    options = {
        "NUM_STREAMS": CORES,
        "INFERENCE_NUM_THREADS": CORES,
        "ENABLE_CPU_PINNING": False,
        "INFERENCE_PRECISION_HINT": "bf16" if runtime.precision == torch.bfloat16 else "f32",
    }
    compiled, local = _openvino().Core().compile_model(str(graph), "CPU", options), threading.local()

    def run(*inputs: Array) -> list[Array]:
        if not hasattr(local, "request"):
            local.request = compiled.create_infer_request()
        return list(local.request.infer(list(inputs)).values())

    return run
