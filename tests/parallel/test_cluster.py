"""On a real Ray cluster, which `connect` starts on this machine."""

import os
import signal
import socket
import subprocess
import sys
import uuid
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from tagseg.api import predict
from tagseg.errors import PhotoError, TagsegError
from tagseg.methods.base import Stage
from tagseg.model import Model
from tagseg.parallel import cluster
from tagseg.types import Prediction


@pytest.fixture(scope="module")
def executor():
    ray = pytest.importorskip("ray")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("RAY_ADDRESS", raising=False)
        patch.setattr(cluster, "CORES", 2)
        yield cluster.connect()
    ray.shutdown()


def brightness_model(notes, fatal):
    """A model that notes each load, and whose worker is killed the first time that it meets the photo `fatal`."""
    driver = os.getpid()

    def infer(scenes):
        if os.getpid() != driver and scenes[0].source.name == fatal and not (notes / "killed").exists():
            (notes / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        masks = [(scene.pixels(*scene.size)[..., 0] > 127).astype(np.uint8) for scene in scenes]
        return [Prediction(mask, ("background", "red"), {"red": mask.mean()}, 1.0) for mask in masks]

    def load(*_):
        (notes / f"load-{os.getpid()}-{uuid.uuid4()}").touch()
        return SimpleNamespace(infer=infer)

    return Model("fake", SimpleNamespace(load=load), ("red",), True, {"only": Stage("only", {})})


def test_the_masks_are_the_same_though_a_worker_is_killed(executor, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_CORES", 1)
    (tmp_path / "photos").mkdir()
    for k in range(60):
        pixels = np.random.default_rng(k).integers(0, 256, (20, 30, 3), np.uint8)
        Image.fromarray(pixels).save(tmp_path / "photos" / f"{k:02}.png")
    (tmp_path / "photos" / "07.png").write_bytes(b"broken")
    model = brightness_model(tmp_path, "31.png")
    done = [predict(model, tmp_path / "photos", tmp_path / name, ray=name == "ray") for name in ("local", "ray")]
    local, on_ray = ({p.name: p.read_bytes() for p in (tmp_path / name).glob("[!.]*")} for name in ("local", "ray"))
    assert (tmp_path / "killed").exists() and done[0] == done[1] and done[1].masks == 59
    assert local == on_ray and len(local) == 59 + len(["classes.txt", "photos.csv", "objects.csv"])
    loaded_in = [note.name.split("-")[1] for note in tmp_path.glob("load-*")]
    assert len(loaded_in) == len(set(loaded_in)) >= 3


def test_results_come_in_order_a_window_at_a_time_until_an_error_comes_as_itself(executor, monkeypatch):
    monkeypatch.setattr(cluster, "WINDOW", 40)
    taken = []

    def batches():
        for k in range(10**9):
            taken.append(k)
            yield [k, k]

    def work(batch):
        if batch[0] == 30:
            raise PhotoError("30.jpg is empty.")
        return sum(batch)

    results = executor(work, batches())
    assert next(results) == 0 and len(taken) == 20
    assert [next(results) for _ in range(29)] == list(range(2, 60, 2))
    with pytest.raises(PhotoError, match=r"^30\.jpg is empty\.$"):
        next(results)
    assert list(executor(work, [])) == []


def test_a_worker_that_always_dies_ends_the_job_with_a_message(executor, monkeypatch):
    monkeypatch.setattr(cluster, "RETRIES", 0)
    with pytest.raises(TagsegError, match="keep dying"):
        list(executor(lambda _: os._exit(1), [[1]]))


def test_another_process_joins_the_cluster_at_ray_address(executor):
    import ray

    code = "import ray; from tagseg.parallel.cluster import connect; connect(); print(ray.nodes()[0]['NodeID'])"
    address = {"RAY_ADDRESS": ray.get_runtime_context().gcs_address, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    joined = subprocess.run([sys.executable, "-c", code], env=os.environ | address, capture_output=True, text=True)
    assert joined.stdout.strip() == ray.nodes()[0]["NodeID"], joined.stderr


def test_a_cluster_of_our_own_keeps_to_loopback_and_has_no_process_that_reports_usage(executor):
    import ray

    assert ray.nodes()[0]["NodeManagerAddress"] == "127.0.0.1"
    started = ray._private.worker.global_worker.node.all_processes
    assert "raylet" in started and ray._private.ray_constants.PROCESS_TYPE_DASHBOARD not in started


@pytest.mark.parametrize(("scheme", "message"), [("", "Cannot join"), ("ray://", "on a node of the cluster")])
def test_an_address_that_cannot_work_is_refused(monkeypatch, scheme, message):
    monkeypatch.setattr(pytest.importorskip("ray"), "is_initialized", lambda: False)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RAY_ADDRESS", f"{scheme}127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(TagsegError, match=message):
            cluster.connect()


def test_without_ray_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(TagsegError, match=r"tagseg\[ray\]"):
        cluster.connect()


@pytest.mark.parametrize(
    ("nodes", "workers"),
    [
        ([{"CPU": 2}], (1, 2, 0)),
        ([{"CPU": 6}], (2, 3, 0)),
        ([{}, {"CPU": 16}, {"CPU": 8}], (6, 4, 0)),
        ([{"CPU": 4}, {"CPU": 12, "GPU": 2}, {"CPU": 64, "GPU": 4}], (6, 6, 1)),
        ([{}], (1, 4, 0)),
    ],
)
def test_workers_fill_the_cluster(nodes, workers):
    assert cluster.Workers.of(nodes) == cluster.Workers(*workers)
