"""The page is driven in Chromium, if that is on the PATH."""

import json
import re
import shutil
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
from made_run import make_run
from PIL import Image

from tagseg.io.overlay import colours
from tagseg.io.tables import table_rows
from tagseg.io.tags import read_tags
from tagseg.report import write_report

PETS = ["a.jpg", "b.jpg", "c.jpg", "d.jpg"], ["cat", "dog"], [[1, 0], [1, 1], [0, 1], [-1, 0]]
FIXES = [
    ("a.jpg", "dog", "missing", 0.99, (20, 15, 60, 30)),
    ("b.jpg", "cat", "wrong", 0.95, None),
    ("c.jpg", "cat", "missing", 0.8, None),
    ("c.jpg", "dog", "wrong", 0.7, None),
    ("d.jpg", "cat", "missing", 0.1, None),
]


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        pytest.skip("Chromium is not on the PATH.")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


@pytest.fixture
def show(browser):
    """Opens a run's report, and fails the test if the page throws, alerts or asks the network for anything."""
    context, faults = browser.new_context(offline=True), []

    def open_report(run, dataset):
        write_report(run, dataset)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
        page.on("request", lambda asked: asked.url.startswith(("file:", "data:", "blob:")) or faults.append(asked))
        page.goto(run.rename(run.with_name("renamed")).joinpath("report.html").as_uri())
        return page

    yield open_report
    context.close()
    assert not faults


def download(page, folder):
    with page.expect_download() as event:
        page.click("#download")
    event.value.save_as(path := folder / "downloads" / event.value.suggested_filename)
    return path


def lists(table):
    return [(row["tags"], row["not"]) for row in table_rows(table)]


def embedded(run, dataset):
    write_report(run, dataset)
    return json.loads(re.search(r'id="data">(.*?)</script>', (run / "report.html").read_text(encoding="utf-8"))[1])


@pytest.mark.parametrize("background", [True, False])
def test_each_class_has_its_best_and_worst_masks(tmp_path, background):
    tags = [[1, 0, 0]] * 8 + [[0, 1, 0]] * 3
    data = embedded(*make_run(tmp_path, [f"{n}.jpg" for n in range(11)], "abc", tags, background=background))
    shown = [[[row for row, _ in entry[side]] for side in ("best", "worst")] for entry in data["classes"]]
    assert shown == [[[7, 6, 5], [0, 1, 2]], [[10, 9], [8]], [[], []]]
    layer = np.asarray(Image.open(BytesIO(b64decode(data["pictures"]["8"]["layers"]["1"].partition(",")[2]))))
    assert (layer[:, :40, :3] == colours(3)[1]).all() and layer[:, :40, 3].all() and not layer[:, 40:, 3].any()


def test_the_page_is_bounded_but_lists_every_flagged_tag(tmp_path, monkeypatch):
    monkeypatch.setattr("tagseg.report.PICTURED_FIXES", 5)
    monkeypatch.setattr("tagseg.report.contents.CANDIDATES", 10)
    monkeypatch.setattr("tagseg.report.contents.ALL_EXAMPLES", 4)
    names = [f"{n}.jpg" for n in range(40)]
    fixes = [(name, "b", "missing", 0.9 if n < 20 else 0.3, None) for n, name in enumerate(names)]
    run, dataset = make_run(tmp_path, names, "ab", [[1, 0]] * 40, fixes)
    dataset.photos[3].path.unlink()
    data = embedded(run, dataset)
    assert len(data["fixes"]) == 20 and set(map(int, data["pictures"])) == {0, 1, 2, 4, 39}


def test_the_page_shows_figures_warnings_evidence_and_correlations(show, tmp_path):
    page = show(*make_run(tmp_path, *PETS, FIXES, warnings=["Too few."], skipped={"e.jpg": "It is empty."}))
    assert "Too few." in page.inner_text(".warnings") and "It is empty." in page.text_content("#run")
    assert page.locator(".class").first.locator("dd").all_inner_texts() == ["50%", "75%", "–"]
    assert page.locator("#pairs td").all_inner_texts() == ["cat", "dog", "1", "0.75"]
    assert page.locator(".fix .score").all_inner_texts() == ["0.99", "0.95", "0.80", "0.70"]
    assert "Tagged cat, dog\n\nMask shows cat\n" in page.locator(".fix").nth(1).inner_text()
    frame, box = (page.locator(f".fix {part}").first.bounding_box() for part in (".frame", ".box"))
    scale = frame["width"] / 80
    placed = box["x"] - frame["x"], box["y"] - frame["y"], box["width"], box["height"]
    assert np.divide(placed, scale) == pytest.approx([20, 15, 40, 15], abs=0.5)
    page.locator(".class").nth(1).get_by_role("link").click()
    assert page.locator(".fix .name").all_inner_texts() == ["dog", "dog"]


def test_decisions_reach_the_table_that_fit_reads_and_outlive_the_page(show, tmp_path):
    run, dataset = make_run(tmp_path, *PETS, FIXES)
    page = show(run, dataset)
    assert lists(download(page, tmp_path)) == [("cat", ""), ("cat;dog", ""), ("dog", ""), ("", "cat")]
    page.check("[name=unsure]")
    for card, choice in enumerate(["Accept", "Accept", "Reject", "Reject", "Accept"]):
        page.locator(".fix").nth(card).get_by_role("button", name=choice).click()
    page.reload()
    table = download(page, tmp_path)
    assert lists(table) == [("cat;dog", ""), ("dog", "cat"), ("dog", "cat"), ("cat", "")]
    read = read_tags(table)
    assert [photo.path for photo in read.photos] == [photo.path for photo in dataset.photos]
    assert read.tags.tolist() == [[1, 1], [-1, 1], [-1, 1], [1, 0]]


def test_bulk_accepting_spares_decisions_and_can_be_undone(show, tmp_path):
    page = show(*make_run(tmp_path, *PETS, FIXES))

    def decisions():
        return "".join(card.get_attribute("data-decision")[0] for card in page.locator(".fix").all())

    page.locator(".fix").first.get_by_role("button", name="Reject").click()
    page.fill("[name=least]", "0.8")
    page.get_by_role("button", name="Accept all 2").click()
    assert decisions() == "raau"
    page.click("#clear")
    assert decisions() == "uuuu"
    page.click("#undo")
    page.click("#undo")
    assert decisions() == "ruuu"


def test_keys_work_across_pages_where_photos_come_from_disk(show, tmp_path, monkeypatch):
    monkeypatch.setattr("tagseg.report.PICTURED_FIXES", 2)
    names = [f"#{n} 100%.jpg" for n in range(30)]
    fixes = [(name, "a", "missing", 0.9, (0, 0, 40, 30)) for name in names]
    page = show(*make_run(tmp_path, names, "a", [[0]] * 30, fixes))
    page.keyboard.type("j" + "a" * 23 + "rru" + "jjka")
    assert page.locator(".fix").count() == 6 and page.input_value("#fix-pager input") == "2"
    page.locator(".fix .box").first.wait_for()
    page.keyboard.press("Enter")
    page.locator("#viewer .box").wait_for()
    page.keyboard.press("m")
    assert not page.is_visible("#viewer .box")
    page.keyboard.press("Escape")
    page.type("#fix-filter [name=text]", "jar")
    assert lists(download(page, tmp_path)) == [("a", "")] * 23 + [("", "a"), ("", ""), ("a", "")] + [("", "")] * 4


def test_awkward_names_stay_text_in_the_page_and_the_table(show, tmp_path):
    classes = sorted(["<b>x</b>", "=1+1", "a/b", "../x", 'a, "b"', "a|b", "</script><!--", "{{ 7*7 }}", "猫", "o;x"])
    names = [f"<img src=x onerror=alert({n})>, 'é\".jpg" for n in range(len(classes))]
    tags = np.eye(len(classes))
    tags[0, -1] = tags[1, classes.index("=1+1")] = 1
    fixes = [(name, tag, "wrong", 0.6, None) for name, tag in zip(names, classes, strict=True)]
    words = {"warnings": ["<b>x</b>"], "left_out": {"<b>x</b>": "<b>x</b>"}}
    page = show(*make_run(tmp_path, names, classes, tags, fixes, **words))
    assert page.locator(".class h3").all_inner_texts() == page.locator(".fix .name").all_inner_texts() == classes
    assert page.locator(".fix .path").all_inner_texts() == names and not page.locator("b:text-is('x')").count()
    table = download(page, tmp_path)
    assert not re.search(r'(^|;|jpg",)"?=1', table.read_text(encoding="utf-8"))
    read = read_tags(table)
    assert [photo.path.name for photo in read.photos] == names
    assert (read.tags[:, [read.classes.index(name) for name in classes]] == tags).all()
