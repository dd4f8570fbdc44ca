from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import numpy as np
import pytest
from drawn import write_masks
from PIL import Image

import tagseg
from tagseg.audit import Finding, write_audit
from tagseg.methods.base import Choice
from tagseg.review.asking import pick_points


def test_a_click_gives_its_mask_and_replays_no_earlier_one(tab, run, outlined):
    page = tab(run)
    page.post("photos/4/open")
    outlined.clear()
    for x, label in ((20, 1), (22, 2), (90, 1)):
        answer = page.decide("click", photo=4, x=x, y=30, label=label)
    mask = np.array(Image.open(BytesIO(b64decode(answer["mask"].partition(",")[2]))))
    assert mask[30, [20, 21, 22, 90, 60]].tolist() == [1, 2, 2, 1, 0] and len(outlined) == 3
    assert np.array_equal(tab(run).mask(4), mask) and not page.mask(4, of="run").any()
    assert answer["photos"]["4"]["tags"] == {"0": True, "1": True}


def test_a_click_does_not_spread_over_a_true_mask_until_that_is_marked_wrong(tab, tmp_path, table, method):
    truth = write_masks(tmp_path / "truth", {"4.png": np.zeros((96, 128), np.uint8)})
    tagseg.fit(table, tmp_path / "run", masks=truth)
    page = tab(tmp_path / "run")
    page.decide("click", photo=4, x=20, y=30, label=1)
    assert page.get("photos").json()["drawn"] == [4] and page.mask(4).sum() == 1
    page.mark(4, False)
    assert page.mask(4).sum() == 81


def test_each_decision_is_undone_singly_and_in_any_order(tab, run):
    page = tab(run)
    first, second = (page.decide("click", photo=4, x=x, y=30, label=1)["ids"] for x in (20, 90))
    on, off = (page.decide("tag", photo=0, tag=1, present=present)["ids"] for present in (True, False))
    assert "mask" in page.post("undo", first).json() and page.mask(4)[30, [20, 90]].tolist() == [0, 1]
    assert page.post("undo", off).json()["photos"]["0"]["tags"] == {"1": True}
    assert page.post("undo", off).json()["ids"] == [] and page.post("undo", [99]).status_code == 404
    assert "--points" in page.command() and "tags-corrected.csv" in page.command()
    page.post("undo", second + on)
    assert page.decisions()["decisions"] == [] and "review" not in page.command().replace(str(run.parent), "")
    assert not list(page.desk.home.glob("*.csv"))


def test_a_page_can_ask_for_only_what_it_lacks(tab, run):
    page = tab(run)
    for photo in (0, 1):
        page.decide("tag", photo=photo, tag=1, present=True)
    page.post("undo", [1])
    page.decide("tag", photo=4, tag=1, present=True)
    news = page.decisions(since=2)
    assert ([own["id"] for own in news["decisions"]], news["undone"], news["standing"]) == ([4], [1], 2)
    assert {photo: own["tags"] for photo, own in news["photos"].items()} == {"0": {}, "4": {"1": True}}


def test_a_fix_decides_its_tag(tab, run):
    write_audit(
        run / "audit.csv",
        [Finding("0.png", "disc", "wrong", 0.9, None), Finding("4.png", "disc", "missing", 0.8, None)],
    )
    page = tab(run)
    for accept in (True, False):
        photos = page.post("decisions", [{"kind": "fix", "fix": n, "accept": accept} for n in (0, 1)]).json()["photos"]
        assert (photos["0"]["tags"], photos["4"]["tags"]) == ({"0": not accept}, {"0": accept})


@pytest.mark.parametrize(
    ("bad", "status", "words"),
    [
        ({"kind": "click", "photo": 0, "x": 128, "y": 0, "label": 1}, 404, "outside the photo"),
        ({"kind": "click", "photo": 0, "x": 5, "y": 5, "label": 1, "width": 20, "height": 4}, 404, "within"),
        ({"kind": "click", "photo": 0, "x": 0, "y": 0, "label": 3}, 404, "no label 3"),
        ({"kind": "tag", "photo": -1, "tag": 0, "present": True}, 404, "no photo -1"),
        ({"kind": "tag", "photo": "0.png", "tag": 0, "present": True}, 422, "photo"),
        ({"kind": "mark", "photo": 0, "right": True, "version": "old"}, 409, "another tab"),
    ],
)
def test_a_bad_decision_is_named_and_none_of_its_list_is_saved(tab, run, bad, status, words):
    page = tab(run)
    answer = page.post("decisions", [{"kind": "tag", "photo": 0, "tag": 0, "present": True}, bad])
    assert (answer.status_code, page.state()["revision"]) == (status, 0) and words in answer.json()["error"]


def test_two_servers_lose_none_of_each_others_decisions(tab, run):
    pages = [tab(run), tab(run)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: pages[n % 2].decide("tag", photo=n % 6, tag=0, present=True), range(12)))
    assert all([own["id"] for own in page.decisions()["decisions"]] == list(range(1, 13)) for page in pages)


def test_a_line_cut_short_is_dropped_and_a_spoilt_one_is_named(tab, run):
    page = tab(run)
    page.decide("tag", photo=0, tag=1, present=True)
    journal = page.desk.home / "decisions.jsonl"
    whole = journal.read_bytes()
    for saved in (whole + whole[:30], whole.rstrip(), b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n\r\n")):
        journal.write_bytes(saved)
        page.decide("tag", photo=1, tag=1, present=True)
        assert [own["photo"] for own in tab(run).decisions()["decisions"]] == [0, 1]
    edited = whole.rstrip().replace(b'"tag", ', b'"click", "clicks": [{"x": "1", "y": 1, "tag": "disc"}], ')
    for saved in (b"oops\n" + whole, edited):
        journal.write_bytes(saved)
        with pytest.raises(tagseg.TagsegError, match=r"Line 1 of .*decisions\.jsonl"):
            tab(run)


def test_the_later_of_two_decisions_wins(tab, run):
    page = tab(run)
    page.mark(0, True)
    assert page.decide("click", photo=0, x=100, y=9, label=2)["photos"]["0"]["mark"] is None
    assert page.decide("tag", photo=0, tag=1, present=False)["photos"]["0"]["clicks"] == []
    page.mark(0, True)
    assert page.decide("tag", photo=0, tag=0, present=True)["photos"]["0"]["mark"]["right"]
    assert page.decide("tag", photo=0, tag=0, present=False)["photos"]["0"]["mark"] is None


def test_decisions_follow_a_moved_photo_and_leave_a_changed_one(tab, run, table):
    page = tab(run)
    for photo in (4, 5):
        page.decide("click", photo=photo, x=9, y=9, label=1)
    (table.parent / "4.png").rename(table.parent / "moved.png")
    table.write_text(table.read_text().replace("4.png", "moved.png"))
    Image.new("RGB", (128, 96)).save(table.parent / "5.png")
    page = tab(run)
    assert page.get("photos/4/picture").status_code == 200 and page.get("photos/5/picture").status_code == 410
    for _ in range(2):
        moved, changed = page.decisions()["decisions"]
        assert (moved["photo"], moved["lost"], changed["photo"]) == (4, "", None) and "changed" in changed["lost"]
        assert page.learn()["state"] == "done"
    assert page.mask(4, of="run")[9, 9] == 1 and not page.mask(5).any()


def guesses():
    masks = np.zeros((2, 24, 32), bool)
    masks[0, 4:15, 2:13] = masks[1, 4:15, 20:31] = True
    return masks


def test_a_pick_becomes_points_deep_inside_what_differs():
    masks = guesses()
    assert pick_points(masks, 1, (128, 96)) == ([(102, 38)], [(30, 38)])
    masks[0] |= masks[1]
    assert pick_points(masks, 1, (128, 96)) == ([(102, 38)], [(30, 38)])
    assert pick_points(masks, 0, (128, 96)) == ([(30, 38)], []) and pick_points(masks, None, (128, 96)) == ([], [])


def test_the_user_is_asked_the_open_choices_and_led_to_undecided_photos(tab, tmp_path, table, method):
    method.choices, method.leads = [Choice("disc", 0, guesses()), Choice("stripes", 3, guesses())], {"disc": [3, 0]}
    tagseg.fit(table, tmp_path / "run")
    page = tab(tmp_path / "run")
    assert page.get("choices").json()[0] == {"choice": 0, "tag": 0, "photo": 0, "masks": 2}
    assert np.array_equal(page.image("choices/0/1"), guesses()[1]) and page.get("leads/0").json() == [3, 0, 1]
    clicks = page.decide("pick", choice=0, picked=1)["photos"]["0"]["clicks"]
    assert [(own["x"], own["label"]) for own in clicks] == [(102, 1), (30, 0)]
    assert page.get("leads/0").json() == [3, 1] and [own["choice"] for own in page.get("choices").json()] == [1]
    assert page.decide("pick", choice=0, picked=None)["photos"]["0"]["clicks"] == []
    assert [own["new"] for own in page.decisions()["decisions"]] == [True, None]
    # The disc that the rejected mask covers is no background.
    assert [own["label"] for own in page.decide("pick", choice=1, picked=1)["photos"]["3"]["clicks"]] == [2]
    assert page.get("choices").json() == []
