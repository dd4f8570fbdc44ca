"""Self-training and the heads, on made-up patch features."""

import numpy as np
import pytest
import torch

from tagseg.backbones.runtime import Runtime
from tagseg.backbones.scene import quantise
from tagseg.methods.fused.bank import MIDDLE_WIDTH, Bank
from tagseg.methods.fused.head import FOLDS, Committee, PseudoLabel, fit_committee, patch_targets
from tagseg.methods.fused.self_training import Regression, peaked

SIDE = 12
CUP, SAUCER = np.s_[1:6, 1:11], np.s_[8:10, 4:9]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def bank_of(photos):
    """Each photo lists its parts as (place, kind, strength), and a kind has a direction of its own."""
    random = np.random.default_rng(0)
    kinds = random.normal(size=(8, MIDDLE_WIDTH))

    def features(parts):
        x = random.normal(0, 0.3, (SIDE, SIDE, MIDDLE_WIDTH))
        for place, kind, strength in parts:
            x[place] += strength * kinds[kind]
        values, step = quantise(x.astype(np.float32))
        attention = np.ones((SIDE, SIDE, 1), np.float32)
        return {"patches": values, "step": step, "middle": values, "middle_step": step, "attention": attention}

    return Bank(map(features, photos), [SIDE**2] * len(photos), Runtime(torch.device("cpu")))


@pytest.mark.parametrize(("saucers_elsewhere", "kept"), [(0, True), (4, False)])
def test_a_class_keeps_a_plain_part_unless_photos_without_the_tag_have_it_too(saucers_elsewhere, kept):
    others = [[(SAUCER, 1, 1)] * (number < saucers_elsewhere) for number in range(10)]
    bank, start = bank_of([[(CUP, 0, 1), (SAUCER, 1, 1)]] * 10 + others), torch.zeros(SIDE, SIDE)
    start[CUP], start[SAUCER] = 1, 0.47
    own = dict.fromkeys(range(10), torch.tensor([0]))
    (found,) = Regression(bank, range(20)).self_train(dict.fromkeys(own, start.view(1, -1, 1)), own, torch.zeros(1))
    claimed = peaked(found(bank.photo(0))).view(SIDE, SIDE) > 0.5
    assert claimed.tolist() == (start > (0 if kept else 0.5)).tolist()


def test_the_mean_head_gives_the_mean_of_the_members():
    committee, patches = Committee(6, 20, 3), torch.randn(9, 6)
    committee.bias.data.normal_()
    each = torch.stack([member.logits(patches) for member in committee.members()])
    assert torch.allclose(each, committee(patches), atol=1e-6)
    assert torch.allclose(committee.mean().logits(patches), each.mean(0), atol=1e-6)


def test_a_member_learns_all_but_its_own_fold():
    bank, cup = bank_of([[(CUP, kind, 1)] for kind in range(FOLDS)]), torch.zeros(SIDE, SIDE, dtype=torch.bool)
    cup[CUP] = True
    shares = torch.tensor([1.0, 0, 0]).expand(SIDE**2, -1)
    labels = [PseudoLabel((cup.view(-1, 1) * (1 + k)).expand(-1, 3), shares, 1, None) for k in range(FOLDS)]
    everything = torch.ones(FOLDS), torch.ones(FOLDS, FOLDS), torch.arange(FOLDS)
    members = fit_committee(
        bank, patch_targets(labels, 1 + FOLDS), *everything, labels=1 + FOLDS, hidden=64, steps=40, balance=0
    ).members()
    named = [
        [int(m.logits(bank.photo(k))[cup.flatten()].mean(0).argmax()) == 1 + k for k in range(FOLDS)] for m in members
    ]
    assert named == (1 - torch.eye(FOLDS)).bool().tolist()
