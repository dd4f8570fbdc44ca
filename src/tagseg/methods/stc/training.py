"""Training one network on stored targets: a start for its classifier, then its unfrozen layers on crops."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from math import ceil
from pathlib import Path
from typing import TypeAlias, cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tagseg.learning.trainer import train
from tagseg.methods.base import Job
from tagseg.methods.stc.networks import ENCODER, Dcnn, scaled_size
from tagseg.methods.stc.patches import PER_PHOTO, PatchSample
from tagseg.methods.stc.settings import StcSettings
from tagseg.methods.stc.targets import PseudoMask
from tagseg.ops.resize import resize
from tagseg.parallel import ranks
from tagseg.parallel.threads import in_threads
from tagseg.types import Array

WARM_BATCH = 1024
Crops: TypeAlias = tuple[Tensor, Tensor]
"""What the network takes, and its (crops, labels, rows, columns) targets."""


def cross_entropy(logits: Tensor, shares: Tensor) -> Tensor:
    """Eq. 2 for (batch, labels, ...) logits and targets; with two labels a photo it is Eq. 3.

    A cell whose shares sum to 0 adds nothing.
    """
    return -(shares * logits.float().contiguous().log_softmax(1)).sum(1).mean()


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """One stage's photos, and the folder that holds their targets."""

    job: Job
    settings: StcSettings
    rows: Array
    folder: Path

    def path(self, row: int) -> Path:
        return self.folder / f"{row}.target"

    def odds(self, rows: Array) -> Tensor:
        """How often to draw each photo: more if it has a rare class or a true mask. No tag counts as a class."""
        given = self.job.dataset.tags[rows] > 0
        given = np.column_stack([given, ~given.any(1)])
        rarest = np.where(given, given.sum(0, dtype=np.float32), np.inf).min(1)
        true = np.isin(rows, list(self.job.masks))
        return torch.from_numpy(rarest**-self.settings.balance * np.where(true, self.settings.mask_weight, 1))

    def warm_up(self, network: Dcnn) -> None:
        """Fit the classifier alone, on the cached features of the pretrained blocks, which costs almost nothing."""
        sample = PatchSample.draw(self.job, self.rows)
        shares = torch.zeros(len(sample.rows), len(self.job.labels), PER_PHOTO, dtype=torch.uint8)
        for index, row in enumerate(sample.rows):
            target = PseudoMask.read(self.path(row))
            cells = F.adaptive_avg_pool2d(target.shares, self.job.scene(row).grid(ENCODER.patches)).flatten(1)
            shares[index, target.labels] = (255 * cells[:, sample.indices[index]]).round().byte()
        odds, device = self.odds(sample.rows), self.job.runtime.device

        def loss(_: int) -> Tensor:
            photos, patches = torch.multinomial(odds, WARM_BATCH, True), torch.randint(PER_PHOTO, (WARM_BATCH,))
            x, wanted = sample.patches[photos, patches].to(device), shares[photos, :, patches].to(device)
            return cross_entropy(network.classifier(x.float()).T[None], wanted.T[None] / 255)

        steps = self.settings.warm_steps
        train(network.classifier, loss, runtime=self.job.runtime, steps=steps, what="Starting a classifier")
        first = cast(nn.Linear, network.classifier[0])
        first.weight.data, first.bias.data = sample.unstandardised(first.weight.data, first.bias.data)

    def teach(self, network: Dcnn, what: str) -> Tensor:
        """Train all the network's parameters on crops, and return each step's loss."""
        settings, runtime, (rank, processes) = self.settings, self.job.runtime, ranks.place()
        batch, bounds = ceil(settings.batch / processes) * processes, self.odds(self.rows).cumsum(0)
        steps = ceil(settings.epochs * len(self.rows) / settings.batch)
        steps = min(steps, settings.max_steps or steps)
        # Every process draws whole batches, so that they keep one random state, and takes its own part.
        draws = torch.rand(steps, batch, 4, dtype=torch.float64)[:, rank::processes]
        cells_a_side = ceil(settings.crop / network.stride)
        ahead: Iterator[Crops] | None = None

        def prepare(draws: Tensor) -> Crops:
            rows = self.rows[torch.searchsorted(bounds, draws[:, 0] * bounds[-1]).numpy()]
            pixels, labels, shares = zip(*map(self.crop, rows, *draws[:, 1:].T.tolist()), strict=True)
            cells = torch.zeros(len(rows), len(self.job.labels), cells_a_side, cells_a_side)
            for own, present, fine in zip(cells, labels, shares, strict=True):
                own[present] = F.adaptive_avg_pool2d(fine, own.shape[1:])
            return network.prepare(np.stack(pixels), runtime), cells

        def loss(step: int) -> Tensor:
            nonlocal ahead
            ahead = ahead or in_threads(prepare, (part for own in draws[step:] for part in own.split(runtime.batch)))
            parts = islice(ahead, ceil(draws.shape[1] / runtime.batch))
            inputs, shares = (torch.cat(own).to(runtime.device) for own in zip(*parts, strict=True))
            return cross_entropy(network(inputs, (settings.crop, settings.crop)), shares)

        return train(
            network,
            loss,
            runtime=runtime,
            steps=steps,
            what=what,
            rate=settings.rate,
            decay=settings.decay,
            sgd=settings.sgd,
            boosts={network.classifier: settings.classifier_boost},
            checkpoint=self.folder / "checkpoint",
            shared=True,
        )

    def crop(self, row: int, across: float, down: float, flip: float) -> tuple[Array, Array, Tensor]:
        """A square of the photo, and its target's labels and shares. Three numbers from 0 to below 1 choose it."""
        scene, target, crop = self.job.scene(row), PseudoMask.read(self.path(row)), self.settings.crop
        width, height = scaled_size(scene, self.settings.side)
        left, top = int(across * (width - crop + 1)), int(down * (height - crop + 1))
        pixels = scene.pixels(width, height)[top : top + crop, left : left + crop]
        shares = resize(target.shares, (height, width))[:, top : top + crop, left : left + crop]
        if flip < 0.5:
            pixels, shares = pixels[:, ::-1], shares.flip(2)
        return pixels, target.labels, shares
