"""SigLIP 2: photos, parts of photos and class names in one space."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor, nn

from tagseg.backbones.engines import Network
from tagseg.backbones.runtime import Runtime, compile_network, loaded_once
from tagseg.backbones.scene import Scene, quantise
from tagseg.backbones.transformer import HEAD_WIDTH, Block, layer_norm, linear, stacked
from tagseg.backbones.weights import SIGLIP
from tagseg.parallel.threads import thread_pool
from tagseg.types import Arrays

SIDE, PATCH, WIDTH, DEPTH, TEXT_LENGTH = 14, 16, 768, 12, 64
PROMPTS = "a photo of a {}.", "{}"


def _read(name: str) -> Tensor:
    """A copy, so that the 1.5 GB file does not stay mapped."""
    return safe_open(SIGLIP.file(), "pt").get_tensor(name).clone()


def _block(read: Callable[[str], Tensor], at: str) -> Block:
    return Block(
        norms=(layer_norm(read, f"{at}.layer_norm1"), layer_norm(read, f"{at}.layer_norm2")),
        qkv=stacked(read, *(f"{at}.self_attn.{part}_proj" for part in "qkv")),
        out=stacked(read, f"{at}.self_attn.out_proj"),
        up=stacked(read, f"{at}.mlp.fc1"),
        down=stacked(read, f"{at}.mlp.fc2"),
        gelu="tanh",
    )


class _Vision(nn.Module):
    """The vision tower. Each patch also goes alone through the value path of its pooling head."""

    def __init__(self) -> None:
        super().__init__()
        at = "vision_model"
        weight = _read(f"{at}.embeddings.patch_embedding.weight").permute(0, 2, 3, 1).flatten(1)
        self.project = linear(weight, _read(f"{at}.embeddings.patch_embedding.bias"))
        self.position_embedding = nn.Parameter(_read(f"{at}.embeddings.position_embedding.weight"))
        blocks = (_block(_read, f"{at}.encoder.layers.{index}") for index in range(DEPTH))
        self.tower = nn.Sequential(*blocks, layer_norm(_read, f"{at}.post_layernorm"))
        weights, biases = (_read(f"{at}.head.attention.in_proj_{part}").chunk(3) for part in ("weight", "bias"))
        probe = F.linear(_read(f"{at}.head.probe")[0, 0], weights[0], biases[0]) / HEAD_WIDTH**0.5
        folded = (probe[:, None] * weights[1]).unflatten(0, (-1, HEAD_WIDTH)).sum(1)
        self.attend = linear(folded, torch.zeros(len(folded)))  # The key's bias cancels in the softmax.
        self.value = linear(weights[2], biases[2])
        self.out = stacked(_read, f"{at}.head.attention.out_proj")
        up, down = stacked(_read, f"{at}.head.mlp.fc1"), stacked(_read, f"{at}.head.mlp.fc2")
        self.mlp = nn.Sequential(layer_norm(_read, f"{at}.head.layernorm"), up, nn.GELU("tanh"), down)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        x = (pixels.float() / 127.5 - 1).reshape(-1, SIDE, PATCH, SIDE, PATCH * 3).transpose(2, 3)
        x = self.tower(self.project(x.reshape(-1, SIDE * SIDE, PATCH * PATCH * 3)) + self.position_embedding)
        values = self.value(x)
        pooled = (self.attend(x).softmax(1)[..., None] * values.unflatten(-1, (-1, HEAD_WIDTH))).sum(1)
        x = self.out(torch.cat([pooled.flatten(1)[:, None], values], 1))
        x = F.normalize(x + self.mlp(x), dim=-1)
        return x[:, 1:], x[:, 0]


@loaded_once
def _network(runtime: Runtime) -> Network:
    example = {"pixels": torch.zeros(1, SIDE * PATCH, SIDE * PATCH, 3, dtype=torch.uint8)}
    return compile_network(f"{SIGLIP.key}-2", _Vision, example, {}, runtime, blocks="tower")


@dataclass(frozen=True)
class Siglip:
    """Unit vectors to compare with names: `patches` (14, 14, 768) int8 with `step`, and `whole` (768,)."""

    @property
    def key(self) -> str:
        return SIGLIP.key

    def encode(self, scenes: Sequence[Scene]) -> list[Arrays]:
        pixels = np.stack([scene.pixels(SIDE * PATCH, SIDE * PATCH) for scene in scenes])
        patches, wholes = _network(scenes[0].runtime)(pixels)
        return [
            dict(zip(("patches", "step"), quantise(own.reshape(SIDE, SIDE, -1)), strict=True), whole=whole.copy())
            for own, whole in zip(patches, wholes, strict=True)
        ]


@torch.no_grad()
def embed_names(names: Sequence[str], runtime: Runtime) -> Tensor:
    """(names, 768) unit vectors. One block is in memory at a time, and only the rows of the vocabulary in use."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(SIGLIP.file("tokenizer.json")))
    tokenizer.enable_truncation(TEXT_LENGTH)
    tokenizer.enable_padding(length=TEXT_LENGTH, pad_id=0)
    words = [re.sub(r"[\s_]+", " ", name).lower() for name in names]
    ids = torch.tensor([tokenizer.encode(prompt.format(word)).ids for word in words for prompt in PROMPTS])
    used, where = ids.unique(return_inverse=True)
    vocabulary = safe_open(SIGLIP.file(), "pt").get_slice("text_model.embeddings.token_embedding.weight")
    x = torch.cat([vocabulary[k : k + 1] for k in used.tolist()])[where]
    x = (x + _read("text_model.embeddings.position_embedding.weight")).to(runtime.device)
    with thread_pool() as pool:
        for index in range(DEPTH):
            block = _block(_read, f"text_model.encoder.layers.{index}").to(runtime.device)
            x = torch.cat(list(pool.map(runtime.infer, [partial(block, chunk) for chunk in x.split(8)])))
    x = stacked(_read, "text_model.head")(layer_norm(_read, "text_model.final_layer_norm")(x[:, -1].float().cpu()))
    return F.normalize(F.normalize(x, dim=1).unflatten(0, (len(names), -1)).mean(1), dim=1)
