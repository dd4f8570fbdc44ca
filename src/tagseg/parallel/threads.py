"""One batch on each core."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, wraps
from threading import RLock
from typing import Any, TypeAlias, TypeVar, cast

import torch

T = TypeVar("T")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])
Executor: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""The ordered `map` that runs encoding and masking: `in_threads`, or a Ray cluster."""

CORES = torch.get_num_threads()
"""Physical cores, or `OMP_NUM_THREADS`."""


@contextmanager
def thread_pool() -> Iterator[ThreadPoolExecutor]:
    """Each call gets one core: small tensors split badly, and so the results do not depend on the number of cores."""
    before = torch.get_num_threads()
    pool = ThreadPoolExecutor(CORES, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(before)


def in_threads(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on a `thread_pool`, in order, with a bounded number of results waiting."""
    waiting: deque[Future[R]] = deque()
    with thread_pool() as pool:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * CORES:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


@contextmanager
def half_the_cores() -> Iterator[None]:
    """For many small operations. Torch's threads spin while they wait for each other, so on every core they are
    several times slower as soon as another program takes one. `in_threads` still uses them all.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(min(before, max(CORES // 2, 1)))
    try:
        yield
    finally:
        torch.set_num_threads(before)


def once(load: F) -> F:
    """`functools.cache` for slow loads: threads that ask at the same time share one."""
    cached, lock = cache(load), RLock()

    @wraps(load)
    def locked(*args: Any) -> Any:
        with lock:
            return cached(*args)

    vars(locked).update(cache_clear=cached.cache_clear, cache_info=cached.cache_info)
    return cast(F, locked)
