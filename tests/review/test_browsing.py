import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from drawn import write_set, write_table
from made_run import make_run
from PIL import Image

import tagseg
from tagseg.review.desk import Desk


def made(folder, classes, tags, findings=()):
    names = [f"{n}.jpg" for n in range(len(tags))]
    rows = [(name, ";".join(np.compress(own, classes))) for name, own in zip(names, tags, strict=True)]
    (folder / "classes.txt").write_text("\n".join(classes))
    record = {"tags": str(folder / "photos/tags.csv"), "options": ["--classes", str(folder / "classes.txt")]}
    run, _ = make_run(folder, names, classes, tags, findings)
    (run / "run.json").write_text(json.dumps(json.loads((run / "run.json").read_text()) | record))
    write_table(folder / "photos/tags.csv", rows)
    return run


def test_the_columns_describe_every_photo(tab, tmp_path):
    page = tab(
        made(tmp_path, ["cat", "dog"], [[1, 1], [0, 1], [0, 0]], [("2.jpg", "dog", "missing", 0.9, (1, 2, 3, 4))])
    )
    columns = page.get("photos").json()
    assert columns["names"] == ["0.jpg", "1.jpg", "2.jpg"] and page.get("photos/2/size").json() == [80, 60]
    assert (columns["tags"], columns["masked"]) == ([[0, 1], [1], []], [[0], [1], []])
    assert columns["qualities"] == [[0.01], [0.02], []]
    overview = page.get("overview").json()
    assert overview["labels"] == ["background", "cat", "dog"] and overview["classes"][1]["verdict"] == "check"
    assert (overview["classes"][1]["best"], columns["root"]) == ([[1, 0.02]], f"{tmp_path / 'photos'}{os.sep}")
    assert page.get("fixes").json() == [{"photo": 2, "tag": 1, "score": 0.9, "box": [1, 2, 3, 4], "wrong": False}]
    assert page.image("photos/0/picture", side=40).shape == (30, 40, 3) and page.mask(1, side=40).shape == (30, 40)
    assert page.mask(1)[0, [39, 40]].tolist() == [2, 0]
    assert page.get("leads/1").json() == [0, 1] and page.get("choices").json() == page.get("changes").json() == []


def test_copies_of_a_photo_keep_their_decisions_in_a_run_without_digests(tab, tmp_path):
    page = tab(made(tmp_path, ["cat", "dog"], [[1, 0], [1, 0], [0, 1]]))
    for photo in (0, 1):
        page.decide("tag", photo=photo, tag=1, present=True)
    assert list(page.decisions()["photos"]) == ["0", "1"]


def test_a_decision_is_listed_for_each_copy_of_its_photo(tab, tmp_path, table, method):
    shutil.copyfile(table.parent / "0.png", table.parent / "1.png")
    tagseg.fit(table, tmp_path / "run")
    page = tab(tmp_path / "run")
    page.decide("tag", photo=1, tag=1, present=True)
    assert [(own["photo"], own["copies"]) for own in page.decisions()["decisions"]] == [(0, [1])]


def test_a_lost_mask_is_named_and_its_photo_is_still_shown(tab, run):
    (run / "masks/0.png").unlink()
    page = tab(run)
    assert page.image("photos/0/picture", side=64).shape == (48, 64, 3)
    assert "0.png: No such file" in page.get("photos/0/mask").json()["error"]


def test_a_label_above_255_stays_whole(tab, tmp_path):
    page = tab(made(tmp_path, [f"c{k}" for k in range(300)], [np.arange(300) == 299]))
    assert page.mask(0)[0, 0] == page.mask(0, side=20)[0, 0] == 300


def test_pictures_are_upright_and_in_the_fits_bands(tab, tmp_path, method):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "turned é.jpg", exif=exif)
    bands = np.broadcast_to(np.uint8([10, 20, 30, 40, 50]), (8, 8, 5))
    tifffile.imwrite(tmp_path / "=five.tif", bands, photometric="minisblack", planarconfig="contig")
    tagseg.fit(
        write_table(tmp_path / "t.csv", [("turned é.jpg", "cat"), ("=five.tif", "dog")]),
        tmp_path / "run",
        bands="5,3,1",
    )
    page = tab(tmp_path / "run")
    assert page.get("photos").json()["names"] == ["turned é.jpg", "=five.tif"]
    assert page.image("photos/0/picture").shape == (40, 20, 3)
    assert page.image("photos/1/picture")[0, 0].tolist() == [50, 30, 10]


def test_a_run_of_format_1_opens_and_is_repeated(tab, tmp_path):
    write_set(tmp_path / "photos", [[1], [2], [1, 2], []] * 3)
    run = shutil.copytree(Path(__file__).parents[1] / "format-1/run", tmp_path / "run")
    for file in (run / "photos.csv", run / "run.json"):
        file.write_bytes(file.read_bytes().replace(b"HOME", tmp_path.as_posix().encode()))
    page = tab(run)
    assert page.get("overview").json()["classes"][0]["verdict"] == "sound"
    page.decide("click", photo=2, x=0, y=0, label=2)
    assert tab(run).mask(2)[0, 0] == 2
    assert all(words in page.command() for words in ("--preset fast", "--set steps=120", "--points"))
    Image.new("RGB", (128, 96)).save(tmp_path / "photos/2.png")
    assert page.decisions()["decisions"][0]["lost"] and "--points" not in page.command()


def test_without_its_tags_a_run_is_still_shown_and_says_why_it_cannot_learn(tab, run, table):
    table.unlink()
    page = tab(run)
    assert "tags.csv does not exist" in page.state()["problem"] and page.mask(0).any()
    assert page.decide("tag", photo=0, tag=1, present=True)["ids"] == [1]
    assert "tags.csv does not exist" in page.learn()["error"]


def test_what_is_no_run_is_refused_and_left_alone(run, table):
    with pytest.raises(tagseg.TagsegError, match="photos is not a run"):
        Desk(table.parent)
    assert not table.parent.with_name("photos-review").exists()
    for name in ("audit.csv", "doubts.json", "model/model.json", "run.json"):
        (run / name).write_text("{}\nedited")
        with pytest.raises(tagseg.TagsegError, match=f"{name} .* not as tagseg wrote it"):
            Desk(run)
