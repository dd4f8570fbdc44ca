import pytest
import torch

from tagseg.weak.extent import THRESHOLDS, above, best_threshold, separation


def test_sums_above_each_threshold_equal_brute_force():
    evidence, values = torch.rand(200, generator=torch.manual_seed(0)), torch.rand(200, 2)
    assert torch.allclose(above(evidence, values), torch.stack([values[evidence > t].sum(0) for t in THRESHOLDS]))


@pytest.mark.parametrize(("contrast", "width"), [(100, 7), (100, 13), (0, 9)])
def test_a_blurred_line_is_cut_at_its_own_width_or_where_expected_if_it_cannot_be_seen(contrast, width):
    distance = (torch.arange(41) - 20).abs().expand(10, -1)
    evidence = 0.975 - distance / 10
    pixels = (200 - contrast * (distance <= width // 2))[..., None].expand(-1, -1, 3)
    threshold = THRESHOLDS[best_threshold(separation(evidence, pixels), torch.tensor(0.5))]
    assert (evidence[0] > threshold).sum() == (width if contrast else 9)
