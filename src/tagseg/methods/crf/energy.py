"""The energy of one photo (Eq. 1 to 10) and its minimisation (Eq. 11, 12 and Algorithm 1).

`y` is (classes,) bool, the photo's tags. `h` is (regions,) label indices. The labels are the background, if there is
one, and then the classes; the background has no `y`, as it is always on.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_softmax

from tagseg.ops.graphcut import Pairs, alpha_expansion, labelling_energy, metric_closure, min_cut
from tagseg.types import Array, Arrays

CERTAIN = 1e6
"""The cost of going against what the user has settled. It outweighs every other term."""


def photo_potential(scores: Array) -> Array:
    """Eq. 2: (classes, 2) costs of y = 0 and y = 1, with f(1) the (classes,) `scores` and f(0) = 0."""
    return -log_softmax(np.stack([np.zeros_like(scores), scores], 1).astype(np.float64), 1)


def region_potential(logits: Array) -> Array:
    """Eq. 3: (regions, labels) costs from the products of the regions' features and θ."""
    return -log_softmax(logits.astype(np.float64), 1)


def label_potential(cooccurrence: Array, overlap: Array) -> Array:
    """Eq. 6: the (classes, classes) cost of two tags that differ, from A and R."""
    return cooccurrence * overlap * (1 - np.eye(len(overlap)))


def label_distances(overlap: Array, background: bool) -> Array:
    """(2, labels, labels): 1(a ≠ b) of Eq. 8, and 1 − R of Eq. 9 made a metric. The background overlaps nothing."""
    differ = 1 - np.eye(len(overlap) + background)
    return np.stack([differ, metric_closure(differ * (1 - np.pad(overlap, (int(background), 0))))])


def pair_potential(photo: Arrays, distances: Array, *, inter: float, intra: float) -> Pairs:
    """Eq. 7 over a `Hierarchy`: Eq. 8 with γ = `inter` between levels, and `intra` times Eq. 9 within one."""
    nested, neighbours = photo["nested"], photo["neighbours"]
    shared = photo["areas"][nested[:, 0]]  # The finer region lies wholly in the coarser.
    weights = np.concatenate([inter * shared, intra * photo["similarity"]], dtype=np.float64)
    kinds = np.repeat(np.arange(2, dtype=np.int64), [len(nested), len(neighbours)])
    return Pairs(np.concatenate([nested, neighbours], dtype=np.int64), weights, kinds, distances)


def consistency_potential(y: Array, h: Array, *, labels: int, cost: float) -> float:
    """Eq. 10: `cost` for each region whose class is off."""
    return cost * float(_off(y, labels)[h].sum())


def _off(y: Array, labels: int) -> Array:
    return np.concatenate([np.zeros(labels - len(y), bool), ~y])


@dataclass(frozen=True, eq=False)
class Energy:
    """One photo's potentials."""

    photo: Array
    labels: Array
    regions: Array
    pairs: Pairs
    consistency: float
    photo_weight: float = 1.0
    """It multiplies `photo` and `labels`, which would otherwise be outvoted by the many regions that see one thing."""

    def __call__(self, y: Array, h: Array) -> float:
        """Eq. 1 with τ halved, which is what Eq. 11 and 12 minimise."""
        tags = self.photo[np.arange(len(y)), y.astype(int)].sum() + self.labels[y[:, None] != y].sum()
        tau = consistency_potential(y, h, labels=self.regions.shape[1], cost=self.consistency)
        return float(self.photo_weight * tags + labelling_energy(self.regions, self.pairs, h) + tau / 2)

    def tag_costs(self, h: Array) -> Array:
        """(classes, 2): the terms of Eq. 11 that involve one tag, over `photo_weight`."""
        regions = np.bincount(h, minlength=self.regions.shape[1])[-len(self.photo) :]
        return self.photo + np.outer(regions, [self.consistency / 2 / self.photo_weight, 0])

    def best_tags(self, h: Array) -> Array:
        """Eq. 11, exactly."""
        both_ways = np.triu(self.labels + self.labels.T, 1)
        return min_cut(self.tag_costs(h), np.argwhere(both_ways), both_ways[both_ways != 0])

    def presence(self, y: Array, h: Array) -> Array:
        """(classes,) each tag's probability given all other variables, at the temperature `photo_weight`.

        After Eq. 11, it passes ½ exactly where `y` is on.
        """
        off, on = self.tag_costs(h).T
        return expit(off - on + (self.labels + self.labels.T) @ np.where(y, 1, -1))

    def region_costs(self, y: Array) -> Array:
        """(regions, labels): the terms of Eq. 12 that involve one region."""
        return self.regions + self.consistency / 2 * _off(y, self.regions.shape[1])

    def best_regions(self, y: Array, h: Array) -> Array:
        """Eq. 12, by α-expansion from `h`."""
        return alpha_expansion(self.region_costs(y), self.pairs, h)

    def flip_flop(self, rounds: int) -> Iterator[tuple[Array, Array]]:
        """Algorithm 1: `y` and `h` at the start and after each step. It stops early once `y` stands still."""
        y, h = self.photo[:, 1] < self.photo[:, 0], self.regions.argmin(1)
        yield y, h
        for _ in range(rounds):
            before, h = y, self.best_regions(y, h)
            yield y, h
            y = self.best_tags(h)
            yield y, h
            if (y == before).all():
                return
