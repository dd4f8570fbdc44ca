import numpy as np
import pytest
from drawn import write_table
from PIL import Image, ImageDraw

from tagseg.backbones.dino import Dino
from tagseg.io.tags import read_tags
from tagseg.learning.trainer import seeded
from tagseg.methods.base import Job
from tagseg.methods.fused.scale import choose_zoom
from tagseg.methods.fused.settings import FusedSettings


@pytest.mark.parametrize(("side", "share", "zoom"), [(700, 0.08, 2), (700, 0.6, 1), (500, 0.08, 1)])
def test_photos_are_tiled_if_their_class_is_small_and_they_have_the_pixels(tmp_path, side, share, zoom):
    random = np.random.default_rng(0)
    for k in range(10):
        photo = Image.fromarray(random.normal((120, 140, 110), 4, (side, side, 3)).astype(np.uint8))
        if k % 2:
            corner = random.uniform(0.05, 0.95 - share, 2) * side
            ImageDraw.Draw(photo).ellipse([*corner, *corner + share * side], "red")
        photo.save(tmp_path / f"{k}.png")
    dataset = read_tags(write_table(tmp_path / "tags.csv", [(f"{k}.png", "spot" * (k % 2)) for k in range(10)]))
    with seeded(0):
        found = choose_zoom(Job(dataset, True, 0, tmp_path), FusedSettings(patches=100), Dino(patches=100, middle=True))
    assert found == zoom
