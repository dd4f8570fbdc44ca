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
    """A photo has the name of its XML file. `filename` comes second, since it often outlives a renaming."""
    by_folder: dict[Path, list[tuple[Entry, str]]] = defaultdict(list)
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
            by_folder[file.parent].append((entry, (note.findtext("filename") or "").strip()))
    for folder, notes in by_folder.items():
        anchor = folder / "annotations.xml"
        found = locate([entry for entry, _ in notes], anchor, [folder.name])
        lost = [own._replace(name=name or own.name) for (own, name), e in zip(notes, found, strict=True) if e.problem]
        entries += [entry for entry in found if not entry.problem] + locate(lost, anchor, [folder.name])
    entries = [entry._replace(name=_name(root, entry.path)) if entry.path else entry for entry in entries]
    return Listing("VOC", entries + (_unlisted(root, entries) if len(files) > 1 else []))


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


def _unlisted(root: Path, entries: Sequence[Entry]) -> list[Entry]:
    """The photos that have no annotation."""
    listed = {entry.path for entry in entries}
    return [
        Entry(_name(root, str(photo)), problem="it has no annotation file.")
        for photo in photos_and_masks(root)[0]
        if str(photo) not in listed
    ]
