import pytest
import torch

from tagseg.weak.crossfit import RIDGE, duplicate_groups, halves, held_out_ridge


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
