import csv
import json
import os
import re
import sys
import zipfile
from types import SimpleNamespace
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
import yaml
from masksets import LABELS, blocks, write_masks, write_photos, write_run
from PIL import Image
from pycocotools import mask as rle
from typer.testing import CliRunner

from tagseg import TagsegError, evaluate
from tagseg.cli import app
from tagseg.export import export, label_studio
from tagseg.io.rle import label_runs
from tagseg.io.truth import match_masks

FILES = ["a.jpg", "a.png", "x/1.jpg", "y/images/1.jpg", "#b .jpg", "=1+1.jpg", "<b>e\u0301.webp", ".x\n.jpg"]
ODD = ("background", "<b>x</b>", "=1+1", "a/b", "../x", "geo:lat", "#tag", "no", "ignored", '猫 "&')
MASK_FORMATS = ["voc", "cvat", "coco", "ultralytics", "label-studio"]


@pytest.fixture
def run(tmp_path):
    photos = write_photos(tmp_path / "photos", ["a.jpg", "b.jpg", "c.jpg"])
    return write_run(tmp_path / "run", photos, [blocks(k) for k in range(3)], quality=[0.9, 0.3, 1.0])


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


@pytest.mark.parametrize("labels", [ODD, ODD[1:]])
@pytest.mark.parametrize(
    ("to", "name"),
    [("voc", "out"), ("cvat", "out"), ("cvat", "o.zip"), ("coco", "out"), ("coco", "o.json"), ("coco", "o.zip")],
)
def test_exports_read_back_unchanged(tmp_path, labels, to, name):
    photos = write_photos(tmp_path / "photos", FILES)
    masks = [blocks(k, len(labels)) for k in range(len(FILES))]
    masks[0][:2], masks[1][:] = 255, 0
    run = write_run(tmp_path / "run", photos, masks, labels)
    assert export(run, tmp_path / name, to=to).masks == len(FILES)
    back = match_masks(tmp_path / name, photos, labels)
    assert [back[k]().astype(np.uint8).tolist() for k in range(len(FILES))] == [mask.tolist() for mask in masks]
    scores = evaluate(run, tmp_path / name)
    assert (scores["miou"], scores["masks"], set(scores["iou"]) & {"ignored pixels"}) == (100, len(FILES), set())


@pytest.mark.parametrize("to", MASK_FORMATS)
def test_nothing_lands_outside_and_inputs_stay(tmp_path, to):
    photos = write_photos(tmp_path / "photos", FILES)
    run = write_run(tmp_path / "run", photos, [blocks(k, len(ODD)) for k in range(len(FILES))], ODD)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    export(run, tmp_path / "out", to=to)
    after = {p: p.read_bytes() for p in tmp_path.rglob("*") if p.is_file() and tmp_path / "out" not in p.parents}
    assert after == before
    assert all(not p.is_symlink() and p.stat().st_nlink == 1 for p in (tmp_path / "out").rglob("*.jpg"))


def test_cvat_zip(tmp_path):
    photos = write_photos(tmp_path / "photos", ["#a.jpg"])
    run = write_run(tmp_path / "run", photos, [np.resize([0, 1, 255], (12, 20))], ["#x", "a:b"])
    export(run, tmp_path / "o.zip", to="cvat")
    with zipfile.ZipFile(tmp_path / "o.zip") as archive:
        assert archive.read("labelmap.txt").decode().splitlines() == [
            "background:0,0,0::",
            "＃x:128,0,0::",
            "a：b:0,128,0::",
            "ignored:224,224,192::",
        ]
        assert archive.read("ImageSets/Segmentation/default.txt") == b"%23a\n"
        assert archive.read("JPEGImages/%23a.jpg") == photos[0].path.read_bytes()
        image = Image.open(archive.open("SegmentationClass/%23a.png"))
        assert (image.mode, len(image.getpalette()), np.asarray(image)[0, :3].tolist()) == ("P", 768, [1, 2, 255])


def test_runs_begin_with_a_gap():
    assert {k: v.tolist() for k, v in label_runs(np.array([5, 5, 0, 5]))} == {0: [2, 1, 1], 5: [0, 2, 1, 1]}


def test_coco_ids_areas_and_boxes(tmp_path):
    masks = [blocks(k, 12) for k in range(8)]
    photos = write_photos(tmp_path / "photos", [f"{k}.jpg" for k in range(8)])
    export(write_run(tmp_path / "run", photos, masks, ["background", *"abcdefghijk"]), tmp_path / "o.json", to="coco")
    data = json.loads((tmp_path / "o.json").read_text())
    assert data["categories"][0] == {"id": 1, "name": "a", "supercategory": ""}
    assert data["images"][0] == {"id": 1, "file_name": "0.jpg", "width": 20, "height": 12}
    assert [note["id"] for note in data["annotations"]] == list(range(1, 1 + len(data["annotations"])))
    for note in data["annotations"]:
        y, x = np.nonzero(rle.decode(note["segmentation"]))
        assert set(masks[note["image_id"] - 1][y, x]) == {note["category_id"]}
        assert (note["area"], note["bbox"]) == (len(x), [x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1])


def test_coco_has_an_annotation_for_each_object_and_keeps_specks_as_a_crowd(tmp_path):
    mask = np.zeros((200, 300), np.uint8)
    mask[20:50, 20:60] = mask[100:120, 100:120] = mask[5, 150] = mask[180, 40] = 1
    mask[:, 290:] = 2
    run = write_masks(tmp_path / "run", {"a": mask}, ["background", "a", "b"])
    export(run, tmp_path / "o.json", to="coco")
    notes = json.loads((tmp_path / "o.json").read_text())["annotations"]
    assert [(note["category_id"], note["bbox"], note["area"], note["iscrowd"]) for note in notes] == [
        (1, [20, 20, 40, 30], 1200, 0),
        (1, [100, 100, 20, 20], 400, 0),
        (1, [40, 5, 111, 176], 2, 1),
        (2, [290, 0, 10, 200], 2000, 0),
    ]
    assert evaluate(run, tmp_path / "o.json")["miou"] == 100


def test_ultralytics_finds_each_mask_from_its_photo(tmp_path):
    photos = write_photos(tmp_path / "photos", FILES)
    run = write_run(tmp_path / "run", photos, [blocks(0)] * len(FILES), ODD)
    photos[2].path.unlink()
    done = export(run, tmp_path / "out", to="ultralytics", val_share=0.25)
    assert (done.masks, list(done.no_photo)) == (7, ["x/1"])
    assert yaml.safe_load((tmp_path / "out/data.yaml").read_text(encoding="utf-8")) == {
        "train": "images/train",
        "val": "images/val",
        "masks_dir": "masks",
        "names": dict(enumerate(ODD)),
    }
    for split, count in (("train", 5), ("val", 2)):
        copies = [str(p) for p in (tmp_path / "out/images" / split).rglob("[!.]*") if p.is_file()]
        assert len(copies) == count
        for copy in copies:
            assert np.array_equal(pixels("/masks/".join(copy.rsplit("/images/", 1))[:-4] + ".png"), blocks(0))


def unpack_brush(data):
    bits = iter("".join(f"{byte:08b}" for byte in data))

    def take(count):
        return int("".join(next(bits) for _ in range(count)), 2)

    total, word, widths, values = take(32), take(5) + 1, [take(4) + 1 for _ in range(4)], []
    while len(values) < total:
        assert take(1)
        count = take(widths[take(2)]) + 1
        values += [take(word)] * count
    return np.array(values)


def test_label_studio_brushes(tmp_path):
    mask = np.zeros((200, 256), int)
    mask[:64], mask[70, 3], mask[199, 9:] = 1, 4, 4
    photos = write_photos(tmp_path / "photos", ["a&b c.jpg"], (256, 200))
    export(write_run(tmp_path / "run", photos, [mask], ODD), tmp_path / "out", to="label-studio")
    (task,) = json.loads((tmp_path / "out/tasks.json").read_text())
    assert task["data"]["image"] == "/data/local-files/?d=images/a%26b%20c.jpg"
    assert (tmp_path / "out" / unquote(task["data"]["image"].partition("=")[2])).is_file()
    for result, label in zip(task["predictions"][0]["result"], (1, 4), strict=True):
        assert result["value"]["brushlabels"] == [ODD[label]]
        assert np.array_equal(unpack_brush(result["value"]["rle"]), np.repeat(255 * (mask == label).ravel(), 4))
    assert [label.get("value") for label in ElementTree.parse(tmp_path / "out/config.xml").iter("Label")] == [*ODD[1:]]


def test_label_studio_tasks_are_split_into_files_that_it_takes(run, tmp_path, monkeypatch):
    export(run, tmp_path / "whole", to="label-studio")
    whole = (tmp_path / "whole/tasks.json").read_bytes()
    assert len(whole) < label_studio.LARGEST_FILE < 250 * 2**20
    monkeypatch.setattr(label_studio, "LARGEST_FILE", len(whole))
    assert "import tasks.json. " in export(run, tmp_path / "out", to="label-studio").next_step
    monkeypatch.setattr(label_studio, "LARGEST_FILE", len(whole) - 1)
    assert "tasks.json to tasks-2.json, one at a time" in export(run, tmp_path / "out", to="label-studio").next_step
    first, second = (json.loads((tmp_path / "out" / name).read_text()) for name in ("tasks.json", "tasks-2.json"))
    assert first + second == json.loads(whole) and len(second) == 1
    with pytest.raises(TagsegError, match="Name a folder"):
        export(run, tmp_path / "one.json", to="label-studio")
    assert not (tmp_path / "one.json").exists()


@pytest.mark.parametrize("name", ["out", "out.zip"])
def test_cvat_is_told_to_keep_masks(run, tmp_path, name):
    assert 'Turn off "Convert masks to polygons"' in export(run, tmp_path / name, to="cvat").next_step


def test_turned_photos_are_copied_upright(tmp_path):
    photos, exif = write_photos(tmp_path / "photos", ["a.jpg"]), Image.Exif()
    exif[274] = 6
    Image.new("CMYK", (12, 20)).save(photos[0].path, exif=exif)
    export(write_run(tmp_path / "run", photos, [blocks(0)]), tmp_path / "out", to="voc")
    with Image.open(tmp_path / "out/JPEGImages/a.jpg") as copy:
        assert (copy.size, copy.mode, dict(copy.getexif())) == ((20, 12), "RGB", {})


def test_without_digests_a_resized_photo_is_left_out_and_a_newer_one_is_named(run, tmp_path, caplog):
    (run / ".tagseg").touch()
    for path, second in ((run / ".tagseg", 2), (tmp_path / "photos/b.jpg", 1), (tmp_path / "photos/c.jpg", 3)):
        os.utime(path, (1e9, 1e9 + second))
    write_photos(tmp_path / "photos", ["a.jpg"], (12, 20))
    done = export(run, tmp_path / "out", to="voc")
    assert (done.masks, done.changed) == (2, [tmp_path / "photos/a.jpg"])
    assert f"newer than it: {tmp_path / 'photos/c.jpg'}. " in caplog.text
    write_photos(tmp_path / "photos", ["b.jpg", "c.jpg"], (12, 20))
    with pytest.raises(TagsegError, match="Every photo has changed"):
        export(run, tmp_path / "out", to="voc")


def test_poor_masks_are_left_out(run, tmp_path):
    result = CliRunner().invoke(app, ["export", str(run), "--to=voc", "-o", str(tmp_path / "o"), "--min-quality=0.5"])
    assert "Wrote 2 masks" in result.stdout
    for task in ("Segmentation", "Main"):
        assert (tmp_path / f"o/ImageSets/{task}/default.txt").read_text() == "a\nc\n"


def test_a_run_whose_table_a_spreadsheet_saved_again(run, tmp_path):
    rows = csv.reader((run / "photos.csv").read_text(encoding="utf-8").splitlines())
    saved = (";".join(re.sub(r"^(\d)\.", r"\1,", cell) for cell in row) for row in [*rows, ["", ""]])
    before = export(run, tmp_path / "before", to="ultralytics", min_quality=0.5)
    (run / "photos.csv").write_bytes("\r\n".join(saved).encode("utf-8-sig"))
    after = export(run, tmp_path / "after", to="ultralytics", min_quality=0.5)
    assert after.masks == before.masks == len(list((tmp_path / "after/images").rglob("*.*"))) > 0


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_table_that_was_saved_in_another_encoding_is_named(tmp_path, encoding):
    run = write_run(tmp_path / "run", write_photos(tmp_path / "été", ["a.jpg"], (1, 1)), [[[1]]])
    (run / "photos.csv").write_text((run / "photos.csv").read_text(encoding="utf-8"), encoding=encoding)
    with pytest.raises(TagsegError, match=r"photos\.csv is not UTF-8"):
        export(run, tmp_path / "out", to="voc")


def test_unsure_pixels_are_borders_and_poor_classes(tmp_path):
    photos = write_photos(tmp_path / "photos", ["a.jpg", "b.jpg", "c.jpg"], (9, 2))
    run = write_run(tmp_path / "run", photos, [[[0, 0, 0, 1, 1, 1, 2, 2, 2]] * 2] * 3, quality=[0.9, 0.3, 1.0])
    export(run, tmp_path / "out", to="voc", ignore_unsure=True)
    assert [pixels(tmp_path / f"out/SegmentationClass/{name}.png")[0].tolist() for name in "abc"] == [
        [0, 0, 255, 255, 1, 255, 255, 2, 2],
        [0, 0, 255, 255, 1, 255, 255, 255, 255],
        [0, 0, 0, 1, 1, 1, 2, 2, 2],
    ]


@pytest.mark.parametrize(("to", "name"), [("cvat", "o.zip"), ("coco", "o.json"), ("label-studio", "o.json")])
def test_a_file_is_replaced_only_while_it_is_as_tagseg_wrote_it(run, tmp_path, to, name):
    out = tmp_path / name
    export(run, out, to=to)
    first = out.read_bytes()
    export(run, out, to=to, min_quality=0.5)
    assert out.read_bytes() != first
    for theirs in (b"", b"mine", first.replace(b"a.jpg", b"z.jpg"), first + b" "):
        out.write_bytes(theirs)
        with pytest.raises(TagsegError, match="exists"):
            export(run, out, to=to)
        assert out.read_bytes() == theirs
    assert {path.name for path in tmp_path.iterdir()} == {"photos", "run", name}


def test_a_corrected_export_is_kept(run, tmp_path):
    export(run, tmp_path / "out", to="voc")
    Image.new("L", (20, 12)).save(tmp_path / "out/SegmentationClass/a.png")
    with pytest.raises(TagsegError, match="was changed"):
        export(run, tmp_path / "out", to="voc")


@pytest.mark.parametrize(
    ("out", "options", "words"),
    [
        ("o", {"to": "yolo"}, "Choose from voc"),
        ("run", {"to": "voc"}, "would replace"),
        ("photos", {"to": "voc"}, "did not write"),
        ("o.json", {"to": "voc"}, "not one JSON"),
        ("o", {"to": "voc", "min_quality": 70}, "from 0 to 1"),
        ("o", {"to": "voc", "stage": "first"}, "onnx"),
        ("o", {"to": "ultralytics", "photos": False}, "needs the photos"),
    ],
)
def test_refusals(run, tmp_path, out, options, words):
    with pytest.raises(TagsegError, match=words):
        export(run, tmp_path / out, **options)
    assert {path.name for path in tmp_path.iterdir()} == {"photos", "run"}


def test_many_classes_need_coco(tmp_path):
    masks = write_masks(tmp_path / "masks", {"a": [[0, 255, 299]]}, [*LABELS, *map(str, range(297))])
    with pytest.raises(TagsegError, match="--to coco"):
        export(masks, tmp_path / "out", to="voc")
    export(masks, tmp_path / "o.json", to="coco")
    assert evaluate(masks, tmp_path / "o.json")["iou"] == {"background": 100, "252": 100, "296": 100}


def test_a_model_file_stays_valid_and_replaces_no_other(tmp_path, monkeypatch):
    def write_onnx(model, path, *, stage):
        onnx.save(onnx.ModelProto(doc_string=stage, metadata_props=[{"key": "labels", "value": "[]"}]), path)

    monkeypatch.setitem(sys.modules, "tagseg.export.onnx", SimpleNamespace(write_onnx=write_onnx, USE=""))
    monkeypatch.setitem(sys.modules, "tagseg.model", SimpleNamespace(load=str))
    out = tmp_path / "model.onnx"
    for stage in ("first", "second"):
        export(tmp_path / "run", out, to="onnx", stage=stage)
        saved = onnx.load(out)
        assert (saved.doc_string, saved.metadata_props[0].key) == (stage, "labels")
    write_onnx(None, out, stage="mine")
    with pytest.raises(TagsegError, match="did not write"):
        export(tmp_path / "run", out, to="onnx")
