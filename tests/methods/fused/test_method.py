"""A real model of the default method, on drawn shapes, through the command line and the API."""

import json
import shutil

import numpy as np
import pytest
import torch
from drawn import TINY, TINY_OPTIONS, contents_of, draw, worst_iou, write_masks, write_set, write_table
from PIL import Image
from typer.testing import CliRunner

import tagseg
from tagseg.backbones.dino import Dino
from tagseg.backbones.runtime import Runtime
from tagseg.backbones.sam import Sam
from tagseg.cli import app
from tagseg.io.tables import table_rows
from tagseg.io.tags import read_tags
from tagseg.run.inputs import check_inputs
from tagseg.run.masking import Masker

CONTENTS = [[1], [2], [1, 2], []] * 5
OUTLINED = TINY | {"outlined": 1}


def cli(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def fit(table, out=None, settings=TINY, **options):
    return tagseg.fit(table, out, preset="fast", settings=settings, **options)


def read(path):
    return np.array(Image.open(path))


def record(run):
    return json.loads((run / "run.json").read_text())


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("fused")
    said = cli("fit", write_set(home / "photos", CONTENTS), "-o", home / "run", *TINY_OPTIONS, "--set=outlined=1")
    assert "2 classes and masked 20 photos" in said
    return home


@pytest.fixture(scope="module")
def model(home):
    return tagseg.load(home / "run")


def test_the_masks_find_the_shapes(home, model):
    assert model.labels == ("background", "disc", "stripes")
    old = [(read(home / f"run/masks/{k}.png"), draw(k, shapes)[1]) for k, shapes in enumerate(CONTENTS)]
    new = [(model.predict(photo).mask, truth) for photo, truth in (draw(k, [1, 2]) for k in range(50, 55))]
    for said, truth in (map(np.stack, zip(*pairs, strict=True)) for pairs in (old, new)):
        assert worst_iou(said, truth) > 0.6
    assert record(home / "run")["flagged_tags"] == 0


def test_it_learns_in_bfloat16_whatever_this_cpu_has(home, tmp_path, monkeypatch):
    monkeypatch.setattr(Runtime, "host", Runtime(torch.device("cpu"), torch.bfloat16))
    masks = write_masks(tmp_path / "true", {f"{k}.png": draw(k, CONTENTS[k])[1] for k in range(3)})
    photo, truth = draw(50, [1, 2])
    said = fit(home / "photos/tags.csv", masks=masks).predict(photo).mask
    assert worst_iou(said, truth) > 0.6


def test_a_warm_cache_gives_the_same_masks_and_a_changed_tag_encodes_nothing(home, tmp_path, monkeypatch):
    for encoder in (Dino, Sam):
        monkeypatch.setattr(encoder, "encode", lambda *_: pytest.fail("encoded again"))
    fit(home / "photos/tags.csv", tmp_path / "run", OUTLINED)
    assert contents_of(tmp_path / "run/masks") == contents_of(home / "run/masks")
    rows = [(home / "photos" / row["file"], row["tags"]) for row in table_rows(home / "photos/tags.csv")]
    rows[0] = rows[0][0], "stripes"
    fit(write_table(tmp_path / "tags.csv", rows), tmp_path / "run", OUTLINED)
    assert record(tmp_path / "run")["classes"]["stripes"]["photos"] == 11


def test_other_encodings_of_a_photo_get_its_mask(model, tmp_path):
    photo, exif = draw(50, [1, 2])[0], Image.Exif()
    exif[0x0112] = 6
    photo.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=exif)
    photo.convert("CMYK").save(tmp_path / "cmyk.tif")
    photo.convert("RGBA").save(tmp_path / "alpha.png")
    Image.fromarray(np.array(photo.convert("L")).astype(np.uint16) * 257).save(tmp_path / "deep.png")
    copies = [np.array(photo), *(tmp_path / name for name in ("turned.png", "cmyk.tif", "alpha.png"))]
    for said in model.predict_many(copies):
        assert np.array_equal(said.mask, model.predict(photo).mask)
    deep, grey = model.predict(tmp_path / "deep.png"), model.predict(photo.convert("L"))
    assert np.array_equal(deep.mask, grey.mask)
    assert deep.scores == grey.scores


def test_predict_with_tags_and_overlays_into_a_folder_among_the_photos(home, tmp_path):
    write_set(tmp_path, [[1, 2], [1, 2]])
    (tmp_path / "tags.csv").write_text("file,tags,not\n0.png,disc,stripes\n")
    out, scores = tmp_path / "out", []
    for options in ([], ["--tags", tmp_path / "tags.csv"]):
        assert "Wrote 2 masks" in cli("predict", home / "run", tmp_path, "-o", out, "--overlay", *options)
        scores.append([float(row["score:stripes"]) for row in table_rows(out / "photos.csv")])
    assert scores[1][0] == 0 < scores[0][0]
    assert scores[1][1] == scores[0][1]
    assert sorted(path.name for path in (out / "overlays").iterdir()) == ["0.jpg", "1.jpg"]
    with pytest.raises(tagseg.TagsegError, match="is an input"):
        tagseg.predict(home / "run", out, out)


def test_missing_paths_are_named(home, model, tmp_path):
    with pytest.raises(tagseg.TagsegError, match="nowhere does not exist"):
        tagseg.predict(tmp_path / "nowhere", home / "photos", tmp_path / "out")
    with pytest.raises(tagseg.TagsegError, match="nowhere: no such file or folder"):
        tagseg.predict(model, tmp_path / "nowhere", tmp_path / "out")
    assert not any(tmp_path.iterdir())
    done = tagseg.predict(model, [tmp_path / "nowhere", home / "photos/0.png"], tmp_path / "out")
    assert list(done.skipped) == [str(tmp_path / "nowhere")]
    assert (tmp_path / "out/0.png").exists()


def test_a_worker_without_the_shared_folder_says_so(model, tmp_path):
    with pytest.raises(tagseg.TagsegError, match="cannot see"):
        Masker(model, None, tmp_path)([])


def test_a_saved_model_predicts_the_same(model, tmp_path):
    model.save(tmp_path / "copy")
    ours, theirs = (m.predict(draw(50, [1, 2])[0], tags=["DISC"]) for m in (model, tagseg.load(tmp_path / "copy")))
    assert np.array_equal(ours.mask, theirs.mask)
    assert ours.scores == theirs.scores


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.json", lambda b: b.replace(b'"format": 2', b'"format": 99'), "newer tagseg"),
        ("model.json", lambda b: b.replace(b'"disc",', b""), "does not match"),
        ("model.json", lambda b: b[:50], "damaged"),
        ("final.safetensors", lambda b: b[:500], "damaged"),
        ("final.safetensors", lambda b: b[:-400] + bytes(400), "does not match"),
    ],
)
def test_a_newer_or_damaged_model_is_refused(home, tmp_path, name, change, message):
    path = shutil.copytree(home / "run/model", tmp_path / "model") / name
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(tagseg.TagsegError, match=message):
        tagseg.load(tmp_path / "model")


def test_true_masks_win_and_can_add_and_remove_a_class(tmp_path):
    write_set(tmp_path, [[1], [1], [2], []])
    table = write_table(tmp_path / "tags.csv", [("0.png", "disc"), ("1.png", "disc"), ("2.png", "ant"), ("3.png", "")])
    (tmp_path / "names.txt").write_text("ant\ndisc\nstripes\n")
    masks, run = write_masks(tmp_path / "true", {"2.png": draw(2, [2])[1]}), tmp_path / "run"
    assert fit(table, run, masks=masks, classes=tmp_path / "names.txt").classes == ("disc", "stripes")
    assert np.array_equal(read(run / "masks/2.png"), draw(2, [2])[1])
    assert "true masks" in record(run)["left_out"]["ant"]
    first = next(table_rows(run / "audit.csv"))
    assert (first["file"], first["tag"], first["issue"], first["score"]) == ("2.png", "stripes", "missing", "1.0")
    with pytest.raises(tagseg.TagsegError, match="is an input"):
        fit(table, run, masks=run)


def test_simple_photos_keep_a_class_that_the_tagged_photos_lack(tmp_path):
    (tmp_path / "names.txt").write_text("ant\ndisc\nstripes\n")
    tagged, simple = (
        read_tags(write_set(tmp_path / str(shape), [[shape]]), classes=tmp_path / "names.txt") for shape in (1, 2)
    )
    inputs = check_inputs(tagged, background=True, masks=None, extras={"simple": simple})
    assert inputs.taught.classes == inputs.extras["simple"].classes == ("disc", "stripes")
    assert (inputs.taught.tags.tolist(), inputs.extras["simple"].tags.tolist()) == ([[1, 0]], [[0, 1]])


def test_tags_and_names_that_look_like_code_stay_text(tmp_path):
    names = "=1+1", "<img src=x onerror=f()>{0}"
    write_set(tmp_path, [[1], [2]])
    (tmp_path / "0.png").rename(tmp_path / "@a.png")
    table = write_table(tmp_path / "tags.csv", zip(("@a.png", "1.png"), names, strict=True))
    assert set(fit(table, tmp_path / "run").classes) == set(names)
    assert "\n'@a.png," in (tmp_path / "run/photos.csv").read_text()
    assert "<img src=x" not in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize(
    ("contents", "background", "warning"),
    [
        ([[1]], True, "Every photo is tagged disc"),
        ([[1], [2]], False, "Fewer than 10 photos are tagged disc, stripes"),
        ([[1], [1], [1, 2], [1], [1]], True, "Every photo is tagged disc"),
    ],
)
def test_a_tiny_set_gives_masks_and_a_warning(tmp_path, caplog, contents, background, warning):
    model = fit(write_set(tmp_path / "photos", contents), tmp_path / "run", background=background)
    assert all(np.isfinite(weights).all() for weights in model.stage().weights.values())
    assert record(tmp_path / "run")["blank_masks"] == 0
    assert warning in caplog.text


def test_more_classes_than_photos_to_learn_from_are_all_kept(tmp_path):
    write_set(tmp_path, [[1], [2]] * 4)
    table = write_table(tmp_path / "tags.csv", [(f"{k}.png", name) for k, name in enumerate("abcdefgh")])
    model = fit(table, settings=TINY | {"photos": 3, "zoom": 0})
    assert model.stage().facts["photos"] == 8
    assert all(np.isfinite(weights).all() for weights in model.stage().weights.values())


def test_odd_photos_are_masked_and_bad_ones_named(tmp_path):
    table, sizes = write_set(tmp_path, [[1], [2]] * 3), {"2.png": (1, 1), "3.png": (4000, 20)}
    (tmp_path / "0.png").unlink()
    (tmp_path / "1.png").write_bytes(b"no photo")
    for name, size in sizes.items():
        Image.open(tmp_path / name).resize(size).save(tmp_path / name)
    fit(table, tmp_path / "run")
    assert set(record(tmp_path / "run")["skipped"]) == {"0.png", "1.png"}
    assert {name: read(tmp_path / "run/masks" / name).shape[::-1] for name in sizes} == sizes


@pytest.mark.parametrize(
    ("contents", "options", "message"),
    [
        ([], {}, "empty"),
        ([[], []], {}, "Tag some photos"),
        ([[1], []], {"background": False}, "only class"),
        ([[1]], {"settings": {"step": 1}}, "no setting 'step'"),
        ([[1]], {"settings": {"steps": "many"}}, "whole number"),
        ([[1]], {"seed": -1}, "seed"),
    ],
)
def test_what_cannot_be_fitted_is_refused_and_leaves_nothing(tmp_path, contents, options, message):
    with pytest.raises(tagseg.TagsegError, match=message):
        fit(write_set(tmp_path / "photos", contents), tmp_path / "run", **options)
    assert [path.name for path in tmp_path.iterdir()] == ["photos"]
