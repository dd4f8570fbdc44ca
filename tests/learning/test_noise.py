"""Co-occurrence, and simulated tag noise."""

import numpy as np
import pytest

from tagseg.errors import TagsegError
from tagseg.learning.correlation import cooccurrence
from tagseg.learning.noise import add_noise, cooccurrence_confusion

TAGS = np.array([[1, 1, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0], [1, -1, 0, 0], [0, 1, 0, 0]], np.int8)


def test_eq_4():
    a = cooccurrence(TAGS)
    assert a[0, 1] == a[1, 0] == pytest.approx(1 - (1 - 2 / 3) * (1 - 2 / 4))
    assert (a[0, 2], a[1, 2]) == (1, 0)
    assert not a[3].any()


def test_confusion_follows_cooccurrence():
    assert cooccurrence_confusion(TAGS)[0] == pytest.approx([0, 2 / 3, 1 / 3, 0])


def test_tags_are_lost_and_replaced_at_the_given_rates():
    tags = np.tile([1, 1, 0, 0], (4000, 1))
    noisy = add_noise(tags, [0.5, 0, 0, 0], replace=0.8, confusion=[[0, 9, 3, 1]] * 4)
    assert noisy.mean(0) == pytest.approx([0.5, 1, 0.3, 0.1], abs=0.025)
    assert (noisy.sum(1) <= 2).all()


def test_noise_is_seeded_and_spares_its_input_and_what_the_user_ruled_out():
    tags = np.tile(TAGS, (20, 1))
    noisy = add_noise(tags, 0.5, seed=1)
    assert (tags == np.tile(TAGS, (20, 1))).all()
    assert ((noisy == -1) == (tags == -1)).all()
    assert (noisy == add_noise(tags, 0.5, seed=1)).all()
    assert (noisy != add_noise(tags, 0.5, seed=2)).any()
    assert (add_noise(tags, 0) == tags).all()


def test_a_lone_class_is_only_lost():
    assert not add_noise(np.ones((3, 1)), 1).any()


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"miss": 25}, "miss"),
        ({"miss": [0.1, 0.2]}, "miss"),
        ({"miss": 0.1, "replace": 2}, "replace"),
        ({"miss": 0.1, "confusion": np.eye(3)}, "confusion"),
        ({"miss": 0.1, "confusion": -np.eye(4)}, "confusion"),
    ],
)
def test_bad_arguments_are_named(options, named):
    with pytest.raises(TagsegError, match=named):
        add_noise(TAGS, **options)
