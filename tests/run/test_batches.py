"""`predict` into a folder that already holds masks, and `export` of masks whose photos have changed."""

import json
import os
import random
import shutil
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

import numpy as np
import pytest
import tifffile
from drawn import TINY, contents_of, draw, write_set
from PIL import Image
from typer.testing import CliRunner

import tagseg
from tagseg.cli import app
from tagseg.export import export
from tagseg.io.masks import fold, mask_names
from tagseg.io.tables import table_rows
from tagseg.run.batches import MADE_BY, _free_names
from tagseg.run.masking import companions
from tagseg.types import Photo


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("batches")


@pytest.fixture(scope="module")
def model(home):
    return tagseg.fit(write_set(home / "photos", [[1], [2], [1, 2], []]), home / "run", preset="fast", settings=TINY)


@pytest.fixture
def add(model, tmp_path):
    """Draws photos of the given widths, by which their masks are known, and masks them into `out`."""

    def add(widths, **options):
        for name, width in widths.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            draw(0, [1], (width, 30))[0].save(tmp_path / name)
        return tagseg.predict(model, [tmp_path / name for name in widths], tmp_path / "out", **options)

    return add


def held(folder):
    """Each row's photo, mask and mask's width."""
    return [
        (Path(row["source"]).relative_to(folder.parent).as_posix(), row["mask"], width(folder / row["mask"]))
        for row in table_rows(folder / "photos.csv")
    ]


def width(path):
    with Image.open(path) as image:
        return image.width


def test_a_second_batch_is_added_and_a_photo_masked_again_keeps_its_name(add, tmp_path):
    out = tmp_path / "out"
    add({"a/1.jpg": 41, "a/=2.jpg": 42}, overlay=True)
    first, rows = contents_of(out), list(table_rows(out / "photos.csv"))
    done = add({"b/1.jpg": 43, "b/1~2.jpg": 44}, overlay=True)
    assert (done.masks, done.held) == (2, 4)
    assert list(table_rows(out / "photos.csv"))[:2] == rows
    assert all((out / name).read_bytes() == data for name, data in first.items() if name.endswith(("png", "jpg")))
    (tmp_path / "link").symlink_to(tmp_path / "a")
    assert add({"link/=2.jpg": 45, "b/1.jpg": 46}).held == 4
    assert held(out) == [
        ("a/1.jpg", "1.png", 41),
        ("b/1~2.jpg", "1~2.png", 44),
        ("link/=2.jpg", "=2.png", 45),
        ("b/1.jpg", "1~3.png", 46),
    ]
    assert sorted(path.name for path in (out / "overlays").iterdir()) == ["1.jpg", "1~2.jpg"]
    assert export(out, tmp_path / "coco", to="coco").masks == 4
    add({"a/1.jpg": 47}, replace=True)
    assert set(contents_of(out)) == {"1.png", "classes.txt", "photos.csv", "objects.csv", ".tagseg", MADE_BY}
    assert add({"b/1.jpg": 48}).held == 2


def test_adding_leaves_the_other_masks_alone_even_if_they_were_edited(add, tmp_path):
    add({"a.jpg": 41, "b.jpg": 42})
    (mask := tmp_path / "out/a.png").write_bytes(b"edited")
    (tmp_path / "out/c.png").write_bytes(b"mine")
    inode = mask.stat().st_ino
    add({"b.jpg": 43, "d.jpg": 44})
    assert mask.stat().st_ino == inode
    before = contents_of(tmp_path / "out")
    for name, message in (("a.jpg", r"a\.png was changed"), ("c.jpg", r"c\.png is yours")):
        with pytest.raises(tagseg.TagsegError, match=message):
            add({name: 45, "e.jpg": 46})
    assert contents_of(tmp_path / "out") == before and (before["a.png"], before["c.png"]) == (b"edited", b"mine")


def test_a_photo_that_can_no_longer_be_read_keeps_its_mask(add, model, tmp_path):
    add({"a.jpg": 41, "b.jpg": 42}, overlay=True)
    (tmp_path / "a.jpg").write_bytes(b"broken")
    assert len(tagseg.predict(model, tmp_path, tmp_path / "out").skipped) == 1
    assert held(tmp_path / "out") == [("a.jpg", "a.png", 41), ("b.jpg", "b.png", 42)]
    assert (tmp_path / "out/overlays/a.jpg").exists()


def test_the_saved_model_may_add_and_no_other(add, home, model, tmp_path):
    add({"a.jpg": 41})
    out, stage = tmp_path / "out", model.stage()
    said = CliRunner().invoke(app, ["predict", str(home / "run"), str(home / "photos/0.png"), "-o", str(out)]).stdout
    assert "Wrote 1 mask" in said and "now holds 2" in said
    name = max(stage.weights, key=lambda name: stage.weights[name].size)
    moved = replace(stage, weights=stage.weights | {name: stage.weights[name] + 1})
    before = contents_of(out)
    for other, message in (
        (replace(model, stages={stage.name: moved}), "another model, so"),
        (replace(model, classes=model.classes[::-1]), "another model, so"),
        (replace(model, stages={"early": replace(stage, name="early")}), "or stage .* this is early"),
    ):
        with pytest.raises(tagseg.TagsegError, match=message):
            tagseg.predict(other, tmp_path / "a.jpg", out)
    assert contents_of(out) == before
    (out / MADE_BY).unlink()
    with pytest.raises(tagseg.TagsegError, match=r"does not record which model.*--replace"):
        add({"b.jpg": 42})


def test_an_addition_that_is_cut_short_at_any_step_loses_nothing(add, tmp_path, monkeypatch):
    out, batch, last = tmp_path / "out", {"a/2.jpg": 43, "b/1.jpg": 44}, {"c.jpg": 45}
    add({"a/1.jpg": 41, "a/2.jpg": 42}, overlay=True)
    start = shutil.copytree(out, tmp_path / "start")
    add(batch)
    add(last)
    whole, move = contents_of(out), Path.replace
    for step in count():
        shutil.rmtree(out)
        shutil.copytree(start, out)
        moves = count(step, -1)

        def dying(path, target, moves=moves):
            if target.is_relative_to(out) and not next(moves):
                raise KeyboardInterrupt
            return move(path, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", dying)
            try:
                add(batch)
                break
            except KeyboardInterrupt:
                assert held(out)[0] == ("a/1.jpg", "1.png", 41)
        add(last)
        assert contents_of(out) == whole and not list(tmp_path.glob(".*"))
    assert step == 7


@pytest.mark.parametrize("name", ["coco", "coco.json"])
def test_export_leaves_out_the_mask_of_a_photo_that_has_changed(model, home, tmp_path, name, caplog):
    shutil.copytree(home / "photos", tmp_path / "photos")
    tagseg.predict(model, tmp_path / "photos", tmp_path / "out")
    photo, stamp = tmp_path / "photos/1.png", (tmp_path / "photos/1.png").stat().st_mtime_ns
    Image.fromarray(np.array(Image.open(photo))[::-1]).save(photo)
    os.utime(photo, ns=(stamp, stamp))
    (tmp_path / "photos/2.png").touch()
    done = export(tmp_path / "out", tmp_path / name, to="coco")
    assert (done.masks, done.poor, done.changed) == (3, 0, [photo]) and str(photo) in caplog.text
    table = tmp_path / name if name.endswith("json") else tmp_path / name / "annotations/instances_default.json"
    assert [image["file_name"] for image in json.loads(table.read_text())["images"]] == ["0.png", "2.png", "3.png"]
    tagseg.predict(model, photo, tmp_path / "out")
    assert export(tmp_path / "out", tmp_path / name, to="coco").masks == 4


def test_the_held_out_scores_are_saved_with_the_model_and_checked(model, home, tmp_path):
    point = tagseg.load(home / "run").operating_point(0.9)
    assert point == model.operating_point(0.9) and (point.thresholds["disc"].photos, point.faultless) == (2, 1)
    model.save(tmp_path / "model")
    (tmp_path / "model/held-out.safetensors").write_bytes(b"")
    with pytest.raises(tagseg.TagsegError, match=r"held-out\.safetensors does not match"):
        tagseg.load(tmp_path / "model")


def test_a_run_records_its_photos_too(model, home, tmp_path):
    digests = [row["digest"] for row in table_rows(home / "run/photos.csv")]
    assert len(set(digests)) == export(home / "run", tmp_path / "voc", to="voc").masks == 4


def test_no_two_masks_or_overlays_of_several_batches_meet_on_any_file_system():
    rng, words = random.Random(0), ["a", "A", "a.png", "a.jpg", "a.tif", "a~2", "a~2.png", "a.png~2", "é", "e\u0301"]
    for _ in range(100):
        taken = []
        for _ in range(4):
            files = {"/".join(rng.choices(words, k=rng.randrange(1, 4))) + ".jpg" for _ in range(6)}
            taken += _free_names(mask_names([Photo(file, Path("/", file)) for file in sorted(files)]), taken)
        written = [Path(fold(name)) for name in (*taken, *chain(*map(companions, taken)))]
        assert len(set(written)) == len(written)
        assert not set(written) & {folder for path in written for folder in path.parents}


def test_a_saved_model_and_its_exports_read_the_bands_of_the_fit(model, tmp_path):
    rgb = np.asarray(draw(0, [1])[0])
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([rgb // 2, rgb[..., ::-1]]), photometric="minisblack")
    replace(model, bands=(6, 5, 4)).save(tmp_path / "model")
    tagseg.predict(tmp_path / "model", tmp_path / "a.tif", tmp_path / "out", overlay=True)
    assert np.array_equal(Image.open(tmp_path / "out/a.png"), model.predict(rgb).mask)
    export(tmp_path / "out", tmp_path / "coco", to="coco")
    assert np.array_equal(Image.open(next((tmp_path / "coco").rglob("a.png"))), rgb)
    with pytest.raises(tagseg.TagsegError, match=r"6 bands.*--bands"):
        tagseg.predict(model, tmp_path / "a.tif", tmp_path / "other")
