"""The decoder's last step: from the probabilities of patches to those of pixels, at a thing's true width."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tagseg.backbones.runtime import Runtime
from tagseg.backbones.scene import Scene
from tagseg.learning.trainer import train
from tagseg.ops.pamr import SCALE, pamr

WIDTH = 16
REACHES = 1, 2, 4
LIVE = 0.1
"""Only labels that reach this probability somewhere are drawn."""
CROP = 4 * SCALE
CROP_LABELS = 3
BATCH = 12


def live_labels(peaks: Tensor) -> Tensor:
    """From each label's highest probability. There is always one."""
    return (peaks >= peaks.max().clamp(max=LIVE)).nonzero()[:, 0]


def pictures(scene: Scene, grid: Sequence[int], pixels_a_patch: int) -> list[Tensor]:
    """The photo as a painter takes it: PAMR's guide, and its own pixels."""
    return [torch.from_numpy(scene.pixels(grid[1] * side, grid[0] * side)) for side in (SCALE, pixels_a_patch)]


class Crops(NamedTuple):
    """Training examples."""

    contrast: Tensor
    priors: Tensor
    labels: Tensor
    """(crops, 3) the labels that `priors` are for."""
    truth: Tensor
    """(crops, height, width) places in `labels`, with −1 ignored."""


class Painter(nn.Module):
    """A small convolutional network that corrects PAMR. Untrained, it leaves PAMR's result as it is."""

    pixels_a_patch = 2 * SCALE

    def __init__(self, labels: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(6, WIDTH, 4, 2, 1)
        self.hint = nn.Conv2d(3, WIDTH, 1, bias=False)
        self.layers = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, 3, 1, reach, reach) for reach in REACHES)
        # For each label: its weights on the features, the same where PAMR finds it, on both priors, and a bias.
        self.shared = nn.Parameter(torch.zeros(2 * WIDTH + 3))
        self.own = nn.Parameter(torch.zeros(labels, 2 * WIDTH + 3))

    def forward(self, coarse: Tensor, guide: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Probabilities (live, 8 rows, 8 columns) and the live labels, from (labels, rows, columns) ones."""
        live = live_labels(coarse.flatten(1).amax(1))
        if not torch.compiler.is_exporting() and len(live) == 1:
            return coarse.new_ones(1, *guide.shape[:2]), live
        return self.logits(_contrast(pixels)[None], _priors(coarse[live], guide)[None], live[None])[0].softmax(0), live

    def logits(self, contrast: Tensor, priors: Tensor, labels: Tensor) -> Tensor:
        """(batch, labels, height, width) from (batch, 2, labels, height, width) `priors` for (batch, labels)."""
        refined, smooth = priors.unbind(1)
        first = (labels == 0)[..., None, None]
        hints = torch.stack([(refined * first).sum(1), (smooth * first).sum(1), refined.amax(1)], 3).permute(0, 3, 1, 2)
        x = self.stem(contrast.contiguous(memory_format=torch.channels_last)) + self.hint(4 * hints - 2)
        for layer in self.layers:
            x = layer(F.relu(x)).add_(x)
        weights = self.shared + self.own[labels]
        both = weights[..., : 2 * WIDTH].unflatten(2, (2, WIDTH))
        plain, gated = torch.einsum("bchw,blkc->kblhw", F.relu(x), both).float().contiguous()
        on_refined, on_smooth, bias = weights[..., 2 * WIDTH :, None, None].unbind(2)
        logs = (priors + 1e-3).log()
        return (1 + on_refined) * logs[:, 0] + on_smooth * logs[:, 1] + plain + gated * refined + bias


def _contrast(pixels: Tensor) -> Tensor:
    """(6, height, width) how RGB pixels depart from their surroundings and from the photo, whatever the exposure."""
    x, side = pixels.permute(2, 0, 1)[None].contiguous().float(), Painter.pixels_a_patch
    patches = F.avg_pool2d(x, side)
    around = F.avg_pool2d(patches, 5, 1, 2, count_include_pad=False)
    overall = x - patches.mean((2, 3), keepdim=True)
    local = x - F.interpolate(around, scale_factor=float(side), mode="bilinear")
    # 2 tanh(x), by way of the sigmoid, which torch computes ten times as fast.
    return torch.cat([local, overall], 1)[0].mul_(2 / (3 * overall.abs().mean() + 12)).sigmoid_().mul_(4).sub_(2)


def _priors(coarse: Tensor, guide: Tensor) -> Tensor:
    """(2, labels, 8 rows, 8 columns) probabilities, enlarged by PAMR and bilinearly."""
    return torch.stack(
        [pamr(coarse, guide), F.interpolate(coarse[None], scale_factor=float(SCALE), mode="bilinear")[0]]
    )


def cut_crops(
    coarse: Tensor,
    guide: Tensor,
    pixels: Tensor,
    truth: Tensor,
    count: int,
    random: torch.Generator,
    only: Tensor | None = None,
) -> Crops | None:
    """Examples from where labels meet. `truth` is (8 rows, 8 columns) labels, with −1 ignored.

    With `only`, they teach just the pixels that these bools pick.
    """
    live = live_labels(coarse.flatten(1).amax(1))
    if len(live) < 2 or min(truth.shape) < CROP:
        return None
    contrast, priors = _contrast(pixels), _priors(coarse[live], guide)
    priors, live = F.pad(priors, (0, 0, 0, 0, 0, CROP_LABELS)), F.pad(live, (0, CROP_LABELS), value=-1)
    doubt = F.avg_pool2d(1 - priors[1].amax(0, keepdim=True), CROP, 2)[0].clamp(min=0) + 1e-9
    if only is not None:
        doubt, truth = doubt * F.avg_pool2d(only[None].float(), CROP, 2)[0] + 1e-15, truth.where(only, -1)
    found = []
    for place in torch.multinomial(doubt.flatten(), count, True, generator=random):
        top, left = (2 * at for at in divmod(int(place), doubt.shape[1]))
        near = priors[..., top : top + CROP, left : left + CROP]
        best = near[1].sum((1, 2)).topk(CROP_LABELS).indices
        wanted = truth[top : top + CROP, left : left + CROP]
        hits = (wanted == live[best, None, None]) & (wanted >= 0)
        seen = contrast[:, 2 * top : 2 * (top + CROP), 2 * left : 2 * (left + CROP)]
        found.append((seen.half(), near[:, best].half(), live[best], hits.max(0).indices.where(hits.any(0), -1).char()))
    return Crops(*map(torch.stack, zip(*found, strict=True)))


def fit_painter(examples: Sequence[Crops], weights: Tensor, *, labels: int, steps: int, runtime: Runtime) -> Painter:
    """Learn from the photos' crops in proportion to their (photos,) `weights`."""
    painter = Painter(labels)
    if not examples:
        return painter.requires_grad_(False)
    crops = [crop for own in examples for crop in zip(*(x.to(runtime.device) for x in own), strict=True)]
    places = torch.arange(CROP_LABELS, device=runtime.device)[:, None, None]
    chances = weights.repeat_interleave(torch.tensor([len(own.labels) for own in examples])) + 1e-9

    def loss(_: int) -> Tensor:
        rows, flips = torch.multinomial(chances, BATCH, True), [axis for axis in (-1, -2) if torch.rand(()) < 0.5]
        batch = Crops(*map(torch.stack, zip(*(crops[row] for row in rows), strict=True)))
        contrast, priors, truth = (x.flip(flips) for x in (batch.contrast, batch.priors, batch.truth))
        names, known = batch.labels, (truth >= 0)[:, None]
        logits = painter.logits(contrast.float(), priors.float(), names).masked_fill(names[..., None, None] < 0, -30)
        logs, wanted = logits.log_softmax(1), truth[:, None] == places
        said = logs.exp() * known
        # A soft IoU for each label, so that a thin thing counts as much as what is round it.
        hits, either = (
            said.new_zeros(labels).index_add(0, names.flatten().clamp(min=0), x.sum((2, 3)).flatten())
            for x in (said * wanted, said + wanted - said * wanted)
        )
        overlap = (1 - (hits + 1) / (either + 1)).sum() / (either > 1).sum().clamp(min=1)
        return overlap - (logs * wanted).sum(1).mean()

    train(painter, loss, runtime=runtime, steps=steps, what="Learning borders", rate=1e-2)
    return painter.requires_grad_(False)
