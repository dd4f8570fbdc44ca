"""The table of points, as people save it."""

import pytest
from openpyxl import Workbook
from tagged import write

from tagseg.errors import TagsegError
from tagseg.io.points import Click, read_points, table, write_points

CLICKS = [Click("a.jpg", 3, 4, "cat"), Click("b.jpg", 0, 7, "hot dog")]


@pytest.mark.parametrize(
    "text",
    [
        "file,x,y,tag\na.jpg,3,4,cat\nb.jpg,0,7,hot dog",
        "\ufefffile;x;y;tag;;\r\na.jpg;3,9;4,0;cat;;\r\n;;;;;\r\nb.jpg;0,2;7;hot dog;;\r\n",
        "My clicks\nName,Ann\n\nLabel\tY (px)\tX (px)\tImage Name\ncat\t4.5\t3\ta.jpg\nhot dog\t7\t0\tb.jpg\n",
        'id,file,x,y,tag,note\n1, a.jpg, 3, 4, cat ,"so, so"\nid,file,x,y,tag,note\n2,b.jpg,0,7,"hot dog"\n',
        "file,x,y,tag,width,height\na.jpg,3,4,cat,,\nb.jpg,0,7,hot dog,0,0\n",
        "file,x,y,tag\na.jpg,3.125,4.500,cat\nb.jpg,0.250,7.000,hot dog",
        "file,x,y,tag\n,px,px,\na.jpg,3,4,cat\nb.jpg,0,7,hot dog\nTotal,3,11,",
        "a.jpg,3,4,cat\nb.jpg,0,7,hot dog\n",
    ],
)
def test_the_same_points_however_they_are_saved(tmp_path, text):
    assert read_points(write(tmp_path / "points.csv", text)).clicks == CLICKS


def test_a_workbooks_sheets_of_points_add_up(tmp_path):
    book = Workbook()
    book.active.append(["file", "tags"])
    for name, click in zip("AB", CLICKS, strict=True):
        sheet = book.create_sheet(name)
        for row in (["Clicks"], Click._fields[:4], click[:4]):
            sheet.append(row)
    book.save(tmp_path / "points.xlsx")
    read = read_points(tmp_path / "points.xlsx")
    assert (read.clicks, read.places) == (CLICKS, ["sheet 'A', row 3", "sheet 'B', row 3"])


@pytest.mark.parametrize("rows", [[], [("=a,b.jpg", 1, 0, '@"x";y', 0, 0), ("é;|.png", 1, 1, "-1", 5, 6)]])
def test_what_is_written_is_read_back_and_is_no_formula(tmp_path, rows):
    write_points(path := tmp_path / "new/points.csv", rows)
    assert read_points(path).clicks == rows
    assert path.read_text(encoding="utf-8").count("'") == (3 if rows else 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no header. A table of points has the header `file,x,y,tag`"),
        ("file,tags\na.jpg,cat", "no column 'x', 'y' among 'file', 'tags'"),
        ("file,x,y,tag,width\na.jpg,1,2,cat,3", "no column 'height'"),
        ("file,x,y,label,class\na.jpg,1,2,cat,dog", "the columns 'label', 'class'"),
        ("file,x,y,tag\na.jpg,1,5,2,5,cat", "line 2, has 6 cells"),
        ("file,x,y,tag\na.jpg,nan,2,cat\n\na.jpg,1,,\na.jpg,1,50%,cat", "(?s)2: x is 'nan'.*4: .*'y', 'tag'.*5: y is"),
        ("file,x,y,tag,w,h\na.jpg,1,2,cat,3,", "line 2: the box is 3 x 0"),
        ("file,x,y,tag\na.jpg,0.5,1,cat", "shares of the photo"),
        ('file,x,y,tag\na.jpg,"1,250",300,cat', "line 2: 1,250 may be 1250 pixels, or about 1"),
        ("file,x,y,tag\n" + "a.jpg,?,1,cat\n" * 12, "(?s)12 rows to fix.*line 11: [^:]*And 2 more"),
        ("file,x,y,tag\n" + "a.jpg,1,1,cat\n" * 13, "limit of 12 points"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(table, "MAX_POINTS", 12)
    with pytest.raises(TagsegError, match=message):
        read_points(write(tmp_path / "points.csv", text))
