"""The first step of a fit: choosing the photos to learn from, and what the frozen models see in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
import torch
from torch import Tensor

from tagseg.backbones.dino import Dino
from tagseg.backbones.runtime import release
from tagseg.backbones.sam import Sam
from tagseg.backbones.scene import Scene
from tagseg.learning.sampling import balanced_rows
from tagseg.methods.base import Job, TrueMask
from tagseg.methods.fused.bank import Bank
from tagseg.methods.fused.settings import FusedSettings
from tagseg.methods.names import NameMatches
from tagseg.types import Array, Point
from tagseg.weak.crossfit import held_out_ridge, unit

MOST_PATCHES = 2_400_000
"""In the bank: 1.3 GB."""
LEAST_OUTLINED = 5
"""Photos of each class."""


@dataclass(frozen=True, eq=False)
class Features:
    """The photos that a fit learns from. They are numbered by their place in `rows`."""

    job: Job
    rows: Array
    """Rows of the job's data set, in a random order."""
    tags: Tensor
    masks: Mapping[int, TrueMask]
    encoder: Dino
    bank: Bank
    outlined: frozenset[int]
    """The photos that SAM has encoded."""
    points: Mapping[int, Sequence[Point]]
    """Of the photos with no true mask."""
    ignored: frozenset[int]
    """The photos that get no label, such as those whose true mask is ignored all over."""
    names: NameMatches | None = None

    def scene(self, index: int) -> Scene:
        return self.job.scene(int(self.rows[index]))

    @property
    def masked(self) -> Tensor:
        """(photos,) bools: it has a true mask."""
        return torch.tensor([index in self.masks for index in range(len(self.rows))])

    @cached_property
    def reviewed(self) -> frozenset[int]:
        """The photos whose pixels the user has had a say in."""
        return self.ignored.union(self.masks, self.points)

    @property
    def all_named(self) -> bool:
        """Whether the names were matched to every photo, and so have a say in `tag_scores`."""
        return self.names is not None and len(self.names.photos) == len(self.rows)

    @cached_property
    def tag_scores(self) -> Tensor:
        """(photos, classes, kinds) evidence for each tag, by scorers that never saw that photo's tags."""
        names = self.names if self.all_named else None
        views = *self.bank.pooled.chunk(2, 1), *([names.wholes] if names else [])
        ridge = held_out_ridge(torch.cat(list(map(unit, views)), 1), (self.tags > 0).float(), self.bank.groups)
        ridge = (ridge / (ridge.std(0, correction=0) + 1e-6))[..., None]
        return torch.cat([ridge, names.scores], 2) if names else ridge


def read_features(job: Job, settings: FusedSettings, encoder: Dino) -> Features:
    """Encode a sample of the photos, balanced by class, and those with true masks or points."""
    limit = min(settings.photos, MOST_PATCHES // (settings.patches * encoder.zoom**2))
    shown = np.array(sorted({*job.masks, *job.points}), int)
    shown = shown[balanced_rows(job.dataset.tags[shown], limit // 2, job.seed)]
    rows = np.union1d(balanced_rows(job.dataset.tags, limit, job.seed), shown)
    rows = np.random.default_rng(job.seed).permutation(rows)
    tags = torch.from_numpy(job.dataset.tags[rows])

    # SAM comes and goes before the bank is filled, so that memory holds one or the other.
    release()
    # Chosen by place, so that correcting a tag encodes little again; only a rare class gets more.
    given = tags > 0
    rare = (given & (given.cumsum(0) <= min(LEAST_OUTLINED, settings.outlined))).any(1)
    outlined = (rare | (given.any(1) & (torch.arange(len(rows)) < settings.outlined))).nonzero()[:, 0].tolist()
    for _ in job.features(Sam(), rows[outlined], "Encoding outlines"):
        pass
    release()
    sizes = [prod(job.scene(row).grid(encoder.patches)) * encoder.zoom**2 for row in rows]
    bank = Bank(job.features(encoder, rows, "Encoding photos"), sizes, job.runtime)
    release()
    masks = {index: job.masks[row] for index, row in enumerate(rows.tolist()) if row in job.masks}
    blank = {index for index, mask in masks.items() if (mask() < 0).all()}
    masks = {index: mask for index, mask in masks.items() if index not in blank}
    points = {k: job.points[row] for k, row in enumerate(rows.tolist()) if row in job.points and k not in masks}
    ignored = frozenset(blank - points.keys())
    return Features(job, rows, tags, masks, encoder, bank, frozenset(outlined), points, ignored)
