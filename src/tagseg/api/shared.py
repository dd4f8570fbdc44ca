"""What `fit` and `predict` both need."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from tagseg.backbones.runtime import Runtime
from tagseg.parallel.threads import Executor, in_threads
from tagseg.types import PathLike, Photo


def sources(photos: Iterable[Photo], *others: PathLike | None) -> Iterator[Path]:
    """Everything that a command reads, and so must not replace."""
    return chain((Path(path) for path in others if path), (photo.path for photo in photos))


def choose_executor(ray: bool, runtime: Runtime) -> Executor:
    if not ray:
        return in_threads
    from tagseg.parallel.cluster import connect

    return connect(gpus=runtime.asked != "cpu")
