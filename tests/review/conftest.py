"""Reviews of real fits by a method that learns nothing, with a SAM that outlines a square round each click."""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from drawn import write_set
from fastapi.testclient import TestClient
from PIL import Image

import tagseg
from tagseg.api import fitting
from tagseg.methods.base import Fitted, Method, Stage
from tagseg.parallel.progress import track
from tagseg.review.desk import Desk
from tagseg.review.server import application
from tagseg.run import corrections
from tagseg.weak.prediction import to_prediction


class Tab:
    """A page on a server of its own."""

    def __init__(self, desk):
        self.desk = desk
        self.client = TestClient(application(desk, "token"), base_url="http://127.0.0.1:8000/token/api/")
        self.reload()

    def reload(self):
        self.run = self.state()["run"]

    def state(self):
        return self.client.get("state").json()

    def get(self, path, **query):
        return self.client.get(f"{self.run}/{path}", params=query)

    def post(self, path, body=None):
        return self.client.post(f"{self.run}/{path}", json=body)

    def image(self, path, **query):
        return np.array(Image.open(BytesIO(self.get(path, **query).raise_for_status().content)))

    def mask(self, photo, **query):
        return self.image(f"photos/{photo}/mask", **query)

    def decide(self, kind, **fields):
        return self.post("decisions", [{"kind": kind, **fields}]).raise_for_status().json()

    def mark(self, photo, right):
        return self.decide(
            "mark", photo=photo, right=right, version=self.post(f"photos/{photo}/open").json()["version"]
        )

    def decisions(self, **query):
        return self.get("decisions", **query).json()

    def command(self):
        return self.client.get("command").raise_for_status().json()["command"]

    def learn(self):
        self.client.post("learning").raise_for_status()
        return self.learned()

    def learned(self):
        self.desk.learning.wait()
        self.reload()
        return self.state()["learning"]


@pytest.fixture
def tab():
    with ExitStack() as stack:

        def start(run):
            page = Tab(Desk(run))
            stack.enter_context(page.client)
            return page

        yield start


@pytest.fixture(autouse=True)
def outlined(monkeypatch):
    """The points that were spread."""
    points = []

    def corrected(scene, mask, given, *, background):
        mask = mask.copy()
        for p in given:
            if p.width or mask[p.y, p.x] != p.label:
                points.append(p)
                mask[max(p.y - 4, 0) : p.y + 5, max(p.x - 4, 0) : p.x + 5] = p.label
        for p in given:
            mask[p.y, p.x] = p.label
        return mask

    monkeypatch.setattr(corrections, "corrected", corrected)
    return points


@pytest.fixture
def method(monkeypatch):
    """It paints a photo's first tag on its left half. It keeps its `jobs`, and calls `step` while it learns."""
    own = SimpleNamespace(jobs=[], truths={}, step=lambda: None, choices=(), leads={})

    @dataclass(frozen=True)
    class Halves(Method):
        steps: int = 2
        measure: bool = True
        zoom: int = 0

        def fit(self, job):
            own.jobs.append(job)
            own.truths = {row: read() for row, read in job.masks.items()}
            for _ in track(range(2), "Learning"):
                own.step()
            stage = Stage("final", {}, {"zoom": self.zoom or 2})
            return Fitted([stage], choices=own.choices, leads=own.leads, warnings=[str(time.time())])

        def load(self, stage, classes, background, runtime):
            return self

        def infer(self, scenes):
            return list(map(self.paint, scenes))

        def paint(self, scene):
            tagged = scene.tags > 0
            live = [0, 1 + int(tagged.argmax())][: 1 + tagged.any()]
            maps = torch.eye(2).flip(0)[:, None].repeat_interleave(8, 2) if tagged.any() else torch.ones(1, 1, 1)
            return to_prediction(scene, maps, live, labels=own.jobs[-1].labels, scores=1.0 * tagged)

    monkeypatch.setattr(fitting, "resolve", lambda method, preset, settings: Halves(**settings))
    return own


@pytest.fixture
def table(tmp_path):
    """Two discs, stripes, both, and two empty photos, of 128 x 96."""
    return write_set(tmp_path / "photos", [[1], [1], [2], [1, 2], [], []])


@pytest.fixture
def run(tmp_path, table, method):
    tagseg.fit(table, tmp_path / "run")
    return tmp_path / "run"
