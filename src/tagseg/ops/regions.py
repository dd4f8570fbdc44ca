"""A hierarchy of regions: superpixels that follow colour edges, merged by how alike their features are."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from skimage.segmentation import felzenszwalb

from tagseg.ops.compiled import compiled
from tagseg.types import Array


def superpixels(pixels: Array) -> Array:
    """(height, width) indices from 0 of small parts of even colour, a few hundred for 50,000 RGB pixels."""
    return felzenszwalb(pixels, scale=20, sigma=0.5, min_size=20)


def touching(regions: Array) -> Array:
    """(pairs, 2) the regions of a (height, width) map that share a border, each pair once, the smaller index first."""
    a = np.concatenate([regions[:, :-1].ravel(), regions[:-1].ravel()])
    b = np.concatenate([regions[:, 1:].ravel(), regions[1:].ravel()])
    return distinct_pairs(a, b)


def distinct_pairs(a: Array, b: Array) -> Array:
    """(pairs, 2) int64: each unordered pair of unequal `a[k]` and `b[k]` once."""
    a, b = a[a != b].astype(np.int64), b[a != b].astype(np.int64)
    codes = np.unique(np.minimum(a, b) << 32 | np.maximum(a, b))
    return np.stack([codes >> 32, codes & 0xFFFFFFFF], 1)


def coverage(regions: Array, grid: tuple[int, int]) -> sparse.csr_array:
    """(regions, rows × columns) how many pixels of each region lie in each cell of a grid over the picture."""
    (height, width), (rows, columns) = regions.shape, grid
    cells = (np.arange(height) * rows // height)[:, None] * columns + np.arange(width) * columns // width
    ones = np.ones(regions.size, np.float32)
    return sparse.csr_array((ones, (regions.ravel(), cells.ravel())), (regions.max() + 1, rows * columns))


def merge(features: Array, sizes: Array, edges: Array, counts: Sequence[int]) -> Array:
    """Join touching parts, the most alike first, and cut the hierarchy where `counts` regions are left.

    `features` is (parts, width) and `edges` (pairs, 2) connects all parts. Returns (len(counts), parts): each part's
    region, from 0, in each cut. With fewer parts than a count, every part is a region.
    """
    joins = _joins(features.astype(np.float32), sizes.astype(np.float64), edges.astype(np.int64))
    cuts = []
    for count in counts:
        root = np.arange(len(sizes))
        for kept, gone in joins[: max(len(sizes) - count, 0)][::-1].tolist():
            root[gone] = root[kept]
        cuts.append(np.unique(root, return_inverse=True)[1])
    return np.stack(cuts)


@compiled(fastmath={"reassoc", "contract"})
def _joins(means: Array, sizes: Array, edges: Array) -> Array:
    """(parts − 1, 2): the region that stays and the one that joins it, in order. It overwrites its arguments."""
    joins, costs = np.empty((len(sizes) - 1, 2), np.int64), np.empty(len(edges))
    live, kept, gone = len(edges), -1, -1
    seen = np.full(len(sizes), -1)
    for step in range(len(joins)):
        e, best, joined = 0, 0, (kept, gone)
        while e < live:
            p, q = edges[e, 0], edges[e, 1]
            if step == 0 or p in joined or q in joined:
                if step > 0:
                    p, q = kept, q if p in joined else p
                    if q in joined or seen[q] == step:
                        live -= 1
                        edges[e], costs[e] = edges[live], costs[live]
                        continue
                    edges[e, 0], edges[e, 1], seen[q] = p, q, step
                distance = np.float32(0)
                for k in range(means.shape[1]):
                    distance += (means[p, k] - means[q, k]) ** 2
                # Ward's cost with the root of its size factor, so that a small, distinct object stays apart.
                costs[e] = distance * np.sqrt(sizes[p] * sizes[q] / (sizes[p] + sizes[q]))
            if costs[e] < costs[best]:
                best = e
            e += 1
        kept, gone = edges[best, 0], edges[best, 1]
        joins[step] = kept, gone
        means[kept] += (means[gone] - means[kept]) * np.float32(sizes[gone] / (sizes[kept] + sizes[gone]))
        sizes[kept] += sizes[gone]
    return joins
