"""Several files, or a workbook's sheets, as one listing."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from tagseg.errors import TagsegError
from tagseg.io.names import split_kind
from tagseg.io.tags.listing import Entry, Listing, key
from tagseg.io.tags.reading import Unsure
from tagseg.io.tags.sheet import Sheet
from tagseg.io.tags.tables.columns import NotATagTable

TAG_FILE = re.compile(r"tag|label|anno|train|keyword|truth", re.IGNORECASE)


class Source(NamedTuple):
    """A file that may hold tags."""

    name: str
    """For messages."""
    folders: tuple[str, ...]
    """Those between the root and it."""
    stem: str
    read: Callable[[], Listing]


def add_up(sources: Sequence[Source], refusals: list[TagsegError]) -> Listing | None:
    """The files that hold tags, as one listing. Why each of the others does not is added to `refusals`."""
    parts, doubts = [], []
    for source in sources:
        try:
            part = source.read()
            part.check_usable(source.name)
            parts.append((source, part))
        except TagsegError as error:
            # A file that surely has tags is not passed over for being unclear, nor one called so for being broken.
            named = TAG_FILE.search(source.stem)
            if not isinstance(error, NotATagTable) and (named or isinstance(error, Unsure)):
                raise
            doubts += [error] * bool(
                named and (isinstance(error, Unsure) or (len(sources) == 1 and not source.folders))
            )
            refusals.append(error)
    if doubts and all(part.guessed for _, part in parts):
        raise doubts[0]
    # A guess gives way to a sure table, unless each is its own split's.
    sure = {source.folders for source, part in parts if not part.guessed}
    parts = [
        (source, part)
        for source, part in parts
        if not (part.guessed and sure) or (source.folders not in sure and any(map(split_kind, source.folders)))
    ]
    # Files add up if they are splits: in folders of their own or named as splits, and with no photo in common.
    owners: dict[object, Source] = {}
    for source, part in parts if len(parts) > 1 else ():
        splits = all(split_kind(other.stem) for other, _ in parts if other.folders == source.folders)
        for claim in [source.name if splits else source.folders, *(entry.path for entry in part.entries if entry.path)]:
            if (rival := owners.setdefault(claim, source)) is not source:
                raise TagsegError(f"Both {rival.name} and {source.name} hold tags. Name the one to read.")

    def split(source: Source) -> str:
        return next(filter(split_kind, (source.stem, *source.folders)), "") if len(parts) > 1 else ""

    return joined([("/".join((*source.folders, "")), split(source), part) for source, part in parts]) if parts else None


def joined(parts: Sequence[tuple[str, str, Listing]]) -> Listing:
    """Listings as one, each after its folder and its split. The folder keeps two splits' `1.jpg` apart."""
    entries: list[Entry] = []
    spare: dict[str, str] = {}
    sheets: list[Sheet] = []
    for folder, split, part in parts:
        entries += (
            entry._replace(name=folder * (entry.name != entry.path) + entry.name, split=entry.split or split)
            if folder or split
            else entry
            for entry in part.entries
        )
        spare |= part.spare
        sheets += (replace(sheet, split=sheet.split or split) for sheet in part.sheets)
    given = {key(tag) for entry in entries for tag in entry.tags} if spare else set()
    listings = [listing for *_, listing in parts]
    return Listing(
        "; ".join(dict.fromkeys(listing.kind for listing in listings)),
        entries,
        free=any(listing.free for listing in listings),
        spare={tag: why for tag, why in spare.items() if key(tag) not in given},
        guessed=any(listing.guessed for listing in listings),
        sheets=sheets,
        notes=tuple(dict.fromkeys(note for listing in listings for note in listing.notes)),
    )
