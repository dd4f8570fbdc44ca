"""Output folders that are replaced whole, and only if tagseg wrote them."""

import json
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout

from tagseg.errors import TagsegError
from tagseg.types import PathLike

MANIFEST = ".tagseg"
"""Marks a folder as written by tagseg: its kind, then each file's name and checksum, as JSON lines."""
WORK_SUFFIX = ".tagseg-work"
LOCK = "lock"


@dataclass(frozen=True)
class Output:
    """A folder in the making. Unfinished work lives beside the target until it replaces it."""

    target: Path

    @property
    def work(self) -> Path:
        return self.target.with_name(f".{self.target.name}{WORK_SUFFIX}")

    @property
    def draft(self) -> Path:
        """Write here."""
        return self.work / "new"

    @property
    def waiting(self) -> Path:
        """A finished draft on its way into a folder that grows."""
        return self.work / "waiting"

    def checkpoints(self, key: str) -> Path:
        """A folder that outlives a failure, for the work that `key` describes."""
        folder = self.work / f"resume-{key}"
        for stale in self.work.glob("resume-*"):
            if stale != folder:
                shutil.rmtree(stale, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        return folder


@contextmanager
def new_folder(target: PathLike, kind: str, *, inputs: Iterable[Path] = ()) -> Iterator[Output]:
    """Yield an `Output` whose draft replaces `target` if the block ends well.

    `target` must be absent, empty, or a folder of this `kind` that holds none of `inputs` among the files that tagseg
    wrote, and none that was changed since. Files that the user added to it are kept.
    """
    with working_on(target) as output:
        _replaceable(output.target, kind, inputs)
        yield output
        swap(output, kind)


@contextmanager
def working_on(target: PathLike) -> Iterator[Output]:
    """Yield an `Output` with an empty draft, as its only writer. Unless the block fails, its work folder then goes."""
    output = Output(Path(target).resolve())
    if os.path.ismount(output.target) or Path.cwd().is_relative_to(output.target):
        raise TagsegError(f"{target} is in use and cannot be replaced whole. Name a new folder inside it with -o.")
    try:
        with _locked(output.work):
            try:
                _restore(output)
                for leftover in ("new", "old"):
                    shutil.rmtree(output.work / leftover, ignore_errors=True)
                output.draft.mkdir()
                yield output
                _clear(output.work)
            finally:
                _restore(output)
                shutil.rmtree(output.draft, ignore_errors=True)
                if not any(output.work.glob("*/*")):
                    _clear(output.work)
    except Timeout:
        raise TagsegError(f"Another tagseg is writing {target}. Wait for it, or choose another folder.") from None
    except OSError as error:
        raise TagsegError(
            f"Cannot finish {target}: {error.strerror or error} ({error.filename or output.work}). "
            "What was there is unchanged. Fix that and run the same command to go on."
        ) from error


@contextmanager
def _locked(work: Path) -> Iterator[None]:
    """Be the only one in the work folder, and remove it afterwards if it is empty.

    The next writer may start as soon as the lock's file is gone or released, so from then on only what it cannot be
    using is deleted.
    """
    lock, left = work / LOCK, False
    work.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(lock, timeout=0):
            try:
                yield
            finally:
                try:
                    lock.unlink(missing_ok=True)  # One who opened it meanwhile sees that it is gone, and starts anew.
                except PermissionError:
                    left = True
    finally:
        with suppress(OSError):
            if left:  # Windows deletes no file that is open: not ours before, and not the next writer's now.
                lock.unlink(missing_ok=True)
            work.rmdir()


def _clear(work: Path) -> None:
    """Delete all but the lock."""
    for path in work.iterdir():
        if path.name != LOCK:
            shutil.rmtree(path, ignore_errors=True)


def _restore(output: Output) -> None:
    """Put the old folder back if a kill or an error came between the two renames."""
    if (output.work / "old").exists() and not output.target.exists():
        (output.work / "old").rename(output.target)


def _files(folder: Path) -> Iterator[str]:
    """The files, links and empty folders below `folder`, one folder at a time."""
    for here, folders, files in os.walk(folder):
        below = Path(here).relative_to(folder)
        if below.parts and not folders and not files:
            yield below.as_posix()
        for name in chain(files, (name for name in folders if Path(here, name).is_symlink())):
            if below.parts or name != MANIFEST:
                yield (below / name).as_posix()


def checksums(folder: Path) -> dict[str, int]:
    """Of each file below `folder`, by its name."""
    return {name: _checksum(folder / name) for name in _files(folder) if not (folder / name).is_dir()}


def _checksum(path: Path) -> int:
    return zlib.crc32(path.read_bytes())


def write_manifest(folder: Path, kind: str, written: Mapping[str, int]) -> None:
    with (folder / MANIFEST).open("w", encoding="utf-8") as manifest:
        manifest.writelines(f"{json.dumps(line)}\n" for line in chain([kind], written.items()))


def read_manifest(target: Path, kind: str, inputs: Iterable[Path] = ()) -> dict[str, int]:
    """The checksums of the files that tagseg wrote in `target`, if it is of this `kind` and none is among `inputs`."""
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return {}
    written = None
    with suppress(OSError, ValueError, TypeError), (target / MANIFEST).open(encoding="utf-8") as lines:
        if (found := json.loads(next(lines, ""))) != kind:
            raise TagsegError(f"{target} holds a tagseg {found}, and this writes a {kind}. Choose another folder.")
        written = dict(map(json.loads, lines))
    if written is None:
        raise TagsegError(f"{target} exists and tagseg did not write it. Choose a new or an empty folder.")
    folders = {name.rpartition("/")[0] for name in written}
    owned = {".", *folders, *(str(above) for folder in folders for above in PurePosixPath(folder).parents)}
    for path in inputs:
        if (real := path.resolve()).is_relative_to(target):
            name = real.relative_to(target).as_posix()
            if name in written or name in owned:
                raise TagsegError(f"{path} is an input, and writing {target} would replace it. Choose another folder.")
    return written


def need_unchanged(path: Path, checksum: int) -> None:
    if path.is_file() and _checksum(path) != checksum:
        raise TagsegError(
            f"{path} was changed after tagseg wrote it, and would be lost. Move or delete it, or choose another folder."
        )


def in_the_way(path: Path) -> TagsegError:
    return TagsegError(f"{path} is yours and would be replaced. Move it, or choose another folder.")


def _replaceable(target: Path, kind: str, inputs: Iterable[Path]) -> dict[str, int]:
    """The files that tagseg wrote in `target`, if it may replace them all."""
    written = read_manifest(target, kind, inputs)
    for name, checksum in written.items():
        need_unchanged(target / name, checksum)
    return written


def swap(output: Output, kind: str) -> None:
    """Put the draft, with the user's own files, in the target's place."""
    target, draft = output.target, output.draft
    write_manifest(draft, kind, checksums(draft))
    written = _replaceable(target, kind, ())
    for name in _files(target):
        if name in written:
            continue
        if (target / name).is_dir() and not (target / name).is_symlink():
            (draft / name).mkdir(parents=True, exist_ok=True)
        elif (draft / name).exists():
            raise in_the_way(target / name)
        else:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(target / name, draft / name, follow_symlinks=False)
    shutil.rmtree(output.waiting, ignore_errors=True)  # It was meant for the folder that now goes.
    if not target.exists():
        draft.rename(target)
        return
    old = target.rename(output.work / "old")
    draft.rename(target)
    old.rename(draft)  # Half deleted under its other name, it could be taken for a folder to put back.
