"""Writing a module as an ONNX graph.

While `torch.export` works, it changes `nn.Module` and torch's flags for every thread. So it gets a process of its own.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import torch
from torch import Tensor, nn

from tagseg.errors import TagsegError


def to_onnx(
    module: nn.Module,
    path: Path,
    example: Mapping[str, Tensor],
    free_axes: Mapping[str, Sequence[int]],
    **options: Any,
) -> None:
    """Export a module that can be pickled, on the named inputs. `free_axes` lists their axes that take any size.

    `options` go to `torch.onnx.export`.
    """
    axes = [free_axes.get(name, ()) for name in example]
    options |= {"input_names": list(example)}
    with TemporaryFile() as job:
        torch.save((module, path, tuple(example.values()), axes, options), job)
        job.seek(0)
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        done = subprocess.run([sys.executable, "-P", "-m", __name__], stdin=job, capture_output=True, env=environment)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise TagsegError(
            f"torch {torch.__version__} could not write an ONNX graph in {path.parent} (status {done.returncode}). "
            f"Check that there is free memory and disk space. It last said: {said[-600:]}"
        )


def _export(
    module: nn.Module, path: Path, inputs: tuple[Tensor, ...], axes: Sequence[Sequence[int]], options: dict[str, Any]
) -> None:
    from onnx_ir.passes import common

    # To choose one of these for a convolution, torch 2.11 asks for sizes that only the photo decides.
    torch.backends.mkldnn.set_flags(False)
    torch.backends.nnpack.set_flags(False)
    program = torch.onnx.export(
        module.eval().requires_grad_(False),
        inputs,
        dynamic_shapes=[dict.fromkeys(own, torch.export.Dim.DYNAMIC) for own in axes],
        dynamo=True,
        **options,
    )
    assert program is not None
    common.RemoveUnusedNodesPass()(program.model)
    common.ClearMetadataAndDocStringPass()(program.model)  # Each node has a stack trace, with the user's paths.
    program.save(path, external_data=False)


if __name__ == "__main__":
    gc.disable()  # The process is short, and makes millions of objects.
    _export(*torch.load(sys.stdin.buffer, weights_only=False))
    os._exit(0)  # Nor are they worth freeing.
