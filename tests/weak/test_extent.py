import pytest
import torch

from tagseg.weak.extent import NEAR, THRESHOLDS, above, best_threshold, separation


def test_sums_above_each_threshold_equal_brute_force():
    evidence, values = torch.rand(200, generator=torch.manual_seed(0)), torch.rand(200, 2)
    assert torch.allclose(above(evidence, values), torch.stack([values[evidence > t].sum(0) for t in THRESHOLDS]))


def test_separation_is_the_share_of_the_variance_that_two_means_explain():
    evidence, greys = torch.rand(2, 90, 90, generator=torch.manual_seed(0)), torch.randint(99, (90, 90))
    greys += (100 * evidence[0]).long() + 50 * (evidence[1] > 0.6)

    def explained(own, threshold):
        parts = greys[(own > NEAR) & (own <= threshold)].float(), greys[own > threshold].float()
        below, over, both = ((x - x.mean()).square().sum() for x in (*parts, torch.cat(parts)))
        return 1 - (below + over) / both

    wanted = torch.tensor([[explained(own, threshold) for threshold in THRESHOLDS] for own in evidence])
    assert torch.allclose(separation(evidence, greys[..., None].expand(-1, -1, 3)), wanted, atol=1e-3)
    assert not separation(0 * evidence, greys[..., None].expand(-1, -1, 3)).any()


@pytest.mark.parametrize(("contrast", "width"), [(100, 7), (100, 13), (0, 9)])
def test_a_blurred_line_is_cut_at_its_own_width_or_where_expected_if_it_cannot_be_seen(contrast, width):
    distance = (torch.arange(41) - 20).abs().expand(10, -1)
    evidence = 0.975 - distance / 10
    pixels = (200 - contrast * (distance <= width // 2))[..., None].expand(-1, -1, 3)
    threshold = THRESHOLDS[best_threshold(separation(evidence[None], pixels), torch.tensor(0.5))]
    assert (evidence[0] > threshold).sum() == (width if contrast else 9)
