"""ResNet-18, pretrained on ImageNet, at stride 16."""

from collections.abc import Callable

import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor, nn

from tagseg.backbones.weights import RESNET

WIDTH = 512
GROUPS = (1, 1), (2, 1), (2, 1), (1, 2)
"""The stride and dilation of each pair of blocks. The last is dilated where the classifier had a stride."""


class _Convolution(nn.Module):
    """With its batch norm, whose statistics stay ImageNet's: a few crops would estimate them badly."""

    def __init__(self, read: Callable[[str], Tensor], name: str, norm: str, stride: int, dilation: int) -> None:
        super().__init__()
        self.weight, self.gain, self.bias = (
            nn.Parameter(read(key)) for key in (f"{name}.weight", f"{norm}.weight", f"{norm}.bias")
        )
        self.mean, self.variance = (nn.Buffer(read(f"{norm}.running_{part}")) for part in ("mean", "var"))
        self.stride, self.dilation = stride, dilation

    def forward(self, x: Tensor) -> Tensor:
        x = F.conv2d(x, self.weight, None, self.stride, self.weight.shape[2] // 2 * self.dilation, self.dilation)
        return F.batch_norm(x, self.mean, self.variance, self.gain, self.bias)


class _Block(nn.Module):
    def __init__(self, read: Callable[[str], Tensor], at: str, stride: int, dilations: tuple[int, int]) -> None:
        super().__init__()
        self.first = _Convolution(read, f"{at}.conv1", f"{at}.bn1", stride, dilations[0])
        self.second = _Convolution(read, f"{at}.conv2", f"{at}.bn2", 1, dilations[1])
        outputs, inputs = self.first.weight.shape[:2]
        self.shortcut = (
            nn.Identity()
            if inputs == outputs
            else _Convolution(read, f"{at}.downsample.0", f"{at}.downsample.1", stride, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.second(F.relu(self.first(x))) + self.shortcut(x))


def resnet_layers() -> nn.Sequential:
    """A fresh, trainable copy. It takes RGB less ImageNet's mean, over its deviation."""
    read = safe_open(RESNET.file(), "pt").get_tensor
    layers = nn.Sequential(_Convolution(read, "conv1", "bn1", 2, 1), nn.MaxPool2d(3, 2, 1), nn.ReLU())
    for number, (stride, dilation) in enumerate(GROUPS, 1):
        layers.append(_Block(read, f"layer{number}.0", stride, (1, dilation)))
        layers.append(_Block(read, f"layer{number}.1", 1, (dilation, dilation)))
    return layers
