"""The default preset on drawn leaves in class folders. Each class was photographed on paper of its own."""

import json
from pathlib import Path

import numpy as np
import pytest
from drawn import draw, write_masks
from PIL import Image, ImageDraw

import tagseg
from tagseg.io.points import write_points
from tagseg.io.tables import table_rows
from tagseg.run.doubts import read_doubts

QUICK = {"patches": 192, "steps": 240, "zoom": 1}
SPOTS = {"brown spot": ((110, 60, 20), (225, 215, 215)), "yellow spot": ((235, 205, 40), (205, 215, 230))}


def leaf(seed, name):
    """A photo, and where its two spots are."""
    random, (ink, paper) = np.random.default_rng(seed), SPOTS[name]
    photo, mask = Image.new("RGB", (400, 300), paper), Image.new("L", (400, 300))
    ImageDraw.Draw(photo).ellipse([*random.integers(-20, 20, 4) + np.array([30, 40, 370, 260])], (60, 120, 50))
    for left in (100, 220):
        corner = np.array([left, 100]) + random.integers(0, 60, 2)
        for canvas, colour in ((photo, ink), (mask, 1)):
            ImageDraw.Draw(canvas).ellipse([*corner, *corner + 30], colour)
    noisy = np.array(photo) + random.normal(0, 3, (300, 400, 1))
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8)), np.array(mask) > 0


def whole_leaf(seed, name):
    return np.array(leaf(seed, name)[0])[..., 2] < 150


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("leaves")
    for seed, name in enumerate([*SPOTS] * 6):
        (home / "photos" / name).mkdir(parents=True, exist_ok=True)
        leaf(seed, name)[0].save(home / "photos" / name / f"{seed}.png")
    tagseg.fit(home / "photos", home / "run", settings=QUICK)
    return home


def test_the_spots_are_found_and_not_the_paper_that_predicts_their_tag(home):
    model = tagseg.load(home / "run")
    for seed, name in enumerate(SPOTS, 50):
        photo, spots = leaf(seed, name)
        said = model.predict(photo).mask == model.labels.index(name)
        assert (said & spots).sum() > 0.6 * (said | spots).sum()
    assert not list(table_rows(home / "run/missed.csv"))
    assert json.loads((home / "run/run.json").read_text())["flagged_tags"] == 0


def test_a_photo_unlike_all_that_were_learned_from_is_rated_poor(home):
    model = tagseg.load(home / "run")
    assert model.predict(leaf(50, "brown spot")[0]).quality > 0.3
    assert model.predict(draw(0, [])[0]).quality < 0.05


def test_true_masks_say_that_the_leaf_is_meant_and_give_a_measured_iou(home, tmp_path):
    masks = {f"{n}/{k}.png": whole_leaf(k, n).astype(np.uint8) * (1 + k % 2) for k, n in enumerate([*SPOTS] * 2)}
    write_masks(tmp_path / "true", masks, ("background", *SPOTS))
    settings = QUICK | {"names": False}
    model = tagseg.fit(home / "photos", tmp_path / "run", settings=settings, masks=tmp_path / "true")
    classes = json.loads((tmp_path / "run/run.json").read_text())["classes"]
    for seed, name in enumerate(SPOTS, 50):
        said, true = model.predict(leaf(seed, name)[0]).mask == model.labels.index(name), whole_leaf(seed, name)
        assert (said & true).sum() > 0.8 * (said | true).sum()
        assert classes[name]["iou_masks"] == 1
        assert classes[name]["iou"] > 0.6


def test_the_fit_asks_whether_the_spots_are_meant_and_leads_to_each_class(home):
    doubts = read_doubts(home / "run")
    assert {name: {file.split("/")[0] for file in files} for name, files in doubts.leads.items()} == {
        name: {name} for name in SPOTS
    }
    assert doubts.choices and all(file.startswith(name) for name, file, _ in doubts.choices)
    for name, file, masks in doubts.choices:
        spots = np.array(Image.fromarray(leaf(int(Path(file).stem), name)[1]).resize(masks.shape[:0:-1]))
        ious = (masks & spots).sum((1, 2)) / (masks | spots).sum((1, 2))
        assert ious.min() < 0.7 * ious.max() and ious.max() > 0.5


def test_a_few_clicks_say_that_the_leaf_is_meant_and_a_blank_mask_teaches_nothing(home, tmp_path):
    clicks = [(home / f"photos/{name}/{k}.png", 200, 215, name, 0, 0) for k, name in enumerate([*SPOTS] * 3)]
    write_points(tmp_path / "points.csv", clicks)
    blank = {f"{name}/{k}.png": np.full((300, 400), 255, np.uint8) for k, name in enumerate(SPOTS, 10)}
    masks = write_masks(tmp_path / "true", blank, ("background", *SPOTS))
    given = {"points": tmp_path / "points.csv", "masks": masks, "white": "ignored"}
    model = tagseg.fit(home / "photos", tmp_path / "run", settings=QUICK | {"names": False}, **given)
    for seed, name in enumerate(SPOTS, 50):
        said, true = model.predict(leaf(seed, name)[0]).mask == model.labels.index(name), whole_leaf(seed, name)
        assert (said & true).sum() > 0.7 * (said | true).sum()
    led = {file for files in read_doubts(tmp_path / "run").leads.values() for file in files}
    assert led <= {f"{name}/{k}.png" for k, name in enumerate([*SPOTS] * 2, 6)}
