"""Each potential of the joint CRF against its equation, and its inference against brute force."""

from itertools import pairwise, product
from math import exp, log

import numpy as np
import pytest

from tagseg.methods.crf import energy as terms
from tagseg.methods.crf.context import WINDOWS, box_iou, informative_box, mean_overlap
from tagseg.methods.crf.hierarchy import similarity
from tagseg.ops.graphcut import labelling_energy

# Regions 0 to 2 are fine, in a row. Region 3 holds 0 and 1, and region 4 holds 2.
GRAPH = {
    "areas": np.array([0.2, 0.3, 0.5, 0.5, 0.5]),
    "nested": np.array([[0, 3], [1, 3], [2, 4]]),
    "neighbours": np.array([[0, 1], [1, 2], [3, 4]]),
    "similarity": np.array([0.9, 0.4, 0.1]),
}
R = np.array([[1, 0.25], [0.25, 1]])


def pair_cost(h, *, inter, intra):
    pairs = terms.pair_potential(GRAPH, terms.label_distances(R, True), inter=inter, intra=intra)
    return labelling_energy(np.zeros((5, 3)), pairs, np.array(h))


def test_eq_2():
    assert terms.photo_potential(np.array([log(3)]))[0] == pytest.approx([-log(1 / 4), -log(3 / 4)])


def test_eq_3():
    assert terms.region_potential(np.log([[1, 2, 5]]))[0] == pytest.approx([-log(1 / 8), -log(2 / 8), -log(5 / 8)])


def test_eq_5():
    iou = box_iou(np.array([[0, 0, 2, 2], [1, 1, 3, 3], [5, 5, 6, 6]]))
    assert iou[0] == pytest.approx([1, 1 / 7, 0])


def test_eq_6():
    assert terms.label_potential(np.array([[1, 0.8], [0.8, 1]]), R).tolist() == [[0, 0.2], [0.2, 0]]


def test_eq_8():
    assert pair_cost([1, 2, 0, 1, 1], inter=2, intra=0) == pytest.approx(2 * (0.3 + 0.5))


def test_eq_9():
    assert pair_cost([1, 2, 0, 1, 1], inter=0, intra=1) == pytest.approx((1 - 0.25) * 0.9 + 1 * 0.4)
    assert similarity(np.array([[0.0], [1], [4]]), np.array([[0, 1], [1, 2]])) == pytest.approx([exp(-0.2), exp(-1.8)])


def test_eq_9_is_made_a_metric():
    overlap = np.array([[1, 0.8, 0], [0.8, 1, 0.7], [0, 0.7, 1]])
    assert terms.label_distances(overlap, False)[1, 0] == pytest.approx([0, 0.2, 0.2 + 0.3])


def test_eq_10_and_the_background_is_always_on():
    assert terms.consistency_potential(np.array([True, False]), np.array([0, 1, 2, 2, 0]), labels=3, cost=4) == 8


def test_eq_1_with_tau_halved():
    pairs = terms.pair_potential(GRAPH, terms.label_distances(R, True), inter=2, intra=1)
    photo, labels, regions = (
        np.array([[1, 2], [3, 4]]),
        np.array([[0, 0.2], [0.2, 0]]),
        np.tile([0.1, 0.2, 0.4], (5, 1)),
    )
    energy = terms.Energy(photo, labels, regions, pairs, consistency=6, photo_weight=10)
    expected = 10 * (2 + 3 + 2 * 0.2) + 1.1 + 1.6 + 1.075 + 6 / 2
    assert energy(np.array([True, False]), np.array([1, 2, 0, 1, 1])) == pytest.approx(expected)


def random_energy(seed):
    random, classes, background = np.random.default_rng(seed), 4, bool(seed % 2)
    upper = np.triu(random.random((classes, classes)), 1)
    overlap = upper + upper.T + np.eye(classes)
    return terms.Energy(
        terms.photo_potential(2 * random.normal(size=classes)),
        terms.label_potential(np.full((classes, classes), 0.3), overlap),
        terms.region_potential(2 * random.normal(size=(5, classes + background))),
        terms.pair_potential(GRAPH, terms.label_distances(overlap, background), inter=2, intra=1),
        consistency=4 * random.random(),
        photo_weight=0.5 + random.random(),
    )


@pytest.mark.parametrize("seed", range(30))
def test_eq_11_equals_brute_force_and_agrees_with_the_probabilities(seed):
    energy, h = random_energy(seed), np.random.default_rng(seed).integers(4, size=5)
    y = energy.best_tags(h)
    assert energy(y, h) == pytest.approx(min(energy(np.array(c), h) for c in product((False, True), repeat=4)))
    assert ((energy.presence(y, h) > 0.5) == y).all()


@pytest.mark.parametrize("seed", range(30))
def test_flip_flop_never_raises_the_energy_and_ends_where_no_move_helps(seed):
    energy = random_energy(seed)
    states = list(energy.flip_flop(20))
    assert all(energy(*after) <= energy(*before) + 1e-9 for before, after in pairwise(states))
    y, h = states[-1]
    for alpha, taken in product(range(energy.regions.shape[1]), product((0, 1), repeat=5)):
        assert energy(y, np.where(taken, alpha, h)) >= energy(y, h) - 1e-8


def test_regions_switch_on_a_tag_that_the_photo_doubts():
    pairs = terms.pair_potential(GRAPH, terms.label_distances(R, True), inter=1, intra=1)
    regions = terms.region_potential(np.tile([0, 0, 5], (5, 1)))
    energy = terms.Energy(terms.photo_potential(np.array([-1, -1])), np.zeros((2, 2)), regions, pairs, 2)
    (first, _), *_, (last, _) = energy.flip_flop(5)
    assert (first.tolist(), last.tolist()) == ([False, False], [False, True])


def drops(x, y):
    """The score falls when a window hides this point."""
    return ((WINDOWS[:, :2] <= (x, y)) & (WINDOWS[:, 2:] > (x, y))).all(1).astype(float)


def test_the_box_surrounds_what_the_score_depends_on():
    assert informative_box(drops(0.05, 0.05)) == pytest.approx([0, 0, 1 / 3, 1 / 3])
    assert informative_box(drops(0.95, 0.25)) == pytest.approx([2 / 3, 0, 1, 1 / 2])
    assert np.isfinite(informative_box(-np.ones(len(WINDOWS)))).all()


def test_classes_in_one_place_overlap():
    scores = np.vstack([np.zeros(3), -np.column_stack([drops(0.05, 0.05), drops(0.1, 0.1), drops(0.9, 0.9)])])
    overlap = mean_overlap([(np.ones(3, bool), scores)] * 3, 3)
    assert overlap == pytest.approx(np.array([[1, 3 / 4, 0], [3 / 4, 1, 0], [0, 0, 1]]))
