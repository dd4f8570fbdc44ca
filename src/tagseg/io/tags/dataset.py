"""From a listing to a `Dataset`: choosing the classes, and one row for each photo."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from tagseg.errors import TagsegError
from tagseg.io.names import split_kind
from tagseg.io.tags.classes_file import read_classes
from tagseg.io.tags.listing import Listing, clean, key, some
from tagseg.io.tags.reading import ALL, NONE, Reading
from tagseg.io.tags.splits import UNUSED, training_splits
from tagseg.io.tags.vocabulary import nothing_tags, unfit_tags
from tagseg.types import BACKGROUND, CONFIRMED, DENIED, Dataset, Photo

log = logging.getLogger("tagseg")

MAX_CLASSES = 2000
_NOTHING = -1
"""The column of a tag that means "nothing here"."""


@dataclass(frozen=True)
class Written:
    """What a data set was made from."""

    listing: Listing
    folder: Path
    """What the entries' names are relative to."""
    meanings: Mapping[str, str]
    """For the key of each tag that was not left out, its class or `BACKGROUND`."""
    reading: Reading = field(default_factory=Reading)


def to_dataset(
    listing: Listing,
    source: Path,
    *,
    classes: Path | None = None,
    known: tuple[str, ...] | None = None,
    reading: Reading,
    background: bool = True,
    learning: bool = True,
) -> Dataset:
    """With `known`, every copy of a photo keeps its row, since any of them may be asked about."""
    spellings = listing.spellings
    synonyms = read_classes(classes, {*spellings, *map(key, known or ())}) if classes else {}
    nothing = {BACKGROUND, *(nothing_tags(listing) if background else ())}
    reasons: Mapping[str, str] = {}
    if known is not None:
        names, otherwise = known, "not one of the model's classes"
    elif classes:
        names, otherwise = tuple(name for name in synonyms if key(name) != BACKGROUND), "not in the classes file"
        if not names:
            raise TagsegError(f"The classes file {classes} names no class. Put each class on a line of its own.")
    else:
        reasons, otherwise = unfit_tags(listing), ""
        names = tuple(spellings[tag] for tag in sorted(spellings.keys() - reasons.keys() - nothing))
    if len(names) > MAX_CLASSES:
        raise TagsegError(
            f"{classes or source} has {len(names):,} classes, and the limit is {MAX_CLASSES:,}. List those that you "
            "need in a classes file: `tagseg inspect TAGS --write-classes FILE` drafts one."
        )

    columns = dict.fromkeys(nothing, _NOTHING) | {key(name): column for column, name in enumerate(names)}
    columns |= {key(tag): columns[key(name)] for name, own in synonyms.items() if key(name) in columns for tag in own}
    meanings = {tag: BACKGROUND if column == _NOTHING else names[column] for tag, column in columns.items()}
    left_out = {
        spellings[tag]: reasons.get(tag, otherwise)
        for tag in sorted(spellings, key=lambda tag: (-len(listing.photos_with.get(tag, ())), tag))
        if tag not in columns
    }
    empty = sorted(spellings[tag] for tag in listing.photos_with if columns.get(tag) == _NOTHING)
    _warn_of_unknown(listing, source, columns)
    if learning and reading.splits not in (ALL, NONE) and not any(map(split_kind, reading.splits)):
        learned = {tag: name for tag, name in meanings.items() if columns[tag] != _NOTHING}
        listing = training_splits(listing, learned)
    dataset = _rows(listing, names, columns, left_out, with_copies=known is not None)
    if dataset.tags.max(initial=0) <= 0:
        causes = [*(f'{tag!r} means "nothing here"' for tag in empty), *(f"{t!r} is {w}" for t, w in left_out.items())]
        shown = "; ".join(causes[:3])
        if known is None:
            fix = "Name the classes in a classes file, as the tags spell them." if causes else "Tag some photos."
            raise TagsegError(f"No photo in {source} has a tag to learn{': ' * bool(shown)}{shown}. {fix}")
        if left_out:
            log.warning("No tag in %s names a class: %s. Pass the fit's --classes, if it had any.", source, shown)
    notes = list(listing.notes)
    if empty:
        override = "" if classes or known else " To learn one as a class, name it in a classes file."
        notes.append(f'Read as "nothing here", which is background: {some(empty)}.{override}')
    folder = source.absolute() if source.is_dir() else source.absolute().parent
    # The copy of the listing is without its cached indexes.
    written = Written(replace(listing), folder, meanings, reading)
    return replace(dataset, format=listing.kind, notes=notes, written=written)


def _warn_of_unknown(listing: Listing, source: Path, columns: Mapping[str, int]) -> None:
    """A misspelt decision would otherwise be lost without a word."""
    decided = {tag for entry in listing.entries for tag in (*entry.absent, *entry.confirmed) if key(tag)}
    if unknown := sorted(
        clean(tag) for tag in decided if key(tag) not in columns and key(tag) not in listing.spellings
    ):
        log.warning("%s confirms or denies what is no photo's tag, so check the spelling: %s.", source, some(unknown))


def _rows(
    listing: Listing, names: tuple[str, ...], columns: Mapping[str, int], left_out: dict[str, str], *, with_copies: bool
) -> Dataset:
    rows: dict[str, int] = {}
    photos: list[Photo] = []
    skipped: dict[str, str] = {}
    used = []
    for entry in listing.entries:
        original = listing.originals.get(entry.path, entry.path)
        if entry.problem:
            skipped |= {} if entry.problem == UNUSED else {entry.name: entry.problem}
            continue
        used.append((entry, original))
        if original != entry.path and not with_copies:
            skipped[entry.name] = f"a copy of {original}, which has its tags."
        elif rows.setdefault(entry.path, len(photos)) == len(photos):
            photos.append(Photo(entry.name, Path(entry.path)))

    tags = np.zeros((len(photos), len(names)), np.int8)
    nothing = set()
    denied = {(rows[original], key(tag)) for entry, original in used for tag in entry.absent}
    for row, tag in denied:
        if (column := columns.get(tag, _NOTHING)) != _NOTHING:
            tags[row, column] = DENIED
    for entry, original in used:
        row = rows[original]
        for tag in map(key, entry.tags):
            if (given := columns.get(tag)) == _NOTHING:
                nothing.add(row)
            elif given is not None and (row, tag) not in denied:  # A cat that is no `kitten` is still a cat.
                tags[row, given] = max(tags[row, given], 1)
        for tag in entry.confirmed:
            if (column := columns.get(key(tag), _NOTHING)) != _NOTHING:
                if (row, key(tag)) in denied:
                    raise TagsegError(f"{entry.name} has {tag!r} under both `not` and `confirmed`. Delete one of them.")
                tags[row, column] = CONFIRMED
    for row in nothing:
        if tags[row].max(initial=0) <= 0:  # A class that was given outweighs it.
            tags[row] = DENIED
    for copy, original in listing.originals.items() if with_copies else ():
        tags[rows[copy]] = tags[rows[original]]
    for photo in photos if skipped else ():
        skipped.pop(photo.name, None)  # Another mention of it could be used.
    return Dataset(photos, names, tags, left_out, skipped)
