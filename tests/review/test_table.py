"""The review's corrected table is the one that the report's page downloads."""

import runpy
from pathlib import Path

import pytest
from tagged import photos, write

from tagseg.io.tags import read_tags
from tagseg.review.table import write_table
from tagseg.types import CONFIRMED, DENIED

REPORT = runpy.run_path(str(Path(__file__).parents[1] / "report/test_table.py"))
(TABLES,) = REPORT["test_the_users_table_comes_back_with_the_decisions"].pytestmark


@pytest.mark.parametrize(*TABLES.args)
def test_the_users_table_comes_back_as_from_the_report(tmp_path, text, classes, expected):
    photos(tmp_path / "mine", "a.jpg", "b.jpg", "c.jpg")
    dataset = read_tags(write(tmp_path / "mine/t.csv", text), classes=classes and write(tmp_path / "c.txt", classes))
    rows, decided = {photo.path.name: row for row, photo in enumerate(dataset.photos)}, {}
    for file, tag, choice in REPORT["CHOICES"]:
        row, k = rows[file], dataset.classes.index(tag)
        decided.setdefault(row, {})[k] = (choice == "a") != (dataset.tags[row, k] > 0)
    path, _ = write_table(tmp_path, dataset, decided)
    assert path.read_text(encoding="utf-8-sig").replace(f"{tmp_path}/mine/", "~/") == expected


def test_what_the_table_had_decided_is_kept_or_overruled(tmp_path):
    photos(tmp_path, "a.jpg", "b.jpg", "c.jpg", "d.jpg")
    dataset = read_tags(
        write(tmp_path / "t.csv", "file,tags,not,confirmed\na.jpg,,,é\nb.jpg,,,é\nc.jpg,,é,\nd.jpg,é,,\n")
    )
    path, _ = write_table(tmp_path / "out", dataset, {0: {0: True}, 1: {0: False}, 2: {0: True}})
    assert read_tags(path).tags[:, 0].tolist() == [CONFIRMED, DENIED, CONFIRMED, 1]
