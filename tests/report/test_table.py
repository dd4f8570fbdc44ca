"""The corrected table is the user's own, and reads back as the decisions say."""

import json
import shlex

import numpy as np
import pytest
from made_run import run_of
from tagged import photo, photos, reading_of, write

from tagseg import Reading
from tagseg.io.tags import read_tags
from tagseg.types import CONFIRMED, DENIED

CLASSES = "cat: kitty\ndog\n"
CHOICES = [
    ("a.jpg", "dog", "a"),
    ("b.jpg", "cat", "a"),
    ("b.jpg", "dog", "r"),
    ("c.jpg", "cat", "r"),
]
"""Where a.jpg is a cat, b.jpg both and c.jpg nothing: an Add and a Remove, each accepted and rejected."""


@pytest.fixture
def correct(show, tmp_path):
    """Takes these choices in a report on a source, checks what a fit then reads, and returns the table's text."""

    def corrected(source, choices=CHOICES, classes=None, run="run", **options):
        classes = classes and write(tmp_path / "classes.txt", classes)
        reading = Reading(**options)
        before = read_tags(source, classes=classes, reading=reading)
        rows = {photo.path.name: row for row, photo in enumerate(before.photos)}
        expected, fixes = before.tags.copy(), []
        for file, tag, choice in choices:
            place = rows[file], before.classes.index(tag)
            wrong = before.tags[place] > 0
            expected[place] = CONFIRMED if (choice == "a") != wrong else DENIED
            fixes.append((before.photos[rows[file]].name, tag, "wrong" if wrong else "missing", 0.9, None))
        page = show(run_of(tmp_path / run, before, fixes, options=reading.words()), before)
        page.type("j" + "".join(choice for *_, choice in choices))
        table = page.download(tmp_path)
        reading = reading_of(shlex.split(page.one(".refit").text)[3:])
        after = read_tags(table, classes=classes, reading=reading)
        assert [photo.path for photo in after.photos] == [photo.path for photo in before.photos]
        assert after.classes == before.classes and np.array_equal(after.tags, expected)
        assert after.left_out.keys() == before.left_out.keys()
        return table.read_text(encoding="utf-8-sig").replace(f"{tmp_path}/mine/", "~/")

    photos(tmp_path / "mine", "a.jpg", "b.jpg", "c.jpg")
    return corrected


@pytest.mark.parametrize(
    ("text", "classes", "expected"),
    [
        pytest.param(
            'Pets\nfile,tags,depth\na.jpg,Kitty;2019,-1.5\nb.jpg,dog;Kitty;cat,"1,5"\nc.jpg,,=1\ngone.jpg,dog,2\n,dog,3\n',
            CLASSES,
            'Pets\nfile,tags,depth,not,confirmed\n~/a.jpg,"Kitty;2019;dog",-1.5,,dog\n'
            '~/b.jpg,dog,"1,5","Kitty;cat",dog\n~/c.jpg,,\'=1,Kitty,\n~/gone.jpg,dog,2,,\n,dog,3,,\n',
            id="a list",
        ),
        pytest.param(
            "Bild;Tiere\na.jpg;cat, 2019\nb.jpg;cat, dog, nikon\nc.jpg;\n",
            None,
            'Bild;Tiere;not;confirmed\n~/a.jpg;"cat, 2019, dog";;dog\n~/b.jpg;"dog, nikon";cat;dog\n~/c.jpg;;cat;\n',
            id="other separators",
        ),
        pytest.param(
            "a.jpg,cat\nb.jpg,cat,dog\nc.jpg\n",
            None,
            'file,tags,not,confirmed\n~/a.jpg,"cat;dog",,dog\n~/b.jpg,dog,cat,dog\n~/c.jpg,,cat,\n',
            id="no header and no quotes",
        ),
        pytest.param(
            "file\ttag1\ttag2\na.jpg\tcat\t\nb.jpg\tcat\tdog\nc.jpg\t\t\n",
            None,
            "file\ttag1\ttag2\tnot\tconfirmed\n~/a.jpg\tcat\tdog\t\tdog\n~/b.jpg\t\tdog\tcat\tdog\n~/c.jpg\t\t\tcat\t\n",
            id="several columns",
        ),
        pytest.param(
            "id,label,site,box\na,kitty,N,1\nb,kitty,S,2\nb,dog,S,3\nc,,E,\nz,bird,W,4\n",
            CLASSES,
            "id,label,site,box,file,not,confirmed\na,kitty,N,1,~/a.jpg,,\na,dog,N,,~/a.jpg,,dog\n"
            "b,,S,2,~/b.jpg,kitty,\nb,dog,S,3,~/b.jpg,,dog\nc,,E,,~/c.jpg,kitty,\nz,bird,W,4,~/z,,\n",
            id="a row a tag",
        ),
        pytest.param(
            "file,label,confidence\na.jpg,dog,0\na.jpg,cat,1\nb.jpg,cat,0.8\nb.jpg,dog,1\nc.jpg,dog,0\n",
            None,
            "file,label,confidence,not,confirmed\n~/a.jpg,,0,,\n~/a.jpg,dog,1,,dog\n~/a.jpg,cat,1,,\n"
            "~/b.jpg,,0.8,cat,\n~/b.jpg,dog,1,,dog\n~/c.jpg,dog,0,,\n~/c.jpg,,,cat,\n",
            id="confidences",
        ),
        pytest.param(
            "filename,kitty,dog,confirmed,note\na.jpg,yes,no,no,hi\nb.jpg,yes,yes,yes,\nc.jpg,no,-1,no,\nTotal,2,1,1,\n",
            CLASSES,
            "filename,kitty,dog,confirmed,note,not,confirmed\n~/a.jpg,yes,yes,no,hi,,dog\n"
            "~/b.jpg,no,yes,yes,,kitty,dog\n~/c.jpg,no,-1,no,,kitty,\nTotal,2,1,1,,,\n",
            id="a column a class",
        ),
        pytest.param(
            "file,tags,not\na.jpg,cat;2019,\nb.jpg,cat;dog,\nc.jpg,,dog\n",
            None,
            'file,tags,not,confirmed,left_out,skipped\n~/a.jpg,"cat;2019;dog",,dog,,\n~/b.jpg,dog,cat,dog,,\n'
            '~/c.jpg,,"dog;cat",,,\n',
            id="a table whose tags are all classes",
        ),
        pytest.param(
            "file,tags,not,confirmed\na.jpg,cat,dog,\nb.jpg,,,cat;dog\nc.jpg,dog,cat,\n",
            None,
            'file,tags,not,confirmed\n~/a.jpg,"cat;dog",,dog\n~/b.jpg,,cat,dog\n~/c.jpg,dog,cat,\n',
            id="earlier decisions",
        ),
    ],
)
def test_the_users_table_comes_back_with_the_decisions(correct, tmp_path, text, classes, expected):
    assert correct(write(tmp_path / "mine/t.csv", text), classes=classes) == expected


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Nr,kind,place\na,cat,in\nb,cat dog,out\nc,,in\n", {"columns": "file=Nr,kind", "separator": "space"}),
        ("file,tag,present\na.jpg,cat,yes\na.jpg,dog,no\nb.jpg,cat,0.6\nb.jpg,dog,yes\nc.jpg,cat,0.2\n", {}),
    ],
)
def test_the_refit_command_reads_the_corrected_table_as_its_source_was_read(correct, tmp_path, text, options):
    correct(write(tmp_path / "mine/t.csv", text), **options)


def test_what_was_held_out_stays_held_out(correct, tmp_path):
    write(tmp_path / "mine/train.csv", "file,tags\na.jpg,cat\nb.jpg,dog\n")
    write(tmp_path / "mine/test.csv", "file,tags\nc.jpg,cat\n")
    assert "~/c.jpg,cat,test,," in correct(tmp_path / "mine", CHOICES[:1])


def test_a_corrected_table_can_be_corrected_again(correct, tmp_path):
    correct(write(tmp_path / "mine/t.csv", "file,tags\na.jpg,cat\nb.jpg,cat;dog\nc.jpg,\n"))
    again = correct(tmp_path / "downloads/tags-corrected.csv", [("a.jpg", "cat", "r"), ("c.jpg", "dog", "a")], run="2")
    assert again == 'file,tags,not,confirmed\n~/a.jpg,"cat;dog",,"dog;cat"\n~/b.jpg,dog,cat,dog\n~/c.jpg,dog,cat,dog\n'


def test_an_edit_never_changes_how_other_cells_split(correct, tmp_path):
    table = write(tmp_path / "mine/t.csv", 'file,tags\na.jpg,"salt, fine"\nb.jpg,cat;dog\nc.jpg,"cat, dog"\n')
    assert '~/a.jpg,"salt, fine",,' in correct(table, [("b.jpg", "cat", "a")])


def test_records_keep_their_lists_and_objects(correct, tmp_path):
    tags = {"a.jpg": ["cat"], "b.jpg": ["cat", "dog"], "c.jpg": []}
    records = (json.dumps({"file_name": name, "tags": own, "size": {"w": 8}}) for name, own in tags.items())
    text = correct(write(tmp_path / "mine/metadata.jsonl", "\n".join(records)))
    assert text.splitlines()[1] == '~/a.jpg,"[""cat"",""dog""]","{""w"": 8}",,"[""dog""]"'


def test_splits_are_joined_and_augmented_copies_stay_copies(correct, tmp_path):
    first, copy, other = "a.rf.1.jpg", "a.rf.2.jpg", "b.rf.3.jpg"
    photos(tmp_path / "mine/set", f"train/{first}", f"train/{copy}", f"valid/{other}")
    write(tmp_path / "mine/set/train/_classes.csv", f"filename, cat, dog\n{first}, 1, 0\n{copy}, 1, 0\n")
    write(tmp_path / "mine/set/valid/_classes.csv", f"filename, Unlabeled, cat\n{other}, 1, 0\n")
    source = tmp_path / "mine/set"
    assert correct(source, [(first, "cat", "r"), (other, "cat", "r")], splits="all").splitlines() == [
        "filename,cat,dog,Unlabeled,split,not,confirmed",
        f"~/set/train/{first},1,0,,train,,cat",
        f"~/set/train/{copy},1,0,,train,,cat",
        f"~/set/valid/{other},0,,1,valid,cat,",
    ]


def test_folders_give_a_plain_table_with_what_was_skipped_and_left_out(correct, tmp_path):
    root = tmp_path / "mine/set"
    photos(root, "2019/e.jpg", "bird/d.jpg", "good/c.jpg", "kitty/a.jpg", "loose.jpg")
    (root / "kitty/b.jpg").write_bytes(photo(root / "dog/b.jpg").read_bytes())
    assert correct(root, CHOICES[:3], CLASSES + "background: good\n2019", format="folders").splitlines() == [
        "file,tags,not,confirmed,left_out,skipped",
        "~/set/2019/e.jpg,2019,,,,",
        "~/set/bird/d.jpg,,,,bird,",
        "~/set/dog/b.jpg,dog,kitty,dog,,",
        "~/set/good/c.jpg,good,,,,",
        '~/set/kitty/a.jpg,"kitty;dog",,dog,,',
        "~/set/loose.jpg,,,,,it is in no class folder. Move it into one.",
    ]
    saved = tmp_path / "downloads/tags-corrected.csv"
    assert read_tags(saved).classes == ("2019", "dog", "kitty")
    assert read_tags(saved, classes=write(tmp_path / "birds.txt", "bird")).tags[:, 0].tolist() == [0, 1, 0, -1, 0]
