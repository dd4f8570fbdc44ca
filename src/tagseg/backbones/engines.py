"""The libraries that run a graph on a CPU, with their usage reports off. Each call takes one core."""

import os
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

import torch

from tagseg.parallel.threads import CORES, once
from tagseg.types import Array

Network: TypeAlias = Callable[..., list[Array]]
"""Arrays in, float32 arrays out. Safe to call from several threads."""


def openvino_network(graph: Path, precision: torch.dtype) -> Network:
    """For floats."""
    options = {
        "NUM_STREAMS": CORES,
        "INFERENCE_NUM_THREADS": CORES,
        "ENABLE_CPU_PINNING": False,
        "INFERENCE_PRECISION_HINT": "bf16" if precision == torch.bfloat16 else "f32",
    }
    compiled, local = _openvino().Core().compile_model(str(graph), "CPU", options), threading.local()

    def run(*inputs: Array) -> list[Array]:
        if not hasattr(local, "request"):
            local.request = compiled.create_infer_request()
        return list(local.request.infer(list(inputs)).values())

    return run


def onnxruntime_network(graph: Path) -> Network:
    """For integers, which OpenVINO multiplies no faster than floats with AVX2."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read once, at the import.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True)))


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
