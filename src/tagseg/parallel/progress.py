"""Progress bars on stderr."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm.auto import tqdm

T = TypeVar("T")


def track(items: Iterable[T], what: str, total: int | None = None) -> Iterator[T]:
    """Yield the items under a bar with the time left. Work that ends within a second shows no bar."""
    yield from tqdm(
        items,
        desc=f"{what:<22}",
        total=total,
        delay=1,
        mininterval=0.2 if sys.stderr.isatty() else 10,
        bar_format="{desc} {percentage:3.0f}%|{bar:24}| {n_fmt}/{total_fmt} {elapsed}, {remaining} left",
    )
