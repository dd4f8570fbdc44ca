"""A bounded sample of pretrained patch features, and the tag evidence that is learned from it."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from tagseg.backbones.dino import patch_features
from tagseg.learning.sampling import balanced_rows
from tagseg.learning.trainer import seeded, train
from tagseg.methods.base import Job
from tagseg.methods.stc.networks import ENCODER
from tagseg.types import Array

PHOTOS, PER_PHOTO = 3000, 128
FOLDS = 4
TOPS = (0.025, 0.1)
"""The shares of a photo's best patches that must explain its tags."""
MARGIN = 3.0
"""A photo is judged to hold a class when its best patches' evidence passes this. Weaker evidence is still above 0."""
CALIBRATED_PAIRS = 200_000
WRONG, MISSED, DENIED = 0.03, 0.05, 0.002
"""The assumed shares of tags that are wrong, of objects with no tag, and of objects that the user ruled out."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Some patches of some photos."""

    rows: Array
    places: Tensor
    """(photos, patches) indices into each photo's flattened grid."""
    patches: Tensor
    """(photos, patches, width) standardised, in bfloat16 to halve the memory."""
    mean: Tensor
    deviation: Tensor

    @classmethod
    def draw(cls, job: Job, rows: Array) -> "Sample":
        """From these rows, or from as many as fit, with rare classes first."""
        rows = rows[balanced_rows(job.dataset.tags[rows], PHOTOS, job.seed)]
        random, places = np.random.default_rng(job.seed), torch.empty(len(rows), PER_PHOTO, dtype=torch.long)
        for index, features in enumerate(job.features(ENCODER, rows, "Sampling patches")):
            values = features["patches"].reshape(-1, len(features["step"]))
            if not index:
                patches = torch.empty(len(rows), PER_PHOTO, values.shape[1], dtype=torch.bfloat16)
            chosen = random.choice(len(values), PER_PHOTO, replace=False)
            places[index], patches[index] = torch.tensor(chosen), torch.from_numpy(values[chosen] * features["step"])
        deviation, mean = torch.std_mean(patches[:, :: 1 + len(rows) // 100].float(), (0, 1))
        deviation += 0.01 * deviation.mean() + 1e-3
        for part in patches.split(100):  # All at once, torch would hold a float32 copy.
            part.sub_(mean).div_(deviation)
        return cls(rows, places, patches, mean, deviation)

    @torch.no_grad()
    def unstandardise(self, layer: nn.Linear) -> None:
        """Change a layer that was trained on `patches` so that it takes features as they come."""
        layer.weight.div_(self.deviation)
        layer.bias.sub_(layer.weight @ self.mean)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Linear patch scorers, one set for each fold of the photos that it never saw."""

    layer: nn.Linear
    folds: Array

    @classmethod
    def learn(cls, job: Job, steps: int) -> "Evidence":
        """Train the scorers so that each photo's best patches explain its tags."""
        sample = Sample.draw(job, np.arange(len(job.dataset.tags)))
        tags = torch.from_numpy(job.dataset.tags[sample.rows] > 0).float()
        folds = np.random.default_rng(job.seed).permutation(len(job.dataset.tags)) % FOLDS
        seen = 1 - F.one_hot(torch.from_numpy(folds[sample.rows]), FOLDS)[..., None].float()

        def loss() -> Tensor:
            rows = torch.randint(len(tags), (32,))
            scores = _pooled(layer(sample.patches[rows].float())).unflatten(-1, (FOLDS, -1))
            return F.binary_cross_entropy_with_logits(scores, tags[rows, None].expand_as(scores), seen[rows])

        with seeded(job.seed):
            layer = nn.Linear(sample.patches.shape[2], FOLDS * tags.shape[1])
            train(layer, loss, runtime=job.runtime, steps=steps, what="Learning the tags", decay=0.5)
        sample.unstandardise(layer)
        return cls(layer.requires_grad_(False), folds)

    def maps(self, patches: Tensor) -> Tensor:
        """(..., classes) evidence, by all folds together, for (..., width) features."""
        return self.layer(patches).unflatten(-1, (FOLDS, -1)).mean(-2)

    def held_out(self, job: Job, photos: int) -> Array:
        """(photos, classes) probabilities that each of the first photos has each tag, by scorers that never saw it."""
        weights, biases = (x.unflatten(0, (FOLDS, -1)) for x in (self.layer.weight, self.layer.bias))
        tags = job.dataset.tags[:photos] > 0
        inputs = np.empty((*tags.shape, len(TOPS) + 1), np.float32)
        inputs[..., -1] = logit(tag_shares(tags))
        for row, features in enumerate(job.features(ENCODER, range(photos), "Checking the tags")):
            evidence = F.linear(
                patch_features(features).flatten(0, 1), weights[self.folds[row]], biases[self.folds[row]]
            )
            inputs[row, :, :-1] = _pooled(evidence).T
        pairs = np.random.default_rng(job.seed).permutation(tags.size)[:CALIBRATED_PAIRS]
        x, y = inputs.reshape(tags.size, -1), tags.ravel()[pairs]
        if y.all() or not y.any():
            return np.broadcast_to(tag_shares(tags), tags.shape)
        return LogisticRegression(max_iter=500).fit(x[pairs], y).predict_proba(x)[:, 1].reshape(tags.shape)


def _pooled(evidence: Tensor) -> Tensor:
    """(tops, ..., classes) logits of presence from (..., patches, classes) evidence."""
    counts = [max(round(share * evidence.shape[-2]), 1) for share in TOPS]
    best = evidence.float().topk(max(counts), -2).values
    return torch.stack([best[..., :count, :].mean(-2) for count in counts]) - MARGIN


def tag_shares(tags: Array) -> Array:
    """(classes,) the share of photos with each tag, kept clear of 0 and 1."""
    return ((tags > 0).sum(0) + 0.5) / (len(tags) + 1)


def weigh_tags(presence: Array, tags: Array, shares: Array) -> Array:
    """Bayes' rule: (..., classes) probabilities of presence, updated by the tags. `shares` are the `tag_shares`."""
    ratio = np.select([tags > 0, tags < 0], [np.maximum(1 / shares - 1, 1) / WRONG, DENIED], MISSED)
    return ratio * presence / (ratio * presence + 1 - presence)
