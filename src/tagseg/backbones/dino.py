"""DINOv2 with registers: patch features and the class token's attention."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor, nn

from tagseg.backbones.engines import Network
from tagseg.backbones.runtime import Runtime, compile_network, loaded_once
from tagseg.backbones.scene import Scene, by_shape, quantise
from tagseg.backbones.transformer import HEAD_WIDTH, Block, layer_norm, linear, stacked
from tagseg.backbones.weights import DINO
from tagseg.parallel.threads import once
from tagseg.types import Array, Arrays

PATCH = 14
EXTRA_TOKENS = 5
"""The class token and four registers come before the patches."""
MIDDLE = 6
"""After this many blocks a patch describes its own texture, and knows little of the rest of the photo."""
IMAGENET_MEAN, IMAGENET_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


class DinoNetwork(nn.Module):
    """The pretrained network, trainable like any other module."""

    mean: Tensor
    std: Tensor
    extra: Tensor

    def __init__(self, size: str) -> None:
        super().__init__()
        read = safe_open(DINO[size].file(), "pt").get_tensor
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN))
        self.register_buffer("std", torch.tensor(IMAGENET_STD))
        first = read("embeddings.cls_token") + read("embeddings.position_embeddings")[:, :1]
        self.register_buffer("extra", torch.cat([first, read("embeddings.register_tokens")], 1))
        name = "embeddings.patch_embeddings.projection"
        self.project = linear(read(f"{name}.weight").permute(0, 2, 3, 1).flatten(1), read(f"{name}.bias"))
        self.blocks = nn.ModuleList(
            Block(
                norms=(layer_norm(read, f"{at}.norm1"), layer_norm(read, f"{at}.norm2")),
                qkv=stacked(read, *(f"{at}.attention.attention.{part}" for part in ("query", "key", "value"))),
                out=stacked(read, f"{at}.attention.output.dense", scale=read(f"{at}.layer_scale1.lambda1")),
                up=stacked(read, f"{at}.mlp.fc1"),
                down=stacked(read, f"{at}.mlp.fc2", scale=read(f"{at}.layer_scale2.lambda1")),
                gelu="none",
            )
            for at in (f"encoder.layer.{index}" for index in range(12))
        )
        self.norm = layer_norm(read, "layernorm")

    def embed(self, pixels: Tensor, position_embedding: Tensor) -> Tensor:
        """(batch, 5 + patches, width) tokens from (batch, 14 rows, 14 columns, 3) RGB in 0..255 and `positions`."""
        x = (pixels.float() - self.mean) / self.std
        batch, height, width, _ = x.shape
        x = x.reshape(batch, height // PATCH, PATCH, width // PATCH, PATCH * 3).transpose(2, 3)
        x = self.project(x.reshape(batch, -1, PATCH * PATCH * 3)) + position_embedding
        return torch.cat([self.extra.expand(batch, -1, -1), x], 1)

    def forward(self, pixels: Tensor, position_embedding: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Patches (batch, patches, width), the class token, its attention (batch, patches, heads), middle patches."""
        x = self.embed(pixels, position_embedding)
        *blocks, last = self.blocks
        for block in blocks[:MIDDLE]:
            x = block(x)
        middle = F.layer_norm(x[:, EXTRA_TOKENS:], self.norm.normalized_shape)
        for block in blocks[MIDDLE:]:
            x = block(x)
        assert isinstance(last, Block)
        q, k, v = last.heads(x)
        attention = ((q[:, :, :1] * k[:, :, EXTRA_TOKENS:]).sum(-1) / HEAD_WIDTH**0.5).softmax(-1)
        x = self.norm(last.finish(x, q, k, v))
        return x[:, EXTRA_TOKENS:], x[:, 0], attention.transpose(1, 2), middle


@once
def stored_positions(size: str) -> Tensor:
    stored = safe_open(DINO[size].file(), "pt").get_tensor("embeddings.position_embeddings")[:, 1:]
    side = round(stored.shape[1] ** 0.5)
    return stored.reshape(1, side, side, -1).permute(0, 3, 1, 2)


@lru_cache(32)
def positions(size: str, rows: int, columns: int) -> Tensor:
    """(1, rows × columns, width) position embeddings for a grid of patches."""
    resized = F.interpolate(stored_positions(size), (rows, columns), mode="bicubic", antialias=True)
    return resized.flatten(2).transpose(1, 2).contiguous()


def compile_dino(key: str, build: Callable[[], nn.Module], size: str, runtime: Runtime) -> Network:
    """A module that takes `DinoNetwork`'s inputs, as a network that needs only the pixels."""
    example = {"pixels": torch.zeros(1, 2 * PATCH, 3 * PATCH, 3, dtype=torch.uint8), "positions": positions(size, 2, 3)}
    network = compile_network(key, build, example, {"pixels": (0, 1, 2), "positions": (1,)}, runtime, blocks="blocks")
    return lambda pixels: network(pixels, positions(size, pixels.shape[1] // PATCH, pixels.shape[2] // PATCH).numpy())


@loaded_once
def _network(size: str, runtime: Runtime) -> Network:
    return compile_dino(f"{DINO[size].key}-3", lambda: DinoNetwork(size), size, runtime)


def mirrored(network: Callable[[Tensor], Sequence[Tensor]], pixels: Tensor) -> list[Tensor]:
    """The means of `DinoNetwork`'s outputs for these pixels and for their mirror image."""
    grid = pixels.shape[1] // PATCH, pixels.shape[2] // PATCH

    def mean(both: Tensor) -> Tensor:
        plain, turned = both.chunk(2)
        return (plain + (turned.unflatten(1, grid).flip(2).flatten(1, 2) if both.ndim == 3 else turned)) / 2

    return list(map(mean, network(torch.cat([pixels, pixels.flip(2)]))))


def to_tiles(picture: Tensor, zoom: int) -> Tensor:
    """(height, width, channels) as (zoom², height / zoom, width / zoom, channels)."""
    height, width, channels = picture.shape
    tiles = picture.reshape(zoom, height // zoom, zoom, width // zoom, channels).transpose(1, 2)
    return tiles.reshape(zoom * zoom, height // zoom, width // zoom, channels)


def from_tiles(tiles: Tensor, zoom: int, rows: int, columns: int) -> Tensor:
    """(zoom², rows × columns, channels) as (zoom × rows, zoom × columns, channels)."""
    return tiles.reshape(zoom, zoom, rows, columns, -1).transpose(1, 2).reshape(zoom * rows, zoom * columns, -1)


@dataclass(frozen=True)
class Dino:
    """Encodes a photo at its own shape, as `zoom` × `zoom` tiles of about `patches` patches each.

    Features: `patches` (rows, columns, width) int8 with `step`, see `patch_features`; `token` (width,), the class
    token; `attention` (rows, columns, heads), its last attention, each head summing to 1 in each tile. With
    `middle`, also the patches after the middle block. With `mirror`, all are means with those of the mirror image.
    """

    size: str = "small"
    patches: int = 768
    zoom: int = 1
    middle: bool = False
    mirror: bool = False

    @property
    def key(self) -> str:
        extras = f"x{self.zoom}" * (self.zoom > 1) + "-middle" * self.middle + "-mirror" * self.mirror
        return f"{DINO[self.size].key}-{self.patches}{extras}"

    def encode(self, scenes: Sequence[Scene]) -> list[Arrays]:
        grids, side, count = [scene.grid(self.patches) for scene in scenes], PATCH * self.zoom, self.zoom**2
        pictures = (scene.pixels(w * side, h * side) for scene, (h, w) in zip(scenes, grids, strict=True))
        tiles = [tile for picture in pictures for tile in to_tiles(torch.from_numpy(picture), self.zoom).numpy()]
        runtime, results = scenes[0].runtime, []
        network = _network(self.size, runtime)

        def both_ways(pixels: Array) -> list[Array]:
            found = mirrored(lambda x: list(map(torch.tensor, network(x.numpy()))), torch.from_numpy(pixels))
            return [y.numpy() for y in found]

        outputs = by_shape(both_ways if self.mirror else network, tiles, runtime.batch)
        for index, grid in enumerate(grids):
            own = outputs[index * count : (index + 1) * count]
            patches, tokens, attention, middle = (torch.from_numpy(np.stack(part)) for part in zip(*own, strict=True))
            values, step = quantise(from_tiles(patches, self.zoom, *grid).numpy())
            attended = from_tiles(attention, self.zoom, *grid).contiguous().numpy()
            results.append({"patches": values, "step": step, "token": tokens.mean(0).numpy(), "attention": attended})
            if self.middle:
                values, step = quantise(from_tiles(middle, self.zoom, *grid).numpy())
                results[-1] |= {"middle": values, "middle_step": step}
        return results


def patch_features(features: Arrays) -> Tensor:
    """(rows, columns, width) float32."""
    return torch.from_numpy(features["patches"] * features["step"])


def middle_features(features: Arrays) -> Tensor:
    """The same from the middle block, or no values for each patch if those were not asked for."""
    if "middle" not in features:
        return torch.empty(*features["patches"].shape[:2], 0)
    return torch.from_numpy(features["middle"] * features["middle_step"])
