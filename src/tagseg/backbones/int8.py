"""Rewriting a graph so that ONNX Runtime multiplies its linear layers in 8-bit integers. It needs no calibration.

A few channels of a transformer's tokens are far larger than the rest, and would leave those few of the 255 levels. So
inputs and weights are both turned by a Hadamard matrix, which spreads each channel over its group and leaves their
product as it was (Ashkboos et al., 2024, QuaRot). Each token then gets a step of its own.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from onnxscript import rewriter
from scipy.linalg import hadamard

from tagseg.types import Array

GROUP = 16
TURN = hadamard(GROUP).astype(np.float32) / GROUP**0.5
LEVELS = 127
"""On each side of zero."""


def to_int8(graph: Path, path: Path, module: str) -> None:
    """Read what `to_onnx` wrote without optimising it, and rewrite the layers in submodules of this name."""

    def fits(_: object, x: ir.Value, weight: ir.Value) -> bool:
        stored = weight.const_value
        return stored is not None and module in str(weight.name).split(".") and stored.numpy().shape[1] % GROUP == 0

    ir.save(rewriter.rewrite(ir.load(graph), [rewriter.pattern.RewriteRule(_linear, _in_integers, fits)]), path)


def round_weights(weight: Array) -> tuple[Array, Array]:
    """(outputs, inputs) floats as int8, and (outputs,) steps.

    AVX2 adds each pair of neighbouring products in 16 bits. So each pair of weights must fit a byte too.
    """
    pairs = weight[:, ::2] + weight[:, 1::2]
    step = np.abs(np.hstack([weight, pairs])).max(1) / LEVELS + np.float32(1e-20)
    return np.rint(weight / step[:, None]).astype(np.int8), step


def _linear(op: Any, x: ir.Value, weight: ir.Value) -> Any:
    return op.MatMul(x, op.Transpose(weight))


def _in_integers(op: Any, x: ir.Value, weight: ir.Value) -> Any:
    def constant(value: Any) -> Any:
        return op.Constant(value=ir.tensor(np.asarray(value)))

    assert weight.const_value is not None
    floats = weight.const_value.numpy()
    rounded, steps = round_weights((floats.reshape(-1, GROUP) @ TURN).reshape(floats.shape))
    x = op.Reshape(op.MatMul(op.Reshape(x, constant([-1, GROUP])), constant(TURN)), op.Shape(x))
    peak = op.Max(op.ReduceMax(op.Abs(x), constant([-1])), constant(np.float32(1e-20)))
    step, zero = constant(np.float32(1 / LEVELS)), constant(np.uint8(LEVELS + 1))
    operands = op.QuantizeLinear(op.Div(x, peak), step, zero), constant(rounded.T.copy()), step, constant(steps), zero
    return op.Mul(op.MatMulIntegerToFloat(*operands, _domain="com.microsoft"), peak)
