"""The pre-norm transformer block that DINOv2 and both SigLIP towers are made of."""

from collections.abc import Callable
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

HEAD_WIDTH = 64


def linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    """A layer round these tensors, with no random initialisation to pay for."""
    layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    layer.weight, layer.bias = nn.Parameter(weight), nn.Parameter(bias)
    return layer


def layer_norm(read: Callable[[str], Tensor], name: str) -> nn.LayerNorm:
    """The norm stored under `name`."""
    norm = nn.LayerNorm(len(read(f"{name}.weight")), eps=1e-6)
    norm.load_state_dict({part: read(f"{name}.{part}") for part in ("weight", "bias")})
    return norm


def stacked(read: Callable[[str], Tensor], *names: str, scale: Tensor | None = None) -> nn.Linear:
    """The stored layers `names` side by side as one, with its outputs multiplied by `scale`."""
    weight, bias = (torch.cat([read(f"{name}.{part}") for name in names]) for part in ("weight", "bias"))
    return linear(weight, bias) if scale is None else linear(weight * scale[:, None], bias * scale)


class Block(nn.Module):
    """Self-attention, then an MLP, over (batch, tokens, width)."""

    def __init__(
        self,
        *,
        norms: tuple[nn.LayerNorm, nn.LayerNorm],
        qkv: nn.Linear,
        out: nn.Linear,
        up: nn.Linear,
        down: nn.Linear,
        gelu: Literal["none", "tanh"],
    ) -> None:
        super().__init__()
        self.norm1, self.norm2 = norms
        self.qkv, self.out = qkv, out
        self.mlp = nn.Sequential(up, nn.GELU(gelu), down)

    def heads(self, x: Tensor) -> tuple[Tensor, ...]:
        """Queries, keys and values, each (batch, heads, tokens, 64)."""
        shape = 3, self.out.in_features // HEAD_WIDTH, HEAD_WIDTH
        return self.qkv(self.norm1(x)).unflatten(-1, shape).permute(2, 0, 3, 1, 4).unbind(0)

    def finish(self, x: Tensor, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        x = x + self.out(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
        return x + self.mlp(self.norm2(x))

    def forward(self, x: Tensor) -> Tensor:
        return self.finish(x, *self.heads(x))
