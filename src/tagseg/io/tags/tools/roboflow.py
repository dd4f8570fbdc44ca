"""Roboflow's exports: `_classes.csv` in each split, and the augmented copies that any of its formats may hold."""

import re
from dataclasses import replace
from pathlib import Path

from tagseg.io.tags.listing import Listing, key

TABLE = "_classes.csv"
_COPY = re.compile(r"([^/\\]+)\.rf\.[0-9A-Za-z]+\.\w+$")


def is_copy_name(name: str) -> bool:
    return bool(_COPY.search(name))


def without_unlabeled(path: Path, table: Listing) -> Listing:
    """In Roboflow's table, also under another name, the column `Unlabeled` marks photos with no class."""
    renamed = table.sheets[0].columns.marks and any(is_copy_name(entry.name) for entry in table.entries[:1])
    if path.name.lower() != TABLE and not renamed:
        return table
    entries = [entry._replace(tags=[t for t in entry.tags if key(t) != "unlabeled"]) for entry in table.entries]
    return replace(table, kind="Roboflow", entries=entries)


def with_augmented_copies(listing: Listing) -> Listing:
    """Let the first `NAME.rf.HASH` stand for the others, which would vouch for each other's tags.

    Different uploads may share a name, so files with different tags are different photos.
    """
    tags: dict[str, set[str]] = {}
    for entry in listing.entries:
        if ".rf." in entry.path:
            tags.setdefault(entry.path, set()).update(map(key, entry.tags))
    firsts: dict[tuple[str, frozenset[str]], str] = {}
    originals = dict(listing.originals)
    for path, own in tags.items():
        if path not in originals and (copy := _COPY.search(path)):
            originals[path] = firsts.setdefault((copy[1], frozenset(own)), path)
    return replace(listing, originals={path: originals.get(first, first) for path, first in originals.items()})
