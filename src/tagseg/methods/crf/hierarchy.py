"""A photo's regions at three levels, with their graph and their features."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch.nn.functional as F
from skimage.color import rgb2lab

from tagseg.backbones.dino import patch_features
from tagseg.backbones.scene import Scene, encode
from tagseg.methods.crf.backbones import Backbone
from tagseg.ops.regions import coverage, distinct_pairs, merge, superpixels, touching
from tagseg.types import Array, Arrays

PIXELS = 50_000
"""Regions are drawn on about this many pixels."""
COLOUR = 0.015
"""What one Lab unit weighs beside deep features of unit length."""


@dataclass(frozen=True)
class Hierarchy:
    """Encodes a photo as nested regions, numbered through all levels with the finest first.

    | Array | Shape | Holds |
    |---|---|---|
    | `map` | (height, width) | Each pixel's finest region |
    | `members` | (levels, finest regions) | The region of each level, finest first, that holds each finest one |
    | `areas`, `saliency` | (regions,) | The share of the photo, and the backbone's mean saliency |
    | `regions`, `photo` | (regions, width), (width or more,) | The backbone's features |
    | `neighbours`, `similarity` | (pairs, 2), (pairs,) | Regions that touch within a level, and S of Eq. 9 |
    | `nested` | (pairs, 2) | A region, and the one of the next level that holds it |
    """

    backbone: Backbone
    counts: tuple[int, ...]
    """Regions in each level, falling."""

    @property
    def key(self) -> str:
        return f"regions-1-{'-'.join(map(str, self.counts))}-{self.backbone.encoder.key}"

    def encode(self, scenes: Sequence[Scene]) -> list[Arrays]:
        return list(map(self._encode, scenes, encode(scenes, self.backbone.encoder)))

    def _encode(self, scene: Scene, features: Arrays) -> Arrays:
        patches = F.normalize(patch_features(features), dim=2).numpy()
        grid = patches.shape[:2]
        pixels = scene.pixels(*scene.grid(PIXELS)[::-1])
        parts = superpixels(pixels)
        cover, edges = coverage(parts, grid), touching(parts)
        sizes = cover.sum(1)
        colours = [
            np.bincount(parts.ravel(), c.ravel()) for c in rgb2lab(pixels.astype(np.float32) / 255).transpose(2, 0, 1)
        ]
        looks = np.column_stack([cover @ patches.reshape(cover.shape[1], -1), COLOUR * np.stack(colours, 1)])
        cuts = merge(looks / sizes[:, None], sizes, edges, self.counts)

        numbers = cuts.max(1) + 1
        cuts += (numbers.cumsum() - numbers)[:, None]
        holds = np.zeros((numbers.sum(), len(sizes)), np.float32)
        holds[cuts, np.arange(len(sizes))] = 1
        members = cuts[:, np.unique(cuts[0], return_index=True)[1]]
        neighbours = distinct_pairs(cuts[:, edges[:, 0]], cuts[:, edges[:, 1]])
        cover, sizes = holds @ cover, holds @ sizes
        arrays = {
            "map": cuts[0][parts].astype(np.min_scalar_type(numbers[0])),
            "members": members,
            "areas": sizes / parts.size,
            "saliency": cover @ self.backbone.saliency(features).ravel() / sizes,
            "regions": self.backbone.regions(features, cover.reshape(-1, *grid), scene.runtime).astype(np.float16),
            "photo": self.backbone.photos(features, np.ones((1, *grid), bool), scene.runtime)[0].astype(np.float16),
            "neighbours": neighbours,
            "similarity": similarity(holds @ looks / sizes[:, None], neighbours),
            "nested": np.concatenate([distinct_pairs(*levels) for levels in pairwise(members)]),
        }
        return {name: np.ascontiguousarray(array) for name, array in arrays.items()}


def similarity(looks: Array, pairs: Array) -> Array:
    """S of Eq. 9 for each of the (pairs, 2): exp(−d² / the photo's mean d²), where d is the distance of their looks."""
    squares = np.square(looks[pairs[:, 0]] - looks[pairs[:, 1]]).sum(1)
    return np.exp(-squares * len(squares) / max(squares.sum(), 1e-12)).astype(np.float32)
