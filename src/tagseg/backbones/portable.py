"""What `Scene` and Pillow do for a photo, as operations that trace to ONNX for photos of any size."""

from typing import Any

import torch
from torch import Tensor, nn

from tagseg.backbones.dino import stored_positions


def sides(photo: Tensor) -> Tensor:
    """(2,) the height and width. Unlike `shape`, it is a tensor whether or not it is being traced."""
    return torch._shape_as_tensor(photo)[:2]


def grid(photo: Tensor, cells: int | Tensor) -> Tensor:
    """(2,) `Scene.grid` for a (height, width, 3) photo."""
    size = sides(photo).double()
    return (cells * size / size.flip(0)).sqrt().round().long().clamp(min=1).minimum(torch.as_tensor(cells))


def pixels(photo: Tensor, size: Tensor) -> Tensor:
    """`Scene.pixels` at a (2,) height and width, as floats."""
    return _Bicubic.apply(photo.permute(2, 0, 1)[None].float(), size)[0].permute(1, 2, 0).round().clamp(0, 255)


def enlarged(maps: Tensor, size: Tensor) -> Tensor:
    """(maps, rows, columns) at a (2,) height and width, bilinearly."""
    traced: Any = size.unbind()  # Python's numbers would become constants of the graph.
    return nn.functional.interpolate(maps[None], traced, mode="bilinear")[0]


class PositionEmbedding(nn.Module):
    """DINOv2's `positions`, for a (2,) grid."""

    def __init__(self, size: str) -> None:
        super().__init__()
        self.stored = nn.Buffer(stored_positions(size).contiguous())

    def forward(self, grid: Tensor) -> Tensor:
        return _Bicubic.apply(self.stored, grid).flatten(2).transpose(1, 2)


class _Bicubic(torch.autograd.Function):
    """Pillow's bicubic filter on (batch, channels, height, width). ONNX has it, but torch's exporter does not know."""

    @staticmethod
    def forward(_: Any, x: Tensor, size: Tensor) -> Tensor:
        return nn.functional.interpolate(x, size.tolist(), mode="bicubic", antialias=True)

    @staticmethod
    def symbolic(graph: Any, x: Any, size: Any) -> Any:
        unused = graph.op("prim::Constant").setType(torch.OptionalType.ofTensor())
        kept = graph.op("Gather", graph.op("Shape", x), graph.op("Constant", value_t=torch.tensor([0, 1])))
        shape = graph.op("Concat", kept, size, axis_i=0)
        options = {"mode_s": "cubic", "cubic_coeff_a_f": -0.5, "antialias_i": 1, "exclude_outside_i": 1}
        return graph.op("Resize", x, unused, unused, shape, **options).setType(x.type().with_sizes([None] * 4))
