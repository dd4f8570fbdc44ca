"""Drawing things smaller than a patch, from the pixels round the head's evidence."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tagseg.backbones.dino import PATCH
from tagseg.backbones.runtime import Runtime
from tagseg.learning.trainer import train
from tagseg.ops.resize import resize

WIDTH = 16
CROP = 4
"""Patches a side."""
CROPS_A_PHOTO = 4
BATCH = 16


class Detail(nn.Module):
    """A small convolutional network with one output for each small class."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.look = nn.Conv2d(3, WIDTH, 4, 2, 1)
        self.hear = nn.Conv2d(classes, WIDTH, 1, bias=False)
        self.layers = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, 3, 1, reach, reach) for reach in (1, 2, 4))
        self.draw = nn.Conv2d(WIDTH, classes, 1)

    def forward(self, contrast: Tensor, probabilities: Tensor) -> Tensor:
        """Logits at half the size of (batch, 3, height, width) `contrast`, from (batch, classes, ·, ·) at that size."""
        x = self.look(contrast) + self.hear(4 * probabilities)
        for layer in self.layers:
            x = x + layer(F.relu(x))
        return self.draw(F.relu(x)).float() + (probabilities + 1e-4).log()


def prepare(pixels: Tensor, probabilities: Tensor) -> tuple[Tensor, Tensor]:
    """`Detail`'s inputs from (14 rows, 14 columns, 3) RGB and (classes, rows, columns) probabilities.

    The pixels become departures from their surroundings, so that exposure does not matter.
    """
    x = pixels.permute(2, 0, 1)[None].float()
    around = F.avg_pool2d(F.avg_pool2d(x, PATCH), 3, 1, 1, count_include_pad=False)
    around = F.interpolate(around, scale_factor=float(PATCH), mode="bilinear")
    contrast = 4 * (x - around) / (around.mean(1, keepdim=True) + 16)
    return contrast.tanh()[0] * 2, F.interpolate(probabilities[None], scale_factor=PATCH / 2, mode="bilinear")[0]


def crops(pixels: Tensor, probabilities: Tensor, outlines: Sequence[Tensor | None]) -> list[tuple[Tensor, ...]]:
    """Examples for `fit_detail` from where the head sees something. `outlines` has logits for the classes present."""
    contrast, heard = prepare(pixels, probabilities)
    side, (height, width) = CROP * PATCH // 2, heard.shape[1:]
    known = torch.tensor([outline is not None for outline in outlines])
    if min(height, width) < side or not known.any():
        return []
    truth = torch.stack(
        [torch.zeros_like(heard[0]) if o is None else resize(o[None], (height, width))[0].sigmoid() for o in outlines]
    )
    examples: list[tuple[Tensor, ...]] = []
    for place in torch.multinomial((heard + truth)[known].amax(0).flatten() ** 2 + 1e-9, CROPS_A_PHOTO).tolist():
        top, left = (
            min(max(at - side // 2, 0), end - side) for at, end in ((place // width, height), (place % width, width))
        )
        near = slice(None), slice(top, top + side), slice(left, left + side)
        seen = contrast[:, 2 * top : 2 * (top + side), 2 * left : 2 * (left + side)]
        examples.append((seen.half(), heard[near].half(), truth[near].half()))
    return examples


def fit_detail(examples: Sequence[tuple[Tensor, ...]], steps: int, runtime: Runtime) -> Detail:
    parts = [torch.stack(part) for part in zip(*examples, strict=True)]
    network = Detail(parts[1].shape[1])
    turns: list[Callable[[Tensor], Tensor]] = [lambda x: x.flip(2), lambda x: x.flip(3), lambda x: x.transpose(2, 3)]

    def loss() -> Tensor:
        rows = torch.randint(len(examples), (BATCH,))
        batch = [part[rows].float() for part in parts]
        for turn in turns:
            if torch.rand(()) < 0.5:
                batch = [turn(x) for x in batch]
        return F.binary_cross_entropy_with_logits(network(*batch[:2]), batch[2], pos_weight=torch.tensor(1.5))

    train(network, loss, runtime=runtime, steps=steps, what="Learning details", rate=1e-2)
    return network.requires_grad_(False)
