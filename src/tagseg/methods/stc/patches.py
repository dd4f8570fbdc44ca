"""A bounded sample of pretrained patch features, and the MIL classifiers that are learned from it."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.backbones.dino import patch_features
from tagseg.learning.sampling import balanced_rows
from tagseg.learning.trainer import seeded
from tagseg.methods.base import Job
from tagseg.methods.stc.networks import ENCODER
from tagseg.types import Array
from tagseg.weak.label_noise import NoiseFit, fit_noise, weigh_tags
from tagseg.weak.mil import InstanceClassifier, bag_logits, fit_mil

PHOTOS, PER_PHOTO = 3000, 128
FOLDS = 4
TOPS = (0.025, 0.1)
"""The shares of a photo's best patches that must explain its tags."""


@dataclass(frozen=True, eq=False)
class PatchSample:
    """Some patches of some photos."""

    rows: Array
    indices: Tensor
    """(photos, patches) indices into each photo's flattened grid."""
    patches: Tensor
    """(photos, patches, width) standardised, in bfloat16 to halve the memory."""
    mean: Tensor
    deviation: Tensor

    @classmethod
    def draw(cls, job: Job, rows: Array) -> "PatchSample":
        """From these rows, or from as many as fit, with rare classes first."""
        rows = rows[balanced_rows(job.dataset.tags[rows], PHOTOS, job.seed)]
        random, indices = np.random.default_rng(job.seed), torch.empty(len(rows), PER_PHOTO, dtype=torch.long)
        for index, features in enumerate(job.features(ENCODER, rows, "Sampling patches")):
            values = features["patches"].reshape(-1, len(features["step"]))
            if not index:
                patches = torch.empty(len(rows), PER_PHOTO, values.shape[1], dtype=torch.bfloat16)
            chosen = random.choice(len(values), PER_PHOTO, replace=False)
            indices[index], patches[index] = torch.tensor(chosen), torch.from_numpy(values[chosen] * features["step"])
        deviation, mean = torch.std_mean(patches[:, :: 1 + len(rows) // 100].float(), (0, 1))
        deviation += 0.01 * deviation.mean() + 1e-3
        for part in patches.split(100):  # All at once, torch would hold a float32 copy.
            part.sub_(mean).div_(deviation)
        return cls(rows, indices, patches, mean, deviation)

    def unstandardised(self, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """A linear layer that was trained on `patches`, for features as they come."""
        return weight / self.deviation, bias - weight @ (self.mean / self.deviation)


@dataclass(frozen=True, eq=False)
class TagClassifiers:
    """MIL classifiers of patches: for each fold of the photos, one for each of `TOPS` that never saw it."""

    members: list[InstanceClassifier]
    folds: Array

    @classmethod
    def learn(cls, job: Job, steps: int) -> "TagClassifiers":
        sample = PatchSample.draw(job, np.arange(len(job.dataset.tags)))
        tags = torch.from_numpy(job.dataset.tags[sample.rows] > 0).float()
        folds = np.random.default_rng(job.seed).permutation(len(job.dataset.tags)) % FOLDS
        taught = 1 - F.one_hot(torch.from_numpy(folds[sample.rows]), FOLDS).repeat_interleave(len(TOPS), 1)
        tops, patches = [round(share * PER_PHOTO) for share in TOPS] * FOLDS, sample.patches
        with seeded(job.seed):
            members = fit_mil(
                lambda rows: patches[rows].float(),
                tags,
                tops,
                runtime=job.runtime,
                steps=steps,
                taught=taught,
                decay=0.5,
            )
        return cls([InstanceClassifier(*sample.unstandardised(m.weight, m.bias)) for m in members], folds)

    def weigh(self, job: Job, photos: int) -> tuple[NoiseFit, Tensor, Tensor]:
        """The noise in the first photos' tags, and their (photos, classes) held-out presence and its posterior."""
        tags = torch.from_numpy(job.dataset.tags[:photos])
        scores = torch.empty(*tags.shape, len(TOPS))
        for row, features in enumerate(job.features(ENCODER, range(photos), "Checking the tags")):
            x, unseen = patch_features(features).flatten(0, 1), self.members[self.folds[row] * len(TOPS) :]
            scores[row] = torch.stack(
                [bag_logits(m(x), round(s * len(x))) for m, s in zip(unseen, TOPS, strict=False)], 1
            )
        rows = balanced_rows(tags.numpy(), PHOTOS, job.seed)
        noise = fit_noise(scores[rows], tags[rows])
        posterior = weigh_tags(odds := noise.odds(scores), tags, noise.keep, noise.add)
        posterior[rows] = noise.posterior
        return noise, odds.sigmoid(), posterior
