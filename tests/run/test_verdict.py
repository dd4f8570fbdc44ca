"""Verdicts and missed tags, from a method whose masks are known."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from drawn import write_masks, write_set, write_table
from typer.testing import CliRunner

from tagseg.api import fitting
from tagseg.cli import app
from tagseg.io.tables import table_rows
from tagseg.methods.base import Fitted, Method, Stage
from tagseg.run.verdict import FAILED, LEAST_MASKS, SOUND, judge
from tagseg.weak.prediction import to_prediction


@pytest.mark.parametrize(
    ("quality", "masks", "measured", "verdict", "basis"),
    [
        (SOUND, 9, None, "sound", "estimated"),
        (SOUND - 0.001, 9, None, "check", "estimated"),
        (FAILED, 9, None, "check", "estimated"),
        (FAILED - 0.001, 9, None, "failed", "estimated"),
        (None, 9, None, "failed", "estimated"),
        (1, 9, (0, LEAST_MASKS - 1), "sound", "estimated"),
        (1, 9, (0, LEAST_MASKS), "failed", "measured"),
        (0, 9, (1, LEAST_MASKS), "sound", "measured"),
        (1, 0, (1, LEAST_MASKS), "failed", "measured"),
    ],
)
def test_the_rule(quality, masks, measured, verdict, basis):
    figures = {"iou": measured[0], "iou_masks": measured[1]} if measured else {}
    assert judge(quality, masks, measured) == {"verdict": verdict, "basis": basis, **figures}


@pytest.fixture
def fit(tmp_path, monkeypatch):
    """Runs `tagseg fit` on rows of (tags, the class to paint, its quality). The tag `doubted` is never believed."""

    def run(rows, *options, **found):
        @dataclass(frozen=True)
        class Scripted(Method):
            def fit(self, job):
                return Fitted([Stage("final", {})], **found)

            def load(self, stage, classes, background, runtime):
                return Painter(classes)

        @dataclass
        class Painter:
            classes: tuple

            def infer(self, scenes):
                return list(map(self.paint, scenes))

            def paint(self, scene):
                (_, name, quality), labels = rows[int(scene.source.stem)], ("background", *self.classes)
                scores = np.where((scene.tags > 0) & (np.array(self.classes) != "doubted"), 0.9, 0.1)
                sure, iou = torch.ones(1, 1, 1), torch.tensor([quality])
                return to_prediction(scene, sure, [labels.index(name)], labels=labels, scores=scores, iou=iou)

        monkeypatch.setattr(fitting, "resolve", lambda *args: Scripted())
        table = write_set(tmp_path / "photos", [[]] * len(rows))
        write_table(table, [(f"{k}.png", row[0]) for k, row in enumerate(rows)])
        words = ["fit", str(table), "-o", str(tmp_path / "run"), *map(str, options)]
        said = CliRunner().invoke(app, words, catch_exceptions=False).stdout
        return json.loads((tmp_path / "run/run.json").read_text()), said

    return run


def test_a_fit_judges_each_class_and_lists_the_tags_that_masks_lack(fit, tmp_path):
    rows = [("a", "a", 0.9), ("a;b;c", "b", 0.8), ("a;doubted", "a", 0.3), ("b", "b", 1), ("doubted", "background", 1)]
    record, said = fit([*rows, ("d", "d", 1)], measured={"d": (np.float32(0.1), np.int64(4)), "b": (0.1, 1)})
    assert {name: (c["quality"], c["verdict"], c.get("iou")) for name, c in record["classes"].items()} == {
        "a": (0.4, "check", None),
        "b": (0.9, "sound", 0.1),
        "c": (0, "failed", None),
        "d": (1, "failed", 0.1),
        "doubted": (None, "failed", None),
    }
    missed = [(row["file"], row["tag"]) for row in table_rows(tmp_path / "run/missed.csv")]
    assert missed == [("1.png", "a"), ("1.png", "c"), ("2.png", "doubted"), ("4.png", "doubted")]
    assert (record["missed_tags"], record["missed_photos"]) == (4, 3)
    assert "was not found in 3 photos" in said and "--masks" in said
    assert (
        "Sound, by estimated IoU: b 90%.\nCheck, by estimated IoU: a 40%.\n"
        "Failed, by IoU on held-out true masks: d 10%.\nFailed, by estimated IoU: c 0%, doubted 0%.\n"
    ) in said


def test_a_tag_that_is_painted_only_as_a_guess_is_missed(fit, tmp_path):
    fit([("a", "a", 0.0), ("a", "a", 0.01)])
    assert [row["file"] for row in table_rows(tmp_path / "run/missed.csv")] == ["0.png"]


def test_true_masks_do_not_flatter_the_model(fit, tmp_path):
    masks = write_masks(
        tmp_path / "true", {f"{k}.png": np.ones((96, 128), np.uint8) for k in (0, 1)}, ("background", "a")
    )
    record, said = fit([("a", "a", 0.2), ("a", "background", 1)], "--masks", masks)
    assert [record["classes"]["a"][key] for key in ("masks", "quality", "verdict")] == [2, 0.1, "failed"]
    assert record["missed_photos"] == 0 and "missed.csv" not in said
    objects = [(row["file"], row["pixels"], row["score"]) for row in table_rows(tmp_path / "run/objects.csv")]
    assert objects == [("0.png", "12288", "1.0"), ("1.png", "12288", "1.0")]


def test_the_summary_of_many_classes_is_brief(fit):
    _, said = fit([("best", "best", 1), (";".join(f"c{k}" for k in range(299)), "background", 1)])
    assert "best 100%" in said and "and 289 more" in said and len(said.splitlines()) <= 12


def test_a_class_that_new_photos_get_confused_with_is_not_sound(fit):
    record, _ = fit([("a", "a", 0.9), ("b", "b", 0.6)], ceilings={"a": 0.4, "b": 0.8})
    assert [(c["quality"], c["verdict"]) for c in record["classes"].values()] == [(0.4, "check"), (0.6, "sound")]
