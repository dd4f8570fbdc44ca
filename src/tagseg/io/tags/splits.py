"""Which splits are learned from."""

import os
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from tagseg.errors import TagsegError
from tagseg.io.names import TEST, TRAIN, VALIDATION, is_bare_split, split_kind
from tagseg.io.tags.listing import Entry, Listing, key, some
from tagseg.io.tags.reading import ALL, NONE

UNUSED = "its split is not learned from."


def only_splits(listing: Listing, asked: Sequence[str]) -> Listing:
    """The listing with only the splits and folders that were asked for. `val` also names `valid` and `val2017`."""
    if asked in ((), ALL, NONE):
        return listing
    places = _places(listing.entries)
    known = {name for entry in listing.entries if not entry.problem for name in places(entry)}
    chosen = set()
    for name in asked:
        alike = {other for other in known if split_kind(other) == split_kind(name) != ""}
        if not (found := {other for other in known if key(other) == key(name)} or alike):
            there = f"Choose from {some(sorted(known))}." if known else "There are none, so drop --splits."
            raise TagsegError(f"No tagged photo is in a split or folder called {name!r}. {there}")
        chosen |= found
    return _without(listing, [chosen.isdisjoint(places(entry)) for entry in listing.entries], "--splits leaves out")


def training_splits(listing: Listing, classes: Mapping[str, str]) -> Listing:
    """The listing less its test and validation splits, unless they have classes that the training split lacks.

    `classes` has the class of each tag's key.
    """
    splits = entry_splits(listing)
    kinds = list(map(split_kind, splits))
    if {VALIDATION, TEST}.isdisjoint(kinds):
        return listing
    held: dict[str, set[str]] = defaultdict(set)
    for entry, kind in zip(listing.entries, kinds, strict=True):
        if not entry.problem:
            held[kind or TRAIN].update(
                classes[tag] for tag in map(key, (*entry.tags, *entry.confirmed)) if tag in classes
            )
    if len(held) < 2:
        return listing
    lacking = (held[VALIDATION] | held[TEST]) - held[TRAIN]
    needed = next(
        more
        for more in ((), (VALIDATION,), (TEST,), (VALIDATION, TEST))
        if lacking <= set().union(*(held[kind] for kind in more))
    )
    if needed:
        note = (
            f"Also learning from the split {_named(splits, needed)}, because no training photo has "
            f"{some(sorted(lacking))}. Scores on its photos are therefore no fair test."
        )
        listing = replace(listing, notes=(*listing.notes, note))
    unused = {VALIDATION, TEST} - {*needed}
    cause = f"Holding out the split {_named(splits, unused)}, which `--splits all` would learn from too:"
    return _without(listing, [kind in unused for kind in kinds], cause)


def entry_splits(listing: Listing) -> list[str]:
    """The split of each entry that can be used: the one that its source gave it, or else a folder on its path."""
    places = _places(listing.entries)
    names = {name for entry in listing.entries for name in places(entry)}
    # A folder such as `blood test` is a split only beside one for training.
    splits = set(filter(split_kind if TRAIN in map(split_kind, names) else is_bare_split, names))

    def split(entry: Entry) -> str:
        named = (name for name in places(entry) if name in splits and name not in entry.tags)
        return "" if entry.problem else entry.split or next(named, "")

    return list(map(split, listing.entries))


def _named(splits: Iterable[str], kinds: Container[str]) -> str:
    return some(sorted(name for name in set(splits) if split_kind(name) in kinds))


def _places(entries: Sequence[Entry]) -> Callable[[Entry], Sequence[str]]:
    """Gives an entry's split, and its folders below the one that holds all the photos."""
    folders = {entry.path.rpartition(os.sep)[0] for entry in entries if entry.path}
    shared = len(os.path.commonprefix([folder.split(os.sep) for folder in folders]))  # noqa: RUF071, PTH206 (of parts)

    @cache
    def names(split: str, folder: str) -> list[str]:
        return [name for name in (split, *folder.split(os.sep)[shared:]) if name]  # noqa: PTH206

    return lambda entry: names(entry.split, entry.path.rpartition(os.sep)[0])


def _without(listing: Listing, unused: Sequence[bool], cause: str) -> Listing:
    entries = [
        entry._replace(problem=UNUSED) if out and not entry.problem else entry
        for entry, out in zip(listing.entries, unused, strict=True)
    ]
    kept = {entry.path for entry in entries if not entry.problem}
    if not (count := len({entry.path for entry in listing.entries if not entry.problem} - kept)):
        return replace(listing, entries=entries)
    # Where a photo is left out and a copy of it is not, the first such copy takes its place.
    heirs = {first: first for first in listing.originals.values() if first in kept}
    originals = {copy: heirs.setdefault(first, copy) for copy, first in listing.originals.items() if copy in kept}
    note = f"{cause} {count:,} photo{'s' * (count > 1)}."
    return replace(listing, entries=entries, originals=originals, notes=(*listing.notes, note))
