"""PASCAL VOC: an XML file for each photo, with an `object` for each thing in it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from tagseg.errors import TagsegError
from tagseg.io.tags.files import head, open_text, read_xml
from tagseg.io.tags.listing import Entry, Listing
from tagseg.io.tags.locate import locate
from tagseg.io.tags.true_masks import photos_and_masks
from tagseg.parallel.progress import track


def is_voc(path: Path) -> bool:
    return bool(re.search(r"<annotation[\s>]", head(path)))


def read_voc(root: Path, files: Sequence[Path]) -> Listing:
    """A photo has the name of its XML file. `filename` comes second, since it often outlives a renaming.

    It is sought below the nearest folder round that file that holds any photos.
    """
    photos = photos_and_masks(root)[0] if len(files) > 1 else []
    holders = {holder for folder in {photo.parent for photo in photos} for holder in (folder, *folder.parents)}
    homes = {own: next((f for f in (own, *own.parents) if f in holders), own) for own in {f.parent for f in files}}
    by_home: dict[Path, list[tuple[Entry, Sequence[str]]]] = defaultdict(list)
    entries, splits = [], cache(_splits)
    for file in track(files, "Reading annotations", len(files)):
        try:
            note = read_xml(file)
        except TagsegError as error:
            if len(files) == 1:
                raise
            entries.append(Entry(file.name, problem=str(error)))
            continue
        if note.tag == "annotation":
            tags = tuple(name.text or "" for name in note.iterfind("object/name"))
            entry = Entry(file.stem, tags, split=splits(file.parent.parent).get(file.stem, ""))
            names = [f"{file.parent.name}/{file.stem}"] * (len(homes) > 1)  # As in `Annotations/cat` and `images/cat`.
            names += [file.stem, (note.findtext("filename") or "").strip() or file.stem]
            by_home[homes[file.parent]].append((entry, names))
    for home, notes in by_home.items():
        entries += _located(notes, home / "annotations.xml")
    entries = [entry._replace(name=_name(root, entry.path)) if entry.path else entry for entry in entries]
    listed = {entry.path for entry in entries}
    unlisted = (_name(root, str(photo)) for photo in photos if str(photo) not in listed)
    return Listing("VOC", entries + [Entry(name, problem="it has no annotation file.") for name in unlisted])


def _located(notes: Sequence[tuple[Entry, Sequence[str]]], anchor: Path) -> list[Entry]:
    """Each entry under the first of its names that finds a photo."""
    found = locate([entry._replace(name=names[0]) for entry, names in notes], anchor)
    pairs = list(zip(notes, found, strict=True))
    again = [(entry, names[1:]) for (entry, names), result in pairs if result.problem and names[1:]]
    done = [result for (_, names), result in pairs if not (result.problem and names[1:])]
    return done + (_located(again, anchor) if again else [])


def _splits(home: Path) -> dict[str, str]:
    """The split of each photo that `ImageSets/Main` lists."""
    splits: dict[str, str] = {}
    for split in ("test", "trainval", "val", "train"):
        if (path := home / "ImageSets" / "Main" / f"{split}.txt").is_file():
            with open_text(path) as lines:
                splits |= dict.fromkeys(map(str.strip, lines), split)
    return splits


def _name(root: Path, path: str) -> str:
    return Path(path).relative_to(root).as_posix() if Path(path).is_relative_to(root) else Path(path).name
