import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import numpy as np
import onnx.parser
import pytest
import torch
from torch import nn

from tagseg.backbones import runtime
from tagseg.backbones.cache import Cache
from tagseg.backbones.runtime import Runtime, compile_network
from tagseg.backbones.scene import Scene
from tagseg.errors import TagsegError


@pytest.fixture
def gpus(monkeypatch):
    """Pretends that the machine has this many."""

    def pretend(count):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: count > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: (7 + index, 0))
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)

    return pretend


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_an_absent_device_is_named(gpus, device):
    gpus(0)
    with pytest.raises(TagsegError, match=f"finds no {device}.*--device cpu"):
        Runtime.choose(device)


def test_each_worker_and_rank_finds_its_own_device(gpus, monkeypatch):
    gpus(0)
    auto, cpu = (pickle.dumps(Runtime.choose(device)) for device in ("auto", "cpu"))
    gpus(2)
    assert pickle.loads(cpu).device.type == "cpu"
    assert pickle.loads(auto) == Runtime(torch.device("cuda:0"), torch.float16, 32, "auto")
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert pickle.loads(auto) == Runtime(torch.device("cuda:1"), torch.bfloat16, 32, "auto")


def test_a_gpu_takes_one_piece_of_work_at_a_time_and_a_cpu_one_for_each_thread():
    def threads(device):
        infer = Runtime(torch.device(device)).infer
        with ThreadPoolExecutor(3) as pool:
            return set(pool.map(lambda _: (together.wait(), infer(threading.get_ident))[1], range(3)))

    together = threading.Barrier(3)
    assert (len(threads("meta")), len(threads("cpu"))) == (1, 3)


def test_beside_a_gpu_the_cpu_keeps_its_own_precision(gpus):
    gpus(1)
    assert Runtime.choose().host == Runtime.choose("cpu")


def test_runtimes_do_not_share_cached_features(tmp_path):
    class Counter:
        key, calls = "count", 0

        def encode(self, _):
            self.calls += 1
            return [{"x": np.array([self.calls])}]

    (tmp_path / "photo").touch()
    encoder, cache = Counter(), Cache(tmp_path / "cache", 10**6)
    cpu, cuda = torch.device("cpu"), torch.device("cuda")
    kinds = [Runtime(cpu), Runtime(cpu, int8=True), Runtime(cpu, torch.bfloat16), Runtime(cuda, torch.bfloat16)] * 2
    scenes = (Scene(tmp_path / "photo", cache=cache, runtime=kind) for kind in kinds)
    assert [scene.features(encoder)["x"].item() for scene in scenes] == [1, 2, 3, 4] * 2


@pytest.mark.parametrize(
    ("vectors", "bfloat16", "wish", "installed", "key"),
    [
        ("AVX512", True, "", True, "bfloat16"),
        ("AVX512", False, "", True, "int8"),
        ("AVX2", True, "", True, "int8"),
        ("AVX2", False, "0", True, "float32"),
        ("AVX2", False, "", None, "float32"),
        ("SVE256", False, "", True, "float32"),
    ],
)
def test_an_x86_cpu_without_bfloat16_uses_integers(monkeypatch, vectors, bfloat16, wish, installed, key):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: vectors)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": bfloat16})
    monkeypatch.setattr(runtime, "find_spec", lambda _: installed)
    monkeypatch.setenv("TAGSEG_INT8", wish)
    assert Runtime.choose("cpu").key == f"cpu-{key}"


def test_a_network_has_run_once_and_alone_before_threads_get_it(monkeypatch, tmp_path):
    """Two threads that make OpenVINO's first call together can deadlock."""
    real, alone, calls, start = runtime.openvino_network, threading.Lock(), [], threading.Barrier(3)

    def watched(*args):
        assert alone.acquire(blocking=False)
        network = real(*args)
        return lambda x: (calls.append(network(x)), alone.release())

    def load(key):
        start.wait()
        compile_network(key, nn.ReLU, {"x": torch.ones(2)}, {}, Runtime.choose("cpu"))

    relu = onnx.parser.parse_model('<ir_version: 9, opset_import: ["": 20]> g (float[2] x) => (float[2] y) {y=Relu(x)}')
    monkeypatch.setattr(runtime, "to_onnx", lambda _, path, *args, **options: onnx.save(relu, path))
    monkeypatch.setattr(runtime, "openvino_network", watched)
    monkeypatch.setattr(huggingface_hub, "cached_assets_path", lambda *_: tmp_path)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(load, "abc"))
    assert np.array_equal(calls, np.ones((3, 1, 2)))


def test_openvinos_converter_loads_only_when_the_user_asks_for_it():
    """The real converter would send usage events, so the last step finds a stand-in."""
    code = """
import sys, types
from tagseg.backbones.engines import _openvino
_openvino().Core()
assert not [name for name in sys.modules if name.startswith(("openvino.tools.ovc", "openvino_telemetry"))]
sys.modules["openvino.tools.ovc"] = types.SimpleNamespace(convert_model="theirs")
import openvino
from openvino import convert_model
assert convert_model == openvino.convert_model == "theirs" and not hasattr(openvino, "nothing")
"""
    subprocess.run([sys.executable, "-c", code], check=True)
