"""The unary on a photo's tags: SVM scores as log-odds, and how far the given tags can be trusted."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.learning.noise import cooccurrence_confusion
from tagseg.methods.crf.energy import CERTAIN
from tagseg.methods.crf.svm import FOLDS, cross_fit, minimise
from tagseg.parallel.progress import track
from tagseg.types import Array, Arrays

PRIOR_TAGS = 10
"""Tags are trusted as if this many had been checked and found right, which decides matters in a small set."""
CLEAR_GAP, CLEAR_ODDS = 10, 7
"""Clumps of margins that lie this many deviations apart get these log-odds, whatever the tags say."""


class Noise(NamedTuple):
    """A class that is present keeps its tag with probability `keep`. One that is absent may be tagged all the same."""

    keep: Tensor
    stray: Tensor
    """(classes,) the rate of wrong tags that have no cause in the photo."""
    swap: Tensor
    """The rate at which a class that is present brings a wrong tag."""
    confusion: Tensor
    """(classes, classes) P(i|j): which wrong tag that is, among the classes that are absent."""

    def added(self, presence: Tensor) -> Tensor:
        """(..., classes) P(tag | absent). It stays below `keep`, so a tag never speaks against its class."""
        swapped = (presence / ((1 - presence) @ self.confusion.T + 0.1)) @ self.confusion
        return self.keep / 2 * (1e-6 + self.stray + self.swap * swapped).tanh()


@dataclass(frozen=True, eq=False)
class Tagger:
    """Log-odds that each class is in a photo."""

    weights: Arrays

    def scores(self, x: Tensor) -> Array:
        """(photos, classes): f of Eq. 2, from `Vocabulary.photos`."""
        return x.numpy() @ self.weights["svm"] + self.weights["svm_bias"]

    def with_tags(self, scores: Array, tags: Array, settled: Array) -> Array:
        """The scores plus the unary of the given tags; the `settled` ones cannot be wrong. All (..., classes)."""
        noise = Noise(*(torch.from_numpy(self.weights[name]) for name in Noise._fields))
        added = noise.added(torch.from_numpy(scores).sigmoid())
        tagged = np.logaddexp(scores, self.weights["novelty"]) + (noise.keep / added).log().numpy()
        odds = np.where(tags > 0, tagged, scores + ((1 - noise.keep) / (1 - added)).log().numpy())
        return np.where(settled, np.where(tags > 0, CERTAIN, -CERTAIN), odds).astype(np.float32)


def learn_tagger(
    x: Tensor, tags: Array, settled: Array, *, cost: float, rounds: int, seed: int
) -> tuple[Tagger, Array]:
    """The tagger, and (photos, classes) scores by SVMs that never saw each photo's tags.

    The first round's SVMs learn the given tags, and each later round's the presence that the last one inferred. Each
    fold has its own chain of rounds over the other folds. In one shared chain a wrong tag would raise the presence in
    like photos, come back from them as evidence, and so vouch for itself.
    """
    given = torch.from_numpy(tags > 0).float()
    folds = torch.randperm(len(x), generator=torch.Generator().manual_seed(seed)) % FOLDS
    # A tagged photo may be the only one of its kind, and the SVMs cannot judge a class with less than a photo a fold.
    novelty = torch.where(given.sum(0) < FOLDS, 0, -(len(x) * given.sum(0)).log())
    chains, own = given.expand(FOLDS, -1, -1), (folds, torch.arange(len(x)))
    for _ in track(range(rounds), "Weighing the tags"):
        fits = [cross_fit(x, presence, folds, without=fold, cost=cost) for fold, presence in enumerate(chains)]
        svms, margins = (torch.stack(part) for part in zip(*fits, strict=True))
        confusion = torch.from_numpy(cooccurrence_confusion((chains[own] > 0.5).numpy())).float()
        slope, bias, noise = _calibrate(margins[own], given, torch.from_numpy(settled), confusion)
        svm = slope * svms.mean(0)
        weights = {"svm": svm[:-1], "svm_bias": svm[-1] + bias, "novelty": novelty} | noise._asdict()
        tagger = Tagger({name: value.detach().numpy() for name, value in weights.items()})
        scores = (slope * margins + bias).detach()
        chains = torch.from_numpy(tagger.with_tags(scores.numpy(), tags, settled)).sigmoid()
    return tagger, scores[own].numpy()


def _calibrate(margins: Tensor, given: Tensor, settled: Tensor, confusion: Tensor) -> tuple[Tensor, Tensor, Noise]:
    """The (classes,) slopes and biases from margins to log-odds, and the noise, that best explain the given tags."""
    # A rare class has small margins, so each has its own unit: the gap from untagged to tagged, and their spread.
    high = (margins * given).sum(0) / (given.sum(0) + 0.2)
    low = ((margins * (1 - given)).sum(0) - 0.2) / ((1 - given).sum(0) + 0.2)
    gap = (high - low).relu().hypot(2 * margins.std(0, correction=0)).clamp(min=0.02)
    clear, clear_slope, clear_threshold = _clumps(margins, given > 0)
    shared = torch.tensor([0.0, 0.0, 2.0, -3.0, -3.0], requires_grad=True)
    own = torch.zeros(2, given.shape[1], requires_grad=True)

    def values() -> tuple[Tensor, Tensor, Noise]:
        slope = 10 * F.softplus(shared[0]) * (own[0].clamp(-10, 10) / 2).exp() / gap
        threshold = low + gap * (0.5 - shared[1] / 4 - own[1] / 8)
        slope, threshold = slope.lerp(clear_slope, clear), threshold.lerp(clear_threshold, clear)
        keep, stray, swap = shared[2:].sigmoid().split(1)
        return slope, -slope * threshold, Noise(0.01 + 0.989 * keep, 3 * stray * given.mean(0), 3 * swap, confusion)

    def loss() -> Tensor:
        slope, bias, noise = values()
        presence = (slope * margins + bias).sigmoid()
        tagged = torch.where(settled, presence, noise.keep * presence + noise.added(presence) * (1 - presence))
        fit = F.binary_cross_entropy(tagged.clamp(1e-7, 1 - 1e-6), given, reduction="sum")
        trust = PRIOR_TAGS * (3 * shared[3:].sigmoid().sum() - noise.keep.log().sum())
        return (fit + trust + own.square().sum() / 2 + shared.square().sum() / 32) / given.sum().clamp(min=1)

    minimise(loss, [shared, own], 60)
    return values()


def _clumps(margins: Tensor, tagged: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """How clearly, from 0 to 1, each class's margins fall into two clumps, and the slope and threshold that part them.

    Between tight clumps a timid slope explains a stray tag as well as noise does, so the likelihood cannot choose.
    Medians ignore the strays.
    """
    groups = torch.stack([margins.where(tagged, torch.nan), margins.where(~tagged, torch.nan)])
    centres = groups.nanmedian(1).values.nan_to_num()
    spread = 1.48 * (groups - centres[:, None]).abs().nanmedian(1).values.nan_to_num().amax(0)
    gap = (centres[0] - centres[1]).clamp(min=1e-3)
    judged = torch.minimum(tagged.sum(0), (~tagged).sum(0)) >= FOLDS
    clear = (gap / (spread + 1e-3) / CLEAR_GAP * 2 - 1).clamp(0, 1) * judged
    return clear, 2 * CLEAR_ODDS / gap, centres.mean(0)
