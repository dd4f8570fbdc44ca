import torch

from tagseg.weak.farness import Memory


def test_only_what_the_other_photos_lack_is_far_though_one_of_them_lost_its_tag():
    torch.manual_seed(0)
    leaf, stalk, spot = 10 * torch.eye(3)
    photos = [torch.stack([leaf] * 50 + [stalk] + [spot] * (k == 0)) + 0.01 * torch.randn(3) for k in range(6)]
    photos[0] = photos[0][-3:]
    among = torch.tensor([[True] * 6, [True] * 2 + [False] * 4])
    found = Memory(photos).farness(torch.stack([leaf, stalk, spot]), among)
    assert found[:2, 0].max() < 0.1
    assert found[2, 0] > 5
    assert not found[:, 1].any()
