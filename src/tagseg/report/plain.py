"""A table for tags that came from none: from folders, keywords or annotation files."""

import json
from pathlib import Path

from tagseg.io.tables import as_text
from tagseg.io.tags.dataset import Written
from tagseg.io.tags.listing import Entry, Listing, key
from tagseg.io.tags.sheet import Columns, Sheet, batches, packed
from tagseg.io.tags.tables.headings import PLAIN_HEADER
from tagseg.io.tags.tools.roboflow import is_copy_name
from tagseg.types import CONFIRMED, DENIED, Dataset

COLUMNS = Columns(PLAIN_HEADER, 0, [1], absent=2, confirmed=3, left_out=4, skipped=5, chosen=True)


def plain_sheet(written: Written) -> Sheet:
    """A row for each photo, also for those that were skipped. A photo that lies in two class folders has one."""
    listing = written.listing
    mentions: dict[str, list[Entry]] = {}
    for entry in listing.entries:
        path = entry.path if is_copy_name(entry.path) else listing.originals.get(entry.path, entry.path)
        mentions.setdefault(path or entry.name, []).append(entry)
    lists: dict[str, list[str]] = {"": []}

    def cell(tags: list[str]) -> str:
        tags = list({key(tag): tag for tag in tags if key(tag)}.values())
        lists[text := json.dumps(tags) if tags else ""] = tags
        return text

    def row(name: str, entries: list[Entry]) -> list[str]:
        usable = [entry for entry in entries if not entry.problem]
        tags = [tag for entry in usable or entries for tag in entry.tags]
        return [
            as_text(name),
            cell([tag for tag in tags if key(tag) in written.meanings]),
            cell([tag for entry in usable for tag in entry.absent]),
            cell([tag for entry in usable for tag in entry.confirmed]),
            cell([tag for tag in tags if key(tag) not in written.meanings]),
            "" if usable else as_text(entries[0].problem),
        ]

    blocks = list(map(packed, batches(row(*photo) for photo in mentions.items())))
    paths = {name: name if entries[0].path else "" for name, entries in mentions.items()}
    return Sheet(written.folder / "tags.csv", ",", (), COLUMNS, blocks, ";", lists, paths)


def as_written(dataset: Dataset) -> Written:
    """For a data set that was made in code, and so has only its classes' names."""
    entries = []
    for photo, row in zip(dataset.photos, dataset.tags, strict=True):
        given, absent, confirmed = (
            [dataset.classes[k] for k in chosen.nonzero()[0]] for chosen in (row > 0, row == DENIED, row == CONFIRMED)
        )
        entries.append(Entry(photo.name, given, absent, str(photo.path), confirmed=confirmed))
    return Written(Listing("data set", entries), Path.cwd(), {key(name): name for name in dataset.classes})
