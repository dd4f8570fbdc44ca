"""How a model of format 1 draws its pixels: PAMR, and a small network for the classes that it took for small."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tagseg.backbones.dino import PATCH
from tagseg.methods.fused.painter import LIVE, live_labels
from tagseg.ops.pamr import pamr

WIDTH = 16


class Detail(nn.Module):
    """It takes the place of a `Painter`."""

    pixels_a_patch = PATCH

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.small = nn.Buffer(torch.zeros(classes, dtype=torch.long))
        if classes:
            self.stem = nn.Conv2d(3, WIDTH, 4, 2, 1)
            self.hint = nn.Conv2d(classes, WIDTH, 1, bias=False)
            self.layers = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, 3, 1, reach, reach) for reach in (1, 2, 4))
            self.draw = nn.Conv2d(WIDTH, classes, 1)

    def forward(self, coarse: Tensor, guide: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor]:
        live = live_labels(coarse.flatten(1).amax(1).index_fill(0, self.small, -1))
        if not len(self.small):
            return pamr(coarse[live], guide), live
        # Small things are drawn over the rest, which shares out what they leave.
        rest = pamr(F.normalize(coarse[live] + 1e-12, 1, dim=0), guide)
        x = pixels.permute(2, 0, 1)[None].float()
        around = F.avg_pool2d(F.avg_pool2d(x, PATCH), 3, 1, 1, count_include_pad=False)
        around = F.interpolate(around, scale_factor=float(PATCH), mode="bilinear")
        prior = F.interpolate(coarse[self.small][None], scale_factor=PATCH / 2, mode="bilinear")
        x = self.stem(2 * (4 * (x - around) / (around.mean(1, keepdim=True) + 16)).tanh()) + self.hint(4 * prior)
        for layer in self.layers:
            x = x + layer(F.relu(x))
        drawn = (self.draw(F.relu(x)) + (prior + 1e-4).log()).sigmoid() * (prior / LIVE).clamp(max=1)
        drawn = F.interpolate(drawn, guide.shape[:2], mode="bilinear")[0]
        return torch.cat([rest * (1 - drawn.amax(0)), drawn]), torch.cat([live, self.small])
