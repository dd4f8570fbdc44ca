"""The command in a process of its own: kills, a full disk, and the network."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from drawn import TINY, TINY_OPTIONS, contents_of, write_set

import tagseg

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

AT_THIRD = """
import itertools, os, sys
seen = itertools.count(1)
def watch(event, details):
    if event == "open" and "w" in str(details[1]) and str(details[0]).endswith({suffix!r}) and next(seen) == 3:
        os.kill(os.getpid(), {number})
sys.addaudithook(watch)
"""
"""Signals the process as it starts to write its third file with this suffix."""
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
NO_NETWORK = """
import atexit, os, sys
def watch(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "socket.gethostbyname"):
        print(event, details, file=sys.stderr, flush=True)
        os._exit(9)
sys.addaudithook(watch)
atexit.register(lambda: print("modules:", *sys.modules))
"""


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    home = tmp_path_factory.mktemp("faults")
    tagseg.fit(write_set(home / "photos", [[1], [2], [1, 2], [], [1]]), home / "run", preset="fast", settings=TINY)
    return home


@pytest.fixture
def home(first, tmp_path, monkeypatch):
    """A finished run, and an empty cache."""
    monkeypatch.setenv("TAGSEG_CACHE", str(tmp_path / "cache"))
    return shutil.copytree(first, tmp_path / "home")


def refit(home, prelude="", **variables):
    code = f"{prelude}\nfrom tagseg.cli import main\nmain()"
    command = [sys.executable, "-c", code, "fit", home / "photos/tags.csv", "-o", home / "run", *TINY_OPTIONS]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)


def recovers(first, home):
    assert contents_of(home / "run") == contents_of(first / "run")
    tagseg.fit(home / "photos/tags.csv", home / "run", preset="fast", settings=TINY)
    assert contents_of(home / "run/masks") == contents_of(first / "run/masks")
    assert sorted(path.name for path in home.iterdir()) == ["photos", "run"]


@pytest.mark.parametrize(("suffix", "number", "code"), [(".features", 9, -9), (".png", 9, -9), (".features", 2, 130)])
def test_a_killed_or_interrupted_fit_loses_nothing(first, home, suffix, number, code):
    prelude = f"import signal; signal.signal({signal.SIGINT:d}, signal.default_int_handler)"
    done = refit(home, prelude + AT_THIRD.format(suffix=suffix, number=number))
    assert done.returncode == code
    assert "Traceback" not in done.stderr
    kept = {path: path.stat().st_ino for path in home.parent.glob("cache/*/*/[!.]*")}
    recovers(first, home)
    assert kept
    assert all(path.stat().st_ino == inode for path, inode in kept.items())


@pytest.mark.parametrize(("cache", "message"), [("20", "the feature cache"), ("0", "What was there is unchanged")])
def test_a_full_disk_loses_nothing(first, home, cache, message):
    done = refit(home, FULL_DISK, TAGSEG_CACHE_GB=cache)
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    recovers(first, home)


def test_offline_without_weights_the_error_says_what_to_do(first, home):
    empty = str(home.parent / "hub")
    done = refit(home, NO_NETWORK, HF_HUB_OFFLINE="1", HF_HOME=empty, HF_HUB_CACHE=empty)
    assert done.returncode == 1
    assert "hf download facebook/dinov2" in done.stderr
    assert "Traceback" not in done.stderr
    assert contents_of(home / "run") == contents_of(first / "run")


def test_with_the_weights_at_hand_a_fit_calls_nobody(home):
    done = refit(home, NO_NETWORK)
    assert done.returncode == 0, done.stderr
    modules = done.stdout.partition("modules:")[2].split()
    assert "tagseg.backbones.runtime" in modules
    assert not [name for name in modules if name.startswith(("openvino_telemetry", "openvino.tools.ovc", "nncf"))]


def test_importing_the_package_and_its_commands_loads_nothing_heavy():
    code = "import sys, tagseg, tagseg.cli; print(*{'numpy', 'torch', 'PIL', 'huggingface_hub'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not (done.stdout + done.stderr).strip()
