import numpy as np
import pytest
from drawn import draw

from tagseg.backbones.scene import Scene
from tagseg.types import Point
from tagseg.weak.clicks import corrected


@pytest.fixture(scope="module")
def shapes():
    photo, truth = draw(0, [1, 2], (512, 384))
    return Scene(photo), truth


def middle(truth, label, given=None, side=0):
    y, x = np.argwhere(truth == label).mean(0).astype(int)
    return Point(int(x), int(y), label if given is None else given, side, side)


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.mark.parametrize("step", [1, 4])
def test_a_click_adds_the_thing_under_it_to_a_mask_of_any_size(shapes, step):
    scene, truth = shapes
    small = truth[::step, ::step]
    mask = corrected(scene, small * (small == 2), [middle(truth, 1)], background=True)
    assert iou(mask == 1, small == 1) > 0.9 and ((mask == 2) == (small == 2)).all()


def test_a_background_click_takes_the_false_thing_and_leaves_the_true_one(shapes):
    scene, truth = shapes
    mask = corrected(scene, np.minimum(truth, 1), [middle(truth, 2, 0)], background=True)
    assert iou(mask == 1, truth == 1) > 0.8


def test_a_click_that_is_already_right_changes_nothing(shapes):
    scene, truth = shapes
    assert (corrected(scene, truth, [middle(truth, 1), Point(0, 0, 0)], background=True) == truth).all()


def test_a_box_outlines_a_class_and_clears_the_background_whole(shapes):
    scene, truth = shapes
    added = corrected(scene, np.zeros_like(truth), [middle(truth, 1, side=220)], background=True)
    assert iou(added == 1, truth == 1) > 0.9
    cleared = corrected(scene, np.ones_like(truth), [Point(100, 100, 0, 40, 20)], background=True)
    assert (cleared == 0).sum() == 800 and not cleared[90:110, 80:120].any()


def test_a_later_click_does_not_flood_an_earlier_one(shapes):
    scene, truth = shapes
    first = middle(truth, 1)
    mask = corrected(scene, truth, [first, Point(first.x + 70, first.y, 2)], background=True)
    assert mask[first.y, first.x + 70] == 2 and (mask[first.y - 5 : first.y + 5, first.x - 5 : first.x + 5] == 1).all()
