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


def settings_of(run):
    return json.loads((run / "run.json").read_text())["settings"]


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
    assert job.seed == 7 and settings_of(tmp_path / "run") == {"steps": "5", "measure": "off", "zoom": "2"}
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


def test_the_users_own_points_and_masks_come_back_after_decisions_overruled_them_all(tab, tmp_path, table, method):
    truth = write_masks(tmp_path / "truth", {"1.png": draw(1, [1])[1]})
    write_points(points := tmp_path / "mine.csv", [(str(table.parent / "2.png"), 3, 3, "stripes", 0, 0)])
    tagseg.fit(table, tmp_path / "run", masks=truth, points=points)
    page = tab(tmp_path / "run")
    denial = page.decide("tag", photo=2, tag=1, present=False)["ids"]
    assert page.learn()["state"] == "done" and not method.jobs[-1].points
    made = page.mark(1, False)["ids"] + page.decide("click", photo=1, x=9, y=9, label=1)["ids"]
    assert page.learn()["state"] == "done" and (method.truths[1] == -1).all()
    page.post("undo", denial + made)
    assert f"--masks {truth}" in page.command() and f"--points {points}" in page.command()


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


def test_a_reopened_mask_gives_way_to_the_one_that_was_learned(tab, run):
    page = tab(run)
    click = page.decide("click", photo=4, x=9, y=9, label=2)["ids"]
    page.mark(4, True)
    page.post("undo", click)
    page.decide("click", photo=4, x=99, y=9, label=1)
    assert page.mask(4)[9, 9] == 2
    page.learn()
    assert np.array_equal(page.mask(4), page.mask(4, of="run"))


def test_the_zoom_is_kept_and_nothing_is_measured_while_a_mask_is_marked_right(tab, tmp_path, table, method):
    truth = write_masks(tmp_path / "truth", {"1.png": draw(1, [1])[1]})
    tagseg.fit(table, run := tmp_path / "run", masks=truth)
    page = tab(run)
    page.mark(5, False)
    assert "--set zoom=2" in page.command() and "measure" not in page.command()
    mark = page.mark(0, True)["ids"]
    page.learn()
    assert "--set measure=off" in page.command() and page.command().count("zoom=2") == 1
    page.post("undo", mark)
    page.learn()
    assert settings_of(run) == {"steps": 2, "measure": True, "zoom": "2"}


def test_undoing_what_was_learned_is_new_to_the_model(tab, run):
    page = tab(run)
    learned, never = (page.decide("tag", photo=photo, tag=0, present=True)["ids"] for photo in (4, 5))
    page.post("undo", never)
    page.learn()
    page.post("undo", learned + page.decide("tag", photo=2, tag=0, present=True)["ids"])
    assert page.decisions()["withdrawn"] == 1
    page.learn()
    assert page.decisions()["withdrawn"] == 0


def test_a_decision_made_while_the_command_ran_is_not_taken_for_learned(tab, run):
    page = tab(run)
    page.decide("tag", photo=4, tag=0, present=True)
    CliRunner().invoke(app, shlex.split(page.command())[1:], catch_exceptions=False)
    assert [own["new"] for own in tab(run).decisions()["decisions"]] == [False]
    record = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(record | {"seconds": {"learn": 600}}))
    assert [own["new"] for own in tab(run).decisions()["decisions"]] == [True]


def test_a_run_and_its_review_can_be_renamed(tab, run, table, method):
    page = tab(run)
    denial = page.decide("tag", photo=3, tag=1, present=False)["ids"]
    page.learn()
    page.desk.home.rename(run.with_name("better-review"))
    page = tab(run.rename(run.with_name("better")))
    page.post("undo", denial)
    assert page.learn()["state"] == "done" and method.jobs[-1].dataset.tags[3].tolist() == [1, 1]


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
