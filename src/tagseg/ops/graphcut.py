"""Exact two-label minimisation by min-cut, and α-expansion for many labels.

Dinic's algorithm is compiled here because one photo needs about a hundred cuts of under a hundred nodes, where the
cost of calling SciPy's outweighs the cut. Capacities are floats, so nothing is rounded.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import csgraph_from_dense, floyd_warshall

from tagseg.ops.compiled import compiled
from tagseg.types import Array

TOLERANCE = 1e-9
"""Smaller capacities count as none, and smaller gains as no gain."""


class Pairs(NamedTuple):
    """Edge e costs `weights[e] * tables[kinds[e], a, b]` when its ends have the labels a and b."""

    edges: Array
    """(edges, 2) int64 nodes."""
    weights: Array
    """(edges,) float64, not negative."""
    kinds: Array
    """(edges,) int64."""
    tables: Array
    """(kinds, labels, labels) float64. Each is a metric, though distinct labels may be 0 apart."""


def metric_closure(distances: Array) -> Array:
    """The shortest paths through a symmetric (labels, labels) table: the largest metric that does not exceed it."""
    return floyd_warshall(csgraph_from_dense(distances, null_value=np.inf), directed=False)


def min_cut(costs: Array, edges: Array, weights: Array) -> Array:
    """The (nodes,) bools that minimise (nodes, 2) `costs` plus the weights of the edges whose ends differ."""
    weights = np.ascontiguousarray(weights, np.float64)
    extra = (costs[:, 1] - costs[:, 0]).astype(np.float64)
    return _cut(extra, np.ascontiguousarray(edges, np.int64), weights, weights)


def alpha_expansion(costs: Array, pairs: Pairs, start: Array) -> Array:
    """(nodes,) labels that no expansion move improves, reached from `start` without raising `labelling_energy`."""
    return _expand(np.ascontiguousarray(costs, np.float64), pairs, start.astype(np.int64))


@compiled()
def labelling_energy(costs: Array, pairs: Pairs, labels: Array) -> float:
    """The (nodes, labels) `costs` of these labels, plus those of the pairs."""
    total = 0.0
    for node in range(len(labels)):
        total += costs[node, labels[node]]
    for e in range(len(pairs.edges)):
        total += pairs.weights[e] * pairs.tables[pairs.kinds[e], labels[pairs.edges[e, 0]], labels[pairs.edges[e, 1]]]
    return total


@compiled()
def _expand(costs: Array, pairs: Pairs, labels: Array) -> Array:
    energy = labelling_energy(costs, pairs, labels)
    alpha, failures = 0, 0
    while failures < costs.shape[1]:
        moved = _best_move(costs, pairs, labels, alpha)
        after = labelling_energy(costs, pairs, moved)
        if after < energy - TOLERANCE:
            labels, energy, failures = moved, after, 0
        failures += 1
        alpha = (alpha + 1) % costs.shape[1]
    return labels


@compiled()
def _best_move(costs: Array, pairs: Pairs, labels: Array, alpha: int) -> Array:
    """The best labelling in which each node keeps its label or takes `alpha` (Kolmogorov and Zabih, 2004)."""
    extra = np.empty(len(labels))
    for node in range(len(labels)):
        extra[node] = costs[node, alpha] - costs[node, labels[node]]
    forward, backward = np.empty(len(pairs.edges)), np.empty(len(pairs.edges))
    for e in range(len(pairs.edges)):
        p, q, kind, weight = pairs.edges[e, 0], pairs.edges[e, 1], pairs.kinds[e], pairs.weights[e]
        now = weight * pairs.tables[kind, labels[p], labels[q]]
        only_p, only_q = weight * pairs.tables[kind, alpha, labels[q]], weight * pairs.tables[kind, labels[p], alpha]
        # Today's cost is split between the ends so that both capacities are positive, as a metric allows.
        share = min(now / 2, only_q) if only_q < only_p else now - min(now / 2, only_p)
        extra[p] -= share
        extra[q] -= now - share
        forward[e], backward[e] = max(only_q - share, 0.0), max(only_p - (now - share), 0.0)
    if extra.min() >= 0:
        return labels
    return np.where(_cut(extra, pairs.edges, forward, backward), alpha, labels)


@compiled()
def _cut(extra: Array, edges: Array, forward: Array, backward: Array) -> Array:
    """The cheapest nodes to switch on. A node on costs `extra`; an edge, `forward` if off-on, `backward` if on-off."""
    nodes = len(extra)
    source, sink = nodes, nodes + 1
    arcs = 2 * (nodes + len(edges))
    first, following = np.full(nodes + 2, -1), np.empty(arcs, np.int64)
    head, room = np.empty(arcs, np.int64), np.empty(arcs)
    for k in range(arcs // 2):  # Arc a ^ 1 is the reverse of arc a. The source's side is on.
        if k >= nodes:
            p, q, there, back = edges[k - nodes, 0], edges[k - nodes, 1], backward[k - nodes], forward[k - nodes]
        elif extra[k] < 0:
            p, q, there, back = source, k, -extra[k], 0.0
        else:
            p, q, there, back = k, sink, extra[k], 0.0
        head[2 * k], room[2 * k], following[2 * k], first[p] = q, there, first[p], 2 * k
        head[2 * k + 1], room[2 * k + 1], following[2 * k + 1], first[q] = p, back, first[q], 2 * k + 1
    while True:
        depth = _depths(source, first, following, head, room)
        if depth[sink] < 0:
            return depth[:nodes] >= 0
        _saturate(source, sink, depth, first.copy(), following, head, room)


@compiled()
def _depths(source: int, first: Array, following: Array, head: Array, room: Array) -> Array:
    """Each node's distance from the source along arcs with room, or -1."""
    depth, queue = np.full(len(first), -1), np.empty(len(first), np.int64)
    depth[source], queue[0], done, queued = 0, source, 0, 1
    while done < queued:
        node = queue[done]
        done += 1
        arc = first[node]
        while arc >= 0:
            if room[arc] > TOLERANCE and depth[head[arc]] < 0:
                depth[head[arc]], queue[queued] = depth[node] + 1, head[arc]
                queued += 1
            arc = following[arc]
    return depth


@compiled()
def _saturate(source: int, sink: int, depth: Array, current: Array, following: Array, head: Array, room: Array) -> None:
    """Push flow until no shortest path has room."""
    path, length, node = np.empty(len(depth), np.int64), 0, source
    while True:
        arc = current[node]
        if node == sink:
            flow = np.inf
            for step in path[:length]:
                flow = min(flow, room[step])
            for step in path[:length]:
                room[step] -= flow
                room[step ^ 1] += flow
            length, node = 0, source
        elif arc < 0:
            if node == source:
                return
            depth[node] = -1
            length -= 1
            node = head[path[length] ^ 1]
        elif room[arc] > TOLERANCE and depth[head[arc]] == depth[node] + 1:
            path[length], node = arc, head[arc]
            length += 1
        else:
            current[node] = following[arc]
