"""One server's hold on a review: the run as it now is, the journal, and the work in the background."""

import gc
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Any

from filelock import Timeout

from tagseg.api import fit
from tagseg.errors import TagsegError
from tagseg.io.output import Output, working_on
from tagseg.io.paths import command_line
from tagseg.review.browsing import all_fixes, looks_of, photo_columns
from tagseg.review.earlier import Earlier, find_earlier, forget_masks, keep_masks
from tagseg.review.easel import Easel
from tagseg.review.gallery import RECORD, need_run
from tagseg.review.home import lock, open_home, stamp
from tagseg.review.journal import Decision, Journal, Ledger
from tagseg.review.learning import Cancelled, Learning
from tagseg.review.lessons import Lessons
from tagseg.review.recipe import Recipe
from tagseg.review.run import Run, open_run
from tagseg.review.verifying import Sample, draw_samples, figure, write_figures
from tagseg.types import PathLike


@dataclass(frozen=True, eq=False)
class View:
    """A run with all that is prepared for it. A refit makes a new one."""

    run: Run
    home: Path
    columns: bytes
    fixes: bytes
    looks: list[dict[str, Any]]
    samples: list[Sample]
    easel: Easel
    lessons: Lessons

    @cached_property
    def earlier(self) -> Earlier | None:
        return find_earlier(self.home, self.run.gallery)

    def figures(self, ledger: Ledger) -> list[dict[str, Any]]:
        classes = zip(self.run.gallery.classes, self.samples, strict=True)
        return [figure(self.run, ledger, name, sample) for name, sample in classes]


class Desk:
    """As a context, it keeps the files for `fit` up to date, a moment after each decision."""

    def __init__(self, run: PathLike) -> None:
        self.folder = Path(run).resolve()
        if not self.folder.exists() and Output(self.folder).work.exists():
            with working_on(self.folder):
                pass  # That puts back a run whose fit was killed while replacing it.
        need_run(self.folder)
        self.home = open_home(self.folder)
        self.journal, self.learning = Journal(self.home), Learning()
        self.fault = ""
        """Why the files for `fit` could not be written the last time."""
        self._loading, self._stamp = Lock(), stamp(self.folder / RECORD)
        self._view = self._load()
        self._behind, self._closing = Event(), Event()
        self._writer = Thread(target=self._keep_up, name="writing", daemon=True)

    def __enter__(self) -> "Desk":
        self._behind.set()
        self._writer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.learning.cancel()
        self.learning.wait()
        self._closing.set()
        self._behind.set()
        self._writer.join()

    def view(self, *, afresh: bool = False) -> View:
        """Of the run that is in the folder now. While a fit swaps the folder, it is the old one."""
        if afresh or stamp(self.folder / RECORD) not in ((), self._stamp):
            with self._loading:
                if (now := stamp(self.folder / RECORD)) != self._stamp or afresh:
                    self._view, self._stamp = self._load(), now
                    self._behind.set()
        return self._view

    def decide(self, make: Callable[[Ledger], Sequence[Decision]]) -> list[Decision]:
        made = self.journal.add(make)
        self._behind.set()
        return made

    def command(self) -> str:
        """Bring the files up to date, and give the command that learns from them."""
        with lock(self.home, "files", timeout=0 if self.learning.status["state"] == "running" else 10):
            return command_line(self._write(self.view(), self.journal.read()).words(self.folder))

    def learn(self) -> None:
        if Path.cwd().is_relative_to(self.folder):
            raise TagsegError(f"Learning replaces {self.folder}. Start `tagseg review` from a folder outside it.")
        self.learning.start(self._learn)

    def _write(self, view: View, ledger: Ledger) -> Recipe:
        write_figures(self.home, view.run, view.figures(ledger))
        return view.lessons.write(ledger)

    def _learn(self) -> None:
        try:
            # The files stay as they are while the fit reads them. Decisions made meanwhile wait in the journal.
            with lock(self.home, "learning", timeout=0), lock(self.home, "files"):
                view = self.view(afresh=True)  # The user may have edited their own files.
                recipe = self._write(view, ledger := self.journal.read())
                keep_masks(self.home, view.run.gallery, ledger.revision)
                fit(out=self.folder, **recipe.arguments())
                forget_masks(self.home, but=view.run.gallery)
        except Timeout:
            raise TagsegError(f"Another `tagseg review` is learning {self.folder}. Wait for it.") from None
        with suppress(Cancelled, OSError):  # The run is replaced, so this must not count as a failure.
            if earlier := self.view().earlier:
                earlier.changes()

    def _load(self) -> View:
        gc.disable()  # Searching a large run's millions of objects for garbage would take a quarter of the time.
        try:
            run, home = open_run(self.folder, self.home), self.home
            shown = photo_columns(run), all_fixes(run), looks_of(run.gallery)
        finally:
            gc.enable()
        return View(run, home, *shown, draw_samples(run, self.journal.read()), Easel(run, home), Lessons(run, home))

    def _keep_up(self) -> None:
        last = False
        while not last:
            self._behind.wait()
            last = self._closing.wait(0.5)  # Quick decisions share one writing, and their replies go first.
            self._behind.clear()
            try:
                self.command()
                self.fault = ""
            except Timeout:
                self._behind.set()
            except (TagsegError, OSError) as error:
                self.fault = str(error)
            if self._closing.is_set():
                self._behind.set()
