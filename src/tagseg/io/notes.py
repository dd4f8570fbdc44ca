"""Telling the user what was decided in reading their photos."""

import logging
from collections import Counter
from collections.abc import Iterable

log = logging.getLogger("tagseg")


class Notes:
    """Gathers `Picture.notes`, so that each takes one line however many photos it concerns."""

    def __init__(self) -> None:
        self._counts = Counter[str]()
        self._examples: dict[str, str] = {}

    def add(self, photo: str, notes: Iterable[str]) -> None:
        for note in notes:
            self._counts[note] += 1
            self._examples.setdefault(note, photo)

    def tell(self) -> None:
        for note, count in self._counts.items():
            log.warning("In %s%s, %s.", self._examples[note], f" and {count - 1} more" * (count > 1), note)
