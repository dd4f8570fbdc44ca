"""The networks that describe a photo and its regions, each from one pass over the photo."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import quote

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tagseg.backbones.dino import IMAGENET_MEAN, IMAGENET_STD, Dino, patch_features
from tagseg.backbones.engines import Network
from tagseg.backbones.runtime import Runtime, loaded_once, torch_network
from tagseg.backbones.scene import Encoder, Scene, by_shape, quantise
from tagseg.backbones.transformer import linear
from tagseg.backbones.vgg import vgg_layers
from tagseg.backbones.weights import VGG, anonymous
from tagseg.errors import TagsegError
from tagseg.types import Array, Arrays
from tagseg.weak.saliency import attention_map

VGG_STRIDE, VGG_WINDOW = 16, 7


class Backbone(Protocol):
    """Its methods take what `encoder` gives for one photo, whose `patches` are (rows, columns, channels)."""

    @property
    def encoder(self) -> Encoder: ...

    def saliency(self, features: Arrays) -> Array:
        """(rows, columns), higher on what stands out. It knows no class."""

    def regions(self, features: Arrays, cover: Array, runtime: Runtime) -> Array:
        """(regions, width) from (regions, rows, columns) pixel counts."""

    def photos(self, features: Arrays, kept: Array, runtime: Runtime) -> Array:
        """(views, width or more): the photo with only the (views, rows, columns) `kept` patches.

        The first `width` values mean what a region's do, so the two share one topic model.
        """


def backbone(name: str, patches: int) -> Backbone:
    """`dino`, `vgg16`, or the name of a timm model."""
    return DinoBackbone(Dino(patches=patches)) if name == "dino" else Classifier(name, patches)


@dataclass(frozen=True)
class DinoBackbone:
    """A region is the mean of its patches. A photo adds their extremes, which small objects reach, and its token."""

    encoder: Dino

    def saliency(self, features: Arrays) -> Array:
        return attention_map(features).numpy()

    def regions(self, features: Arrays, cover: Array, runtime: Runtime) -> Array:
        return _average(features, cover)

    def photos(self, features: Arrays, kept: Array, runtime: Runtime) -> Array:
        def smooth(x: Tensor) -> Tensor:
            return F.avg_pool2d(x, 3, 2, 1, count_include_pad=False).flatten(1)

        local = smooth(patch_features(features).permute(2, 0, 1)).T.numpy()
        shown = smooth(torch.from_numpy(kept).float()).numpy()
        views = (local[share == share.max()] for share in shown)
        rest = [np.concatenate([view.max(0), view.min(0), features["token"]]) for view in views]
        return np.concatenate([_average(features, kept), rest], 1)


@dataclass(frozen=True)
class Classifier:
    """An ImageNet network's last map. A VGG sends each region's part of it through fc6 and fc7; others average it."""

    name: str
    patches: int

    @property
    def encoder(self) -> Encoder:
        return self

    @property
    def key(self) -> str:
        return f"{VGG.key if self.name == 'vgg16' else quote(self.name, safe='')}-{self.patches}"

    def encode(self, scenes: Sequence[Scene]) -> list[Arrays]:
        runtime = scenes[0].runtime
        parts = _parts(self.name, runtime)
        sizes = [parts.size or [side * VGG_STRIDE for side in scene.grid(self.patches)] for scene in scenes]
        pixels = [scene.pixels(width, height) for scene, (height, width) in zip(scenes, sizes, strict=True)]
        maps = by_shape(parts.trunk, pixels, runtime.batch)
        return [dict(zip(("patches", "step"), quantise(x), strict=True)) for (x,) in maps]

    def saliency(self, features: Arrays) -> Array:
        return patch_features(features).norm(dim=2).numpy()

    def regions(self, features: Arrays, cover: Array, runtime: Runtime) -> Array:
        head = _parts(self.name, runtime).head
        if head is None:
            return _average(features, cover)
        patches, crops = patch_features(features), []
        for share in torch.from_numpy(cover / np.maximum(cover.max((1, 2), keepdims=True), 1)).float():
            rows, columns = torch.nonzero(share >= share.max() / 10, as_tuple=True)
            box = slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)
            crops.append(_window(patches[box] * share[box][..., None].sqrt()))
        return head(torch.stack(crops).numpy())[0]

    def photos(self, features: Arrays, kept: Array, runtime: Runtime) -> Array:
        head = _parts(self.name, runtime).head
        if head is None:
            return _average(features, kept)
        patches = patch_features(features)
        return head(torch.stack([_window(patches * view[..., None]) for view in torch.from_numpy(kept)]).numpy())[0]


def _average(features: Arrays, weights: Array) -> Array:
    weights = weights.reshape(len(weights), -1).astype(np.float32)
    return weights / np.maximum(weights.sum(1, keepdims=True), 1) @ patch_features(features).flatten(0, 1).numpy()


def _window(patches: Tensor) -> Tensor:
    """(channels, 7, 7), as fc6 takes it, from (rows, columns, channels)."""
    return F.adaptive_max_pool2d(patches[None].permute(0, 3, 1, 2), VGG_WINDOW)[0]


@dataclass(frozen=True)
class Parts:
    trunk: Network
    head: Network | None = None
    size: Sequence[int] | None = None
    """The height and width of the input, if the network has only one."""


class LastMap(nn.Module):
    """(batch, height, width, 3) RGB in 0..255 to the last (batch, rows, columns, channels) map."""

    mean: Tensor
    std: Tensor

    def __init__(self, body: nn.Module, mean: Array, std: Array) -> None:
        super().__init__()
        self.body = body
        self.register_buffer("mean", torch.tensor(mean).float())
        self.register_buffer("std", torch.tensor(std).float())

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        maps = self.body(((pixels - self.mean) / self.std).permute(0, 3, 1, 2))
        last = maps if isinstance(maps, Tensor) else maps[-1]
        return (last if getattr(self.body, "output_fmt", None) == "NHWC" else last.permute(0, 2, 3, 1),)


class FcLayers(nn.Module):
    """fc6 and fc7, held in the precision they run in: casting 120 million weights at each call would cost more."""

    def __init__(self, dtype: torch.dtype, *layers: nn.Conv2d) -> None:
        super().__init__()
        weights = (layer.state_dict() for layer in layers)
        self.layers = nn.ModuleList(linear(w["weight"].flatten(1).to(dtype), w["bias"].to(dtype)) for w in weights)

    def forward(self, x: Tensor) -> tuple[Tensor]:
        for layer in self.layers:
            x = layer(x.flatten(1)).relu()
        return (x,)


@loaded_once
def _parts(name: str, runtime: Runtime) -> Parts:
    if name == "vgg16":
        features, fc6, fc7 = vgg_layers()
        trunk = LastMap(features[:-1], np.array(IMAGENET_MEAN), np.array(IMAGENET_STD))
        return Parts(torch_network(trunk, runtime), torch_network(FcLayers(runtime.precision, fc6, fc7), runtime))
    try:
        import timm
    except (ImportError, RuntimeError) as error:  # A torchvision built for another torch raises the latter.
        raise TagsegError(
            f"The backbone {name!r} is neither dino nor vgg16, so it needs timm, which cannot be imported ({error}). "
            "Install tagseg with its timm extra: pip install '.[timm]'."
        ) from error
    model_name = name.removeprefix("timm/")
    is_vgg = model_name.startswith("vgg")
    try:
        with anonymous():
            model = timm.create_model(model_name, pretrained=True, **({} if is_vgg else {"features_only": True}))
    except Exception as error:  # timm passes on the errors of the hub's client, and of its HTTP library.
        raise TagsegError(
            f"timm cannot load the backbone {name!r} ({error}). Check the connection, and choose dino, vgg16 or a "
            "name from timm.list_pretrained()."
        ) from error
    config = model.pretrained_cfg
    trunk = LastMap(model.features[:-1] if is_vgg else model, *(np.array(config[k]) * 255 for k in ("mean", "std")))
    if is_vgg:
        head = FcLayers(runtime.precision, model.pre_logits.fc1, model.pre_logits.fc2)
        return Parts(torch_network(trunk, runtime), torch_network(head, runtime))
    return Parts(torch_network(trunk, runtime), size=config["input_size"][1:])
