"""The folder of a review. It lies beside the run, because a fit replaces the run's folder whole."""

import json
from pathlib import Path
from typing import Any

from filelock import FileLock

from tagseg.io.atomic import new_file
from tagseg.io.output import MANIFEST, read_manifest, write_manifest

KIND = "review"


def home_of(run: Path) -> Path:
    return run.with_name(f"{run.name}-{KIND}")


def open_home(run: Path) -> Path:
    """The folder, made if need be. Its mark keeps a fit from replacing it, and from taking its masks for photos."""
    home = home_of(run)
    read_manifest(home, KIND)
    if not (home / MANIFEST).exists():
        home.mkdir(exist_ok=True)
        write_manifest(home, KIND, {})
    return home


def lock(home: Path, name: str, *, timeout: float = -1) -> FileLock:
    """Keeps out other threads and other servers. A kill releases it."""
    return FileLock(home / f".{name}.lock", timeout=timeout)


def stamp(path: Path) -> tuple[int, ...]:
    """Changes when the file does. It is empty if there is no such file."""
    try:
        found = path.stat()
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns


def write_json(path: Path, value: Any) -> None:
    with new_file(path) as draft:
        draft.write_text(json.dumps(value, indent=1), encoding="utf-8")
