"""What `fit` and `predict` promise whatever the method."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from drawn import TINY, contents_of, draw, write_masks, write_set
from PIL import Image
from typer.testing import CliRunner

import tagseg
from tagseg.api import fitting, predicting
from tagseg.cli import app
from tagseg.io.tables import table_rows
from tagseg.io.tags import read_tags
from tagseg.types import CONFIRMED, DENIED

QUICK = {
    "fused": TINY | {"photos": 6},
    "crf": {"patches": 100, "topic_count": 8, "coarse": 3, "middle": 6, "fine": 12, "photos": 6},
    "stc": {"evidence_steps": 30, "warm_steps": 40, "side": 56, "crop": 56, "frozen_blocks": 11, "stages": 1},
}


@pytest.mark.parametrize("method", QUICK)
def test_what_the_user_decided_is_final(tmp_path, monkeypatch, method):
    """Photos 0 and 2 show a disc and are decided to show stripes. The mask of photo 1 contradicts its decisions."""
    table = write_set(tmp_path / "photos", [[1], [2]] * 4)
    tags = read_tags(table).tags
    tags[[0, 2]], tags[1] = (DENIED, CONFIRMED), (CONFIRMED, DENIED)
    for module in (fitting, predicting):
        monkeypatch.setattr(module, "read_tags", lambda *args, **more: replace(read_tags(*args, **more), tags=tags))
    masks, run = write_masks(tmp_path / "true", {"1.png": draw(1, [2])[1]}), tmp_path / "run"
    model = tagseg.fit(table, run, method=method, preset="fast", settings=QUICK[method], masks=masks)
    tagseg.predict(model, tmp_path / "photos", tmp_path / "new", tags=table)

    for folder in (run, tmp_path / "new"):
        rows = list(table_rows(folder / "photos.csv"))
        for row in (rows[0], rows[2]):
            assert (float(row["score:disc"]), float(row["score:stripes"])) == (0, 1)
            assert 1 not in np.array(Image.open(folder / row["mask"]))
    listed = {tuple(row.values())[:4] for row in table_rows(run / "audit.csv") if row["file"] < "3"}
    assert listed == {("1.png", "disc", "wrong", "1.0"), ("1.png", "stripes", "missing", "1.0")}


def test_the_recorded_options_repeat_the_fit_from_anywhere(tmp_path, monkeypatch):
    write_set(tmp_path / "photos", [[1], [2]])
    (tmp_path / "names.txt").write_text("stripes\ndisc\n")
    monkeypatch.chdir(tmp_path)
    options = {"background": False, "classes": "names.txt", "seed": 1, "device": "cpu"}
    options["reading"] = tagseg.Reading(columns=["tags"])
    tagseg.fit("photos/tags.csv", "run", preset="fast", settings=TINY | {"repair": "off"}, **options)
    first, model = json.loads((tmp_path / "run/run.json").read_text()), contents_of(tmp_path / "run/model")
    flags = ["--preset", "fast", "--no-background", "--columns", "tags", "--seed", "1"]
    assert first["options"][:9] == ["-o", str(tmp_path / "run"), *flags]
    monkeypatch.chdir(tmp_path / "photos")
    again = CliRunner().invoke(app, ["fit", first["tags"], *first["options"]], catch_exceptions=False)
    assert "Tags: table with tags in 'tags'." in again.stdout
    assert json.loads((tmp_path / "run/run.json").read_text())["options"] == first["options"]
    assert contents_of(tmp_path / "run/model") == model


def test_fits_in_threads_learn_what_they_would_alone(tmp_path):
    table, threads = write_set(tmp_path, [[1], [2]] * 2), torch.get_num_threads()

    def fit(_):
        weights = tagseg.fit(table, preset="fast", settings=TINY).stage().weights
        return {name: array.tobytes() for name, array in weights.items()}, torch.get_num_threads()

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(fit, range(2))
    assert first == second == fit(0)
    assert first[1] == threads


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"simple": "more.csv"}, "--simple belongs to --method stc"),
        ({"method": "stc", "saliency": "nowhere"}, "nowhere is not a folder"),
        ({"steps": 3}, "no argument 'steps'"),
        ({"device": "tpu"}, "Choose from auto, cpu"),
    ],
)
def test_an_input_that_cannot_be_used_is_named(tmp_path, options, message):
    with pytest.raises(tagseg.TagsegError, match=message):
        tagseg.fit(write_set(tmp_path, [[1]]), **options)
