import pytest
import torch

from tagseg.learning.noise import add_noise
from tagseg.types import CONFIRMED, DENIED
from tagseg.weak.label_noise import fit_noise, weigh_tags


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def simulated(keep):
    present = torch.rand(1500, 4) < 0.25
    scores = (4 * present + torch.randn(1500, 4))[..., None]
    return present, scores, (present & (torch.rand(1500, 4) < keep)).to(torch.int8)


@pytest.mark.parametrize("keep", [0.4, 0.7])
def test_the_fit_finds_how_many_tags_were_lost_and_which(keep):
    present, scores, tags = simulated(keep)
    repaired = fit_noise(scores, tags)
    assert repaired.keep.tolist() == pytest.approx([keep] * 4, abs=0.08)
    assert ((repaired.posterior > 0.5) != present).sum() < (tags.bool() != present).sum() / 3


def test_the_fit_leaves_clean_tags_alone():
    present, scores, tags = simulated(1.0)
    assert ((fit_noise(scores, tags).posterior > 0.5) != present).float().mean() < 0.002


def test_other_photos_are_scored_as_the_fitted_ones_were():
    _, scores, tags = simulated(0.7)
    noise = fit_noise(scores, tags)
    assert torch.allclose(noise.odds(scores).sigmoid(), noise.held_out, atol=1e-4)


def test_confirming_given_tags_does_not_make_the_others_seem_lost():
    present = torch.rand(200, 4) < 0.25
    tags = (present * torch.where(torch.rand(200, 4) < 0.7, CONFIRMED, 1)).to(torch.int8)
    noise = fit_noise((2 * present + torch.randn(200, 4))[..., None], tags)
    assert noise.keep.min() > 0.95 and torch.equal(noise.posterior > 0.5, present)


def test_denied_tags_say_nothing_of_the_noise():
    present, scores, tags = simulated(0.5)
    tags[:700][~present[:700]] = DENIED
    assert fit_noise(scores, tags).keep.tolist() == pytest.approx([0.5] * 4, abs=0.08)


def test_tags_are_weighed_by_bayes_rule_and_decisions_stand():
    odds, tags = torch.tensor([0, 0, 50.0, -50]), torch.tensor([1, 0, DENIED, CONFIRMED])
    posterior = weigh_tags(odds, tags, torch.tensor(0.8), torch.tensor(0.1))
    assert posterior.tolist() == pytest.approx([0.8 / 0.9, 0.2 / 1.1, 0, 1])


@pytest.mark.parametrize("seed", range(3))
def test_clean_tags_stand_where_two_classes_can_barely_be_told_apart(seed):
    torch.manual_seed(seed)
    tags = torch.eye(3)[torch.randint(3, (200,))][:, 1:]
    which = tags[:, :1] - tags[:, 1:] + torch.randn(200, 1)
    scores = tags.sum(1, keepdim=True) * (2 + torch.cat([which, -which], 1)) + 0.5 * torch.randn(200, 2)
    assert torch.equal(fit_noise(scores[..., None], tags.to(torch.int8)).posterior > 0.5, tags > 0)


def test_clean_tags_stand_in_a_large_set_where_some_photos_look_like_the_other_class():
    """Such photos are explained far better as noise, and the more so the more there are."""
    tags = torch.eye(3)[torch.randint(3, (1000,))][:, 1:]
    looks = torch.where(torch.rand(1000, 1) < 0.08, tags.flip(1), tags)
    scores = 2 * looks + torch.randn(1000, 2)
    flagged = (fit_noise(scores[..., None], tags.to(torch.int8)).posterior > 0.5) != (tags > 0)
    assert flagged.any(1).float().mean() < 0.01


def test_heavy_noise_is_repaired_in_a_small_set():
    present = torch.rand(120, 3) < 0.5
    tags = (present & (torch.rand(120, 3) < 0.5)).to(torch.int8)
    repaired = fit_noise((2.2 * present + torch.randn(120, 3))[..., None], tags).posterior > 0.5
    assert (repaired != present).sum() < (tags.bool() != present).sum() / 2


def test_weak_scores_show_that_three_tags_in_four_are_lost():
    present = torch.rand(2000, 8) < 0.1
    tags = torch.from_numpy(add_noise(present.numpy(), 0.75, replace=0.5))
    noise = fit_noise((1.8 * present + torch.randn(2000, 8))[..., None], tags)
    assert noise.keep.mean() == pytest.approx(0.25, abs=0.05)
    assert ((noise.posterior > 0.5) != present).sum() < 0.7 * (tags.bool() != present).sum()
