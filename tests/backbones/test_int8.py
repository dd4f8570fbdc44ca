"""Linear layers in integers, against the same product in floats."""

import os
import subprocess
import sys

import huggingface_hub
import numpy as np
import onnx
import pytest
import torch

from tagseg.backbones import runtime
from tagseg.backbones.int8 import TURN, round_weights, to_int8
from tagseg.backbones.runtime import Runtime, compile_network

LAYER = """<ir_version: 9, opset_import: ["": 20]> g (float[b, n, {}] x) => (float[b, n, {}] y)
{{ turned = Transpose<perm=[1, 0]>(weight) y = MatMul(x, turned) }}"""
RANDOM = np.random.default_rng(0)


def write_layer(path, weight):
    model = onnx.parser.parse_model(LAYER.format(*weight.shape[::-1]))
    model.graph.node[0].input[0] = "blocks.0.weight"
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(weight), "blocks.0.weight"))
    onnx.save(model, path)


@pytest.fixture
def product(tmp_path, monkeypatch):
    """Of (tokens, inputs) and (outputs, inputs), by the way that an encoder takes."""
    monkeypatch.setattr(huggingface_hub, "cached_assets_path", lambda *_: tmp_path)

    def multiply(x, weight, blocks="blocks"):
        monkeypatch.setattr(runtime, "to_onnx", lambda _, path, *args, **options: write_layer(path, weight))
        x, cpu = torch.tensor(x[None]).float(), Runtime(torch.device("cpu"), int8=True)
        return compile_network("layer", torch.nn.Identity, {"x": x}, {}, cpu, blocks=blocks)(x.numpy())[0][0]

    return multiply


def errors(found, wanted):
    return np.linalg.norm(found - wanted, axis=1) / np.linalg.norm(wanted, axis=1)


def test_a_large_token_or_channel_costs_the_others_little(product):
    x, weight = RANDOM.normal(size=(9, 64)), RANDOM.normal(size=(48, 64))
    x[0] *= 1000
    x[:, 5], weight[:, 5] = 30 * x.std(1), 0.01
    assert 0.001 < errors(product(x, weight), x @ weight.T).max() < 0.06


def test_the_largest_inputs_and_weights_do_not_overflow(product):
    """Once turned, every input is at the top level, and every weight at its greatest."""
    x = (np.ones((4, 16)) @ TURN.T).reshape(1, 64)
    assert product(x, np.concatenate([x, -x])).tolist() == [pytest.approx([64, -64], rel=0.01)]


def test_weights_are_rounded_as_finely_as_pairs_allow():
    weight = np.float32(RANDOM.standard_t(3, size=(200, 32)))
    rounded, step = round_weights(weight)
    reach = np.abs(np.hstack([rounded, rounded.astype(int).reshape(200, 16, 2).sum(2)])).max(1)
    assert set(reach) <= {126, 127, 128}
    assert (np.abs(rounded * step[:, None] - weight) <= 0.501 * step[:, None]).all()


def test_zeros_stay_zeros(product):
    assert product(np.zeros((2, 16)), np.zeros((3, 16))).tolist() == [[0] * 3] * 2


@pytest.mark.parametrize(("width", "blocks"), [(20, "blocks"), (16, "tower")])
def test_a_layer_of_an_odd_width_or_outside_the_blocks_stays_in_floats(product, width, blocks):
    x, weight = RANDOM.normal(size=(3, width)), RANDOM.normal(size=(5, width))
    assert errors(product(x, weight, blocks), x @ weight.T).max() < 1e-5


def test_damaged_graphs_are_written_again(product, tmp_path):
    x, weight = RANDOM.normal(size=(3, 16)), RANDOM.normal(size=(5, 16))
    first, graphs = product(x, weight), list(tmp_path.iterdir())
    for graph in graphs:
        graph.write_bytes(graph.read_bytes()[:50])
    assert len(graphs) == 2
    assert np.array_equal(product(x, weight), first)


def test_onnx_runtime_keeps_no_usage_data(tmp_path):
    """Left to itself it would store an identifier and a queue of events in the user's cache folder."""
    write_layer(tmp_path / "floats.onnx", np.eye(16))
    to_int8(tmp_path / "floats.onnx", tmp_path / "integers.onnx", "blocks")
    (home := tmp_path / "home").mkdir()
    code = """
import numpy
from tagseg.backbones.engines import onnxruntime_network
onnxruntime_network("integers.onnx")(numpy.ones((1, 1, 16), "float32"))
"""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_", "CI"))}
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path, env=environment | {"HOME": str(home)})
    assert not list(home.iterdir())
