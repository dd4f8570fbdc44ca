"""From features and probabilities to masks, on inputs with known answers."""

import numpy as np
import pytest
import torch

from tagseg.backbones.scene import Scene
from tagseg.learning.sampling import balanced_rows
from tagseg.ops.pamr import pamr
from tagseg.types import CONFIRMED, DENIED
from tagseg.weak.affinity import LANDMARKS, Affinity, stretch
from tagseg.weak.prediction import constrain, evidence_box, expected_iou, to_prediction


@pytest.mark.parametrize("edge", [29, 32, 35])
def test_refinement_moves_a_border_to_the_change_of_colour(edge):
    guide = torch.zeros(32, 64, 3)
    guide[:, :edge, 0], guide[:, edge:, 2] = 200, 200
    left = torch.tensor([1, 1, 1, 0.7, 0.3, 0, 0, 0]).expand(4, 8)
    refined = pamr(torch.stack([left, 1 - left]), guide)
    assert torch.equal(refined.argmax(0), (torch.arange(64) >= edge).long().expand(32, 64))
    assert torch.allclose(refined.sum(0), torch.ones(32, 64), atol=1e-4)


def test_refinement_takes_a_single_patch_of_one_colour():
    refined = pamr(torch.tensor([0.25, 0.75]).view(2, 1, 1), torch.zeros(8, 8, 3))
    assert torch.allclose(refined[0], torch.full((8, 8), 0.25))


@pytest.mark.parametrize("half", [4, 2 * LANDMARKS])
def test_affinity_averages_over_like_patches_only(half):
    features = torch.eye(2).repeat_interleave(half, 0)
    maps = torch.cat([torch.linspace(0, 1, half), torch.full((half,), 3.0)])[:, None]
    expected = torch.tensor([0.5, 3.0]).repeat_interleave(half)
    assert torch.allclose((Affinity(features) @ maps)[:, 0], expected, atol=0.01)


def test_affinity_counts_regions_by_their_size_photo_by_photo():
    maps, sizes = torch.tensor([0.0, 1, 9]).expand(2, 3)[..., None], torch.tensor([[1.0, 3, 0], [1, 1, 0]])
    assert (Affinity(torch.ones(2, 3, 4), sizes) @ maps)[:, 0, 0].tolist() == pytest.approx([0.75, 0.5])


def test_stretch():
    assert stretch(torch.tensor([2.0, 3, 6])).tolist() == pytest.approx([0, 0.25, 1], abs=1e-5)
    assert stretch(torch.ones(2)).tolist() == [0, 0]


def test_the_constraint_removes_absent_classes_and_spares_the_background():
    shares = constrain(torch.tensor([0.0, 9, 0]), torch.tensor([0, 0.5])).softmax(0)
    assert shares.tolist() == pytest.approx([2 / 3, 0, 1 / 3], abs=1e-6)
    assert constrain(torch.tensor([1.0, 2]), torch.zeros(2)).argmax() == 1


def test_expected_iou():
    first = torch.tensor([[1.0, 0.8, 0.4, 0]])
    assert expected_iou(torch.stack([first, 1 - first])).tolist() == pytest.approx([1.8 / 2.4, 1.6 / 2.2])


def test_the_box_goes_round_the_strongest_blob_alone():
    evidence = np.array([[0.8, 0, 0, 0], [0, 0, 1, 0.6], [0, 0, 0.1, 0]])
    assert evidence_box(evidence, (40, 30)) == (20, 10, 40, 20)


@pytest.mark.parametrize(("width", "classes", "kind"), [(8, 3, np.uint8), (2000, 300, np.uint16)])
def test_a_prediction_has_the_photos_size_and_the_labels_numbers(width, classes, kind):
    labels = ("background", *map(str, range(1, classes + 1)))
    scene, scores = Scene(np.zeros((width // 2, width, 3), np.uint8)), np.eye(classes)[-1]
    said = to_prediction(scene, torch.eye(2).view(2, 1, 2), [0, classes], labels=labels, scores=scores)
    assert (said.mask.shape, said.mask.dtype) == ((width // 2, width), kind)
    assert (said.mask == np.repeat([0, classes], width // 2)).all()
    assert said.areas == {"background": 0.5, labels[-1]: 0.5}
    assert said.boxes == {labels[-1]: (width // 2, 0, width, width // 2)}
    assert said.quality == 1


@pytest.mark.parametrize(
    ("labels", "live", "tags", "painted"),
    [
        (("background", "a", "b"), [0, 1], [DENIED, CONFIRMED], 0),
        (("background", "a", "b"), [2, 1], [DENIED, DENIED], 0),
        (("a", "b", "c"), [0, 1], [DENIED, DENIED, CONFIRMED], 2),
    ],
)
def test_decided_tags_stand_whatever_a_method_says(labels, live, tags, painted):
    scene, probabilities = Scene(np.zeros((4, 4, 3), np.uint8), tags=np.array(tags)), torch.eye(2)[1].view(2, 1, 1)
    said = to_prediction(scene, probabilities, live, labels=labels, scores=np.full(len(tags), 0.5))
    assert (said.mask == painted).all()
    assert list(said.scores.values()) == [tag == CONFIRMED for tag in tags]


@pytest.mark.parametrize(
    ("painted", "scores", "tags", "quality"),
    [
        (1, [0.9, 0.8], [1, 1], 0.5),
        (1, [0.9, 0.1], [1, 1], 1),
        (1, [0.9, 0.1], [1, CONFIRMED], 0.5),
        (1, [0.9, 0.8], None, 1),
        (0, [0.6, 0], [1, 0], 0),
        (0, [0.1, 0], [1, 0], 0),
        (0, [0.1, 0], [0, DENIED], 0.81),
        (0, [0.1, 0.5], None, 0.45**2),
    ],
)
def test_a_mask_that_lacks_what_the_tags_promise_is_poor(painted, scores, tags, quality):
    scene = Scene(np.zeros((4, 4, 3), np.uint8), tags=tags and np.array(tags))
    said = to_prediction(
        scene, torch.ones(1, 1, 1), [painted], labels=("background", "a", "b"), scores=np.array(scores)
    )
    assert said.quality == pytest.approx(quality)
    assert said.class_quality == ({"a": 1} if painted else {})


def test_a_prediction_shows_itself_in_a_notebook():
    scene = Scene(np.zeros((4, 4, 3), np.uint8))
    said = to_prediction(scene, torch.ones(1, 1, 1), [1], labels=("background", "a"), scores=np.ones(1))
    assert said._repr_png_().startswith(b"\x89PNG")


def test_a_sample_keeps_rare_classes_whole_and_shares_out_the_rest():
    tags = np.zeros((1000, 2), np.int8)
    tags[:5, 0], tags[5:900, 1] = 1, 1
    rows = balanced_rows(tags, 45, 0)
    assert np.histogram(rows, [0, 5, 900, 1000])[0].tolist() == [5, 20, 20]
    assert rows.tolist() == sorted(set(balanced_rows(tags, 45, 0))) != balanced_rows(tags, 45, 1).tolist()
    assert len(balanced_rows(tags, 5000, 0)) == 1000
