"""Whole fits and predictions by the way that they take with a GPU, on a stand-in for one."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from drawn import TINY, draw, worst_iou, write_masks, write_set
from stand_in_gpu import GPU, StandInGpu

import tagseg
from tagseg.backbones import runtime
from tagseg.backbones.runtime import Runtime

CONTENTS = [[1], [2], [1, 2], []] * 2
SETTINGS = {
    "fused": TINY | {"outlined": 1},
    "crf": {"patches": 100, "topic_count": 8, "coarse": 3, "middle": 6, "fine": 12, "names": False},
    "stc": {"stages": 2, "evidence_steps": 60, "warm_steps": 40, "side": 84, "crop": 56, "frozen_blocks": 11},
}


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    def choose(device="auto", usual=Runtime.choose):
        return usual(device) if device == "cpu" else Runtime(GPU, batch=4, asked=device)

    def run(thread, usual=threading.Thread.run):
        with StandInGpu():
            usual(thread)

    monkeypatch.setattr(Runtime, "choose", staticmethod(choose))
    monkeypatch.setattr(threading.Thread, "run", run)
    with ThreadPoolExecutor(1) as feeder, StandInGpu():
        monkeypatch.setattr(runtime, "_FEEDER", feeder)
        yield


def test_the_stand_in_refuses_what_a_gpu_does():
    here, there = torch.ones(2), torch.nn.Linear(2, 2).to(GPU)(torch.ones(2, device=GPU)).detach()
    for refused in (there.numpy, lambda: here + there, lambda: torch.cat([here, there]), lambda: here[there > 0]):
        with pytest.raises(RuntimeError, match=r"GPU|two devices"), ThreadPoolExecutor(1) as pool:
            pool.submit(refused).result()
    assert (there[here > 0] * here.sum()).device == GPU
    assert (there.cpu() + here).numpy().shape == (2,)


@pytest.mark.parametrize("method", SETTINGS)
def test_a_method_learns_from_tags_masks_and_points_and_answers(tmp_path, method):
    masks = write_masks(tmp_path / "true", {f"{k}.png": draw(k, CONTENTS[k])[1] for k in range(4)})
    table, options = write_set(tmp_path / "photos", CONTENTS), {"masks": masks}
    if method == "fused":
        options["points"] = tmp_path / "points.csv"
        options["points"].write_text("file,x,y,tag\n4.png,2,2,disc\n")
    tagseg.fit(table, tmp_path / "run", method=method, settings=SETTINGS[method], **options)
    assert json.loads((tmp_path / "run/run.json").read_text())["device"] == GPU.type
    photo, truth = draw(50, [1, 2])
    said = tagseg.load(tmp_path / "run").predict(photo).mask
    assert worst_iou(said, truth) > 0.5
    tagseg.predict(tmp_path / "run", tmp_path / "photos/2.png", tmp_path / "new", tags=table, subject=True)
    assert (tmp_path / "new/2.png").exists()
