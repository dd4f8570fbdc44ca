"""Output folders that grow, at a cost that follows the new files alone.

The new files and the next manifest are gathered in the work folder. One rename there decides that they count. They are
then moved in one by one, the manifest last, and the next command moves in whatever a kill left waiting.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from tagseg.errors import TagsegError
from tagseg.io.output import (
    MANIFEST,
    Output,
    checksums,
    in_the_way,
    need_unchanged,
    read_manifest,
    swap,
    working_on,
    write_manifest,
)
from tagseg.types import PathLike


@dataclass(frozen=True)
class Addition:
    """What is to change in a folder."""

    target: Path
    draft: Path
    """Write here. A file replaces the target's of the same name."""
    written: Mapping[str, int]
    """The checksums of the files that tagseg wrote in the target."""
    outdated: set[str] = field(default_factory=set)
    """Add the names of those that are to go unless the draft has them."""

    def need_free(self, names: Iterable[str]) -> None:
        """Stop if files of these names would take the place of the user's own, or of ones that the user changed."""
        folders: set[PurePosixPath] = set()
        for name in names:
            path = self.target / name
            folders.update(PurePosixPath(name).parents)
            if name in self.written and path.is_file():
                need_unchanged(path, self.written[name])
            elif os.path.lexists(path):
                raise in_the_way(path)
        for path in (self.target / folder for folder in folders):
            if path.is_symlink() or path.is_file():
                raise in_the_way(path)


@contextmanager
def growing_folder(target: PathLike, kind: str, *, inputs: Iterable[Path] = ()) -> Iterator[Addition]:
    """Yield an `Addition` that is made to `target` if the block ends well. The rules are those of `new_folder`."""
    with working_on(target) as output:
        if (output.target / MANIFEST).exists():
            _move_in(output, kind)
        shutil.rmtree(output.waiting, ignore_errors=True)
        addition = Addition(output.target, output.draft, read_manifest(output.target, kind, inputs))
        yield addition
        if not addition.written:
            swap(output, kind)
            return
        new, outdated = checksums(output.draft), addition.outdated & addition.written.keys()
        addition.need_free({*new, *outdated})
        kept = {name: checksum for name, checksum in addition.written.items() if name not in outdated}
        write_manifest(output.draft, kind, kept | new)
        output.draft.rename(output.waiting)
        _move_in(output, kind)


def _move_in(output: Output, kind: str) -> None:
    """Finish the addition that is waiting, if one is. This can be cut short and repeated at any point."""
    target, waiting = output.target, output.waiting
    if not (waiting / MANIFEST).exists():
        return
    before, after = read_manifest(target, kind), read_manifest(waiting, kind)
    new, gone = [name for name in checksums(waiting) if name in after], before.keys() - after.keys()
    Addition(target, waiting, before).need_free([*new, *gone])
    try:
        for name in gone:
            (target / name).unlink(missing_ok=True)
        # Tables go after the files that they list.
        for name in [*sorted(new, key=lambda name: name.endswith(".csv")), MANIFEST]:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (waiting / name).replace(target / name)
    except OSError as error:
        raise TagsegError(
            f"Cannot finish adding to {target}: {error.strerror or error} ({error.filename2 or error.filename}). "
            "Nothing is lost. Fix that and run the same command to go on."
        ) from error
