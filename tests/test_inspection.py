import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from tagged import photos, write
from typer.testing import CliRunner

from tagseg import TagsegError, inspect, inspection
from tagseg.cli import app
from tagseg.io.tags import dataset, draft


@pytest.fixture
def social(tmp_path):
    cells = ["cat;2019"] * 11 + ["cats;nikon"] * 3 + ["face;body"] * 12 + ["kitten", "grandma", "good", "good"]
    photos(tmp_path, *(f"{i}.jpg" for i in range(len(cells))))
    return write(tmp_path / "tags.csv", "file,tags\n" + "".join(f"{i}.jpg,{c};sky\n" for i, c in enumerate(cells)))


def test_counts_and_warnings(social):
    found = inspect(social)
    assert found.photos == 30
    assert found.classes == {"body": 12, "cat": 11, "cats": 3, "face": 12, "sky": 30}
    assert list(found.left_out) == ["2019", "nikon", "grandma", "kitten"]
    assert set(found.hard) == {"body", "face", "cats", "sky"}
    assert "without body" in found.hard["face"]
    assert "every photo" in found.hard["sky"]
    assert "only 3 photos" in found.hard["cats"]
    assert found.synonyms == [["cat", "cats"]]


def test_unreadable_photos_are_named_and_not_counted(social, monkeypatch):
    monkeypatch.setattr(inspection, "DECODE_BYTES", 20_000)  # Too little for the whole photos that come first.
    folder = social.parent
    (folder / "0.jpg").unlink()
    (folder / "1.jpg").write_bytes(b"")
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)).save(folder / "9.jpg")
    (folder / "9.jpg").write_bytes((folder / "9.jpg").read_bytes()[:1500])
    found = inspect(social)
    assert set(found.skipped) == {"0.jpg", "1.jpg", "9.jpg"}
    assert "truncated" in found.skipped["9.jpg"]
    assert (found.photos, found.classes["cat"]) == (27, 8)


def test_the_draft_merges_leaves_out_and_can_be_edited(social, tmp_path):
    path = tmp_path / "classes.txt"
    inspect(social, write_classes=path)
    assert inspect(social, classes=path).classes == {"body": 12, "cat": 15, "face": 12, "sky": 30}
    lines = [line for line in path.read_text().splitlines() if not line.startswith("sky")]
    write(path, "\n".join(lines).replace("# grandma", "grandma"))
    found = inspect(social, classes=path)
    assert (list(found.classes), found.empty) == (["body", "cat", "face", "grandma"], 2)


def test_the_draft_never_replaces_a_file(social):
    before = social.read_bytes()
    with pytest.raises(TagsegError, match="exists"):
        inspect(social, write_classes=social)
    assert social.read_bytes() == before


def test_the_draft_is_the_way_out_of_too_many_classes(social, tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "MAX_CLASSES", 2)
    monkeypatch.setattr(draft, "MAX_CLASSES", 2)
    assert list(inspect(social, write_classes=tmp_path / "c.txt").classes) == ["cat", "sky"]


def test_the_command_prints_it_all(social):
    (social.parent / "0.jpg").unlink()
    text = CliRunner().invoke(app, ["inspect", str(social)]).stdout
    for part in ("Photos: 29", "cat   10", "2019", "0.jpg  the file is missing", "Hard to learn", "will take about"):
        assert part in text
    assert json.loads(CliRunner().invoke(app, ["inspect", str(social), "--json"]).stdout)["photos"] == 29


def test_the_command_says_its_reading_and_hands_the_options_on(tmp_path):
    photos(tmp_path, "a.jpg", "b.jpg")
    table = write(tmp_path / "t.csv", "file,x,y,split\na.jpg,cat dog,in,p\nb.jpg,cat,out,q\n")
    options = "--format table --columns x --separator space --splits p"
    text = CliRunner().invoke(app, ["inspect", str(table), *options.split()]).stdout
    assert "tags in 'x', separated by spaces\n  --splits leaves out 1 photo." in text
    assert text.endswith(f"{options} -o run\n")


def test_it_loads_no_model_and_no_reader_that_it_does_not_need(social):
    heavy = {"torch", "pyarrow", "imagecodecs", "tifffile"}
    code = f"import sys, tagseg; tagseg.inspect({str(social)!r}); sys.exit(bool({heavy} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
