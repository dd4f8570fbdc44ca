"""Runs a frozen torch network on the fastest runtime at hand: torch on CUDA, else OpenVINO."""

import gc
import os
import sys
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from tagseg.io.atomic import new_file
from tagseg.parallel.threads import CORES, F, once
from tagseg.types import Array

Network: TypeAlias = Callable[..., list[Array]]
"""Arrays in, float32 arrays out. Safe to call from several threads."""

DEVICE = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")
BATCH = 32 if DEVICE.type == "cuda" else 1
"""Photos that one thread takes at a time."""
CPU_BF16 = torch.cpu._is_avx512_bf16_supported() and torch.backends.cpu.get_cpu_capability() == "AVX512"
HOST_FLOAT = torch.bfloat16 if CPU_BF16 and DEVICE.type == "cpu" else torch.float32
"""What `mixed_precision` computes in for tensors on the CPU."""

_LOADERS: list[Any] = []


def loaded_once(load: F) -> F:
    """Keep the networks that `load` returns until `release`."""
    _LOADERS.append(kept := once(load))
    return kept


def release() -> None:
    """Drop the loaded networks, so that a fit holds one large one at a time."""
    for loader in _LOADERS:
        loader.cache_clear()
    gc.collect()


def mixed_precision() -> torch.autocast:
    """Sixteen-bit arithmetic where the hardware has it."""
    if DEVICE.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16)
    return torch.autocast("cpu", torch.bfloat16, enabled=CPU_BF16)


def to_onnx(
    module: nn.Module,
    path: Path,
    example: Mapping[str, Tensor],
    free_axes: Mapping[str, Sequence[int]],
    outputs: Sequence[str] | None = None,
) -> None:
    """Trace `module` on the named inputs. `free_axes` lists, by input or output, the axes that take any size."""
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            tuple(example.values()),
            str(path),
            input_names=list(example),
            output_names=outputs,
            dynamic_axes={name: {axis: f"{name}_{axis}" for axis in axes} for name, axes in free_axes.items()},
            opset_version=18,
            dynamo=False,  # Tracing is several times faster than torch.export, and these graphs have no branches.
        )


def compile_network(
    key: str,
    build: Callable[[], nn.Module],
    example: Mapping[str, Tensor],
    free_axes: Mapping[str, Sequence[int]],
) -> Network:
    """The network that `build` makes, whose forward returns a tuple. `key` names its graph on disk."""
    if DEVICE.type == "cuda":
        return torch_network(build())
    from huggingface_hub import cached_assets_path

    graph = cached_assets_path("tagseg", "graphs") / f"{key}.onnx"
    if graph.exists():
        try:
            return _openvino_network(graph)
        except RuntimeError:
            pass  # A damaged graph is traced again.
    with new_file(graph) as draft:
        to_onnx(build(), draft, example, free_axes)
    return _openvino_network(graph)


def torch_network(module: nn.Module) -> Network:
    """The module as it is, on `DEVICE`."""
    module = module.to(DEVICE).eval()

    def run(*inputs: Array) -> list[Array]:
        with torch.inference_mode(), mixed_precision():
            return [y.float().cpu().numpy() for y in module(*(torch.tensor(x, device=DEVICE) for x in inputs))]

    return run


def _import_openvino() -> Any:
    """OpenVINO without its converter, the one part of it that sends usage events when imported."""
    converter = "openvino.tools.ovc"
    if "openvino" not in sys.modules:
        sys.modules[converter] = None  # type: ignore[assignment]
        try:
            import openvino
        finally:
            del sys.modules[converter]
    import openvino

    return openvino


def _openvino_network(graph: Path) -> Network:
    options = {"NUM_STREAMS": CORES, "INFERENCE_NUM_THREADS": CORES, "ENABLE_CPU_PINNING": False}
    options["INFERENCE_PRECISION_HINT"] = "bf16" if CPU_BF16 else "f32"  # type: ignore[assignment]
    compiled = _import_openvino().Core().compile_model(str(graph), "CPU", options)
    local = threading.local()

    def run(*inputs: Array) -> list[Array]:
        if not hasattr(local, "request"):
            local.request = compiled.create_infer_request()
        return list(local.request.infer(list(inputs)).values())

    return run
