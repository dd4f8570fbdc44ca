"""`decisions.jsonl`: a line for each decision, as it was made. Lines are only ever added, so undoing is one too."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

from tagseg.errors import TagsegError
from tagseg.review.home import lock, stamp

JOURNAL = "decisions.jsonl"
KINDS = TAG, CLICK, PICK, MARK, ANSWER, UNDO = "tag", "click", "pick", "mark", "answer", "undo"


class Click(NamedTuple):
    """A `Point` with its label by name, since a refit may number them anew."""

    x: int
    y: int
    tag: str
    width: int = 0
    height: int = 0
    over: str = ""
    """The label that the run's own mask had there."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Decision:
    id: int = 0
    kind: str
    file: str = ""
    """The photo's path at the time. It is the digest that counts."""
    tag: str = ""
    """The class of a tag, a pick or an answer."""
    value: bool | None = None
    """Whether the tag is present, or the mask is right."""
    clicks: tuple[Click, ...] = ()
    picked: int | None = None
    frozen: str = ""
    """The file that holds a mask that was marked right."""
    shows: tuple[str, ...] = ()
    """The label of each value in that file."""
    undoes: int | None = None
    digest: str = ""
    run: str = ""
    """The id of the run that it was made on."""
    time: str = ""

    @property
    def teaches(self) -> bool:
        """Whether a fit has anything to learn from it. An answer does not, nor does picking none."""
        return self.kind in (TAG, MARK) or bool(self.clicks)

    def stored(self) -> dict[str, Any]:
        """Its fields that say something."""
        values = {own.name: value for own in fields(self) if (value := getattr(self, own.name)) not in ("", (), None)}
        return values | ({"clicks": [click._asdict() for click in self.clicks]} if self.clicks else {})


@dataclass(frozen=True, eq=False)
class Ledger:
    """The journal at one moment."""

    lines: tuple[Decision, ...] = ()

    @cached_property
    def revision(self) -> int:
        return max((line.id for line in self.lines), default=0)

    @cached_property
    def standing(self) -> list[Decision]:
        """Those that were not undone, oldest first."""
        undone = {line.undoes for line in self.lines}
        return [line for line in self.lines if line.kind != UNDO and line.id not in undone]

    @cached_property
    def by_id(self) -> dict[int, Decision]:
        """Also those that were undone."""
        return {line.id: line for line in self.lines if line.kind != UNDO}

    @cached_property
    def by_digest(self) -> dict[str, list[Decision]]:
        photos = defaultdict(list)
        for decision in self.standing:
            photos[decision.digest].append(decision)
        return dict(photos)


class Journal:
    """Any number of threads and servers may share the file."""

    def __init__(self, home: Path) -> None:
        self._path, self._others, self._threads = home / JOURNAL, lock(home, "decisions"), RLock()
        self._ledger, self._end = Ledger(), 0
        self._stamp: tuple[int, ...] = ()

    def read(self) -> Ledger:
        with self._threads:
            if (now := stamp(self._path)) != self._stamp:
                data = self._path.read_bytes() if now else b""
                lines, self._end = self._parsed(data)
                self._ledger, self._stamp = Ledger(lines), now
            return self._ledger

    def add(self, make: Callable[[Ledger], Sequence[Decision]]) -> list[Decision]:
        """Number and save what `make` decides from the journal as it then is. They are on the disk on return."""
        with self._threads, self._others:
            ledger, time = self.read(), datetime.now().astimezone().isoformat(timespec="seconds")
            new = [replace(own, id=n, time=time) for n, own in enumerate(make(ledger), ledger.revision + 1)]
            text = "".join(json.dumps(own.stored(), ensure_ascii=False) + "\n" for own in new)
            with self._path.open("a+b") as file:
                file.truncate(self._end)
                file.seek(max(self._end - 1, 0))
                ended = file.read(1) in (b"", b"\n")
                file.write(b"\n" * (not ended) + text.encode(errors="surrogateescape"))
                file.flush()
                os.fsync(file.fileno())
                self._end = file.tell()
            self._ledger, self._stamp = Ledger((*ledger.lines, *new)), stamp(self._path)
            return new

    def _parsed(self, data: bytes) -> tuple[tuple[Decision, ...], int]:
        """The decisions, and where they end. A last line that a kill cut short was never reported as saved."""
        decisions, lines = [], data.split(b"\n")
        for number, line in enumerate(lines, 1):
            try:
                if text := line.decode("utf-8-sig", "surrogateescape").strip():
                    decisions.append(_decision(json.loads(text)))
            except (ValueError, TypeError, AttributeError) as error:
                if number == len(lines) and isinstance(error, json.JSONDecodeError):
                    return tuple(decisions), len(data) - len(line)
                raise TagsegError(
                    f"Line {number} of {self._path} is no decision ({error}). Mend or delete it."
                ) from None
        return tuple(decisions), len(data)


def _decision(stored: dict[str, Any]) -> Decision:
    clicks, shows = tuple(Click(**own) for own in stored.pop("clicks", ())), tuple(stored.pop("shows", ()))
    decision = Decision(**stored, clicks=clicks, shows=shows)
    if decision.kind not in KINDS or not isinstance(decision.id, int) or decision.id < 1:
        raise ValueError(f"it needs an id, and a kind out of {', '.join(KINDS)}")
    if not all(isinstance(n, int) and n >= 0 for own in clicks for n in (own.x, own.y, own.width, own.height)):
        raise ValueError("a click's pixels are whole numbers from 0")
    datetime.fromisoformat(decision.time)
    return decision
