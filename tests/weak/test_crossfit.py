import pytest
import torch

from tagseg.weak.crossfit import RIDGE, duplicate_groups, folds, held_out_ridge, layout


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


def test_near_duplicates_stay_in_one_fold_and_each_class_is_in_all():
    x = torch.randn(24, 64)
    x[1] = x[0] + 0.01 * torch.randn(64)
    groups, presence = duplicate_groups(x, torch.randn(24, 500)), torch.eye(2).repeat_interleave(12, 0)
    assert [group.tolist() for group in groups if len(group) > 1] == [[0, 1]]
    fold = folds(groups, presence, 4)
    assert fold[0] == fold[1]
    assert [presence[fold == k].sum(0).tolist() for k in range(4)] == [[3, 3]] * 4


def test_two_exposures_of_one_part_are_duplicates_however_unlike_they_look():
    parts, lights = torch.randn(10, 40, 24, 24), 3 * torch.randn(20, 40, 1, 1)
    shots = parts.repeat_interleave(2, 0) + lights + 0.5 * torch.randn(20, 40, 24, 24)
    groups = duplicate_groups(shots.mean((2, 3)), torch.stack([layout(shot) for shot in shots]))
    assert [group.tolist() for group in groups] == torch.arange(20).view(10, 2).tolist()
