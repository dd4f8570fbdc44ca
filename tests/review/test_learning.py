import json
import shlex
from threading import Event

import numpy as np
import pytest
from drawn import contents_of, draw, write_masks
from typer.testing import CliRunner

import tagseg
from tagseg.cli import app
from tagseg.io.output import Output
from tagseg.io.points import write_points
from tagseg.types import CONFIRMED, DENIED, Point


def test_learning_merges_the_decisions_with_what_was_first_given(tab, tmp_path, table, method):
    given = table.parent
    write_masks(given / "truth", {"1.png": draw(1, [1])[1]})
    write_points(given / "mine.csv", [("2.png", 3, 3, "stripes", 0, 0)])
    before = contents_of(given)
    tagseg.fit(table, tmp_path / "run", masks=given / "truth", points=given / "mine.csv", seed=7, settings={"steps": 5})
    page = tab(tmp_path / "run")
    denial = page.decide("tag", photo=3, tag=1, present=False)["ids"]
    page.decide("click", photo=4, x=50, y=40, label=1, width=20, height=10)
    page.decide("click", photo=0, x=100, y=40, label=2)
    seen = page.mask(0)
    for photo, right in ((0, True), (4, False), (5, False)):
        page.mark(photo, right)
    assert page.learn()["state"] == "done"

    job, truths = method.jobs[-1], method.truths
    assert job.seed == 7 and json.loads((tmp_path / "run/run.json").read_text())["settings"] == {"steps": "5"}
    assert job.dataset.tags[[3, 4]].tolist() == [[1, DENIED], [CONFIRMED, 0]]
    assert job.points == {0: [Point(100, 40, 2)], 2: [Point(3, 3, 2)], 4: [Point(50, 40, 1, 20, 10)]}
    assert truths.keys() == {0, 1, 5} and (truths[5] == -1).all()
    assert np.array_equal(truths[0], seen) and np.array_equal(truths[1], draw(1, [1])[1])
    assert not any(own["new"] for own in page.decisions()["decisions"])

    page = tab(tmp_path / "run")
    page.post("undo", denial)
    assert page.learn()["state"] == "done"
    assert method.jobs[-1].dataset.tags[3].tolist() == [1, 1] and method.jobs[-1].points == job.points
    assert contents_of(given) == before


def test_the_command_repeats_the_fit_and_the_page_follows(tab, run, method):
    page = tab(run)
    page.decide("click", photo=4, x=9, y=9, label=2)
    page.mark(5, False)
    command = page.command()
    assert (page.desk.home / "command.txt").read_text() == f"{command}\n"
    CliRunner().invoke(app, shlex.split(command)[1:], catch_exceptions=False)
    assert method.jobs[-1].points == {4: [Point(9, 9, 2)]} and (method.truths[5] == -1).all()
    assert page.get("photos").status_code == 409
    page.reload()
    assert page.command() == command and len(page.decisions()["decisions"]) == 2


def test_a_mask_marked_right_stays_as_it_was_seen(tab, run, method):
    page = tab(run)
    click = page.decide("click", photo=4, x=9, y=9, label=2)["ids"]
    seen = page.mask(4)
    page.mark(4, True)
    page.post("undo", click)
    page.learn()
    assert seen.any() and np.array_equal(page.mask(4), seen) and np.array_equal(method.truths[4], seen)


def test_the_earlier_masks_are_kept_with_what_changed_most(tab, run):
    page = tab(run)
    page.decide("click", photo=0, x=100, y=9, label=1)
    page.decide("tag", photo=5, tag=1, present=True)
    page.learn()
    assert page.get("changes").json() == [[5, 1], [0, round(81 / (81 + 64 * 96), 4)]]
    assert not page.mask(5, of="before").any() and page.mask(5).max() == 2
    page.learn()
    assert tab(run).get("changes").json() == [] and len(list((page.desk.home / "earlier").iterdir())) == 1


@pytest.mark.parametrize("ending", ["done", "cancelled", "failed"])
def test_browsing_and_deciding_go_on_while_it_learns_and_no_ending_loses_anything(tab, run, method, ending):
    reached, go = Event(), Event()

    def step():
        reached.set()
        go.wait(30)
        if ending == "failed":
            raise tagseg.TagsegError("The disk is full.")

    page, other, method.step, before = tab(run), tab(run), step, contents_of(run)
    page.decide("tag", photo=5, tag=0, present=False)
    page.client.post("learning")
    assert reached.wait(30)
    assert page.state()["learning"].items() >= {"state": "running", "step": "Learning", "done": 0, "total": 2}.items()
    assert page.mask(0).any() and page.decide("click", photo=4, x=9, y=9, label=1)["mask"]
    assert page.client.get("command").status_code == 409 and "Another" in other.learn()["error"]
    if ending == "cancelled":
        page.client.delete("learning")
    go.set()
    status = page.learned()
    assert status["state"] == ending and (status.get("error") == "The disk is full.") == (ending == "failed")
    assert (contents_of(run) == before) == (ending != "done") == (not page.get("overview").json()["earlier"])
    assert page.mask(4)[9, 9] == 1 and "--points" in page.command()
    assert [own["new"] for own in page.decisions()["decisions"]] == [ending != "done", True]


def test_a_run_that_was_killed_between_two_renames_is_put_back(tab, run):
    Output(run).work.mkdir()
    run.rename(Output(run).work / "old")
    assert tab(run).mask(0).any()
