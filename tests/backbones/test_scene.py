import numpy as np
import pytest
import tifffile
import torch
from PIL import Image

from tagseg.backbones.cache import Cache
from tagseg.backbones.scene import Scene
from tagseg.io.overlay import draw_overlay
from tagseg.types import Banded
from tagseg.weak.prediction import to_prediction

NOISE = np.random.default_rng(0).integers(100, 200, (30, 40, 3), dtype=np.uint8)
HOLE = np.add.outer(np.arange(30), np.arange(40)) > 25
HOLED = np.ma.array(NOISE * ~HOLE[..., None], mask=np.dstack([HOLE] * 3))


class FirstPixel:
    key = "first"

    def encode(self, scenes):
        return [{"rgb": scene.pixels(40, 30)[0, 0].copy()} for scene in scenes]


def test_the_cache_keeps_bands_apart_and_pictures_under_one_key(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", NOISE)
    Image.fromarray(NOISE).save(tmp_path / "a.png")
    cache = Cache(tmp_path / "cache", 10**6)
    for name, bands, order in [("a.tif", (), 1), ("a.tif", (3, 2, 1), -1), ("a.png", (), 1), ("a.png", (3, 2, 1), 1)]:
        found = Scene(Banded(tmp_path / name, bands), cache=cache).features(FirstPixel())
        assert np.array_equal(found["rgb"], NOISE[0, 0, ::order])
    keys = {path.stem for path in cache.folder.rglob("*.features")}
    assert len(keys) == 3 and keys > {Scene(tmp_path / name).digest for name in ("a.tif", "a.png")}


def test_where_there_is_no_data_a_method_sees_more_of_the_same():
    pixels = Scene(HOLED).pixels(40, 30)
    assert np.array_equal(pixels[~HOLE], NOISE[~HOLE]) and pixels.min() >= 100
    assert np.abs(np.diff(pixels.astype(int), axis=1))[HOLE[:, 1:]].mean() > 20


@pytest.mark.parametrize(("labels", "nothing"), [(("background", "a", "b"), 0), (("a", "b"), 255)])
def test_no_data_gets_no_class(labels, nothing):
    probabilities = torch.eye(len(labels))[-1, :, None, None].repeat(1, 15, 20)
    said = to_prediction(Scene(HOLED), probabilities, range(len(labels)), labels=labels, scores=np.ones(2))
    assert np.array_equal(said.mask, np.where(HOLE, nothing, len(labels) - 1))
    assert said.areas["b"] == pytest.approx((~HOLE).mean()) and said.boxes["b"][2] <= 28
    assert draw_overlay(said, legend=False).size == (40, 30) and draw_overlay(said)
