"""The ONNX file against `predict`, with the real DINOv2. Each export takes many seconds, so there are few."""

import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from drawn import draw
from made_decoder import random_decoder
from PIL import Image

import tagseg
from tagseg.backbones import portable
from tagseg.backbones.runtime import Runtime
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


def test_the_file_gives_the_masks_of_predict_at_any_size(tmp_path):
    stage, file = Stage("final", random_decoder(3).weights(), {"zoom": 2}), tmp_path / "model.onnx"
    floats = Runtime(torch.device("cpu"))  # A random decoder has near ties all over, which any rounding turns.
    model = Model("fused", Fused(patches=64, mirror=True), CLASSES, True, {"final": stage}, floats)
    model.save(tmp_path / "run")
    export(tmp_path / "run", file, to="onnx")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "run"]
    assert bytes(Path(tagseg.__file__).parent) not in file.read_bytes()
    onnx.checker.check_model(file)
    session = onnxruntime.InferenceSession(file)
    assert tuple(json.loads(session.get_modelmeta().custom_metadata_map["labels"])) == model.labels
    seen = set()
    for size in [(320, 200), (150, 400), (33, 47), (1400, 1100), (900, 3), (1, 1)]:
        (mask,), wanted = session.run(None, {"photo": photo(*size)}), model.predict(photo(*size)).mask
        assert mask.shape == wanted.shape
        assert (mask == wanted).mean() > 0.95, size
        seen.update(np.unique(wanted).tolist())
    assert len(seen) >= 3


def test_a_model_of_format_1_exports_with_its_small_things(tmp_path):
    stored, drawing = Path(__file__).parents[1] / "format-1" / "fused-detail", np.asarray(draw(50, [1, 2])[0])
    export(stored, tmp_path / "model.onnx", to="onnx")
    (mask,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"photo": drawing})
    wanted = tagseg.load(stored).predict(drawing).mask
    for label in range(3):
        assert ((mask == label) & (wanted == label)).sum() > 0.95 * ((mask == label) | (wanted == label)).sum()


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
        assert portable.grid(torch.from_numpy(pixels), cells) == Scene(pixels).grid(cells)
