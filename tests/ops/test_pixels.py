"""The quick ways to resize a photo and to refine a mask, against the plain ones."""

import numpy as np
import pytest
import torch
from PIL import Image

from tagseg.ops.compiled import kernel
from tagseg.ops.pamr import pamr
from tagseg.ops.resize import resize_photo


@pytest.mark.parametrize("grid", [(1, 1), (1, 5), (4, 3)])
def test_the_compiled_refinement_is_that_of_the_exported_graph(monkeypatch, grid):
    random = torch.Generator().manual_seed(0)
    maps = torch.rand(3, *grid, generator=random)
    guide = torch.randint(256, (8 * grid[0], 8 * grid[1], 3), generator=random, dtype=torch.uint8)
    compiled = pamr(maps, guide)
    monkeypatch.setattr(torch.compiler, "is_exporting", lambda: True)
    assert torch.allclose(compiled, pamr(maps, guide), atol=1e-4)


@pytest.mark.parametrize("size", [(448, 336), (100, 300), (20, 15), (1, 1), (240, 180)])
def test_a_photo_is_resized_as_pillow_does(size):
    blocks = np.random.default_rng(0).integers(40, 216, (9, 12, 3), np.uint8)
    photo = Image.fromarray(blocks).resize((240, 180), Image.Resampling.NEAREST)
    wanted = np.asarray(photo.resize(size, Image.Resampling.BICUBIC, reducing_gap=3), int)
    assert np.abs(resize_photo(photo, *size) - wanted).max() <= 2


def test_a_loop_compiles_where_it_cannot_be_kept_on_disk():
    assert kernel(eval("lambda x: 2 * x"))(4) == 8
