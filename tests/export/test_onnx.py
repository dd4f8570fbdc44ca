"""The ONNX file against `predict`, with the real DINOv2 and heads of random weights."""

import json
from importlib.resources import files

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from made_decoder import random_decoder
from PIL import Image

from tagseg.backbones import portable
from tagseg.backbones.scene import Scene
from tagseg.export import export
from tagseg.methods.base import Stage
from tagseg.methods.fused import Fused
from tagseg.model import Model
from tagseg.ops.dense_crf import dense_crf
from tagseg.ops.portable_crf import portable_crf

CLASSES = ("café", "a,b", "speck")


def photo(width, height):
    with Image.open(files("skimage") / "data" / "astronaut.png") as image:
        return np.array(image.resize((width, height)))


def fused(*, zoom, detail, background):
    decoder = random_decoder(3, background=background, detail=detail)
    stage = Stage("final", decoder.weights(), {"zoom": zoom})
    return Model("fused", Fused(patches=64), CLASSES, background, {"final": stage})


@pytest.mark.parametrize(("zoom", "detail", "background"), [(1, False, True), (2, True, False)])
def test_the_file_gives_the_masks_of_predict_at_any_size(tmp_path, zoom, detail, background):
    model = fused(zoom=zoom, detail=detail, background=background)
    model.save(tmp_path / "run")
    export(tmp_path / "run", tmp_path / "model.onnx", to="onnx")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "run"]
    onnx.checker.check_model(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert tuple(json.loads(session.get_modelmeta().custom_metadata_map["labels"])) == model.labels
    seen = set()
    for size in [(320, 200), (150, 400), (33, 47), (1400, 1100), (900, 3), (1, 1)]:
        (mask,), wanted = session.run(None, {"photo": photo(*size)}), model.predict(photo(*size)).mask
        assert mask.shape == wanted.shape
        assert (mask == wanted).mean() > 0.95, size
        seen.update(np.unique(wanted).tolist())
    assert seen == set(range(len(model.labels)))


def test_the_portable_crf_is_the_dense_crf():
    pixels, options = (
        photo(40, 30),
        {"iterations": 3, "appearance_weight": 3, "smoothness_weight": 1, "colour_sigma": 20},
    )
    options |= {"appearance_sigma": 9, "smoothness_sigma": 1.5}
    given = torch.randn(3, 30, 40, generator=torch.manual_seed(0)).softmax(0)
    wanted = dense_crf(pixels, given.numpy(), **options)
    assert np.abs(wanted - given.numpy()).max() > 0.2
    assert np.abs(portable_crf(torch.tensor(pixels).float(), given, **options).numpy() - wanted).max() < 0.005


def test_the_grid_in_the_file_is_the_scenes():
    for height, width, cells in np.random.default_rng(0).integers(1, 900, (60, 3)).tolist():
        pixels = np.zeros((height, width, 3), np.uint8)
        assert tuple(portable.grid(torch.from_numpy(pixels), cells).tolist()) == Scene(pixels).grid(cells)
