"""The page's main paths, in Chromium."""

import json
from contextlib import ExitStack, contextmanager
from threading import Event, Thread

import numpy as np
import pytest
import uvicorn
from browsers import ENTER, ESCAPE, RIGHT, watched

import tagseg
from tagseg.methods.base import Choice
from tagseg.review.desk import Desk
from tagseg.review.server import HOST, application, listen

OPEN = "dialog[open]"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with watched("chromium", tmp_path_factory.mktemp("downloads")) as opened:
        yield opened


@contextmanager
def serving(run):
    with listen(0) as listener, Desk(run) as desk:
        server = uvicorn.Server(uvicorn.Config(application(desk, "token"), log_config=None, ws="none", lifespan="off"))
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://{HOST}:{listener.getsockname()[1]}/token/"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def show(chromium):
    """Opens a run's review. `page.stop()` ends its server. The test fails if the page throws."""
    page, faults = chromium
    faults.clear()
    with ExitStack() as servers:

        def open_review(run, view):
            page.stop = servers.close
            page.browser.get(f"{servers.enter_context(serving(run))}#{view}")
            page.wait(lambda: page.all(".undo"))
            return page

        yield open_review
        page.browser.get("about:blank")
    assert not faults


def shown(page, name):
    """Wait until the enlarged view has this photo's picture and its masks."""
    ready = """const all = (place) => [...document.querySelectorAll(`dialog[open] ${place}`)];
        const painted = (own) => own.getContext("2d").getImageData(0, 0, own.width, own.height).data.some(Boolean);
        return all(".pane img").length && all(".pane canvas").every(painted)"""
    page.wait(lambda: page.texts(f"{OPEN} header h2") == [name] and page.browser.execute_script(ready))


def reads(page, place, *texts):
    page.wait(lambda: page.texts(place) == list(texts))


def journal(run):
    return [json.loads(line) for line in (run.with_name("run-review") / "decisions.jsonl").read_text().splitlines()]


def test_a_mask_and_its_tags_are_corrected_and_each_decision_is_undone(show, run):
    page = show(run, "photos")
    page.fill(".browser [name=text]", "0.png")
    page.click(".tile")
    shown(page, "0.png")
    scale = page.one(f"{OPEN} .photo").size["width"] / 128
    first, second = (np.round(np.subtract(pixel, (64, 48)) * scale) for pixel in ((100.5, 20.5), (110.5, 40.5)))
    page.type("b")
    page.drag(f"{OPEN} .pane", first, first)
    page.wait(lambda: "51% of the area" in page.texts(f"{OPEN} .legend small")[0])
    page.type("e")
    page.drag(f"{OPEN} .pane", first, second)
    reads(page, ".lines span", "Box to remove", "Click to add disc")
    page.type_shifted(RIGHT)
    page.type(ENTER)
    page.wait(lambda: len(page.all(".lines li")) == 3)
    page.click(".mask-panel [value=right]")
    page.choose(".tag-panel", tag="1")
    page.click(".tag-panel form button")
    page.wait(lambda: len(page.all(".lines li")) == 5)
    *clicks, (x, y, *_) = [list(line["clicks"][0].values())[:5] for line in journal(run)[:3]]
    assert clicks == [[100, 20, "disc", 0, 0], [105, 30, "background", 11, 21]]
    assert 64 < x < 70 and y == 48

    page.click(".tag-panel .chip.added")
    reads(page, ".tile .badge", "marked right")
    page.click(f"{OPEN} .undo")
    reads(page, ".tile .tags", "disc stripes ")
    page.browser.refresh()
    page.wait(lambda: page.all(".undo"))
    page.type("u7")
    reads(page, ".decision h3", "The mask is right", "Click to remove", "Box to remove", "Click to add disc")
    page.run("document.querySelectorAll('.decision .withdraw')[2].click()")  # The list may be drawn anew meanwhile.
    reads(page, ".decision h3", "The mask is right", "Click to remove", "Click to add disc")


def test_the_user_is_asked_then_learns_again_and_sees_what_changed(show, tmp_path, table, method):
    guesses = np.zeros((2, 12, 16), bool)
    guesses[0, 2:10, 1:7] = guesses[1, 2:10, 9:15] = True
    method.choices, method.leads = [Choice("stripes", 3, guesses)], {"stripes": [2]}
    tagseg.fit(table, run := tmp_path / "run")
    page = show(run, "overview")
    reads(page, ".steps [aria-current] h3", "1. TeachNext")
    page.click(".steps [aria-current]")
    page.wait(lambda: page.all("[title='Teach stripes']"))
    page.click("[title='Teach stripes']")
    shown(page, "3.png")
    page.click(f"{OPEN} .pane", 1)
    shown(page, "2.png")
    assert "stripes" in page.texts(".prompt p")[0] and journal(run)[0]["picked"] == 1
    page.drag(f"{OPEN} .pane", (200, 0), (200, 0))
    reads(page, ".lines span", "Click to add stripes")
    page.type(ESCAPE)

    going = Event()
    method.step = lambda: going.wait(60)
    page.click("#again")
    page.wait(lambda: page.texts(".learner p")[0].startswith("Learning: 0 of 2"))
    going.set()
    page.wait(lambda: sorted(page.texts(".pair .path")) == ["2.png", "3.png"])
    assert sorted(method.jobs[-1].points) == [2, 3] and page.texts("#tally") == ["2 decisions saved"]
    page.wait(lambda: "--points" in page.texts(".command code")[0])
    page.click(".pair")
    reads(page, f"{OPEN} .pane .label", "Before", "After")
    page.type(ESCAPE)
    page.click("footer.actions .undo")
    reads(page, "#tally", "1 decision saved, 1 not learned yet")


def test_a_sample_gives_a_class_its_figure(show, run):
    page = show(run, "verify")
    page.click("[title='Verify disc']")
    for n, key in enumerate("yny", 1):
        reads(page, f"{OPEN} header output", f"{n} of 3")
        shown(page, page.texts(f"{OPEN} header h2")[0])
        page.type(key)
    page.wait(lambda: "67% right, likely 21% to 94%" in page.texts("#verify .figure p"))
    assert page.browser.switch_to.active_element.text == "Look again"
    assert page.texts(".class .verdict")[0] == "check, verified: 2 of 3 right"
    page.type(ENTER)
    reads(page, f"{OPEN} [aria-pressed=true]", "Right Y")


def test_faults_are_named_and_a_new_fit_reopens_the_same_photo(show, run, table, method):
    page = show(run, "learn")
    method.step = (run / "no such file").read_text
    page.click(".learner button")
    page.wait(lambda: "no such file" in page.texts(".learner p")[0])
    method.step = lambda: None
    (table.parent / "5.png").unlink()
    page.type("2")
    page.choose(".browser", order="given")
    page.click(".tile", 5)
    page.wait(lambda: "5.png is gone" in page.texts(f"{OPEN} .notice")[0])
    page.type("kk")
    tagseg.fit(table, run)
    page.wait(lambda: "fitted again, and" in "".join(page.texts(f"{OPEN} .alerts")))
    shown(page, "3.png")


def test_another_tabs_decisions_arrive_and_a_dead_server_is_named_with_what_it_lost(show, tab, run):
    page = show(run, "photos")
    page.fill(".browser [name=text]", "0.png")
    page.click(".tile")
    shown(page, "0.png")
    tab(run).decide("click", photo=0, x=100, y=20, label=2)
    reads(page, f"{OPEN} .legend label > span", "disc50% of the area, quality 100%", "stripes<1% of the area")
    assert not page.one(f"{OPEN} .undo").is_enabled()
    page.stop()
    page.type("n")
    reads(page, f"{OPEN} .unsaved li", "The mask is wrong, in 0.png. The server does not answer.")
    page.wait(lambda: page.all(f"{OPEN} .outage"))
    assert not page.all(".mask-panel [value=wrong][aria-pressed=true]")
