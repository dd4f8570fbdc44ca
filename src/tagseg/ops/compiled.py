"""How loops are compiled."""

from collections.abc import Callable
from typing import Any, cast

from numba import njit

from tagseg.parallel.threads import F


def compiled(**options: Any) -> Callable[[F], F]:
    """Numba's `njit`, without the GIL, and kept on disk if there is a folder to write to."""

    def decorate(function: F) -> F:
        try:
            return cast(F, njit(function, cache=True, nogil=True, **options))
        except RuntimeError:  # As in a read-only container.
            return cast(F, njit(function, nogil=True, **options))

    return decorate


kernel = compiled(error_model="numpy", fastmath={"contract", "reassoc", "nsz", "arcp"})
"""For loops over floats."""
