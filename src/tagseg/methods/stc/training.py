"""Training one network on stored targets: a start for its classifier, then its unfrozen layers on crops."""

from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import cast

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
        odds = self.odds(sample.rows)

        def loss() -> Tensor:
            photos, patches = torch.multinomial(odds, WARM_BATCH, True), torch.randint(PER_PHOTO, (WARM_BATCH,))
            logits = network.classifier(sample.patches[photos, patches].float())
            return cross_entropy(logits.T[None], shares[photos, :, patches].T[None] / 255)

        steps = self.settings.warm_steps
        train(network.classifier, loss, runtime=self.job.runtime, steps=steps, what="Starting a classifier")
        first = cast(nn.Linear, network.classifier[0])
        first.weight.data, first.bias.data = sample.unstandardised(first.weight.data, first.bias.data)

    def teach(self, network: Dcnn, what: str) -> Tensor:
        """Train all the network's parameters on crops, and return each step's loss."""
        settings, runtime, (rank, processes) = self.settings, self.job.runtime, ranks.place()
        batch, bounds = ceil(settings.batch / processes) * processes, self.odds(self.rows).cumsum(0)
        steps = ceil(settings.epochs * len(self.rows) / settings.batch)

        def prepare(draws: Tensor) -> tuple[Tensor, tuple[PseudoMask, ...]]:
            rows = self.rows[torch.searchsorted(bounds, draws[:, 0] * bounds[-1]).numpy()]
            pixels, targets = zip(*map(self.crop, rows, *draws[:, 1:].T.tolist()), strict=True)
            return network.prepare(np.stack(pixels), runtime), targets

        def loss() -> Tensor:
            # Every process draws the whole batch, so that they keep one random state, and takes its own part.
            draws = torch.rand(batch, 4, dtype=torch.float64)[rank::processes]
            inputs, targets = zip(*in_threads(prepare, draws.split(runtime.batch)), strict=True)
            logits = network(torch.cat(inputs).to(runtime.device), (settings.crop, settings.crop))
            shares = torch.zeros(logits.shape)
            for cells, target in zip(shares, (target for part in targets for target in part), strict=True):
                cells[target.labels] = F.adaptive_avg_pool2d(target.shares, logits.shape[2:])
            return cross_entropy(logits, shares.to(runtime.device))

        return train(
            network.to(runtime.device),
            loss,
            runtime=runtime,
            steps=min(steps, settings.max_steps or steps),
            what=what,
            rate=settings.rate,
            decay=settings.decay,
            sgd=settings.sgd,
            boosts={network.classifier: settings.classifier_boost},
            checkpoint=self.folder / "checkpoint",
            shared=True,
        )

    def crop(self, row: int, across: float, down: float, flip: float) -> tuple[Array, PseudoMask]:
        """A square of the photo and its target, placed and mirrored by three numbers from 0 to below 1."""
        scene, target, crop = self.job.scene(row), PseudoMask.read(self.path(row)), self.settings.crop
        width, height = scaled_size(scene, self.settings.side)
        left, top = int(across * (width - crop + 1)), int(down * (height - crop + 1))
        pixels = scene.pixels(width, height)[top : top + crop, left : left + crop]
        shares = resize(target.shares, (height, width))[:, top : top + crop, left : left + crop]
        if flip < 0.5:
            pixels, shares = pixels[:, ::-1], shares.flip(2)
        return pixels, PseudoMask(target.labels, shares)
