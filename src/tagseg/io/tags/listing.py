"""What a reader gives: photos with their tags as written, before any class is chosen."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from tagseg.errors import TagsegError
from tagseg.io.tags.sheet import Sheet

_UNPRINTABLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x1f\x7f-\x9f\ufeff\u200b\ud800-\udfff]")


class Entry(NamedTuple):
    """One mention of a photo. A photo may have several."""

    name: str
    tags: Sequence[str] = ()
    absent: Sequence[str] = ()
    """Tags that the user said are not in the photo."""
    path: str = ""
    """Absolute. Text, because a million `Path` objects are slow to hash."""
    problem: str = ""
    """Why the photo cannot be used, if it cannot."""
    confirmed: Sequence[str] = ()
    """Tags that the user said are surely in the photo."""
    split: str = ""
    """The split that the source puts the photo in, if it says."""


@dataclass(frozen=True)
class Listing:
    """All that one source says."""

    kind: str
    """The format, in words."""
    entries: Sequence[Entry]
    free: bool = False
    """People typed any tag that they liked, so many are noise. Otherwise someone chose each tag as a class."""
    spare: Mapping[str, str] = field(default_factory=dict)
    """Tags that become classes only when asked for by name, each with the reason."""
    originals: Mapping[str, str] = field(default_factory=dict)
    """For the path of each copy, the path of the photo that stands for it."""
    guessed: bool = False
    """The tags come from a column that may hold something else, such as the photographer."""
    sheets: Sequence[Sheet] = ()
    """The tables that the entries came from, if they did."""
    notes: Sequence[str] = ()
    """What the user should know of how the source was read, in a sentence or two each."""

    @cached_property
    def photos_with(self) -> dict[str, set[str]]:
        """For the key of each tag, the photos that have it. Copies count once."""
        photos: dict[str, set[str]] = defaultdict(set)
        for entry in self.entries:
            if not entry.problem:
                for tag in entry.tags:
                    photos[key(tag)].add(self.originals.get(entry.path, entry.path))
        photos.pop("", None)
        return dict(photos)

    @cached_property
    def spellings(self) -> dict[str, str]:
        """For the key of each tag, its commonest spelling; on a tie, the plainest, in lower case."""
        counts: Counter[str] = Counter()
        for tag, count in Counter(tag for entry in self.entries for tag in entry.tags).items():
            counts[clean(tag)] += count
        counts.update(dict.fromkeys(map(clean, self.spare), 0))
        return {
            key(name): name
            for name in sorted(counts, key=lambda name: (counts[name], -len(name), name.isascii(), name))
            if name
        }

    @cached_property
    def size(self) -> int:
        """The number of photos that can be used. Copies count once."""
        return len({self.originals.get(entry.path, entry.path) for entry in self.entries if not entry.problem})

    def check_usable(self, source: Path | str, hint: str = "") -> None:
        if not self.entries:
            raise TagsegError(f"{source} lists no photos. Add some, each with its tags.")
        if all(entry.problem for entry in self.entries):
            raise TagsegError(
                f"None of the photos in {source} can be used. {self.entries[0].name}: {self.entries[0].problem} "
                f"Paths are absolute, or relative to the file that lists them. {hint}".strip()
            )


def some(names: Iterable[str], most: int = 6) -> str:
    """The first few names, quoted for a message."""
    names = list(names)
    shown = ", ".join(repr(clean(name)[:40]) for name in names[:most])
    return shown + f" and {len(names) - most:,} more" * (len(names) > most)


def clean(text: str) -> str:
    """One printable line, with composed accents and single spaces."""
    return " ".join(_UNPRINTABLE.sub(" ", unicodedata.normalize("NFC", text)).split())


@lru_cache(maxsize=1 << 16)
def key(text: str) -> str:
    """What all spellings of a tag share: in any letter case or width, and with or without a full stop."""
    folded = clean(unicodedata.normalize("NFKC", text).casefold())
    return folded.rstrip(". ") or folded
