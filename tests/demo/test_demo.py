"""The demo, with few patches and no teachers so that it is quick."""

import numpy as np
import pytest
from PIL import Image

from tagseg.demo import demo
from tagseg.demo.photos import LABELS, MISTAKES, TAGGED, _scenes, write_photos
from tagseg.errors import TagsegError
from tagseg.io.tables import table_rows

QUICK = {"patches": 108, "zoom": 1, "outlined": 0, "steps": 100, "names": False}


def test_the_tags_are_right_but_for_the_planted_mistakes(tmp_path):
    write_photos(tmp_path)
    rows, mistakes = list(table_rows(tmp_path / "tags.csv")), []
    assert len(rows) == TAGGED
    for number, (row, (_, mask)) in enumerate(zip(rows, _scenes(np.random.default_rng(0)), strict=False)):
        given, true = set(row["tags"].split(";")) - {""}, {LABELS[value] for value in np.unique(mask) if value}
        mistakes += [(number, (tag, "wrong" if tag in given else "missing")) for tag in given ^ true]
    assert mistakes == list(MISTAKES.items())


def test_it_learns_and_a_second_run_replaces_only_its_own_files(tmp_path, monkeypatch):
    monkeypatch.setenv("TAGSEG_CACHE", str(tmp_path / "cache"))
    first = demo(tmp_path / "demo", settings=QUICK)
    assert first.scores["miou"] > 70 and first.found
    with Image.open(first.picture) as picture:
        assert min(picture.size) > 800
    (tmp_path / "demo" / "notes.txt").write_text("mine")
    first.picture.unlink()
    assert demo(tmp_path / "demo", settings=QUICK) == first
    assert first.picture.exists() and (tmp_path / "demo" / "notes.txt").read_text() == "mine"


def test_it_leaves_another_folder_alone(tmp_path):
    (tmp_path / "tags.csv").write_text("mine")
    with pytest.raises(TagsegError, match="tagseg did not write it"):
        demo(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
