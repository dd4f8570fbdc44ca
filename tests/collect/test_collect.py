import logging
import traceback
from email.utils import formatdate
from itertools import pairwise

import numpy as np
import pytest
from filelock import FileLock
from photo_services import KEY, Item, Services, jpeg, serve
from typer.testing import CliRunner

from tagseg.cli import app
from tagseg.collect import collect
from tagseg.collect.commons import Commons
from tagseg.collect.flickr import Flickr
from tagseg.collect.service import plain_query
from tagseg.collect.web import open_web
from tagseg.errors import TagsegError
from tagseg.io.tables import table_rows
from tagseg.io.tags import read_tags

both = pytest.mark.parametrize("service", ["flickr", "commons"])


@pytest.fixture(autouse=True)
def web(monkeypatch):
    services = Services()
    server = serve(services)
    monkeypatch.setenv("TAGSEG_FLICKR_API", f"{services.url}/flickr")
    monkeypatch.setenv("TAGSEG_COMMONS_API", f"{services.url}/commons")
    monkeypatch.setenv("FLICKR_API_KEY", KEY)
    monkeypatch.setenv("TAGSEG_CONTACT", "ann@example.org")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("tagseg.collect.web.time", services.clock)
    yield services
    server.shutdown()
    server.server_close()


def rows(folder):
    return {int(row["file"].split("-")[1].removesuffix(".jpg")): row for row in table_rows(folder / "tags.csv")}


@both
def test_the_most_relevant_photos_become_a_table_that_fit_reads(web, tmp_path, service):
    names = "cat", "potted plant", "=1+1", "../x"
    web.items = [Item(100 * k + n, name) for k, name in enumerate(names) for n in range(8)]
    web.items.insert(0, Item(999, "cat,potted plant"))
    done = collect(service, [*names, "CAT"], tmp_path / "out", limit=6)
    assert done.photos == 23 and done.keywords == dict.fromkeys(names, 6)
    assert {k for k in rows(tmp_path / "out") if k < 100} == set(range(5))
    assert len(web.calls("photo")) == 23 and [path.name for path in tmp_path.iterdir()] == ["out"]
    dataset = read_tags(done.table)
    assert set(dataset.classes) == set(names) and (dataset.tags.sum(0) == 6).all()
    assert all(photo.path.is_file() for photo in dataset.photos) and dataset.tags.sum(1).max() == 2


@pytest.mark.parametrize(
    ("licences", "kept"),
    [("reusable", {4, 5, 7, 8, 9, 10, 11, 12}), ("cc", set(range(1, 17))), ("any", set(range(17)))],
)
def test_flickr_licences(web, tmp_path, licences, kept):
    web.items = [Item(k, licence=k, author="=Ann") for k in range(17)]
    collect("flickr", "cat", tmp_path, licences=licences)
    assert set(rows(tmp_path)) == kept == set(map(int, web.calls("flickr")[0].query["license"].split(",")))
    assert (
        "'=Ann,CC BY-SA 4.0,https://creativecommons.org/licenses/by-sa/4.0/,https://www.flickr.com/photos/1@N01/12"
        in (tmp_path / "tags.csv").read_text()
    )


def test_commons_credits_are_plain_text_and_may_be_absent(web, tmp_path):
    web.items = [
        Item(1, author='<a href="//x">Zoë\n &amp; Bo</a>'),
        Item(2, author=None, licence="Public domain"),
        Item(3, author=None, licence=""),
        Item(4, licence="CC BY-NC 2.0"),
    ]
    assert collect("commons", "cat", tmp_path).passed_over == {"licence": 2}
    credits = [(row["author"], row["licence"]) for row in rows(tmp_path).values()]
    assert credits == [("Zoë & Bo", "CC BY 4.0"), ("", "Public domain")]
    assert all("(ann@example.org)" in request.agent for request in web.requests)
    assert web.calls("commons")[0].query["maxlag"] == "5"


def test_an_owners_tag_that_is_another_keyword_counts(web, tmp_path):
    web.items = [Item(1, tags="nikon pottedplant"), Item(2, "potted plant")]
    collect("flickr", ["cat", "potted plant"], tmp_path)
    assert [row["tags"] for row in rows(tmp_path).values()] == ["cat;potted plant", "potted plant;"]


@pytest.mark.parametrize("spread", [10**8, 40], ids=["over years", "in a burst"])
def test_flickr_reaches_past_4000_results_at_one_call_a_second(web, spread):
    dates = np.random.default_rng(0).integers(spread, size=9000) + 1_400_000_000
    web.items = [Item(k, uploaded=date) for k, date in enumerate(dates.tolist())]
    if spread < 100:
        web.items = web.items[:4100]
    with open_web(None, KEY) as client:
        ids = [hit.id for hit in Flickr(KEY).search(client, "cat", "any")]
    assert ids[:4000] == [f"flickr-{k}" for k in range(4000)] and len(ids) == len(set(ids)) == len(web.items)
    assert all(int(call.query["page"]) <= 8 for call in web.requests)
    assert all(later.at - earlier.at >= 1 for earlier, later in pairwise(web.requests))


def test_a_short_flickr_page_is_not_the_last(web, tmp_path):
    web.items = [Item(k) for k in range(510)]
    web.faults["flickr"] = [(200, {}, {"stat": "ok", "photos": {"pages": 2, "total": 510, "photo": []}})]
    assert collect("flickr", "cat", tmp_path, limit=5).photos == 5


def test_commons_is_followed_to_its_10000th_result(web):
    web.items = [Item(k) for k in range(10_020)]
    with open_web("ann@example.org", None) as client:
        ids = [hit.id for hit in Commons("ann@example.org").search(client, "cat", "any")]
    assert ids == [f"commons-{k}" for k in range(10_000)]


@pytest.mark.parametrize(
    ("service", "kind", "fault", "wait"),
    [
        ("flickr", "flickr", (200, {}, {"stat": "fail", "code": 10, "message": "Not available"}), 1),
        ("flickr", "flickr", (200, {}, {"stat": "fail", "code": 105, "message": "Unavailable"}), 1),
        ("flickr", "flickr", (429, {"Retry-After": 120}, b""), 120),
        ("flickr", "flickr", (503, {"Retry-After": formatdate(1_800_000_060, usegmt=True)}, b""), 60),
        ("flickr", "flickr", (200, {}, b"<html>Bad panda</html>"), 1),
        ("commons", "commons", (200, {"Retry-After": 7}, {"error": {"code": "maxlag", "info": "Waiting"}}), 7),
        ("commons", "commons", (502, {}, b""), 1),
        ("commons", "photo", (429, {"Retry-After": 30}, b""), 30),
        ("commons", "photo", (200, {"Content-Length": 999}, b"cut"), 1),
    ],
)
def test_a_passing_failure_is_waited_out(web, tmp_path, service, kind, fault, wait):
    web.items, web.faults[kind] = [Item(1)], [fault]
    assert collect(service, "cat", tmp_path).photos == 1
    first, second = web.calls(kind)
    assert second.at - first.at >= wait


def gaps(requests):
    return [later.at - earlier.at for earlier, later in pairwise(requests)]


def test_flickr_photos_are_paced_apart_from_its_api(web, tmp_path):
    web.items = [Item(k) for k in range(4)]
    collect("flickr", "cat", tmp_path)
    assert gaps(web.requests) == [0, 0.5, 0.5, 0.5]


@both
def test_a_throttled_photo_is_waited_for_and_the_next_ones_come_slower(web, tmp_path, service):
    web.items, web.faults["photo"] = [Item(k) for k in range(4)], [None, None, *[(429, {}, b"")] * 8]
    done = collect(service, "cat", tmp_path)
    assert (done.photos, done.passed_over) == (4, {})
    before, *waits, after = gaps(web.calls("photo"))
    assert sum(waits) > 240 and after > 10 * before


def test_a_photo_that_stays_throttled_is_not_unavailable_and_two_stop_the_crawl(web, tmp_path):
    web.items = [Item(0), Item(1, status=429), Item(2), Item(3, status=429), Item(4, status=429), Item(5)]
    assert collect("flickr", "cat", tmp_path, limit=2).passed_over == {"throttled": 1}
    with pytest.raises(TagsegError, match=r"fewer downloads.*run the same command later"):
        collect("flickr", "cat", tmp_path)
    assert set(rows(tmp_path)) == {0, 2}
    web.items = [Item(k) for k in range(6)]
    assert collect("flickr", "cat", tmp_path).photos == 6


def test_wikimedia_gets_five_seconds_of_rest_after_a_slow_reply(web, tmp_path):
    web.items, web.delays = [Item(k) for k in range(4)], {"commons": [1.5], "photo": [0.75, 2, 2]}
    web.faults["photo"] = [None, None, (503, {}, b"")]
    collect("commons", "cat", tmp_path, limit=3)
    assert gaps(web.requests) == [1.5 + 5, 0.75, 2 + 5, 2 + 5]


@both
def test_copies_and_broken_photos_are_passed_over_and_made_up_for(web, tmp_path, service):
    web.items = [
        Item(1),
        Item(2, body=jpeg(1)),
        Item(3, body=jpeg(1, (200, 150), 60)),
        Item(4, status=404),
        Item(5, body=b"<html>"),
        Item(6, body=jpeg(6)[:-200]),
        Item(7, status=500),
        *(Item(k) for k in range(8, 12)),
        Item(20, "dog", body=jpeg(1)),
    ]
    done = collect(service, ["cat", "dog"], tmp_path, limit=3)
    assert {k: row["tags"] for k, row in rows(tmp_path).items()} == {1: "cat;dog", 8: "cat", 9: "cat"}
    assert done.passed_over == {"duplicate": 3, "unavailable": 4} and len(list(tmp_path.glob("photos/*"))) == 3


@both
def test_an_outage_keeps_what_was_fetched_and_the_next_run_goes_on(web, tmp_path, service):
    web.items = [Item(k) for k in range(30)]
    collect(service, "cat", tmp_path / "whole", limit=25)
    web.faults["photo"] = [None] * 8 + [(503, {}, b"")] * 99
    with pytest.raises(TagsegError, match="run the same command later"):
        collect(service, "cat", tmp_path / "cut", limit=25)
    assert len(rows(tmp_path / "cut")) == 8
    with (tmp_path / "cut" / ".tagseg-collect").open("a") as journal:
        journal.write('{"file": "photos/cut sho')
    web.faults.clear()
    web.requests.clear()
    collect(service, "cat", tmp_path / "cut", limit=25)
    assert rows(tmp_path / "cut") == rows(tmp_path / "whole") and len(web.calls("photo")) == 17
    web.requests.clear()
    assert collect(service, "Cat", tmp_path / "cut", limit=25).photos == 25 and not web.requests


def test_the_users_changes_are_respected(web, tmp_path):
    web.items = [Item(k) for k in range(5)]
    collect("flickr", "cat", tmp_path, limit=3)
    (tmp_path / "photos" / "flickr-1.jpg").unlink()
    collect("flickr", "cat", tmp_path, limit=3)
    assert set(rows(tmp_path)) == {0, 2, 3}
    (tmp_path / "tags.csv").write_text("mine")
    with pytest.raises(TagsegError, match=r"tags\.csv was changed"):
        collect("flickr", "cat", tmp_path, limit=4)
    assert (tmp_path / "tags.csv").read_text() == "mine"


def test_a_folder_that_is_not_free_is_left_alone(web, tmp_path):
    web.items = [Item(1)]
    collect("flickr", "cat", tmp_path / "out")
    with FileLock(tmp_path / "out" / ".tagseg-collect.lock"), pytest.raises(TagsegError, match="Another tagseg"):
        collect("flickr", "cat", tmp_path / "out")
    with pytest.raises(TagsegError, match="did not write it"):
        collect("flickr", "cat", tmp_path)


def test_the_key_is_never_logged_shown_or_saved(web, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    web.items = [Item(1), Item(2, "dog")]
    web.faults["flickr"] = [None, (200, {}, {"stat": "fail", "code": 99, "message": f"{KEY} may not"})]
    with pytest.raises(TagsegError, match="Flickr refused") as raised:
        collect("flickr", ["cat", "dog"], tmp_path)
    assert "/photo/1" in caplog.text and KEY not in caplog.text + "".join(traceback.format_exception(raised.value))
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not web.calls("photo")[0].query


@pytest.mark.parametrize(
    ("service", "changes", "fault", "message", "calls"),
    [
        ("flickr", {"key": "wrong"}, None, "does not accept the key", 1),
        ("flickr", {"key": "a key"}, None, "more than letters", 0),
        ("flickr", {"keywords": "unicorn"}, None, "no usable photo of unicorn", 1),
        ("commons", {"keywords": "unicorn"}, None, "no usable photo of unicorn", 1),
        ("commons", {"keywords": "a;b"}, None, "cannot be a tag", 0),
        ("commons", {"contact": "a@b\r\nX: y"}, None, "email address", 0),
        ("commons", {"limit": 0}, None, "at least one", 0),
        ("commons", {"licences": "free"}, None, "reusable, cc, any", 0),
        ("bing", {}, None, "flickr or commons", 0),
        ("commons", {}, (403, {}, b""), r"refused \(HTTP 403", 1),
        ("commons", {}, (503, {}, b""), r"not answering \(HTTP 503", 7),
        ("commons", {}, (429, {"Retry-After": 3600}, b""), "60 minutes", 1),
        ("flickr", {}, (200, {}, {"stat": "ok"}), "unknown shape", 1),
    ],
)
def test_errors_name_their_cause(web, tmp_path, service, changes, fault, message, calls):
    web.faults[service] = [fault] * 20
    with pytest.raises(TagsegError, match=message):
        collect(service, out=tmp_path, **{"keywords": "cat"} | changes)
    assert len(web.requests) == calls and not (tmp_path / "tags.csv").exists()


@pytest.mark.parametrize(("service", "variable"), [("flickr", "FLICKR_API_KEY"), ("commons", "TAGSEG_CONTACT")])
def test_a_missing_key_or_contact_is_asked_for(tmp_path, monkeypatch, service, variable):
    monkeypatch.delenv(variable)
    with pytest.raises(TagsegError, match=variable):
        collect(service, "cat", tmp_path)


def test_a_keyword_is_never_a_search_operator():
    assert plain_query('chat noir -cat OR incategory:x a"b') == 'chat noir "-cat" "OR" "incategory:x" a b'


def test_the_command(web, tmp_path):
    web.items = [Item(1), Item(2, licence=0), Item(3, "dog")]
    result = CliRunner().invoke(app, ["collect", "flickr", "cat", "dog", "-o", str(tmp_path), "--limit", "2"])
    assert result.exit_code == 0 and "2 photos: 1 of cat, 1 of dog" in result.stdout
    assert "1 under other licences" in result.stdout
