import pytest
import torch

from tagseg.backbones.runtime import Runtime
from tagseg.learning.trainer import seeded
from tagseg.weak.mil import MARGIN, bag_logits, contrast_start, fit_mil


@pytest.fixture
def bags():
    """40 bags of 10 instances. In a bag of class k, instance k has feature k."""
    with seeded(0):
        presence, bags = (torch.rand(40, 2) < 0.5).float(), 0.3 * torch.randn(40, 10, 6)
    bags[:, [0, 1], [0, 1]] += 5 * presence
    return bags, presence


def fit(bags, presence, tops, **options):
    with seeded(0):
        return fit_mil(
            bags.__getitem__, presence, tops, runtime=Runtime.choose(), steps=60, rate=0.1, decay=0.1, **options
        )


def test_a_bag_is_judged_by_its_best_instances():
    scores = torch.tensor([[1.0, 0], [5, 0], [3, 9]])
    assert (bag_logits(scores, 2) + MARGIN).tolist() == [4, 4.5]
    assert (bag_logits(scores, 7) + MARGIN).tolist() == [3, 3]


def test_tags_alone_find_the_instance(bags):
    bags, presence = bags
    for classifier in fit(bags, presence, [1, 3]):
        assert torch.equal(classifier(bags).argmax(1)[presence > 0], presence.nonzero()[:, 1])


def test_classifiers_of_one_pass_are_independent_and_a_held_out_photo_has_no_say(bags):
    bags, presence = bags
    taught = torch.stack([torch.arange(40) >= 10, torch.ones(40)], 1)
    start = contrast_start(presence, bags.mean(1), taught[:, 0])
    first = fit(bags, presence, [1, 3], taught=taught, starts=torch.stack([start, start]))
    presence[:10] = 1 - presence[:10]
    second = fit(bags, presence, [1, 2], taught=taught, starts=torch.stack([start, -start]))
    assert torch.allclose(first[0].weight, second[0].weight, atol=1e-3)
    assert not torch.allclose(first[1].weight, second[1].weight, atol=0.1)
