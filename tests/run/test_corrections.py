"""`fit --points`, with a method that paints nothing and a SAM that outlines the photo's left half."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from drawn import write_masks, write_set
from PIL import Image
from typer.testing import CliRunner

from tagseg.api import fitting
from tagseg.backbones.sam import Sam
from tagseg.backbones.scene import Scene
from tagseg.cli import app
from tagseg.io.points import write_points
from tagseg.io.tables import table_rows
from tagseg.methods.base import Fitted, Method, Stage
from tagseg.run import corrections
from tagseg.run.corrections import CLICKED, with_points
from tagseg.types import CONFIRMED, Point
from tagseg.weak.prediction import to_prediction


@pytest.fixture
def fit(tmp_path, monkeypatch):
    """Runs `tagseg fit` with these points on a disc, stripes and two empty photos. Gives the method's job."""
    jobs = []

    @dataclass(frozen=True)
    class Blank(Method):
        def fit(self, job):
            jobs.append(job)
            return Fitted([Stage("final", {})])

        def load(self, stage, classes, background, runtime):
            return self

        def infer(self, scenes):
            labels, sure = jobs[-1].labels, torch.ones(1, 1, 1)
            return [to_prediction(s, sure, [0], labels=labels, scores=1.0 * (s.tags > 0)) for s in scenes]

    def outlines(self, scene, prompts):
        logits = np.tile(np.repeat(np.float32([1, -1]), 8), (len(prompts), 3, 16, 1))
        return logits, np.ones((len(prompts), 3), np.float32)

    def run(rows, *options):
        write_points(tmp_path / "points.csv", [(*row, 0, 0) for row in rows])
        words = ["fit", table, "-o", tmp_path / "run", "--points", tmp_path / "points.csv", *options]
        CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        return jobs[-1]

    table = write_set(tmp_path / "photos", [[1], [2], [], []])
    monkeypatch.setattr(fitting, "resolve", lambda *args: Blank())
    monkeypatch.setattr(Sam, "outlines", outlines)
    return run


def mask_of(tmp_path, number):
    return np.array(Image.open(tmp_path / f"run/masks/{number}.png"))


def test_the_run_follows_the_points(fit, tmp_path):
    job = fit([("2.png", 9, 5, "stripes"), ("3.png", 1, 1, "background")])
    assert job.points == {2: [Point(9, 5, 2)], 3: [Point(1, 1, 0)]}
    assert job.dataset.tags.tolist() == [[1, 0], [0, 1], [0, CONFIRMED], [0, 0]]
    mask, row = mask_of(tmp_path, 2), list(table_rows(tmp_path / "run/photos.csv"))[2]
    assert mask[5, 9] == 2 and 1 < (pixels := (mask == 2).sum()) < mask.size and not mask_of(tmp_path, 3).any()
    figures = [float(row[column]) for column in ("area:stripes", "count:stripes", "quality:stripes", "quality")]
    assert figures == pytest.approx([pixels / mask.size, 1, CLICKED, CLICKED], abs=1e-3)
    [found] = table_rows(tmp_path / "run/objects.csv")
    assert (found["file"], int(found["pixels"]), float(found["score"])) == ("2.png", pixels, 1)
    audit = [tuple(row.values())[:4] for row in table_rows(tmp_path / "run/audit.csv")]
    assert audit == [("2.png", "stripes", "missing", "1.0")]
    record = json.loads((tmp_path / "run/run.json").read_text())
    assert record["options"][2:] == ["--points", str(tmp_path / "points.csv")]
    assert [record["background_points"], *(about["points"] for about in record["classes"].values())] == [1, 0, 1]
    assert record["classes"]["stripes"]["quality"] == 0  # Points do not flatter the model.


def test_a_class_that_only_points_show_is_learned_and_labels_follow_dropped_classes(fit, tmp_path):
    (tmp_path / "classes.txt").write_text("unseen\ndisc\nmoss\n")
    job = fit([("3.png", 100, 90, "moss")], "--classes", tmp_path / "classes.txt")
    assert (job.labels, job.points) == (("background", "disc", "moss"), {3: [Point(100, 90, 2)]})
    assert mask_of(tmp_path, 3)[90, 100] == 2


def test_a_classs_quality_follows_the_share_that_points_added(monkeypatch):
    scene, halves = Scene(np.zeros((8, 8, 3), np.uint8)), torch.eye(2).repeat_interleave(4, 1)[:, None]
    said = to_prediction(scene, halves, [0, 1], labels=("background", "a"), scores=np.ones(1), iou=torch.ones(2))
    monkeypatch.setattr(corrections, "corrected", lambda scene, mask, points, background: np.ones_like(mask))
    assert with_points(said, scene, [Point(0, 0, 1)], None).class_quality == {"a": (1 + CLICKED) / 2}


def test_a_point_does_not_spread_where_the_photo_has_no_data(monkeypatch):
    pixels = np.ma.ones((8, 8, 3), np.uint8)
    pixels[:, 6:] = np.ma.masked
    scene = Scene(pixels)
    said = to_prediction(scene, torch.ones(1, 1, 1), [0], labels=("background", "a"), scores=np.ones(1))
    monkeypatch.setattr(corrections, "corrected", lambda scene, mask, points, background: np.ones_like(mask))
    mask = with_points(said, scene, [Point(0, 0, 1), Point(7, 3, 1)], None).mask
    assert mask[:, :6].all() and np.argwhere(mask[:, 6:]).tolist() == [[3, 1]]


def test_other_points_need_other_checkpoints(fit):
    first, same, other = (fit([("0.png", x, 5, "background")]).work.name for x in (1, 1, 2))
    assert first == same != other


def test_a_point_outranks_a_denial_and_takes_one_pixel_of_a_true_mask(fit, tmp_path, caplog):
    (tmp_path / "photos/tags.csv").write_text("file,tags,not\n0.png,disc,\n1.png,stripes,disc\n")
    masks = write_masks(tmp_path / "true", {"0.png": np.ones((96, 128), np.uint8)})
    job = fit([("0.png", 9, 5, "stripes"), ("1.png", 9, 5, "disc")], "--masks", masks)
    assert job.dataset.tags.tolist() == [[CONFIRMED, CONFIRMED], [CONFIRMED, 1]]
    assert np.argwhere(mask_of(tmp_path, 0) != 1).tolist() == [[5, 9]] and mask_of(tmp_path, 1)[5, 9] == 1
    assert "the point wins, in '1.png'" in caplog.text and "only its own pixel, in '0.png'" in caplog.text
