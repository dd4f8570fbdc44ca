"""VGG-16, pretrained on ImageNet."""

from typing import NamedTuple

from safetensors import safe_open
from torch import nn

from tagseg.backbones.weights import VGG

BLOCKS = (2, 2, 3, 3, 3)
"""Convolutions before each pooling."""


class VggLayers(NamedTuple):
    """They take RGB less ImageNet's mean, over its deviation. A ReLU belongs after fc6 and after fc7."""

    features: nn.Sequential
    """The 13 convolutions with their ReLUs and 5 poolings, numbered as in torchvision."""
    fc6: nn.Conv2d
    """7 × 7, from 512 to 4096 channels."""
    fc7: nn.Conv2d
    """1 × 1, from 4096 to 4096 channels."""


def vgg_layers() -> VggLayers:
    """A fresh, trainable copy of the pretrained layers."""
    read = safe_open(VGG.file(), "pt").get_tensor

    def convolution(name: str, padding: int) -> nn.Conv2d:
        weight = read(f"{name}.weight")
        layer = nn.Conv2d(weight.shape[1], weight.shape[0], weight.shape[2], padding=padding, device="meta")
        layer.weight, layer.bias = nn.Parameter(weight), nn.Parameter(read(f"{name}.bias"))
        return layer

    features = nn.Sequential()
    for depth in BLOCKS:
        for _ in range(depth):
            features.extend([convolution(f"features.{len(features)}", 1), nn.ReLU(inplace=True)])
        features.append(nn.MaxPool2d(2))
    return VggLayers(features, convolution("pre_logits.fc1", 0), convolution("pre_logits.fc2", 0))
