"""Region hierarchies on tiny pictures."""

from itertools import combinations

import numpy as np
import pytest

from tagseg.ops.regions import coverage, merge, superpixels, touching


def test_superpixels_do_not_cross_a_colour_edge():
    pixels = np.full((30, 40, 3), 30, np.uint8)
    pixels[:, 17:] = 200, 40, 40
    parts = superpixels(pixels)
    assert not set(parts[:, :17].ravel()) & set(parts[:, 17:].ravel())


def test_regions_touch_by_sides_and_not_by_corners():
    assert touching(np.array([[0, 1], [2, 3]])).tolist() == [[0, 1], [0, 2], [1, 3], [2, 3]]
    assert touching(np.zeros((3, 3), int)).shape == (0, 2)


def test_coverage_counts_pixels_by_cell():
    assert coverage(np.array([[0, 0, 0, 1], [0, 1, 1, 1]]), (1, 2)).toarray().tolist() == [[3, 1], [1, 3]]


def test_like_parts_join_only_if_they_touch():
    features, edges = np.array([[0.0], [0.1], [5.0], [0.0]]), touching(np.arange(4)[None])
    assert merge(features, np.ones(4), edges, [9, 3, 1]).tolist() == [[0, 1, 2, 3], [0, 0, 1, 2], [0, 0, 0, 0]]


@pytest.mark.parametrize("seed", range(5))
def test_each_cut_equals_plain_greedy_merging(seed):
    random, edges = np.random.default_rng(seed), touching(np.arange(12).reshape(3, 4))
    features, sizes = random.normal(size=(12, 3)), random.integers(1, 9, 12)

    def cost(pair):
        a, b = map(list, pair)
        if not any({p, q} & set(a) and {p, q} & set(b) for p, q in edges.tolist()):
            return np.inf
        apart = np.average(features[a], 0, sizes[a]) - np.average(features[b], 0, sizes[b])
        return apart @ apart / np.sqrt(1 / sizes[a].sum() + 1 / sizes[b].sum())

    groups = {frozenset([part]) for part in range(12)}
    for cut in merge(features, sizes, edges, range(11, 0, -1)):
        a, b = min(combinations(groups, 2), key=cost)
        groups = groups - {a, b} | {a | b}
        assert {frozenset(np.flatnonzero(cut == k).tolist()) for k in set(cut)} == groups
