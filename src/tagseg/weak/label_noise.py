"""Tags as evidence: how often they are lost or wrong, and the posterior of what is really in each photo.

The noise is class-conditional, as in Natarajan et al. (2013), with rates that are estimated from held-out scores.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.learning.correlation import conditional
from tagseg.learning.trainer import minimise
from tagseg.types import CONFIRMED, DENIED

OPEN_MIND, TRUST = 3.0, 300.0
"""The set is taken to hold this many more tags that are right, and one more of each fault, so that no rate is 0."""
CLUMPED = 0.8
"""Scores this clearly in two clumps are sure. A bell curve, cut in the middle, has 0.64."""
WORSE = 1.5
"""Tags that seem to make this many times the scores' errors are noisy, however weak the scores are."""
WEAK = 0.2
"""The errors for each class in a photo from which scores' own hard cases look like noise in the tags."""
HEAVY = 0.5
"""Hard cases do not make it seem that less than this share of the tags was kept."""
PROOF = 6.0
"""The log-likelihood by which noise must explain the tags better than trusting them does."""
SLOPE_PRIOR, INTERCEPT_PRIOR, RATE_PRIOR = 8.0, 1.0, 20.0
"""The precisions of each class's departures from the shared parameters."""
LEAST_RATE = 1e-5


@dataclass(frozen=True)
class NoiseFit:
    """What a set's tags and held-out scores say of each other."""

    held_out: Tensor
    """(photos, classes) presence by the scores alone."""
    posterior: Tensor
    """(photos, classes) presence by the scores and the photo's own tags."""
    keep: Tensor
    """(classes,) P(tag | present)."""
    add: Tensor
    """(classes,) P(tag | absent), on average over the photos."""
    rates: Tensor
    """(classes, 3) the logits of keep and of the two ways to add."""
    slopes: Tensor
    intercepts: Tensor

    def odds(self, scores: Tensor) -> Tensor:
        """(..., classes) log-odds of presence from (..., classes, kinds) scores."""
        return (scores * self.slopes).sum(-1) + self.intercepts


def settle(presence: Tensor, tags: Tensor) -> Tensor:
    """(..., classes) probabilities of presence, with 1 and 0 wherever the user has decided."""
    return presence.masked_fill(tags == CONFIRMED, 1).masked_fill(tags == DENIED, 0)


def weigh_tags(odds: Tensor, tags: Tensor, keep: Tensor, add: Tensor) -> Tensor:
    """Bayes' rule: the posterior of presence, from its log-odds by the photo alone and tags as in `Dataset.tags`."""
    return settle((odds + torch.where(tags > 0, keep / add, (1 - keep) / (1 - add)).log()).sigmoid(), tags)


def fit_noise(scores: Tensor, tags: Tensor, known: NoiseFit | None = None) -> NoiseFit:
    """Fit P(tag) = keep · p + add · (1 − p), with p logistic in (photos, classes, kinds) held-out `scores`.

    Wrong tags come at random, and also in place of a lost tag that they often go with: so `add` rises in a photo
    that seems to have lost such a tag. A tag that the user decided is free of noise, and a class that would be left
    with no photo keeps those that it was given.

    With `known`, its rates stand and only p is fitted. Scores learned from repaired tags echo the given tags
    faintly, which would make the tags seem cleaner than they are.

    Scores that barely predict a tag look much like sure scores and noisy tags. So unless they fall into clumps,
    noise has to be shown, and weak scores can show only heavy noise.
    """
    if known:
        return _fit(scores, tags, OPEN_MIND, rates=known.rates)[0]
    noisy, _ = _fit(scores, tags, OPEN_MIND)
    errors = torch.minimum(noisy.held_out, 1 - noisy.held_out).sum()
    if _clumped(noisy.odds(scores)) > CLUMPED or (noisy.posterior - (tags > 0).float()).abs().sum() > WORSE * errors:
        return noisy
    # Without swaps, which would also explain clean classes that exclude each other.
    trusted, trusting = _fit(scores, tags, TRUST, swaps=False)
    if errors > WEAK * noisy.posterior.sum() and noisy.keep.mean() > HEAVY:
        return trusted
    return noisy if trusting - _fit(scores, tags, OPEN_MIND, swaps=False)[1] > PROOF else trusted


def _clumped(odds: Tensor) -> float:
    """The share of the variance of (photos, classes) log-odds that their sign explains, on average over the classes."""
    centred, high = odds - odds.mean(0), (odds > 0).float()
    return float(F.cosine_similarity(centred, high - high.mean(0), 0).square().mean())


def _fit(
    scores: Tensor, tags: Tensor, trust: float, *, rates: Tensor | None = None, swaps: bool = True
) -> tuple[NoiseFit, float]:
    """The fit, and the negative log-likelihood of the tags."""
    known = rates
    given, decided = (tags > 0).float(), (tags == CONFIRMED) | (tags == DENIED)
    (photos, classes), kinds = given.shape, scores.shape[2]
    mean, deviation = scores.mean(0), scores.std(0, correction=0) + 1e-6
    x = (scores - mean) / deviation
    rate = (given.sum(0) + 0.5) / (photos + 1)
    follows = torch.from_numpy(conditional(tags.numpy())).float().fill_diagonal_(0)
    follows = F.normalize(follows + 1e-3 * rate * (1 - torch.eye(classes)), 1, dim=1)
    # Columns: a slope for each kind of score, an intercept, then the logits of keep and of the two ways to add.
    # It starts from sure scores and noisy tags: from the other end it can stay with vague scores and clean tags.
    shared = torch.tensor([3 / kinds] * kinds + [0.0, 0.0, -3.0, -1.0], requires_grad=True)
    own = torch.zeros(classes, kinds + 4, requires_grad=True)
    precision = torch.tensor([SLOPE_PRIOR] * kinds + [INTERCEPT_PRIOR] + [RATE_PRIOR] * 3)

    def model() -> tuple[Tensor, ...]:
        slopes, intercept, rates = (shared + own).split([kinds, 1, 3], 1)
        # Never negative: among like photos, a lower held-out score gives away that the photo has the tag.
        slopes, intercept = F.softplus(slopes, 8), intercept[:, 0] + rate.logit()
        odds, rates = (x * slopes).sum(2) + intercept, rates if known is None else known
        rates = rates if swaps else F.pad(rates[:, :2], (0, 1), value=-20)
        keep, stray, swap = rates.sigmoid().clamp(LEAST_RATE, 1 - LEAST_RATE).T
        lost = (odds + (1 - keep).log()).sigmoid().detach() * (tags == 0)
        add = 1 - (-stray * rate - swap * (lost @ follows)).exp()
        return odds, keep, torch.minimum(add, keep / 2).clamp(min=LEAST_RATE**2), rates, slopes, intercept

    optimiser = torch.optim.Adam([shared, own], 0.15, betas=(0.8, 0.9))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps := 200)
    for _ in range(steps):
        odds, keep, add, *_ = model()
        # A confirmed tag counts as kept. People confirm given tags, so without those the rest would seem to be lost.
        tagged = torch.lerp(add * ~decided, keep.where(tags != DENIED, 1), odds.sigmoid())
        misfit = F.binary_cross_entropy(tagged.clamp(1e-9, 1 - 1e-6), given, reduction="sum")
        clean = F.softplus(-shared[-3]) + F.softplus(shared[-2])
        flawed = F.softplus(shared[-3]) + F.softplus(-shared[-2])
        prior = flawed + (precision * own.square()).sum() / 2 + trust * clean + shared[:kinds].square().sum() / 50
        optimiser.zero_grad()
        (misfit + prior + shared[-1].square() / 8).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        odds, keep, add, rates, slopes, intercept = model()
    posterior, slopes = weigh_tags(odds, tags, keep, add), slopes / deviation
    posterior = torch.where((posterior.amax(0) <= 0.5) & (tags > 0), 1, posterior)
    intercept = intercept - (mean * slopes).sum(1)
    return NoiseFit(odds.sigmoid(), posterior, keep, add.mean(0), rates, slopes, intercept), misfit.item()


def calibrate(scores: Tensor, posterior: Tensor) -> tuple[Tensor, Tensor]:
    """Slopes (kinds,) and intercepts (classes,) that turn (photos, classes, kinds) scores into log-odds of presence."""
    start = torch.full(scores.shape[2:], 1 / 3)
    slopes, shift = start.clone().requires_grad_(), torch.zeros(1, requires_grad=True)
    own = torch.zeros(scores.shape[1], requires_grad=True)

    def loss() -> Tensor:
        misfit = F.binary_cross_entropy_with_logits(scores @ slopes.abs() + shift + own, posterior, reduction="sum")
        return misfit + 2 * (own.square().sum() + (slopes - start).square().sum()) + shift.square().sum() / 8

    minimise(loss, [slopes, shift, own], 40)
    return slopes.detach().abs(), (shift + own).detach()
