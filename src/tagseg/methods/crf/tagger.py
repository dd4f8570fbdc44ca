"""The unary on a photo's tags: SVM scores as log-odds, and how far the given tags can be trusted."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor

from tagseg.methods.crf.energy import CERTAIN
from tagseg.methods.crf.pooling import NameScores, pool_tags
from tagseg.methods.crf.svm import FOLDS, cross_fit, fit_svms
from tagseg.parallel.progress import track
from tagseg.types import CONFIRMED, DENIED, Array, Arrays
from tagseg.weak.label_noise import NoiseFit, calibrate, fit_noise, settle, weigh_tags

SUREST = 1e-7


@dataclass(frozen=True, eq=False)
class Tagger:
    """Whether each class is in a photo."""

    weights: Arrays

    def scores(self, x: Tensor) -> Array:
        """(photos, classes) log-odds: f of Eq. 2, from `Vocabulary.photos`."""
        return x.numpy() @ self.weights["svm"] + self.weights["svm_bias"]

    def posterior(self, scores: Array, tags: Array) -> Array:
        """(classes,) presence by one photo's scores and its tags."""
        return weigh_tags(*map(torch.tensor, (scores, tags, self.weights["keep"], self.weights["add"]))).numpy()


def tag_unary(posterior: Array, tags: Array | None) -> Array:
    """(..., classes) log-odds for Eq. 2. Those of tags that the user decided outweigh every other term."""
    odds = logit(posterior.astype(np.float64).clip(SUREST, 1 - SUREST))
    return odds if tags is None else np.select([tags == CONFIRMED, tags == DENIED], [CERTAIN, -CERTAIN], odds)


@dataclass(frozen=True, eq=False)
class Tagging:
    """What a set's tags teach of its photos as wholes."""

    tagger: Tagger
    noise: NoiseFit
    presence: Tensor
    """(photos, classes) probabilities for the regions to learn from."""
    pooled: bool
    """Whether most tags were taken for noise."""


def learn_tagger(
    x: Tensor, tags: Tensor, *, cost: float, rounds: int, seed: int, background: bool, names: NameScores | None = None
) -> Tagging:
    """The tagger, and the tags weighed against scores that never saw them.

    With one round, the SVMs learn the tags as given, however noisy those are.
    """
    svm, noise = _learn_in_rounds(x, tags, cost=cost, rounds=rounds, seed=seed)
    presence, slopes, intercepts = noise.posterior, noise.slopes[:, 0], noise.intercepts
    if pooled := rounds > 1 and pool_tags(x, tags, noise, background=background, names=names):
        # A photo's own tags are left out: they are more often wrong than right.
        noise, presence = pooled, settle(pooled.held_out, tags)
        svm = fit_svms(x, presence, 1 - presence, cost=cost)
        slopes, intercepts = calibrate((x @ svm[:-1] + svm[-1])[..., None], presence)
    weights = {
        "svm": slopes * svm[:-1],
        "svm_bias": slopes * svm[-1] + intercepts,
        "keep": noise.keep,
        "add": noise.add,
    }
    return Tagging(Tagger({name: value.numpy() for name, value in weights.items()}), noise, presence, bool(pooled))


def _learn_in_rounds(x: Tensor, tags: Tensor, *, cost: float, rounds: int, seed: int) -> tuple[Tensor, NoiseFit]:
    """(values + 1, classes) SVMs, and the fit of their margins to the tags.

    The first round's SVMs learn the given tags, and each later round's the presence that the last one inferred. Each
    fold has its own chain of rounds over the other folds. In one shared chain a wrong tag would raise the presence in
    like photos, come back from them as evidence, and so vouch for itself.
    """
    folds = torch.randperm(len(x), generator=torch.Generator().manual_seed(seed)) % FOLDS
    chains = (tags > 0).float().expand(FOLDS, -1, -1)
    for _ in track(range(rounds), "Weighing the tags"):
        fits = [cross_fit(x, presence, folds, without=fold, cost=cost) for fold, presence in enumerate(chains)]
        svms, margins = (torch.stack(part) for part in zip(*fits, strict=True))
        noise = fit_noise(margins[folds, torch.arange(len(x)), :, None], tags)
        chains = weigh_tags(noise.odds(margins[..., None]), tags, noise.keep, noise.add)
    return svms.mean(0), noise
