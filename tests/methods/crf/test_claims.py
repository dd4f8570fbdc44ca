"""Built cases that only one part of the joint CRF can solve: label correlation, topics, or the pooling of tags."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tagseg.backbones.runtime import Runtime
from tagseg.learning.correlation import cooccurrence
from tagseg.learning.noise import add_noise
from tagseg.learning.trainer import seeded
from tagseg.methods.crf import JointCrf
from tagseg.methods.crf.inference import Crf
from tagseg.methods.crf.pooling import pool_tags
from tagseg.methods.crf.sample import RegionSample
from tagseg.methods.crf.seeds import WIDEST, seed_labels
from tagseg.methods.crf.svm import fit_svms
from tagseg.methods.crf.tagger import learn_tagger
from tagseg.methods.crf.topics import Vocabulary
from tagseg.types import CONFIRMED, DENIED

LABELS = ("water", "road", "boat", "car")


def name_the_vehicle(ground, *, correlation, **settings):
    """Two regions: sure ground, and beside it a vehicle that looks a little more like the one that does not belong."""
    tags = np.array([[1, 0, 1, 0], [1, 0, 0, 0], [0, 1, 0, 1], [0, 1, 0, 0]])
    weights = {"theta": np.eye(4, dtype=np.float32), "theta_bias": np.zeros(4, np.float32), "svm_bias": np.zeros(4)}
    if correlation:
        weights |= {"cooccurrence": cooccurrence(tags), "overlap": np.kron([[1, 0.4], [0.4, 1]], np.eye(2))}
    graph = {
        "areas": np.array([0.8, 0.2]),
        "nested": np.zeros((0, 2), int),
        "neighbours": np.array([[0, 1]]),
        "similarity": np.array([0.5]),
    }
    regions, odds = torch.tensor([[-9, -9, -9, -9], [-9, -9, 0.2, 0.2]]), np.array([-6, -6, -0.2, -0.2])
    regions[0, ground], odds[ground] = 9, 6
    regions[1, 2 + ground], odds[2 + ground] = 0, -0.25
    crf = Crf(replace(JointCrf.presets()["paper"], **settings), weights, LABELS)
    *_, (_, h) = crf.energy(graph, regions, odds).flip_flop(5)
    return [LABELS[label] for label in h]


@pytest.mark.parametrize("settings", [{"intra": 0.0}, {"label_weight": 0.0}], ids=["Eq. 6 alone", "Eq. 9 alone"])
def test_only_correlation_puts_the_boat_on_the_water(settings):
    def scenes(correlation):
        return [name_the_vehicle(ground, correlation=correlation, **settings) for ground in (0, 1)]

    assert scenes(False) == [["water", "car"], ["road", "boat"]]
    assert scenes(True) == [["water", "boat"], ["road", "car"]]


def test_only_topics_know_a_class_by_words_that_no_tagged_photo_has():
    """Each class has eight words. Tagged photos show the first four, new ones the rest, and regions any."""
    random, kinds = np.random.default_rng(0), np.arange(60) % 2
    words = np.eye(2).repeat(8, 1)[kinds]
    early = np.arange(16) % 8 < 4
    regions, tagged, new = (words * shown * random.random(words.shape) for shown in (True, early, ~early))

    def accuracy(topics):
        vocabulary = Vocabulary.learn(tagged, regions, topics=topics, seed=0)
        positive = torch.from_numpy(kinds[:, None]).float()
        svm = fit_svms(vocabulary.photos(tagged), positive, 1 - positive, cost=0.5)[:, 0]
        return ((vocabulary.photos(new) @ svm[:-1] + svm[-1] > 0).numpy() == kinds).mean()

    assert (accuracy(0), accuracy(2)) == (0.5, 1)


@pytest.fixture(scope="module")
def mostly_noise():
    """Photos of eight kinds, each with much of its own, and tags of which three in four are lost."""
    random, present = np.random.default_rng(0), np.eye(8, dtype=np.int8)[np.arange(320) % 8]
    x = present @ random.normal(size=(8, 200)) + 2 * random.normal(size=(320, 200))
    tags = add_noise(present, 0.75, replace=0.5, seed=0)
    tags[0, 1], tags[1, 1] = CONFIRMED, DENIED
    x, tags = torch.from_numpy(x / np.linalg.norm(x, axis=1).mean()).float(), torch.from_numpy(tags)
    taggings = [learn_tagger(x, tags, cost=0.5, rounds=rounds, seed=0, background=False) for rounds in (1, 2)]
    return x, present, *taggings


def test_pooling_finds_the_classes_when_most_tags_are_noise(mostly_noise):
    x, present, plain, pooled = mostly_noise
    assert (plain.pooled, pooled.pooled) == (False, True)
    before, after = (((t.tagger.scores(x) > 0) != present).sum() for t in (plain, pooled))
    assert after < before / 2
    assert (pooled.presence.argmax(1).numpy() == present.argmax(1)).mean() > 0.75  # Of the tags, 0.4 are right.
    assert pooled.presence[:2, 1].tolist() == pooled.noise.posterior[:2, 1].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("visible", "untagged", "background", "photos"),
    [(False, 80, True, 320), (False, 0, False, 320), (True, 80, False, 320), (False, 10, False, 40)],
    ids=["faint on a background", "faint with no tag lost", "few tags lost", "a small set"],
)
def test_other_tags_are_not_pooled(mostly_noise, visible, untagged, background, photos):
    x, present, plain, _ = mostly_noise
    tags = torch.tensor(present[:photos] if visible else np.random.default_rng(0).permutation(present[:photos]))
    tags[:untagged] = 0
    trusting = replace(plain.noise, keep=torch.ones(8))
    assert pool_tags(x[:photos], tags, trusting, background=background) is None


def test_wide_features_give_seeds_too():
    """Each photo has three regions of one class and three of another."""
    random = np.random.default_rng(0)
    truth = torch.from_numpy(np.stack([random.permutation(4)[:2].repeat(3) for _ in range(24)]))
    looks = random.normal(size=(4, WIDEST + 1))[truth] + random.normal(size=(24, 6, WIDEST + 1))
    presence, even = torch.zeros(24, 4).scatter(1, truth, 1), torch.full((24, 6), 1 / 6)
    regions = torch.from_numpy(looks).half()
    sample = RegionSample(np.arange(24), presence.numpy(), None, None, regions, WIDEST + 1, even, even, None, [])
    with seeded(0):
        assert torch.equal(seed_labels(sample, presence, Runtime.choose("cpu"), background=None), truth)


def test_names_tell_apart_two_classes_whose_tags_are_mixed_up(mostly_noise):
    x, present, plain, _ = mostly_noise
    random, tags = np.random.default_rng(1), add_noise(present, 0.75, replace=0.5, seed=0)
    tags[:, :2] = present[:, :2].any(1, keepdims=True) & (random.random((320, 2)) < 0.2)
    names = torch.from_numpy(present + 0.3 * random.normal(size=present.shape)).float()[..., None]

    def right(**given):
        pooled = pool_tags(x, torch.from_numpy(tags), plain.noise, background=False, **given)
        return (pooled.held_out[:, :2].argmax(1).numpy() == present.argmax(1))[present[:, :2].any(1)].mean()

    assert right() < 0.7 < 0.9 < right(names=lambda: names)
