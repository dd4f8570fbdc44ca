"""Graph cuts against brute force."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow

from tagseg.ops.graphcut import Pairs, alpha_expansion, labelling_energy, metric_closure, min_cut


def random_edges(random, nodes, share=0.6):
    edges = np.array(list(combinations(range(nodes), 2)), np.int64).reshape(-1, 2)
    return random.permuted(edges[random.random(len(edges)) < share], axis=1)


def cut_cost(costs, edges, weights, on):
    on = np.asarray(on, int)
    return costs[np.arange(len(on)), on].sum() + weights[on[edges[:, 0]] != on[edges[:, 1]]].sum()


@pytest.mark.parametrize("seed", range(40))
def test_min_cut_equals_brute_force(seed):
    random = np.random.default_rng(seed)
    nodes = 1 + seed % 8
    scale = 10.0 ** random.integers(-3, 12)  # Past what 32-bit capacities hold.
    costs, edges = scale * random.normal(size=(nodes, 2)), random_edges(random, nodes)
    weights = scale * random.random(len(edges))
    least = min(cut_cost(costs, edges, weights, on) for on in product((0, 1), repeat=nodes))
    assert cut_cost(costs, edges, weights, min_cut(costs, edges, weights)) == pytest.approx(least)


def test_a_larger_cut_costs_scipys_maximum_flow():
    random, nodes = np.random.default_rng(0), 200
    costs, edges = random.integers(0, 50, (nodes, 2)), random_edges(random, nodes, 0.02)
    weights = random.integers(0, 8, len(edges))
    room = np.zeros((nodes + 2, nodes + 2), np.int32)
    room[nodes, :nodes], room[:nodes, nodes + 1] = costs.T
    room[edges[:, 0], edges[:, 1]] = room[edges[:, 1], edges[:, 0]] = weights
    on = min_cut(costs, edges, weights)
    assert 0 < on.sum() < nodes
    assert cut_cost(costs, edges, weights, on) == maximum_flow(sparse.csr_array(room), nodes, nodes + 1).flow_value


@pytest.mark.parametrize("seed", range(40))
def test_no_expansion_move_lowers_the_final_energy(seed):
    random, nodes, labels = np.random.default_rng(seed), 6, 4
    distances = np.triu(random.random((labels, labels)) ** 2, 1)
    tables = np.stack([1 - np.eye(labels), metric_closure(distances + distances.T)])
    costs, edges = random.random((nodes, labels)), random_edges(random, nodes)
    pairs = Pairs(edges, 0.6 * random.random(len(edges)), random.integers(2, size=len(edges)), tables)

    def energy(h):
        return costs[range(nodes), h].sum() + pairs.weights @ tables[pairs.kinds, h[edges[:, 0]], h[edges[:, 1]]]

    start = random.integers(labels, size=nodes)
    before = start.copy()
    found = alpha_expansion(costs, pairs, start)
    moves = (np.where(taken, alpha, found) for alpha in range(labels) for taken in product((0, 1), repeat=nodes))
    assert min(map(energy, moves)) == pytest.approx(energy(found))
    assert labelling_energy(costs, pairs, found) == pytest.approx(energy(found))
    assert energy(found) <= energy(start)
    assert (start == before).all()


def test_the_closure_takes_shortcuts_even_those_of_length_zero():
    distances = np.array([[0, 0, 1], [0, 0, 0.2], [1, 0.2, 0]])
    assert metric_closure(distances).tolist() == [[0, 0, 0.2], [0, 0, 0.2], [0.2, 0.2, 0]]
