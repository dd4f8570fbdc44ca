import numpy as np
import pytest
import torch
from PIL import Image

from tagseg.backbones.runtime import Runtime
from tagseg.backbones.scene import quantise
from tagseg.errors import TagsegError
from tagseg.types import Photo
from tagseg.weak.saliency import (
    affinity,
    confine,
    match_maps,
    normalised_map,
    salience,
    saliency,
    saliency_cut,
    thingness,
)


def features_of(patches, attention):
    values, step = quantise(patches)
    return {"patches": values, "step": step, "attention": (attention / attention.sum())[..., None].astype(np.float32)}


def test_attention_on_one_patch_spreads_over_its_object():
    random, thing = np.random.default_rng(0), np.zeros((8, 10), bool)
    thing[2:6, 3:7] = True
    attention = np.ones(thing.shape)
    attention[3, 4] = 100
    features = features_of(np.eye(16)[thing.astype(int)] + random.normal(0, 0.05, (8, 10, 16)), attention)
    assert (saliency_cut(saliency(features, affinity(features, Runtime.choose()))).numpy() == thing).all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (5, 5)])
def test_a_blank_photo_has_finite_saliency(shape):
    features = features_of(np.ones((*shape, 4)), np.ones(shape))
    assert saliency(features, affinity(features, Runtime.choose())).isfinite().all()


def test_a_thing_is_confined_to_what_is_salient_and_stuff_is_not():
    salient, cams = torch.tensor([3.0, 1, 1, 1]), torch.tensor([[1, 0.1], [0.1, 1], [0.1, 1], [0.1, 1]])
    saliences = salience(cams, salient)
    assert saliences.tolist() == pytest.approx([2, 2 / 3], abs=0.01)
    things = thingness(saliences, 0.85, 1.15)
    assert torch.allclose(confine(cams, salient, things), cams * torch.tensor([[1, 1], [0, 1], [0, 1], [0, 1]]))


def test_flat_maps_are_all_or_nothing():
    assert saliency_cut(torch.ones(3, 3)).all()
    assert not saliency_cut(normalised_map(np.zeros((9, 9), np.uint8), 3, 3)).any()


@pytest.mark.parametrize(("top", "dtype"), [(1, np.uint8), (255, np.uint8), (65535, np.uint16)])
def test_users_maps_match_by_name_and_span_zero_to_one(tmp_path, top, dtype):
    photos = [Photo(name, tmp_path / "photos" / name) for name in ("x/1.jpg", "y/1.jpg", "y/2.jpg")]
    (tmp_path / "maps" / "y").mkdir(parents=True)
    Image.fromarray(np.kron([[0, top]], np.ones((8, 4))).astype(dtype)).save(tmp_path / "maps" / "y" / "1.png")
    maps = match_maps(tmp_path / "maps", photos)
    assert list(maps) == [1]
    assert normalised_map(maps[1].read(), 1, 2).tolist() == [[0, 1]]
    with pytest.raises(TagsegError, match="No saliency map"):
        match_maps(tmp_path / "maps", photos[2:])
