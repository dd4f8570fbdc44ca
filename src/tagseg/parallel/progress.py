"""Progress bars on stderr."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

from tqdm.auto import tqdm

T = TypeVar("T")
Listener: TypeAlias = Callable[[str, int, int | None], None]
"""Is told a step's name, how many of its items are done, and how many it has. If it raises, the work stops."""

_LISTENER = ContextVar[Listener | None]("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Within the block, this thread's progress goes to `listener`, and no bar is shown."""
    token = _LISTENER.set(listener)
    try:
        yield
    finally:
        _LISTENER.reset(token)


def track(items: Iterable[T], what: str, total: int | None = None) -> Iterator[T]:
    """Yield the items under a bar with the time left. Work that ends within a second shows no bar."""
    if listener := _LISTENER.get():
        total = len(items) if total is None and isinstance(items, Sized) else total
        listener(what, 0, total)
        for done, item in enumerate(items, 1):
            yield item
            listener(what, done, total)
        return
    yield from tqdm(
        items,
        desc=f"{what:<22}",
        total=total,
        delay=1,
        mininterval=0.2 if sys.stderr.isatty() else 10,
        bar_format="{desc} {percentage:3.0f}%|{bar:24}| {n_fmt}/{total_fmt} {elapsed}, {remaining} left",
    )
