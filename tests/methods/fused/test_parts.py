import pytest
import torch
from sklearn.metrics import roc_auc_score

from tagseg.methods.fused.names import name_weights, photos_to_name
from tagseg.methods.names import NameMatches
from tagseg.weak.crossfit import roc_area
from tagseg.weak.label_noise import NoiseFit


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_a_name_weighs_most_where_the_tags_cannot_tell_and_nothing_unless_trusted():
    present = torch.rand(400, 24) < 0.2
    present[:, 0], present[:, 1], present[:, 3] = True, present[:, 2], True
    scores, trusted = present[..., None] + 0.1 * torch.randn(400, 24, 2), torch.arange(24) != 3
    clean = NoiseFit(present.float(), present.float(), torch.ones(24), torch.zeros(24), None, None, None)
    weights = name_weights(NameMatches(list(range(400)), torch.empty(0), scores, trusted, None), clean)
    assert weights[:3].min() > 0.9
    assert weights[3] == 0
    assert weights[4:].max() < 0.25


def test_names_are_asked_of_no_photo_a_sample_or_all_as_the_tags_need():
    def asked(present, tags, blur=0):
        noise = NoiseFit(
            present + blur * torch.rand(900, 6), present.float(), torch.ones(6), torch.zeros(6), None, None, None
        )
        return photos_to_name(tags.char(), noise, 0)

    present = torch.rand(900, 6) < 0.2
    assert asked(present, present) == []
    assert asked(present, present & (torch.rand(900, 6) > 0.1)) == list(range(900))
    assert asked(present, present, blur=5) == list(range(900))
    present[:, 0] = torch.arange(900) >= 890
    assert len(sample := asked(present, present)) == 500
    assert sample[-10:] == list(range(890, 900))
    present[:, 0] = present[:, 1]
    assert len(asked(present, present)) == 500


def test_the_roc_area_is_scikit_learns_with_ties_and_a_half_without_both_kinds():
    random = torch.Generator().manual_seed(0)
    scores, given = torch.randint(6, (40, 5), generator=random).float(), torch.rand(40, 5, generator=random) < 0.3
    given[:, 0], given[:, 1] = True, False
    wanted = [0.5, 0.5, *map(roc_auc_score, given.T[2:], scores.T[2:])]
    assert roc_area(scores, given)[0].tolist() == pytest.approx(wanted)
