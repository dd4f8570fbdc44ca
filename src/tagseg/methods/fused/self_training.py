"""Cleaning a guess by learning it. A linear classifier keeps only what recurs with the tag, and not without it."""

from collections.abc import Iterable, Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.methods.fused.bank import Bank
from tagseg.parallel.threads import in_threads
from tagseg.weak.mil import InstanceClassifier
from tagseg.weak.saliency import confine

ROUNDS = 3
SHARPNESS = 10.0
LEVEL = 0.5
"""The share of a class's peak at which it ends."""
LEAST_BAR = 0.6
"""However distinct a class is, a part of it must reach `LEVEL` of this share of its peak."""
BARRED, BARRING_PHOTOS = 0.8, 200
"""A part must outscore the best patch in this share of the photos without the tag, of which so many are asked."""
SAMPLED_PATCHES = 30_000
CONSTANT = 10.0
"""The value of the feature that stands for the intercept. It is large, so that the ridge spares it."""


def peaked(scores: Tensor) -> Tensor:
    """(..., patches, classes) scores as shares of each class's highest, and not negative."""
    return scores.relu() / scores.amax(-2, keepdim=True).clamp(min=1e-6)


def class_means(values: Iterable[Tensor], own: Mapping[int, Tensor], count: int) -> Tensor:
    """(count, ...) means, from (own classes, ...) values for each photo in `own`. A class with no photo has 0."""
    joined, classes = torch.cat(list(values)), torch.cat(list(own.values()))
    sums = joined.new_zeros(count, *joined.shape[1:]).index_add(0, classes, joined)
    return sums / torch.bincount(classes, minlength=count).clamp(min=1).view(-1, *[1] * (joined.ndim - 1))


class Regression:
    """Ridge regression from some photos' patches to maps of their own classes, which are 0 in all the other photos."""

    def __init__(self, bank: Bank, photos: Sequence[int], *, background: bool = True, ridge: float = 1.0) -> None:
        self.bank, self._photos, self._level = bank, photos, LEVEL if background else LEVEL / 2
        self._gram = ridge * torch.eye(bank.width + 1)
        for part in torch.tensor(photos).split(50):
            x = _widened(bank.bags(part, max(SAMPLED_PATCHES // len(photos), 64)).flatten(0, 1))
            self._gram += (x.T @ x).cpu() * (len(part) / len(x) / len(photos))

    def fit(self, targets: Mapping[int, Tensor], own: Mapping[int, Tensor], count: int) -> list[InstanceClassifier]:
        """A classifier of `count` classes for each of a photo's (maps, patches, own classes) targets."""
        moments = torch.zeros(len(next(iter(targets.values()))), count, len(self._gram))
        each = in_threads(lambda k: targets[k].mT @ _widened(self.bank.photo(k)) / targets[k].shape[1], targets)
        for index, moment in zip(targets, each, strict=True):
            moments[:, own[index]] += moment
        solutions = torch.linalg.solve(self._gram, moments.flatten(0, 1).T / len(self._photos)).T.view_as(moments)
        return [InstanceClassifier(solution[:, :-1], CONSTANT * solution[:, -1]) for solution in solutions]

    def claims(self, maps: Tensor) -> Tensor:
        """Targets from (maps, patches, own classes) of up to 1: the classes compete with each other and with none."""
        return (SHARPNESS * F.pad(maps, (1, 0), value=self._level)).softmax(2)[..., 1:]

    def self_train(
        self, maps: Mapping[int, Tensor], own: Mapping[int, Tensor], things: Tensor
    ) -> list[InstanceClassifier]:
        """Learn each map's `claims`, then those of what was learned. `things` is as in `Cues`."""
        found = self.fit({index: self.claims(maps[index]) for index in own}, own, len(things))
        for _ in range(ROUNDS - 1):
            found = self.fit(self._targets(found, own, things), own, len(things))
        return found

    def _targets(self, found: list[InstanceClassifier], own: Mapping[int, Tensor], things: Tensor) -> dict[int, Tensor]:
        """Each part of a class ends at `LEVEL` of its own peak, if the photos without the tag show nothing as strong.

        Held to the photo's peak, a class would shrink to its most telling part, as a cup and saucer to the cup.
        """

        def scores(index: int, classes: Tensor | slice) -> Tensor:
            # Left to itself, a thing would grow into the surroundings that it comes with, as a boat into its water.
            raw, thing = InstanceClassifier.together(found, self.bank.photo(index), classes), things[classes]
            return confine(raw - thing * raw.median(1, keepdim=True).values, self.bank.saliency[index], thing)

        def strays(index: int) -> Tensor:
            peaks = scores(index, slice(None)).amax(1).T
            return peaks.index_fill(0, own[index], torch.nan) if index in own else peaks

        guesses = dict(zip(own, in_threads(lambda index: scores(index, own[index]), own), strict=True))
        usual = class_means((guess.amax(1).T for guess in guesses.values()), own, len(things))
        asked = self._photos[:: -(-len(self._photos) // BARRING_PHOTOS)]
        stray = torch.stack(list(in_threads(strays, asked))).nanquantile(BARRED, 0)
        bars = (stray / usual / LEVEL).nan_to_num(1).clamp(LEAST_BAR, 1)

        def target(index: int) -> Tensor:
            shares = peaked(guesses[index]).mT.unflatten(2, self.bank.grids[index])
            nearby = F.max_pool2d(shares, 3, 1, 1).maximum(bars[own[index]].T[..., None, None])
            return self.claims((shares / nearby).flatten(2).mT)

        return {index: target(index) for index in own}


def _widened(patches: Tensor) -> Tensor:
    return F.pad(patches.float(), (0, 1), value=CONSTANT)
