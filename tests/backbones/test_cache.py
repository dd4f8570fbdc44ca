import pickle
import subprocess
import sys

import numpy as np
import pytest

from tagseg.backbones.cache import Cache
from tagseg.errors import TagsegError

ROOM_FOR_TEN = 11_000


def entry(k):
    return {"x": np.full(1000, k, np.uint8)}


def visit(cache, photos):
    """Ask for each photo as a fit does, and return those that had to be encoded."""
    missed = []
    for k in photos:
        if (found := cache.get("encoder", f"{k:032x}")) is None:
            missed.append(k)
            cache.put("encoder", f"{k:032x}", entry(k))
        else:
            assert np.array_equal(found["x"], entry(k)["x"])
    return missed


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_set_past_the_bound_keeps_its_first_photos_run_after_run(tmp_path):
    cache = Cache(tmp_path, ROOM_FOR_TEN)
    assert visit(cache, range(30)) == list(range(30))
    for later in (cache, pickle.loads(pickle.dumps(cache)), Cache(tmp_path, ROOM_FOR_TEN)):
        assert visit(later, range(30)) == list(range(10, 30))
        assert sum(path.stat().st_size for path in files(tmp_path)) <= ROOM_FOR_TEN


def test_a_new_run_drops_what_was_unused_for_longest(tmp_path):
    visit(Cache(tmp_path, ROOM_FOR_TEN), [*range(10), 0, 1])
    (tmp_path / "notes.txt").write_text("mine")
    visit(Cache(tmp_path, ROOM_FOR_TEN), range(10, 15))
    assert sorted(int(path.stem, 16) for path in tmp_path.rglob("*.features")) == [0, 1, *range(7, 15)]
    assert (tmp_path / "notes.txt").exists()


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:500], lambda b: b[:-1] + b"?", lambda b: bytes(len(b))])
def test_a_damaged_entry_is_named_and_made_again(tmp_path, caplog, damage):
    visit(Cache(tmp_path, 1100), [1])
    (path,) = files(tmp_path)
    path.write_bytes(damage(path.read_bytes()))
    assert visit(Cache(tmp_path, 1100), [1, 1]) == [1]
    assert path.name in caplog.text


def test_two_processes_writing_the_same_entries_never_see_half_of_one(tmp_path):
    code = """
import pathlib, sys, numpy as np
from tagseg.backbones.cache import Cache
cache = Cache(pathlib.Path(sys.argv[1]), 10**9)
print(flush=True)
sys.stdin.readline()
for k in range(600):
    cache.put("encoder", f"{k % 3:032x}", {"x": np.full(100_000, k % 3, np.uint8)})
    assert (cache.get("encoder", f"{k % 3:032x}")["x"] == k % 3).all()
"""
    command = [sys.executable, "-c", code, tmp_path]
    both = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(2)]
    for process in both:
        process.stdout.readline()
    for process in both:
        process.stdin.close()
    assert [process.wait() for process in both] == [0, 0]
    assert len(files(tmp_path)) == 3


@pytest.mark.parametrize("size", ["lots", "-1", "inf", "nan"])
def test_a_bad_bound_is_refused(monkeypatch, size):
    monkeypatch.setenv("TAGSEG_CACHE_GB", size)
    with pytest.raises(TagsegError, match="TAGSEG_CACHE_GB"):
        Cache.default()


def test_a_cache_that_cannot_be_written_says_how_to_move_it(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(TagsegError, match="TAGSEG_CACHE"):
        visit(Cache(tmp_path / "file", ROOM_FOR_TEN), [1])
