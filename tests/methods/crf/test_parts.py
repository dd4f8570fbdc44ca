"""The joint CRF's topics, SVMs, tag evidence and backbones."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from sklearn.svm import LinearSVC

from tagseg.backbones import vgg
from tagseg.backbones.scene import Scene
from tagseg.errors import TagsegError
from tagseg.learning.noise import add_noise
from tagseg.methods.crf import backbones
from tagseg.methods.crf.context import WINDOWS, MaskedViews
from tagseg.methods.crf.hierarchy import Hierarchy
from tagseg.methods.crf.svm import FOLDS, cross_fit, fit_svms
from tagseg.methods.crf.tagger import learn_tagger
from tagseg.methods.crf.topics import Vocabulary, fold_in, learn_topics


def test_plsa_recovers_topics_with_words_of_their_own():
    mixtures = torch.from_numpy(np.random.default_rng(0).dirichlet([0.2] * 3, 200)).float()
    words = mixtures @ torch.eye(3).repeat_interleave(4, 1) / 4
    basis = learn_topics(7 * words, 3, seed=0, steps=200)
    order = basis[:, ::4].argmax(0)
    assert fold_in(words, basis, steps=50)[:, order].numpy() == pytest.approx(mixtures.numpy(), abs=0.03)


@pytest.mark.parametrize("topics", [0, 5])
@pytest.mark.parametrize("signed", [False, True])
def test_features_are_joined_with_their_topics(topics, signed):
    features = np.random.default_rng(0).random((30, 8)) - signed / 2
    features[0] = 0
    joined = Vocabulary.learn(features, features, topics=topics, seed=0).regions(features)
    assert joined.shape == (30, 8 + topics)
    assert joined.mean(0).numpy() == pytest.approx(0, abs=1e-4)


def made_photos(count, classes=4):
    random = np.random.default_rng(0)
    present = random.random((count, classes)) < 0.3
    x = present @ random.normal(size=(classes, 40)) + random.normal(size=(count, 40))
    return torch.from_numpy((x - x.mean(0)) / x.std(0) / 40**0.5).float(), present


def test_the_svms_equal_liblinears():
    x, present = made_photos(100)
    positive = torch.from_numpy(present).float()
    weights = fit_svms(x, positive, 1 - positive, cost=0.5)
    for k, column in enumerate(present.T):
        peer = LinearSVC(C=0.5, intercept_scaling=100, dual=False, tol=1e-8).fit(x, column)
        assert weights[:, k].numpy() == pytest.approx(np.append(peer.coef_, peer.intercept_), abs=0.01)


def test_a_fold_that_is_left_out_has_no_say():
    x, present = made_photos(50)
    folds, tags = torch.arange(50) % FOLDS, torch.from_numpy(present).float()
    flipped = torch.where(folds[:, None] == 2, 1 - tags, tags)
    same, other = ([cross_fit(x, t, folds, without=k, cost=1)[1] for t in (tags, flipped)] for k in (2, 3))
    assert torch.equal(*same)
    assert not torch.allclose(*other, atol=0.01)


@pytest.mark.parametrize("miss", [0, 0.3])
def test_the_noise_is_estimated_and_undone(miss):
    x, present = made_photos(400)
    tags = add_noise(present, miss, replace=0.5, seed=1)
    tagging = learn_tagger(x, torch.from_numpy(tags), cost=0.5, rounds=2, seed=0, background=True)
    noise = tagging.noise
    assert not tagging.pooled
    assert noise.keep.mean() == pytest.approx(1 - miss, abs=0.06)
    assert ((noise.posterior.numpy() > 0.5) != present).sum() <= (tags != present).sum() / 4


@pytest.fixture
def narrow_vgg(tmp_path, monkeypatch):
    """VGG-16's layout with random weights, 4 channels and 12-wide fc layers."""
    shapes = {f"features.{k}": (4, 4 if k else 3, 3, 3) for k in (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)}
    shapes |= {"pre_logits.fc1": (12, 4, 7, 7), "pre_logits.fc2": (12, 12, 1, 1)}
    random, tensors = torch.Generator().manual_seed(0), {}
    for name, shape in shapes.items():
        tensors[f"{name}.weight"] = torch.randn(shape, generator=random) * (2 / np.prod(shape[1:])) ** 0.5
        tensors[f"{name}.bias"] = torch.full(shape[:1], 0.1)
    save_file(tensors, tmp_path / "vgg.safetensors")
    monkeypatch.setattr(vgg, "VGG", SimpleNamespace(file=lambda: tmp_path / "vgg.safetensors"))
    backbones._parts.cache_clear()
    yield backbones.backbone("vgg16", 196)
    backbones._parts.cache_clear()


def test_a_whole_photo_gets_vggs_own_fc7(narrow_vgg):
    pixels = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)
    features, fc6, fc7 = vgg.vgg_layers()
    x = (torch.from_numpy(pixels) / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    expected = fc7(fc6(features(x.permute(2, 0, 1)[None])).relu()).relu().flatten().detach().numpy()
    views = Scene(pixels).features(MaskedViews(narrow_vgg))["views"]
    assert views.shape == (1 + len(WINDOWS), 12)
    assert np.linalg.norm(views[0] - expected) < 0.1 * np.linalg.norm(expected)  # It runs in 8 and 16 bits.
    assert (views[1:] != views[0]).any(1).all()


def test_levels_are_nested_and_each_covers_the_photo(narrow_vgg):
    pixels = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8).repeat(10, 0).repeat(10, 1)
    photo = Scene(pixels).features(Hierarchy(narrow_vgg, (50, 30, 10)))
    level, (child, parent) = np.repeat(range(3), [50, 30, 10]), photo["nested"].T
    assert photo["regions"].shape == (90, 12)
    assert np.bincount(photo["map"].ravel()) / photo["map"].size == pytest.approx(photo["areas"][:50])
    assert child.tolist() == list(range(80))
    assert (level[parent] == level[child] + 1).all()
    assert np.bincount(parent, photo["areas"][child])[50:] == pytest.approx(photo["areas"][50:])
    assert set(map(tuple, level[photo["neighbours"]].tolist())) == {(0, 0), (1, 1), (2, 2)}


def test_another_backbone_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(TagsegError, match=r"resnet18.*\[timm\]"):
        Scene(np.zeros((8, 8, 3), np.uint8)).features(backbones.backbone("resnet18", 100).encoder)
