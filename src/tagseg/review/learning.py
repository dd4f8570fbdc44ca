"""One long job at a time, off the request's thread, with progress and a way to stop it."""

import logging
import time
from collections.abc import Callable
from threading import Event, Lock, Thread
from typing import Any

from tagseg.errors import TagsegError
from tagseg.parallel.progress import listening

log = logging.getLogger("tagseg")


class Cancelled(BaseException):
    """Like an interrupt, it is no error for the work to handle."""


class Learning:
    def __init__(self) -> None:
        self._status: dict[str, Any] = {"state": "idle"}
        self._lock, self._stopping, self._began = Lock(), Event(), 0.0
        self._thread: Thread | None = None

    @property
    def status(self) -> dict[str, Any]:
        """As `routes` describes it."""
        status = self._status
        return status | {"seconds": self._seconds()} if status["state"] == "running" else status

    def start(self, work: Callable[[], None]) -> None:
        """If it is running already, as for another tab, it just goes on."""
        with self._lock:
            if self._status["state"] == "running":
                return
            self._stopping.clear()
            self._began = time.monotonic()
            self._tell("Starting", 0, None)
            self._thread = Thread(target=self._run, args=(work,), name="learning", daemon=True)
            self._thread.start()

    def cancel(self) -> None:
        """It stops after its next item."""
        self._stopping.set()

    def wait(self) -> None:
        if self._thread:
            self._thread.join()

    def _tell(self, step: str, done: int, total: int | None) -> None:
        if self._stopping.is_set():
            raise Cancelled
        self._status = {"state": "running", "step": step, "done": done, "total": total}

    def _seconds(self) -> float:
        return round(time.monotonic() - self._began, 1)

    def _run(self, work: Callable[[], None]) -> None:
        try:
            with listening(self._tell):
                work()
            ending = {"state": "done"}
        except Cancelled:
            ending = {"state": "cancelled"}
        except (TagsegError, OSError) as error:
            ending = {"state": "failed", "error": str(error)}
        except Exception as error:
            log.exception("Learning failed.")
            ending = {"state": "failed", "error": f"Learning failed with {error!r}. The terminal has the details."}
        self._status = ending | {"seconds": self._seconds()}
