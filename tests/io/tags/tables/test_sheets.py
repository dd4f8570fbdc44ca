"""Workbooks and Parquet."""

import json

import pyarrow
import pyarrow.parquet
import pytest
from openpyxl import Workbook
from tagged import offers, photos, read, write

from tagseg.errors import TagsegError
from tagseg.io.tags import read_tags


def workbook(path, merged=None, **sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
        if merged:
            sheet.merge_cells(merged)
    book.save(path)
    return path


def test_a_workbook_with_a_title_numbers_and_merged_cells(tmp_path):
    photos(tmp_path, "x/007.jpg", "x/008.jpg", "y/100.jpg")
    rows = [("Pets",), (), (None, "ID", "Tags"), (None, 7, "cat;dog"), (None, 8), (None, 100.0, 3)]
    path = workbook(tmp_path / "t.xlsx", "C4:C5", about=[("By Ann",)], pets=rows, hidden=[("id", "tags"), (7, "old")])
    write(tmp_path / "~$t.xlsx", "lock")
    assert read(path) == read(tmp_path) == {"x/007.jpg": "cat+dog", "x/008.jpg": "cat+dog", "y/100.jpg": "3"}
    assert read_tags(path).notes == ["Sheets that are not read: 'about'."]


def test_sheets_add_up_unless_they_tag_the_same_photos(tmp_path):
    photos(tmp_path, "a.jpg", "b.jpg")
    cat, dog, other = ([("file", "tags"), row] for row in (("a.jpg", "cat"), ("a.jpg", "dog"), ("b.jpg", "cat")))
    assert read(workbook(tmp_path / "t.xlsx", may=cat, june=other)) == {"a.jpg": "cat", "b.jpg": "cat"}
    assert read(workbook(tmp_path / "t.xlsx", train=cat, test=other)) == {"a.jpg": "cat"}
    both = workbook(tmp_path / "t.xlsx", Ann=cat, Bo=dog)
    assert [dataset.classes for dataset in offers(both)] == [("cat",), ("dog",), ("cat", "dog")]


def test_an_error_in_a_cell_is_named(tmp_path):
    photos(tmp_path, "a.jpg", "b.jpg")
    with pytest.raises(TagsegError, match="line 3: the column 'cat' holds '#REF!'"):
        read_tags(workbook(tmp_path / "t.xlsx", s=[("file", "cat", "dog"), ("a.jpg", True, 0), ("b.jpg", "#REF!", 1)]))


NAMES = {"info": {"features": {"labels": {"feature": {"names": ["cat", "dog"], "_type": "ClassLabel"}}}}}


@pytest.mark.parametrize(
    "columns",
    [
        {"file_name": ["a.jpg", "b.jpg"], "labels": [["cat", "dog"], None], "thumbnail": [b"\xff", b"\xfe"]},
        {"path": ["a.jpg", "b.jpg"], "cat": [True, False], "dog": [1.0, float("nan")], "__index_level_0__": [0, 1]},
        {"image": [{"bytes": b"\xff", "path": "a.jpg"}, {"bytes": None, "path": "b.jpg"}], "labels": [[0, 1], [-1]]},
    ],
)
def test_parquet(tmp_path, columns):
    photos(tmp_path, "a.jpg", "b.jpg")
    table = pyarrow.table(columns, metadata={"huggingface": json.dumps(NAMES)})
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet")
    assert read(tmp_path) == {"a.jpg": "cat+dog", "b.jpg": ""}


@pytest.mark.parametrize("name", ["a.jpg", None])
def test_photos_inside_parquet_name_the_cause(tmp_path, name):
    table = pyarrow.table({"image": [{"bytes": b"\xff", "path": name}], "label": ["cat"]})
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet")
    with pytest.raises(TagsegError, match="saved as files"):
        read_tags(tmp_path / "t.parquet")
