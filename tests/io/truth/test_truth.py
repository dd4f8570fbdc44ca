import json
import pickle
import shutil
import zipfile

import numpy as np
import pytest
from masksets import LABELS, blocks, write_masks, write_photos, write_run
from PIL import Image
from typer.testing import CliRunner

from tagseg import TagsegError, evaluate
from tagseg.cli import app
from tagseg.io.truth import match_masks, open_masks
from tagseg.io.truth.coco import Shapes

MASK = blocks(0)


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "photos", ["x/1.jpg", "y/1.jpg", "y/é.jpg"])


def read(path, photos, labels=LABELS):
    matched = pickle.loads(pickle.dumps(match_masks(path, photos, labels)))
    return {row: mask().tolist() for row, mask in matched.items()}


def test_runs_folders_and_subsets(tmp_path, photos):
    masks = [blocks(k) for k in range(3)]
    run, expected = write_run(tmp_path / "run", photos, masks), {k: masks[k].tolist() for k in range(3)}
    predicted = write_run(tmp_path / "predicted", photos, masks, below="")
    assert read(run, photos) == read(run / "masks", photos) == read(predicted, photos) == expected
    assert read(shutil.make_archive(tmp_path / "zipped", "zip", tmp_path, "run"), photos) == expected
    assert read(run, photos[1:]) == {0: expected[1], 1: expected[2]}
    assert read(write_masks(tmp_path / "few", {"E\u0301": masks[2]}), photos) == {2: expected[2]}


def test_moved_photos_keep_their_masks_and_namesakes_get_none(tmp_path, photos):
    run = write_run(tmp_path / "run", photos[:1], [MASK])
    with pytest.raises(TagsegError, match="No mask"):
        read(run, photos[1:])
    (tmp_path / "photos").rename(tmp_path / "moved")
    assert read(run, write_photos(tmp_path / "moved", ["x/1.jpg"])) == {0: MASK.tolist()}


def test_classes_match_by_name(tmp_path, photos, caplog):
    masks = write_masks(
        tmp_path / "m", {"x/1": np.resize([0, 1, 2, 3, 255], (12, 20))}, ["Dog", "background", "cat", "elk"]
    )
    assert read(masks, photos)[0][0][:5] == [2, 0, 1, -1, -1]
    assert "elk" in caplog.text
    assert read(masks, photos, LABELS[1:])[0][0][:5] == [1, -1, 0, -1, -1]


def test_stray_masks_are_named(tmp_path, photos, caplog):
    assert list(read(write_masks(tmp_path / "m", {"x/1": MASK, "z/1": MASK}), photos)) == [0]
    assert "z/1" in caplog.text


@pytest.mark.parametrize(
    ("masks", "labels", "words"),
    [
        ({"1": MASK}, LABELS, "fits several photos"),
        ({"7": MASK}, LABELS, "No mask"),
        ({"x/1": MASK.T}, LABELS, "12 x 20.*20 x 12"),
        ({"x/1": MASK + 1}, LABELS, "value 3"),
        ({"x/1": MASK}, ["background", "Katze", "Hund"], "Katze"),
        ({"x/1": MASK}, ["background", "cat", "dogs"], "'dogs'.*'dog'"),
        ({}, LABELS, "no masks"),
    ],
)
def test_masks_that_do_not_fit(tmp_path, photos, masks, labels, words):
    with pytest.raises(TagsegError, match=words):
        read(write_masks(tmp_path / "m", masks, labels), photos)


def test_what_is_no_set_of_masks(tmp_path, photos):
    (tmp_path / "a.zip").write_text("no zip")
    (tmp_path / "a.json").write_text("{")
    for name, words in {"photos": "classes.txt", "gone": "not exist", "a.zip": "as a zip", "a.json": "cannot"}.items():
        with pytest.raises(TagsegError, match=words):
            open_masks(tmp_path / name)


@pytest.mark.parametrize("mode", ["RGB", "LA", "I;16"])
def test_masks_and_classes_as_editors_save_them(tmp_path, photos, mode):
    folder = write_masks(tmp_path / "m", {"é": MASK})
    Image.fromarray(MASK.astype(np.uint8)).convert(mode).save(folder / "é.png")
    (folder / "._é.png").write_bytes(b"fork")
    (folder / "classes.txt").write_bytes(b"\xef\xbb\xbfbackground\r\ncat \r\ndog\r\n\r\n")
    assert read(folder, photos) == {2: MASK.tolist()}


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_cvat_exports_have_their_own_colours_order_and_folders(tmp_path, photos, mode):
    painted = np.array([[0, 0, 0], [250, 50, 83], [51, 221, 255]], np.uint8)[MASK]

    def write(path):
        with zipfile.ZipFile(path, "w") as archive:
            label_map = "# label:color_rgb:parts:actions\ndog:51,221,255::\nbackground:0,0,0::\ncat:250,50,83::\n"
            archive.writestr("task/labelmap.txt", label_map)
            archive.writestr("__MACOSX/task/SegmentationClass/._1.png", "")
            with archive.open("task/SegmentationClass/upload/y/1.png", "w") as file:
                Image.fromarray(painted).convert(mode, palette=Image.Palette.ADAPTIVE).save(file, "PNG")
        return path

    assert read(write(tmp_path / "a.zip"), photos) == {1: MASK.tolist()}
    painted[0, 0] = 1, 2, 3
    with pytest.raises(TagsegError, match="colour 1,2,3"):
        read(write(tmp_path / "b.zip"), photos)


def test_coco_as_tools_write_it(tmp_path):
    photos = write_photos(tmp_path / "photos", ["a.jpg", "b.jpg"], (4, 3))
    notes = [
        {"category_id": 7, "segmentation": [[1, 1, 2, 1, 2, 2, 1, 2]], "area": 1},
        {"category_id": 90, "segmentation": {"size": [3, 4], "counts": [0, 6, 6]}, "area": 6},
        {"category_id": 7, "segmentation": [], "bbox": [3, 0, 1, 2]},
    ]
    data = {
        "images": [{"id": k, "file_name": f"photos\\{'ab'[k]}.jpg", "width": 4, "height": 3} for k in range(2)],
        "categories": [{"id": 90, "name": "cat"}, {"id": 7, "name": "dog"}],
        "annotations": [note | {"image_id": 0} for note in notes],
    }
    (tmp_path / "a.json").write_text(json.dumps(data), encoding="utf-8-sig")
    assert read(tmp_path / "a.json", photos) == {0: [[1, 1, 0, -1], [1, 2, 0, -1], [1, 1, 0, 0]], 1: [[0] * 4] * 3}
    notes[1]["segmentation"]["counts"] = [0, 10**12]
    (tmp_path / "a.json").write_text(json.dumps(data))
    with pytest.raises(TagsegError, match="do not fill"):
        read(tmp_path / "a.json", photos)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ({"size": [2, 3], "counts": "132"}, [[0, 1, 0], [1, 1, 0]]),
        ({"size": [2, 3], "counts": [1, 3, 2, 0]}, [[0, 1, 0], [1, 1, 0]]),
        ([-9, -9, 2, -9, 2, 1, -9, 1], [[1, 1, 0], [0, 0, 0]]),
        ([[0, 0, 2, 0, 2, 1, 0, 1], [1, 0, 2, 0, 2, 2, 1, 2]], [[1, 1, 0], [0, 1, 0]]),
        ([[0, 0, 3, 2]], [[0, 0, 0], [0, 0, 0]]),
    ],
)
def test_coco_shapes(shape, expected):
    assert Shapes("a.jpg", 3, 2, [(1, shape)])().tolist() == expected


@pytest.mark.parametrize(
    "shape",
    [
        *({"size": [2, 3], "counts": counts} for counts in ("", "13", "1", "139", "13b", "1é", [1, 3], [7, -1], [], 6)),
        {"size": [3, 2], "counts": "132"},
        [[0, 0, 1e12, 0, 1, 1]],
        [[0, 0, float("nan"), 0, 1, 1]],
        [[0, 0, 1, 0, 1]],
    ],
)
def test_a_broken_coco_shape_is_named(shape):
    with pytest.raises(TagsegError, match=r"a\.jpg has a broken segmentation"):
        Shapes("a.jpg", 3, 2, [(1, shape)])()


def test_scores_agree_with_counting_pixels(tmp_path):
    rng, theirs = np.random.default_rng(0), np.array(["dog", "elk", "background", "cat"])
    true, guess = rng.choice([0, 1, 2, 255], (5, 6, 7)), rng.integers(0, 4, (5, 6, 7))
    truth = write_masks(tmp_path / "truth", dict(enumerate(true)), [*LABELS, "unseen"])
    scores = evaluate(write_masks(tmp_path / "guess", dict(enumerate(guess)), theirs), truth)
    assert list(scores["iou"]) == list(LABELS)
    for value, name in enumerate(LABELS):
        real, said = true == value, (theirs[guess] == name) & (true != 255)
        assert scores["iou"][name] == pytest.approx(100 * (real & said).sum() / (real | said).sum())
        assert scores["accuracy"][name] == pytest.approx(100 * said[real].mean())


def test_eval_prints_means_and_names_what_it_left_out(tmp_path, caplog):
    truth = write_masks(tmp_path / "truth", {"a": [[0, 1, 1, 1, 255]], "b": [[0]]})
    guess = write_masks(tmp_path / "guess", {"a": [[0, 0, 1, 1, 2]], "c": [[0]]})
    assert json.loads(CliRunner().invoke(app, ["eval", str(guess), str(truth), "--json"]).stdout) == {
        "miou": 58.3,
        "foreground_iou": 66.7,
        "class_accuracy": 83.3,
        "pixel_accuracy": 75,
        "iou": {"background": 50, "cat": 66.7},
        "accuracy": {"background": 100, "cat": 66.7},
        "precision": {"background": 50, "cat": 100},
        "area": {"background": 200, "cat": 66.7},
        "confusions": [{"true": "cat", "predicted": "background", "of_true": 33.3, "of_predicted": 50}],
        "photos": {"cat": 1},
        "missed_photos": {"cat": []},
        "false_alarms": {"cat": []},
        "masks": 1,
        "missing": 1,
    }
    assert "left out: b" in caplog.text
    assert "mIoU 58.3" in CliRunner().invoke(app, ["eval", str(guess), str(truth)]).stdout


@pytest.mark.parametrize(
    ("true", "words"), [({"a": [[0, 1]]}, "1 x 1.*2 x 1"), ({"b": [[0]]}, "No mask"), ({"a": [[255]]}, "ignored")]
)
def test_what_cannot_be_scored(tmp_path, true, words):
    with pytest.raises(TagsegError, match=words):
        evaluate(write_masks(tmp_path / "guess", {"a": [[0]]}), write_masks(tmp_path / "truth", true))
