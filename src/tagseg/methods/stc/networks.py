"""The two segmentation networks: DINOv2 with its early blocks frozen, and the paper's DeepLab LargeFOV."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from tagseg.backbones import portable, resnet, vgg
from tagseg.backbones.dino import (
    EXTRA_TOKENS,
    IMAGENET_MEAN,
    IMAGENET_STD,
    PATCH,
    Dino,
    DinoNetwork,
    compile_dino,
    stored_positions,
)
from tagseg.backbones.engines import Network
from tagseg.backbones.runtime import Runtime, loaded_once
from tagseg.backbones.scene import Scene, by_shape, encode, quantise
from tagseg.backbones.weights import DINO
from tagseg.types import Array, Arrays

ENCODER = Dino()
"""What saliency, tag evidence and the classifier's start are computed from."""
HIDDEN = 256
LONGEST = 4
"""A photo is squeezed so that its long side is at most this many times its short one."""


def scaled_size(scene: Scene, side: int) -> tuple[int, int]:
    """The width and height at which the photo's short side is `side`."""
    width, height = (min(round(length * side / min(scene.size)), LONGEST * side) for length in scene.size)
    return width, height


class Dcnn(nn.Module):
    """The paper's f(·), less its frozen layers: every parameter here is trained and saved.

    `forward` takes what `prepare` made and the height and width of the pixels that it came from. It gives
    (batch, labels, rows, columns) logits.
    """

    classifier: nn.Sequential
    """The layers that are not pretrained."""
    stride: int
    """Pixels for each cell of the logits."""

    def prepare(self, pixels: Array, runtime: Runtime) -> Tensor:
        """The frozen layers: what `forward` takes, from (batch, height, width, 3) uint8 RGB. Threads may share it."""
        raise NotImplementedError

    def prepare_photos(self, scenes: Sequence[Scene]) -> list[tuple[Tensor, tuple[int, int]]]:
        """The arguments of `forward` for each whole photo, as a batch of one."""
        raise NotImplementedError

    def frozen_layers(self) -> nn.Module:
        """`prepare_photos` for one (height, width, 3) photo, as a module that exports to ONNX."""
        raise NotImplementedError

    def posteriors(self, scenes: Sequence[Scene]) -> list[Tensor]:
        """Eq. 1: (labels, rows, columns) log probabilities for each whole photo."""
        if not scenes:
            return []
        inputs, runtime = self.prepare_photos(scenes), scenes[0].runtime
        logits = runtime.infer(lambda: [self(x.to(runtime.device), size)[0].float().cpu() for x, size in inputs])
        return [own.contiguous().log_softmax(0) for own in logits]


class EarlyBlocks(nn.Module):
    """DINOv2 from pixels up to a block."""

    def __init__(self, blocks: int) -> None:
        super().__init__()
        self.dino = DinoNetwork(ENCODER.size)
        del self.dino.blocks[blocks:]

    def forward(self, pixels: Tensor, position_embedding: Tensor) -> tuple[Tensor]:
        x = self.dino.embed(pixels, position_embedding)
        for block in self.dino.blocks:
            x = block(x)
        return (x,)


@loaded_once
def _early_blocks(blocks: int, runtime: Runtime) -> Network:
    return compile_dino(f"{DINO[ENCODER.size].key}-first-{blocks}", lambda: EarlyBlocks(blocks), ENCODER.size, runtime)


@dataclass(frozen=True)
class FrozenTokens:
    """The frozen blocks as an encoder: all stages mask whole photos from the same cached tokens."""

    blocks: int

    @property
    def key(self) -> str:
        return f"{ENCODER.key}-first-{self.blocks}"

    def encode(self, scenes: Sequence[Scene]) -> list[Arrays]:
        grids = [scene.grid(ENCODER.patches) for scene in scenes]
        inputs = [scene.pixels(w * PATCH, h * PATCH) for scene, (h, w) in zip(scenes, grids, strict=True)]
        runtime, results = scenes[0].runtime, []
        for (tokens,) in by_shape(_early_blocks(self.blocks, runtime), inputs, runtime.batch):
            # The registers are far larger than the patches, and would leave them few of the 255 levels.
            patches, step = quantise(tokens[EXTRA_TOKENS:])
            results.append({"extra": tokens[:EXTRA_TOKENS].copy(), "patches": patches, "step": step})
        return results


class DinoDcnn(Dcnn):
    """DINOv2's last blocks and a two-layer classifier for each patch."""

    stride = PATCH

    def __init__(self, labels: int, frozen: int) -> None:
        super().__init__()
        dino = DinoNetwork(ENCODER.size)
        self.trunk, self.blocks, self.norm = FrozenTokens(frozen), deepcopy(dino.blocks[frozen:]), dino.norm
        self.classifier = nn.Sequential(nn.Linear(len(dino.norm.weight), HIDDEN), nn.GELU(), nn.Linear(HIDDEN, labels))

    def forward(self, tokens: Tensor, size: tuple[int, int]) -> Tensor:
        for block in self.blocks:
            tokens = block(tokens)
        logits = self.classifier(self.norm(tokens[:, EXTRA_TOKENS:]))
        return logits.transpose(1, 2).reshape(logits.shape[0], -1, size[0] // PATCH, size[1] // PATCH)

    def prepare(self, pixels: Array, runtime: Runtime) -> Tensor:
        return torch.tensor(_early_blocks(self.trunk.blocks, runtime)(pixels)[0])

    def prepare_photos(self, scenes: Sequence[Scene]) -> list[tuple[Tensor, tuple[int, int]]]:
        tokens = (np.concatenate([f["extra"], f["patches"] * f["step"]]) for f in encode(scenes, self.trunk))
        grids = (scene.grid(ENCODER.patches) for scene in scenes)
        return [(torch.from_numpy(x)[None], (h * PATCH, w * PATCH)) for x, (h, w) in zip(tokens, grids, strict=True)]

    def frozen_layers(self) -> nn.Module:
        return _Tokens(self.trunk.blocks)


class _Tokens(nn.Module):
    def __init__(self, blocks: int) -> None:
        super().__init__()
        self.early, self.stored = EarlyBlocks(blocks), nn.Buffer(stored_positions(ENCODER.size).contiguous())

    def forward(self, photo: Tensor) -> tuple[Tensor, tuple[int, ...]]:
        grid = portable.grid(photo, ENCODER.patches)
        pixels = portable.pixels(photo, grid, PATCH)
        return self.early(pixels[None], portable.positions(self.stored, grid))[0], pixels.shape[:2]


class LargeFov(Dcnn):
    """DeepLab LargeFOV (Chen et al., 2015), on VGG-16 or on ResNet-18."""

    def __init__(self, labels: int, side: int, *, light: bool = False) -> None:
        super().__init__()
        features, self.stride = (_resnet_features(), 16) if light else (_vgg_features(), 8)
        self.features, self.side = features, side
        self.mean, self.deviation = (
            nn.Buffer(torch.tensor(x), persistent=False) for x in (IMAGENET_MEAN, IMAGENET_STD)
        )
        width = next(layer.out_channels for layer in reversed(features) if isinstance(layer, nn.Conv2d))
        last = nn.Conv2d(width, labels, 1)
        for parameter, deviation in zip(last.parameters(), (0.01, 0), strict=True):
            nn.init.normal_(parameter, std=deviation)
        self.classifier = nn.Sequential(last)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, pixels: Tensor, size: tuple[int, int]) -> Tensor:
        return self.classifier(self.features(((pixels - self.mean) / self.deviation).permute(0, 3, 1, 2)))

    def prepare(self, pixels: Array, runtime: Runtime) -> Tensor:
        return torch.tensor(pixels)

    def prepare_photos(self, scenes: Sequence[Scene]) -> list[tuple[Tensor, tuple[int, int]]]:
        photos = (scene.pixels(*scaled_size(scene, self.side)) for scene in scenes)
        return [(torch.tensor(pixels[None]), pixels.shape[:2]) for pixels in photos]

    def frozen_layers(self) -> nn.Module:
        return _Scaled(self.side)


class _Scaled(nn.Module):
    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side

    def forward(self, photo: Tensor) -> tuple[Tensor, tuple[int, ...]]:
        size = portable.sides(photo)
        scaled = (size * self.side / size.min()).clamp(max=LONGEST * self.side)
        pixels = portable.pixels(photo, portable.rounded(scaled))
        return pixels[None], pixels.shape[:2]


def _vgg_features() -> nn.Sequential:
    """The paper's: VGG-16 at stride 8, with a thinned 3 × 3 fc6 of dilation 12."""
    features, fc6, fc7 = vgg.vgg_layers()
    poolings = 0
    for index, layer in enumerate(features):
        if isinstance(layer, nn.MaxPool2d):
            poolings += 1
            features[index] = nn.MaxPool2d(3, 2 if poolings <= 3 else 1, 1)
        elif isinstance(layer, nn.Conv2d) and poolings == 4:
            layer.dilation = layer.padding = (2, 2)
    features.append(nn.AvgPool2d(3, 1, 1))
    for thin in (_thinned(fc6, np.s_[::4, :, ::3, ::3], 12), _thinned(fc7, np.s_[::4, ::4], 1)):
        features.extend([thin, nn.ReLU(inplace=True), nn.Dropout()])
    return features


def _resnet_features() -> nn.Sequential:
    """ResNet-18 at stride 16. It has no fc6 to start from, so that layer starts by passing on its middle cell."""
    fc6 = nn.Conv2d(resnet.WIDTH, resnet.WIDTH, 3, padding=4, dilation=4, bias=False)
    nn.init.dirac_(fc6.weight)
    return resnet.resnet_layers().extend([fc6, nn.ReLU(), nn.Dropout()])


def _thinned(layer: nn.Conv2d, keep: tuple[slice, ...], dilation: int) -> nn.Conv2d:
    """The layer with only some of its weights, which grow so that its output keeps about the same spread."""
    weight = layer.weight.detach()[keep]
    outputs, inputs, taps, _ = weight.shape
    thin = nn.Conv2d(inputs, outputs, taps, padding=taps // 2 * dilation, dilation=dilation, device="meta")
    thin.weight = nn.Parameter(weight * (layer.weight[0].numel() / weight[0].numel()) ** 0.5)
    thin.bias = nn.Parameter(cast(Tensor, layer.bias).detach()[keep[0]].clone())
    return thin
