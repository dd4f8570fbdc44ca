"""Presence from tags of which most are lost or wrong: like photos pool theirs.

With three or four right tags a class, an SVM learns the wrong ones as readily, and its scores are too vague for the
rates of noise to be estimated from them.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.weak.crossfit import held_out_ridge, unit
from tagseg.weak.label_noise import NoiseFit, fit_noise

NameScores: TypeAlias = Callable[[], Tensor]
"""Works out `NameMatches.scores`, which is slow."""
LANDMARKS = 1000
"""A photo is described by its likeness to at most this many."""
LEAST_TAGS = 10
"""With fewer tags a class, on average, clean tags are hard to predict too."""
UNTAGGED = 0.05
"""With no background every photo shows a class, so this share of photos with no tag proves that tags are lost."""
RATES = (1 / 3, 0.3, 0.4)
"""The `NoiseFit.rates` that are assumed. The first, the share of tags kept, is also where pooling begins."""


def pool_tags(
    x: Tensor, tags: Tensor, noise: NoiseFit, *, background: bool, names: NameScores | None = None
) -> NoiseFit | None:
    """A better fit than `noise` for (photos, values) `x`, or None unless most tags are noise.

    Clean tags of faint classes are as hard to predict as noisy ones, so the noise must also show in another way.
    """
    given = (tags > 0).float()
    untagged = not background and (given.sum(1) == 0).float().mean() >= UNTAGGED
    if given.sum(0).mean() < LEAST_TAGS or not (untagged or noise.keep.mean() < 0.5):
        return None
    scores = held_out_ridge(_likeness(x), given, list(torch.arange(len(x))[:, None]))
    if _r_precision(scores, given) >= RATES[0]:
        return None
    # Pooling finds which photos share a class, but not which of two tags that go together is its name.
    scores = torch.cat([scores[..., None], *([names()] if names else [])], 2)
    return fit_noise(scores, tags, replace(noise, rates=torch.tensor(RATES).logit().expand_as(noise.rates)))


def _likeness(x: Tensor) -> Tensor:
    """(photos, landmarks) cosines, in rows of length 1. They keep what many photos share, and lose what marks one."""
    x = unit(x)
    return F.normalize(x @ x[:: (len(x) - 1) // LANDMARKS + 1].T, dim=1)


def _r_precision(scores: Tensor, given: Tensor) -> float:
    """The share of the tags that are on their class's best photos, of which it takes as many as it has tags."""
    ranks = scores.argsort(0, descending=True).argsort(0)
    return float((given * (ranks < given.sum(0))).sum() / given.sum())
