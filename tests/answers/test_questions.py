"""Objects, verdicts and shares, from a method whose masks are known."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from drawn import draw
from PIL import Image
from tifffile import imread
from typer.testing import CliRunner

import tagseg
from tagseg.answers.thresholds import HeldOut
from tagseg.api import predicting
from tagseg.cli import app
from tagseg.io.tables import table_rows
from tagseg.methods.base import Method, Stage
from tagseg.weak.prediction import to_prediction

LABELS = "background", "=red", "blue"


@dataclass(frozen=True)
class ByColour(Method):
    """Paints what is bright in the red or the blue channel alone. A class's score is its channel's lead at most."""

    def load(self, stage, classes, background, runtime):
        return self

    def infer(self, scenes):
        return list(map(self.paint, scenes))

    def paint(self, scene):
        red, green, blue = torch.from_numpy(scene.pixels(*scene.size)).permute(2, 0, 1) / 255
        maps = torch.stack([red - green, blue - green]).relu()
        probabilities, scores = torch.cat([1 - maps.amax(0, keepdim=True), maps]), maps.amax((1, 2)).numpy()
        return to_prediction(scene, probabilities, [0, 1, 2], labels=LABELS, scores=scores, evidence=maps.numpy())


@pytest.fixture
def model():
    """At a recall of 0.75, red counts from 0.2 and blue from 0.9."""
    scores = np.array([[0.2, 0], [0.5, 0], [0.6, 0.9], [0, 0.95], [0, 1], [0.3, 0], [0, 0]])
    present = np.array([[1, 0], [1, 0], [1, 1], [0, 1], [0, 1], [0, 0], [0, 0]], bool)
    stages = {name: Stage(name, {}) for name in ("early", "final")}
    return tagseg.Model("fused", ByColour(), LABELS[1:], True, stages, held_out=HeldOut(scores, present))


def spots(*colours):
    """A black photo with a 20-pixel square of each (red, blue), 50 pixels apart."""
    photo = np.zeros((120, 160, 3), np.uint8)
    for k, (red, blue) in enumerate(colours):
        photo[30:50, 10 + 50 * k : 30 + 50 * k] = red, 0, blue
    return photo


def test_objects_are_counted_measured_and_scored(model):
    said = model.predict(spots((204, 0), (0, 255), (153, 0)))
    assert (said.counts, said.verdict, said.subject) == ({"=red": 2, "blue": 1}, None, None)
    assert [(found.name, found.pixels, found.x, found.y, found.box) for found in said.objects] == [
        ("=red", 400, 19.5, 39.5, (10, 30, 30, 50)),
        ("=red", 400, 119.5, 39.5, (110, 30, 130, 50)),
        ("blue", 400, 69.5, 39.5, (60, 30, 80, 50)),
    ]
    assert [found.score for found in said.objects] == pytest.approx([0.8 * 0.8, 0.6 * 0.8, 1])
    assert said.probability("=red")[40, [0, 20, 120]] == pytest.approx([0, 0.8, 0.6])


@pytest.mark.parametrize(
    ("colours", "verdict", "values"),
    [
        ([], "pass", {0}),
        ([(0, 200)], "pass", {0}),
        ([(0, 200), (60, 0)], "fail", {0, 1}),
        ([(60, 255)], "fail", {0, 1, 2}),
    ],
)
def test_a_mask_shows_exactly_the_classes_that_reach_their_thresholds(model, colours, verdict, values):
    plain, [said] = model.predict(spots(*colours)), model.predict_many([spots(*colours)], recall=0.75)
    assert (said.verdict, set(said.mask.flat), said.scores) == (verdict, values, plain.scores)
    assert {found.name for found in said.objects} == set(said.class_quality) == {LABELS[k] for k in values - {0}}
    assert spots(*colours)[said.mask == 1, 0].sum() >= 0.5 * 60 * (said.mask == 1).sum()


def test_a_photo_too_small_for_every_mark_still_gets_its_verdict(model):
    assert model.predict(np.array([[[255, 0, 255]]], np.uint8), recall=0.75).verdict == "fail"


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"held_out": None}, {"recall": 0.9}, "needs held-out scores.*Fit again"),
        ({}, {"recall": 0.9, "tags": []}, "Drop it or --tags"),
        ({}, {"recall": 0.9, "stage": "early"}, "last stage, final"),
        ({"background": False}, {"subject": True}, "no background"),
    ],
)
def test_what_cannot_be_answered(model, changes, options, message):
    with pytest.raises(tagseg.TagsegError, match=message):
        replace(model, **changes).predict(spots(), **options)


def test_the_command_writes_verdicts_and_maps_and_says_what_to_expect(model, tmp_path, monkeypatch):
    monkeypatch.setattr(predicting, "load", lambda *args, **options: model)
    monkeypatch.chdir(tmp_path)
    for name, photo in {"a.png": spots((204, 0)), "b.png": spots()}.items():
        Image.fromarray(photo).save(name)
    words = ["predict", "run", "a.png", "b.png", "-o", "out", "--probabilities", "--recall"]
    said = CliRunner().invoke(app, [*words, "0.75"], catch_exceptions=False).stdout
    assert "1 pass and 1 fail" in said and "on 50% of faultless photos" in said and "Too few" not in said
    rows = table_rows(tmp_path / "out/photos.csv")
    assert [(row["verdict"], row["recall"], row["count:=red"]) for row in rows] == [
        ("fail", "0.75", "1"),
        ("pass", "0.75", "0"),
    ]
    assert (tmp_path / "out/objects.csv").read_text().splitlines() == [
        "file,class,pixels,x,y,box,length,width,score",
        "a.png,'=red,400,19.5,39.5,10 30 30 50,23.1,23.1,0.64",
    ]
    pages = imread(tmp_path / "out/probabilities/a.tif")
    assert (pages.shape, pages[:, 40, 20].tolist()) == ((3, 120, 160), [51, 204, 0])
    assert "recall of 0.95 for =red, blue: that takes 19" in CliRunner().invoke(app, [*words, "0.95"]).stdout


def test_later_batches_keep_each_photos_objects_even_under_one_name(model, tmp_path, monkeypatch):
    def add(folder, *colours, **options):
        (tmp_path / folder).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / folder)
        Image.fromarray(spots(*colours)).save("1.png")
        tagseg.predict(model, "1.png", tmp_path / "out", **options)
        return [(row["class"], row["x"]) for row in table_rows(tmp_path / "out/objects.csv")]

    add("a", (255, 0), (255, 0), probabilities=True)
    add("b", (0, 255), recall=0.75)
    assert add("c", (0, 0), (0, 255)) == [("=red", "19.5"), ("=red", "69.5"), ("blue", "19.5"), ("blue", "69.5")]
    assert add("a", (0, 0), (0, 0), (255, 0)) == [("blue", "19.5"), ("blue", "69.5"), ("=red", "119.5")]
    assert [row["verdict"] for row in table_rows(tmp_path / "out/photos.csv")] == ["fail", "", ""]
    assert not (tmp_path / "out/probabilities/1.tif").exists()


def test_shares_are_of_the_subject_or_of_a_surface_that_fills_the_frame(model, tmp_path):
    y, x = np.mgrid[:240, :320]
    leaf = ((x - 160) / 110) ** 2 + ((y - 120) / 65) ** 2 < 1
    on_paper = np.where(leaf[..., None], np.array(draw(0, [], (320, 240))[0]) // [2, 1, 3], 235).astype(np.uint8)
    on_paper[110:130, 150:180] = 255, 0, 0
    Image.fromarray(on_paper).save(tmp_path / "leaf.png")
    draw(0, [])[0].save(tmp_path / "surface.png")
    tagseg.predict(model, tmp_path, tmp_path / "out", subject=True, overlay=True)
    first, second = table_rows(tmp_path / "out/photos.csv")
    assert float(first["subject"]) == pytest.approx(leaf.mean(), rel=0.05)
    assert float(first["share:=red"]) == pytest.approx(600 / leaf.sum(), rel=0.05)
    assert (float(first["share:blue"]), float(second["subject"])) == (0, 1)
    overlay = np.array(Image.open(tmp_path / "out/overlays/leaf.jpg"))
    assert overlay[10, 10].max() < 100 < overlay[120, 100].max()
