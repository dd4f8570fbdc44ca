import pytest
import torch

from tagseg.methods.fused.holdout import RIDGE, duplicate_groups, halves, held_out_ridge
from tagseg.methods.fused.names import Names, name_weights
from tagseg.methods.fused.repair import Repair, repair, weigh


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_held_out_ridge_equals_fitting_again_without_each_group():
    x, targets = 3 * torch.randn(20, 6), torch.rand(20, 3).round()
    groups = list(torch.randperm(20).split([1, 1, 2, 5, 11]))
    found, wide = held_out_ridge(x, targets, groups), torch.cat([x, torch.full((20, 1), RIDGE**0.5)], 1)
    for group in groups:
        rest = ~torch.isin(torch.arange(20), group)
        weights = torch.linalg.solve(wide[rest].T @ wide[rest] + RIDGE * torch.eye(7), wide[rest].T @ targets[rest])
        assert torch.allclose(found[group], wide[group] @ weights, atol=1e-4)


def test_near_duplicates_stay_on_one_side_and_each_class_is_on_both():
    x = torch.randn(20, 64)
    x[1] = x[0] + 0.01 * torch.randn(64)
    groups, presence = duplicate_groups(x), torch.eye(2).repeat_interleave(10, 0)
    assert [group.tolist() for group in groups if len(group) > 1] == [[0, 1]]
    side = halves(groups, presence)
    assert side[0] == side[1]
    assert presence[side].sum(0).tolist() == [5, 5]


def simulated(keep):
    present = torch.rand(1500, 4) < 0.25
    scores = (4 * present + torch.randn(1500, 4))[..., None]
    return present, scores, (present & (torch.rand(1500, 4) < keep)).to(torch.int8)


@pytest.mark.parametrize("keep", [0.4, 0.7])
def test_repair_finds_how_many_tags_were_lost_and_which(keep):
    present, scores, tags = simulated(keep)
    repaired = repair(scores, tags)
    assert repaired.keep.tolist() == pytest.approx([keep] * 4, abs=0.08)
    assert ((repaired.beliefs > 0.5) != present).sum() < (tags.bool() != present).sum() / 3


def test_repair_leaves_clean_tags_alone():
    present, scores, tags = simulated(1.0)
    assert ((repair(scores, tags).beliefs > 0.5) != present).float().mean() < 0.002


def test_tags_are_weighed_by_bayes_rule_and_a_no_counts_most():
    given, missing, denied = weigh(torch.zeros(3), torch.tensor([1, 0, -1]), torch.tensor(0.8), torch.tensor(0.1))
    assert (given, missing) == pytest.approx((0.8 / 0.9, 0.2 / 1.1))
    assert denied == 0


def test_a_name_weighs_most_where_the_tags_cannot_tell_and_nothing_unless_trusted():
    present = torch.rand(400, 24) < 0.2
    present[:, 0], present[:, 1], present[:, 3] = True, present[:, 2], True
    scores, trusted = present[..., None] + 0.1 * torch.randn(400, 24, 2), torch.arange(24) != 3
    clean = Repair(present.float(), present.float(), torch.ones(24), torch.zeros(24), torch.zeros(24, 3))
    weights = name_weights(Names(torch.empty(0), scores, trusted, None), clean)
    assert weights[:3].min() > 0.9
    assert weights[3] == 0
    assert weights[4:].max() < 0.25
