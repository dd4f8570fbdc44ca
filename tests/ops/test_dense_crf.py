import numpy as np
import pytest
from scipy.special import softmax

from tagseg.ops.dense_crf import dense_crf
from tagseg.ops.lattice import Lattice


def normalised_kernel(features):
    kernel = np.exp(-0.5 * ((features[:, None] - features) ** 2).sum(-1))
    scale = kernel.sum(1) ** -0.5
    return scale[:, None] * kernel * scale


def brute_force(pixels, probabilities, *, iterations, **s):
    places = np.indices(pixels.shape[:2]).reshape(2, -1).T
    both = np.hstack([places / s["appearance_sigma"], pixels.reshape(-1, 3) / s["colour_sigma"]])
    pairwise = s["appearance_weight"] * normalised_kernel(both)
    pairwise += s["smoothness_weight"] * normalised_kernel(places / s["smoothness_sigma"])
    marginals = given = probabilities.reshape(len(probabilities), -1)
    for _ in range(iterations):
        marginals = softmax(np.log(given) + marginals @ pairwise, 0)
    return marginals.reshape(probabilities.shape)


def noisy_picture(seed, labels, shape=(14, 18)):
    random = np.random.default_rng(seed)
    centres = random.random((labels, 2, 1, 1)) * np.reshape(shape, (2, 1, 1))
    truth = ((np.indices(shape) - centres) ** 2).sum(1).argmin(0)
    pixels = (random.uniform(30, 225, (labels, 3))[truth] + random.normal(0, 5, (*shape, 3))).astype(np.uint8)
    logits = 1.5 * (truth == np.arange(labels)[:, None, None]) + random.normal(size=(labels, *shape))
    return pixels, softmax(logits, 0), truth


SETTINGS = {
    "iterations": 5,
    "appearance_weight": 3,
    "appearance_sigma": 6,
    "colour_sigma": 15,
    "smoothness_weight": 1,
    "smoothness_sigma": 1.5,
}


@pytest.mark.parametrize(("seed", "labels"), [(0, 2), (1, 3), (2, 5), (3, 9)])
def test_it_matches_a_brute_force_mean_field(seed, labels, monkeypatch):
    monkeypatch.setattr("tagseg.ops.dense_crf.BAND", 200)
    pixels, given, _ = noisy_picture(seed, labels)
    found, exact = dense_crf(pixels, given, **SETTINGS), brute_force(pixels, given, **SETTINGS)
    assert np.mean(found.argmax(0) == exact.argmax(0)) >= 0.98
    assert np.abs(found - exact).mean() < 0.05 * np.abs(given - exact).mean()
    np.testing.assert_allclose(found.sum(0), 1, atol=1e-5)


@pytest.mark.parametrize("shape", [(14, 18), (15, 4), (1, 9), (9, 1), (1, 1)])
@pytest.mark.parametrize(("sigma", "error"), [(0.6, 0.005), (2.0, 0.005), (3.0, 0.015), (50.0, 0.005)])
def test_the_smoothness_kernel_is_nearly_exact(shape, sigma, error, monkeypatch):
    monkeypatch.setattr("tagseg.ops.dense_crf.BAND", 200)
    pixels, given, _ = noisy_picture(0, 3, shape)
    settings = SETTINGS | {"appearance_weight": 0, "smoothness_weight": 2, "smoothness_sigma": sigma}
    np.testing.assert_allclose(dense_crf(pixels, given, **settings), brute_force(pixels, given, **settings), atol=error)


def test_it_cleans_noisy_labels_along_colour_edges_and_leaves_its_inputs_alone():
    pixels, given, truth = noisy_picture(4, 3, (30, 40))
    before = pixels.copy(), given.copy()
    assert np.mean(given.argmax(0) == truth) < 0.85
    assert np.mean(dense_crf(pixels, given).argmax(0) == truth) > 0.99
    assert (pixels == before[0]).all() and (given == before[1]).all()


def test_zero_probabilities_one_label_and_no_iterations():
    pixels, given, truth = noisy_picture(5, 3)
    assert (dense_crf(pixels, truth == np.arange(3)[:, None, None]).argmax(0) == truth).all()
    np.testing.assert_allclose(dense_crf(pixels, np.ones((1, *truth.shape))), 1)
    np.testing.assert_allclose(dense_crf(pixels, given, iterations=0), given, atol=1e-6)


def test_points_far_apart_keep_their_own_values():
    features = np.random.default_rng(0).uniform(-1000, 1000, (5, 3000))  # Enough corners to outgrow the hash table.
    values = np.random.default_rng(1).random((3000, 2), np.float32)
    out = np.zeros_like(values)
    lattice = Lattice(features, 2)
    lattice.spread(values, 2.0)
    lattice.add_to(out)
    np.testing.assert_allclose(out, 2 * values, rtol=1e-4)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="do not fit"):
        dense_crf(np.zeros((4, 5, 3)), np.ones((4, 5, 2)))
    with pytest.raises(ValueError, match="above 0"):
        dense_crf(np.zeros((4, 5, 3)), np.ones((2, 4, 5)), colour_sigma=0)
