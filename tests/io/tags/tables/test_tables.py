import csv
import random
import unicodedata

import pytest
from tagged import given, photo, photos, read, write

from tagseg.errors import TagsegError
from tagseg.io.tables import table_writer
from tagseg.io.tags import files, read_tags

CLEAN = {"a.jpg": "cat+dog", "b.jpg": "dog", "001.jpg": ""}


@pytest.fixture
def folder(tmp_path):
    photos(tmp_path, *CLEAN)
    return tmp_path


@pytest.mark.parametrize(
    "text",
    [
        "file,tags\na.jpg,cat;dog\nb.jpg,dog\n001.jpg,\n",
        'file,tags\na.jpg,"cat, dog"\nb.jpg,dog\n001.jpg\n',
        "file,tags\na.jpg,cat,dog\nb.jpg,dog\n001.jpg,\n",
        "filename\tlabels\ra.jpg\tcat|dog\rb.jpg\tdog\r001.jpg\t\r",
        "\ufeffIMAGE;Label\r\na.jpg;cat, dog\r\n\r\nb.jpg;DOG\r\n001.jpg;\r\n;\r\n",
        'file;tags\na.jpg;"cat;dog"\nb.jpg;dog\n001.jpg;\n',
        "file;tags\na.jpg;cat;dog\nb.jpg;dog\n001.jpg;\n",
        ' file , tags \n a.jpg , "cat ; dog" \n  \n "b.jpg" ,dog\n001.jpg, \n',
        "id,label\na,cat\na,dog\nb,dog.\nb,ｄｏｇ\n001,\n",
        "id,label\na,cat\na,dog\nb,dog\n001,\n",
        "id,label\na,cat\na,dog\nb,dog\n1,\n",
        "My photos,,\nName,Export 3,\n\nid,cat,dog\na,1,1\nb,0,1\n001,0,0\nTotal,3,2\n",
        "sep=;\nfile;cat;dog\n;-;-\na.jpg;1.0;TRUE\nb.jpg;0;x\n001.jpg;;no\n",
        "Image,Labels,\nfile,cat,dog\na.jpg,1,1\nb.jpg,0,1\n001.jpg,0,0\n",
        "FILE,CAT,DOG,Remarks\na.jpg,1,1,ok\nb.jpg,0,1,\n001.jpg,0,0,\n",
        ",dog,cat,width,file\n0,1,1,8,a.jpg\n1,1,0,8,b.jpg\n2,0,0,8,001.jpg\n",
        "id,file_name,animal,caption\n7,a.jpg,\"['cat', 'dog']\",pets\n8,b.jpg,['dog'],a pet\n9,001.jpg,[],\n",
        "file,label,label_name\na.jpg,3,cat\na.jpg,4,dog\nb.jpg,4,dog\n001.jpg,,\n",
        "file,tag1,tag2\na.jpg,cat,dog\nb.jpg,,dog\n001.jpg,,\n",
        "Bild,Tiere\na.jpg,cat;dog\nb.jpg,dog\n001.jpg,\n",
        "a.jpg,cat;dog\nb.jpg,dog\n001.jpg,\n",
        "file,tags\na.jpg,cat\nb.jpg,dog\nfile,tags\n./a.jpg,dog\n.\\001.JPG,\n",
        'file,tags\na.jpg,"cat, dog"\nb.jpg,dog;dog\n001.jpg,\n',
        'file,tags\na.jpg,"cat\ndog"\nb.jpg,dog\0\n001.jpg,\n',
        "```csv\nfile,tags\na.jpg,cat;dog\nb.jpg,dog\n001.jpg,\n```\n",
        "ImageID,LabelName,Confidence\na,cat,1\na,dog,1\nb,dog,1\nb,cat,0\n001,cat,0\n",
    ],
)
def test_every_spelling_of_a_table_reads_the_same(folder, text):
    dataset = read_tags(write(folder / "t.csv", text))
    assert given(dataset, folder) == CLEAN
    assert dataset.classes == ("cat", "dog")
    assert not dataset.skipped


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n,\n", "is empty"),
        (b"file,tags\n", "empty below its header"),
        (b"file\na.jpg\n", "no header with a column of photos and a column of tags"),
        (b"file,tags\na.jpg,\n", "No photo .* has a tag"),
        (b"file,width\na.jpg,8\n", "no column of tags"),
        (b"file,tags,confidence\na.jpg,cat,0.9\nb.jpg,cat,n/a\n", "line 3: the column 'confidence' holds 'n/a'"),
        (b"file,blur\na.jpg,0.9\n", "no column of tags"),
        (b"id,tags\n1.2E+11,cat\n", "a spreadsheet has rounded this id"),
        (b"file,cat,dog\na.jpg,1,0\nb.jpg,0,1\n001.jpg,#REF!,1\n", "line 4: the column 'cat' holds '#REF!'"),
        (b'file,tags\na.jpg,"cat\nb.jpg,dog\n', "line 2.*quote"),
        (b"file,tags,note\na.jpg,cat,dog,fine\n", "line 2, has 4 cells"),
        (b"a.jpg,1,0\nb.jpg,0,1\n", "no header"),
        (b"file,tags\nz.jpg,cat\n", "None of the photos.*z.jpg: the file is missing"),
        (b"file,tag,issue,score,box\na.jpg,cat,wrong,0.9,\n", "tags to fix"),
        (b"file,tags,not,confirmed\na.jpg,cat,cat,cat\n", "a.jpg has 'cat' under both `not` and `confirmed`"),
        ("file,tags\na.jpg,café\n".encode("cp1252"), "not UTF-8"),
        ("file,tags\na.jpg,cat\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(folder, content, message):
    (folder / "t.csv").write_bytes(content)
    with pytest.raises(TagsegError, match=message):
        read_tags(folder / "t.csv")


@pytest.mark.parametrize("tags", [["NA", "None"], ["0", "2"], ["class_7", "photo"], ["1999", "2000"], ["a/b", "../x"]])
def test_odd_tags_stay_text(folder, tags):
    dataset = read_tags(write(folder / "t.csv", f"id,label\na,{tags[0]}\nb,{tags[1]}\n"))
    assert given(dataset, folder) == {"a.jpg": tags[0], "b.jpg": tags[1]}


def test_a_class_may_be_called_like_a_heading(folder):
    table = write(folder / "t.csv", "file,label,picture,fold\na.jpg,1,0,0\nb.jpg,0,1,1\n")
    assert read(table) == {"a.jpg": "label", "b.jpg": "fold+picture"}


def test_classes_coded_0_and_1_are_not_taken_for_marks(folder):
    dataset = read_tags(write(folder / "t.csv", "file,tags,not\na.jpg,0,1\nb.jpg,1,\n"), background=False)
    assert (dataset.classes, dataset.tags.tolist()) == (("0", "1"), [[1, -1], [0, 1]])


@pytest.mark.parametrize(
    "text",
    [
        "file,tags,not,confirmed\na.jpg,cat;dog,,Cat\nb.jpg,dog,cat,\n",
        "file,Confirmed,Not,animal\na.jpg,cat,,dog;cat\nb.jpg,,cat,cat;dog\n",
        "file,tags,not,confirmed\na.jpg,dog,,cat\nb.jpg,dog,cat,\n001.jpg,cat,,\n",
        "id,label,not,confirmed\na,cat,,yes\na,dog,,no\nb,dog,,\nb,,cat,\n",
        "file,cat,dog,not,confirmed\na.jpg,1,1,,cat\nb.jpg,0,1,cat,\n",
    ],
)
def test_a_table_can_confirm_and_deny_a_tag(folder, text):
    dataset = read_tags(write(folder / "t.csv", text))
    assert (dataset.classes, dataset.tags[:2].tolist()) == (("cat", "dog"), [[2, 1], [-1, 1]])
    assert not dataset.left_out


def test_a_misspelt_decision_is_named(folder, caplog):
    read_tags(write(folder / "t.csv", "file,tags,not,confirmed\na.jpg,cat,dgo,Cat\nb.jpg,dog,cat,dogg\n"))
    assert "check the spelling: 'dgo', 'dogg'." in caplog.text


def test_denying_one_synonym_leaves_the_other(folder):
    table = write(folder / "t.csv", "file,cat,kitten\na.jpg,1,-1\nb.jpg,0,-1\n")
    assert read_tags(table, classes=write(folder / "c.txt", "cat: kitten")).tags.tolist() == [[1], [-1]]


def test_a_column_of_other_numbers_is_named(folder):
    dataset = read_tags(write(folder / "t.csv", "file,cat,dog,birds\na.jpg,1,-1,3\nb.jpg,0,1,2\n"))
    assert (dataset.tags.tolist(), list(dataset.left_out)) == ([[1, -1], [0, 1]], ["birds"])


def test_a_comma_inside_a_tag_stays(folder):
    table = write(folder / "t.csv", 'file,tags\na.jpg,"salt, fine;dog"\nb.jpg,hot dog\n')
    assert read(table) == {"a.jpg": "dog+salt, fine", "b.jpg": "hot dog"}


def test_class_names_are_single_lines(folder):
    with (folder / "t.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["file", "tags"], ["a.jpg", "a\nb;c\u2028d;e\x85f;g\x1ch;\x1b[31mi\x1b[0m"]])
    assert read_tags(folder / "t.csv").classes == ("a b", "c d", "e f", "g h", "i")


def test_missing_photos_are_named_and_never_replaced_by_a_namesake(folder):
    photos(folder, "other/z.jpg", "twin.jpg", "twin.png")
    dataset = read_tags(write(folder / "t.csv", "file,tags\na.jpg,cat\nz.jpg,dog\ntwin,cat\n,cat\n"))
    assert given(dataset, folder) == {"a.jpg": "cat"}
    assert list(dataset.skipped) == ["z.jpg", "twin", "t.csv, line 5"]
    assert "twin.png" in dataset.skipped["twin"]
    assert "dog" in dataset.left_out


def test_names_match_in_either_form_of_accents_and_are_kept_as_written(tmp_path):
    decomposed = unicodedata.normalize("NFD", "été/café.jpg")
    photo(tmp_path / decomposed)
    dataset = read_tags(write(tmp_path / "t.csv", "file,tags\nété\\café.jpg,thé;the\u0301\n"))
    assert [(p.name, p.path.is_file()) for p in dataset.photos] == [("été\\café.jpg", True)]
    assert dataset.classes == ("thé",)


@pytest.mark.parametrize("name", ["a", "a.jpg", "C:\\Users\\me\\images\\a.jpg", "/data/upload/3/0a1b2c3d-a.jpg"])
def test_photos_are_found_in_a_folder_below(tmp_path, name):
    photos(tmp_path, "images/a.jpg", "masks/a.png")
    assert read(write(tmp_path / "t.csv", f"file,tags\n{name},cat\n")) == {"images/a.jpg": "cat"}


@pytest.mark.parametrize("name", ["7", "7.0", "07", "7.jpg", "images/7"])
def test_an_id_that_lost_its_zeros_finds_its_photo(tmp_path, name):
    photos(tmp_path, "images/0007.jpg", "images/0070.jpg")
    assert read(write(tmp_path / "t.csv", f"id,tags\n{name},cat\n")) == {"images/0007.jpg": "cat"}


def test_a_path_through_another_folder_matches_no_namesake(tmp_path):
    photos(tmp_path, "y/1.jpg")
    with pytest.raises(TagsegError, match="missing"):
        read_tags(write(tmp_path / "t.csv", "file,tags\nx/1.jpg,cat\n"))


def test_the_corrected_table_reads_back_exactly_wherever_it_is_saved(tmp_path):
    names = ["=1+1", "a, b", "a", "b|c", "['x']", "2019", "<b>x</b>", 'say "hi"', "Total"]
    rng = random.Random(0)
    values = [[rng.choice((-1, 0, 0, 1)) for _ in names] for _ in range(30)]
    files = photos(tmp_path / "photos", *(f"{i}.jpg" for i in range(30)))
    (tmp_path / "downloads").mkdir()
    with table_writer(tmp_path / "downloads/fixed.csv", ["file", "tags", "not"]) as write_row:
        for file, row in zip(files, values, strict=True):
            cells = [[name for name, v in zip(names, row, strict=True) if v == value] for value in (1, -1)]
            write_row([str(file), *(";".join(cell) + ";" * (len(cell) == 1) for cell in cells)])
    dataset = read_tags(tmp_path / "downloads/fixed.csv")
    assert [p.path for p in dataset.photos] == files
    assert dataset.tags[:, [dataset.classes.index(name) for name in names]].tolist() == values


@pytest.mark.parametrize(("limit", "message"), [("MAX_ROWS", "limit of 2 rows"), ("MAX_BYTES", "larger than")])
def test_a_table_past_a_limit_is_refused(folder, monkeypatch, limit, message):
    monkeypatch.setattr(files, limit, 2)
    with pytest.raises(TagsegError, match=message):
        read_tags(write(folder / "t.csv", "file,tags\na.jpg,cat\nb.jpg,dog\n"))
