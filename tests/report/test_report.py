"""The page is driven in Chromium and in Firefox."""

import json
import re
import shlex
from base64 import b64decode
from io import BytesIO
from pathlib import PureWindowsPath

import numpy as np
import pytest
from browsers import ENTER, ESCAPE
from made_run import make_run
from PIL import Image

from tagseg.io.overlay import colours, hex_colours
from tagseg.io.tables import table_rows
from tagseg.io.tags import read_tags
from tagseg.report import write_report
from tagseg.report.contents import locations
from tagseg.run.record import write_record
from tagseg.run.verdict import judge

PETS = ["a.jpg", "b.jpg", "c.jpg", "d.jpg"], ["cat", "dog"], [[1, 0], [1, 1], [0, 1], [-1, 0]]
ACCEPT, REJECT = ".choice [value=accepted]", ".choice [value=rejected]"
FIXES = [
    ("a.jpg", "dog", "missing", 0.99, (20, 15, 60, 30)),
    ("b.jpg", "cat", "wrong", 0.95, None),
    ("c.jpg", "cat", "missing", 0.8, None),
    ("c.jpg", "dog", "wrong", 0.7, None),
    ("d.jpg", "cat", "missing", 0.1, None),
]


def lists(table):
    return [(row["tags"], row["not"], row["confirmed"]) for row in table_rows(table)]


def embedded(run, dataset):
    write_report(run, dataset)
    return json.loads(re.search(r'id="data">(.*?)</script>', (run / "report.html").read_text(encoding="utf-8"))[1])


@pytest.mark.parametrize("background", [True, False])
def test_each_class_has_its_best_and_worst_masks(tmp_path, background):
    tags = [[1, 0, 0]] * 8 + [[0, 1, 0]] * 3
    data = embedded(*make_run(tmp_path, [f"{n}.jpg" for n in range(11)], "abc", tags, background=background))
    shown = [[[row for row, _ in entry[side]] for side in ("best", "worst")] for entry in data["classes"]]
    assert shown == [[[7, 6, 5], [0, 1, 2]], [[10, 9], [8]], [[], []]]
    mask = np.asarray(Image.open(BytesIO(b64decode(data["pictures"]["8"]["mask"].partition(",")[2]))))
    assert (mask[:, :40] == 1 + background).all() and data["background"] == background


def test_a_class_is_not_drawn_in_the_hue_that_it_covers(tmp_path):
    run, dataset = make_run(tmp_path, *PETS)
    usual = hex_colours(colours(2))
    Image.new("RGB", (80, 60), usual[1]).save(dataset.photos[2].path)
    cat, dog = (entry["colour"] for entry in embedded(run, dataset)["classes"])
    assert cat == usual[0] and dog not in usual


def test_large_photos_use_up_the_page_sooner_and_their_masks_are_shrunk(tmp_path, monkeypatch):
    monkeypatch.setattr("tagseg.report.pictures.BROWSED_PIXELS", 4 * 80 * 60)
    monkeypatch.setattr("tagseg.report.pictures.MASK_SIDE", 40)
    monkeypatch.setattr("tagseg.report.contents.ALL_EXAMPLES", 2)
    pictures = embedded(*make_run(tmp_path, [f"{n}.jpg" for n in range(9)], "a", [[1]] * 9))["pictures"]
    assert set(pictures) == {*"0128"} and pictures["1"]["size"] == [80, 60]
    assert Image.open(BytesIO(b64decode(pictures["1"]["mask"].partition(",")[2]))).size == (20, 15)


def test_the_page_is_bounded_but_lists_every_flagged_tag(tmp_path, monkeypatch):
    monkeypatch.setattr("tagseg.report.PICTURED_FIXES", 5)
    monkeypatch.setattr("tagseg.report.contents.CANDIDATES", 10)
    monkeypatch.setattr("tagseg.report.contents.ALL_EXAMPLES", 4)
    monkeypatch.setattr("tagseg.report.pictures.BROWSED", 7)
    names = [f"{n}.jpg" for n in range(40)]
    fixes = [(name, "b", "missing", 0.9 if n < 20 else 0.3, None) for n, name in enumerate(names)]
    run, dataset = make_run(tmp_path, names, "ab", [[1, 0]] * 40, fixes)
    dataset.photos[3].path.unlink()
    data = embedded(run, dataset)
    assert len(data["fixes"]) == 20 and len(data["pictures"]) == 40
    assert {int(row) for row, held in data["pictures"].items() if "photo" in held} == {0, 1, 2, 4, 5, 39}
    monkeypatch.setattr("tagseg.report.pictures.MASK_BYTES", 2 * (run / "masks/0.png").stat().st_size)
    assert set(map(int, embedded(run, dataset)["pictures"])) == {*range(8), 39}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_photos_may_lie_on_several_drives():
    files = list(map(PureWindowsPath, [r"C:\my pets\x\a.jpg", r"C:\my pets\y\b.jpg", r"D:\c.jpg"]))
    folders = [("C:\\my pets\\", "file:///C:/my%20pets/"), ("D:\\", "file:///D:/")]
    assert locations(files) == {"root": "", "folders": folders, "separator": "\\"}
    assert locations(files[:2]) == {"root": "C:\\my pets\\", "folders": folders[:1], "separator": "\\"}


def test_the_page_shows_figures_warnings_evidence_correlations_and_the_next_command(show, tmp_path):
    options = ["--classes", "/my <b>/it's $x.txt", "-o", "/run"]
    words = {"warnings": ["Too few."], "skipped": {"e.jpg": "It is empty."}, "options": options}
    page = show(*make_run(tmp_path, *PETS, FIXES, **words), "overview")
    assert "Too few." in page.one(".warnings").text and "It is empty." in page.texts("#run")[0]
    assert page.texts(".class dd")[:3] == ["50%", "75%", "–"]
    assert page.texts("#pairs td") == ["cat", "dog", "1", "0.75"]
    page.click("nav a", 2)
    page.wait(lambda: page.all(".fix .box") and page.one(".fix .box").is_displayed())
    assert page.texts(".fix .score") == ["0.99", "0.95", "0.80", "0.70"]
    assert page.texts(".fix:nth-child(2) p")[:2] == ["Tagged cat, dog", "Mask shows cat"]
    assert shlex.split(page.one(".refit").text) == ["tagseg", "fit", "tags-corrected.csv", *options]
    frame, box = (page.one(f".fix {part}").rect for part in (".frame", ".box"))
    scale = frame["width"] / 80
    placed = box["x"] - frame["x"], box["y"] - frame["y"], box["width"], box["height"]
    assert np.divide(placed, scale) == pytest.approx([20, 15, 40, 15], abs=0.5)
    page.browser.back()
    page.wait(page.one(".class").is_displayed)
    page.click(".class .flagged", 1)
    assert page.texts(".fix .name") == ["dog", "dog"]


def test_the_page_gives_verdicts_and_lists_the_masks_that_lack_a_tag(show, tmp_path):
    facts = {"photos": 2, "masks": 2, "quality": 0.9, "precision": None, "recall": None}
    classes = {"cat": facts | judge(0.9, 2, (0.1, 1)), "<b>x</b>": facts | judge(0.9, 2, (0.1, 4))}
    missed = [("b.jpg", "cat"), ("b.jpg", "<b>x</b>"), ("c.jpg", "<b>x</b>")]
    run, dataset = make_run(tmp_path, PETS[0], classes, PETS[2], missed=missed)
    write_record(run, json.loads((run / "run.json").read_text()) | {"classes": classes})
    page = show(run, dataset, "overview")
    assert page.texts(".verdict") == ["sound, estimated", "failed, measured on 4 held-out masks"]
    assert page.texts(".class dd") == ["90%", "–", "–", "10%", "90%", "–", "–"]
    assert "1 of 2" in page.texts(".figures dd") and "Classes that failed: <b>x</b>." in page.one(".warnings").text
    assert page.texts("#summary :is(th, td)") == ["b.jpg", "cat, <b>x</b>", "c.jpg", "<b>x</b>"]
    assert "classes estimated to be sound" in page.texts(".figures dt")
    page.choose("#classes", order="verdict")
    assert page.texts(".class h3") == ["<b>x</b>", "cat"]


def test_decisions_reach_the_table_that_fit_reads_and_outlive_the_page(show, tmp_path):
    run, dataset = make_run(tmp_path, *PETS[:2], [[2, 0], *PETS[2][1:]], FIXES)
    page = show(run, dataset)
    assert lists(page.download(tmp_path)) == [("cat", "", "cat"), ("cat;dog", "", ""), ("dog", "", ""), ("", "cat", "")]
    page.click("[name=unsure]")
    for card, choice in enumerate([ACCEPT, ACCEPT, REJECT, REJECT, ACCEPT]):
        page.click(choice, card)
    page.browser.refresh()
    read = read_tags(page.download(tmp_path))
    assert [photo.path for photo in read.photos] == [photo.path for photo in dataset.photos]
    assert read.tags.tolist() == [[2, 2], [-1, 1], [-1, 2], [2, 0]]


def test_bulk_accepting_spares_decisions_and_all_can_be_undone_after_a_reload(show, tmp_path):
    page = show(*make_run(tmp_path, *PETS, FIXES))
    page.click(REJECT)
    page.fill("[name=least]", "0.8")
    assert page.texts("[name=accept]") == ["Accept all 2"]
    page.click("[name=accept]")
    assert page.decisions() == "raau"
    page.click("#clear")
    page.browser.refresh()
    assert page.decisions() == "uuuu"
    page.click("#undo")
    assert page.decisions() == "raau"
    page.click("#undo")
    assert page.decisions() == "ruuu"


def test_two_tabs_share_their_decisions(show, tmp_path):
    page = show(*make_run(tmp_path, *PETS, FIXES))
    first, url = page.browser.current_window_handle, page.browser.current_url
    page.browser.switch_to.new_window("tab")
    page.browser.get(url)
    page.click(ACCEPT)
    page.browser.close()
    page.browser.switch_to.window(first)
    page.wait(lambda: page.decisions() == "auuu")
    page.click(REJECT, 1)
    page.browser.refresh()
    assert page.decisions() == "aruu"


def test_after_back_the_fields_and_the_button_say_what_is_accepted(show, tmp_path):
    page = show(*make_run(tmp_path, *PETS, FIXES))
    page.fill("[name=least]", "0.5")
    (tmp_path / "other.html").write_text("<p>Elsewhere")
    page.browser.get((tmp_path / "other.html").as_uri())
    page.browser.back()
    sure = {"0.5": 4, "0.9": 2}[page.one("[name=least]").get_property("value")]
    assert page.texts("[name=accept]") == [f"Accept all {sure}"]
    page.click("[name=accept]")
    assert page.decisions().count("a") == sure


def test_a_double_click_counts_once(show, tmp_path):
    page = show(*make_run(tmp_path, *PETS, FIXES))
    page.double_click(ACCEPT)
    assert page.decisions() == "auuu"
    page.click("#undo")
    assert page.decisions() == "uuuu"
    page.click(REJECT)
    page.click(".fix .back")
    assert page.decisions() == "uuuu"
    page.double_click(".fix .thumbnail")
    assert page.one(".viewer").is_displayed()


def test_keys_work_across_pages_where_photos_come_from_disk(show, tmp_path, monkeypatch):
    monkeypatch.setattr("tagseg.report.PICTURED_FIXES", 2)
    monkeypatch.setattr("tagseg.report.pictures.BROWSED", 0)
    monkeypatch.setattr("tagseg.io.tags.sheet.BLOCK", 7)
    names = [f"#{n} 100%.jpg" for n in range(30)]
    fixes = [(name, "a", "missing", 0.9, (0, 0, 40, 30)) for name in names]
    page = show(*make_run(tmp_path, names, "a", [[0]] * 30, fixes))
    page.wait(lambda: len(page.all(".fix")) == 24)
    page.type("j" + "a" * 23 + "rru" + "jjka")
    assert len(page.all(".fix")) == 6 and page.one("#fixes .pager input").get_property("value") == "2"
    page.wait(lambda: page.all(".fix .box"))
    page.type(ENTER)
    page.wait(lambda: page.all(".pane img") and page.one(".viewer .box").is_displayed())
    page.type("m")
    assert not page.one(".viewer .box").is_displayed()
    page.type(ESCAPE)
    page.fill("#fixes [name=text]", "jar")
    yes, no, neither = ("a", "", "a"), ("", "a", ""), ("", "", "")
    assert lists(page.download(tmp_path)) == [yes] * 23 + [no, neither, yes] + [neither] * 4


def test_awkward_names_stay_text_in_the_page_and_the_table(show, tmp_path):
    classes = sorted(["<b>x</b>", "=1+1", "a/b", "../x", 'a, "b"', "a|b", "</script><!--", "{{ 7*7 }}", "猫", "o;x"])
    names = [f"<img src=x onerror=alert({n})>, 'é\".jpg" for n in range(len(classes))]
    tags = np.eye(len(classes))
    tags[0, -1] = tags[1, classes.index("=1+1")] = 1
    fixes = [(name, tag, "wrong", 0.6, None) for name, tag in zip(names, classes, strict=True)]
    words = {"warnings": ["<b>x</b>"], "left_out": {"<b>x</b>": "<b>x</b>"}}
    page = show(*make_run(tmp_path, names, classes, tags, fixes, **words))
    assert page.texts(".class h3") == page.texts(".fix .name") == classes
    assert page.texts(".fix .path") == names and "x" not in page.texts("b")
    page.type("j" + "r" * len(classes))
    table = page.download(tmp_path)
    assert not re.search(r'[\n;,]"?=1', table.read_text(encoding="utf-8").replace('","', "").replace('""', ""))
    read = read_tags(table)
    assert [photo.path.name for photo in read.photos] == names
    assert (read.tags[:, [read.classes.index(name) for name in classes]] == tags + np.eye(len(classes))).all()
