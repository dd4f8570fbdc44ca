"""pLSA topics (section 3.1), and the features that join them with the network's."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tagseg.parallel.progress import track
from tagseg.types import Array, Arrays

DOCUMENTS = 4000
"""Topics and scales are learned from at most this many regions."""
LEARNING_STEPS, FOLDING_STEPS = 40, 5
TINY = 1e-12


def learn_topics(counts: Tensor, topics: int, *, seed: int, steps: int = LEARNING_STEPS) -> Tensor:
    """(topics, words) P(w|t) by EM from (documents, words) counts, which are not negative."""
    words = _shares(counts)
    generator = torch.Generator().manual_seed(seed)
    # Topics that start at documents need far fewer steps than topics that start as noise.
    starts = torch.randperm(max(len(words), topics), generator=generator)[:topics] % len(words)
    basis = _shares(words[starts] + words.mean(0) * torch.rand(topics, words.shape[1], generator=generator))
    mixture = torch.full((len(words), topics), 1 / topics)
    for _ in track(range(steps), "Learning topics"):
        ratio = words / (mixture @ basis)
        mixture, basis = _shares(mixture * (ratio @ basis.T)), _shares(basis * (mixture.T @ ratio))
    return basis


def fold_in(counts: Tensor, basis: Tensor, steps: int = FOLDING_STEPS) -> Tensor:
    """(documents, topics) P(t|d): the same EM with P(w|t) fixed."""
    words = _shares(counts)
    mixture = torch.full((len(words), len(basis)), 1 / len(basis))
    for _ in range(steps):
        mixture = _shares(mixture * ((words / (mixture @ basis)) @ basis.T))
    return mixture


def _shares(x: Tensor) -> Tensor:
    x = x + TINY  # No word is ever impossible, and no value is slow for being denormal.
    return x / x.sum(1, keepdim=True)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Turns the network's features into [d; P(t|d)] of Eq. 2 and 3, standardised."""

    weights: Arrays

    @classmethod
    def learn(cls, photos: Array, regions: Array, *, topics: int, seed: int) -> "Vocabulary":
        """From (photos, width or more) and (regions, width) features. With no topics, it only standardises."""
        made = cls({})
        if topics:
            x = torch.tensor(regions, dtype=torch.float32)
            if x.min() < 0:
                made.weights["centre"], made.weights["spread"] = _moments(x)
            made.weights["topics"] = learn_topics(made._words(x), topics, seed=seed).numpy()
        for kind, features in (("photo", photos), ("region", regions)):
            made.weights[f"{kind}_mean"], made.weights[f"{kind}_scale"] = _moments(made._join(features), topics)
        return made

    def photos(self, features: Array) -> Tensor:
        """(photos, values), of about unit length."""
        x = self._standard("photo", features)
        return x / x.shape[1] ** 0.5

    def regions(self, features: Array) -> Tensor:
        """(regions, values), each value of about unit variance."""
        return self._standard("region", features)

    def _standard(self, kind: str, features: Array) -> Tensor:
        return (self._join(features) - self._get(f"{kind}_mean")) / self._get(f"{kind}_scale")

    def _join(self, features: Array) -> Tensor:
        x = torch.tensor(features, dtype=torch.float32)
        return torch.cat([x, fold_in(self._words(x), self._get("topics"))], 1) if "topics" in self.weights else x

    def _words(self, x: Tensor) -> Tensor:
        """A signed feature is two words, one for each side of its mean."""
        if "centre" not in self.weights:
            return x.relu()
        x = (x[:, : len(self.weights["centre"])] - self._get("centre")) / self._get("spread")
        return torch.cat([x, -x], 1).relu()

    def _get(self, name: str) -> Tensor:
        return torch.from_numpy(self.weights[name])


def _moments(x: Tensor, topics: int = 0) -> tuple[Array, Array]:
    """Each column's mean and scale. The scale has a floor, so that a value that hardly varies is not magnified."""
    blocks = x.std(0, correction=0).split([x.shape[1] - topics, topics])
    scale = torch.cat([(block.square() + block.square().mean() / 4).sqrt() for block in blocks])
    return x.mean(0).numpy(), np.maximum(scale.numpy(), 1e-3)
