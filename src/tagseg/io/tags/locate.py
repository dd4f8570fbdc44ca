"""From a photo's name as someone wrote it to the file."""

# pathlib takes several times as long as os.path, which matters at a million rows.
# ruff: noqa: PTH112, PTH113, PTH118, PTH120, PTH122, PTH208

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import Path

from tagseg.io.masklike import is_mask_folder
from tagseg.io.names import TAG_FOLDERS, is_container, split_kind
from tagseg.io.photos import PHOTO_SUFFIXES, walk_photos
from tagseg.io.tags.listing import Entry
from tagseg.io.tags.uploads import is_served, served_path, upload_key

_NUMBER = re.compile(r"0*(\d+)(\.0+)?")
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
Matches = list[tuple[int, str]]
"""Photos' paths, each after how likely its folder is."""


def is_photo_name(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in PHOTO_SUFFIXES


def locate(entries: Sequence[Entry], file: Path, hints: Iterable[str] = ()) -> list[Entry]:
    """The entries of `file`, each with its path or its problem.

    Names are absolute or relative to the file. Only if none is found that way are they sought in the folders below,
    so that a missing photo is never replaced by a namesake. Folders called by one of `hints` then settle a tie.
    """
    names = dict.fromkeys(entry.name for entry in entries if not entry.problem)
    beside = _Beside(str(file.parent))
    found = {name: beside.find(name) for name in names}
    root = file.parent.parent if file.parent.name.lower() in TAG_FOLDERS else file.parent
    if names and not any(found.values()):
        words = re.split(r"[_\-. ]", file.stem.casefold())
        found = _below(root, names, {*words, file.stem.casefold(), *map(_fold, hints)})
        if not any(found.values()):  # Paths from the data set's root, in a table that has a folder of its own.
            above = _Beside(str(file.parent.parent))
            found = {name: above.find(name) if "/" in name.replace("\\", "/") else [] for name in names}
    elif served := [name for name in names if not found[name] and is_served(name)]:
        found |= _below(root, served, set())

    def placed(entry: Entry) -> Entry:
        if len(paths := found[entry.name]) == 1:
            return Entry(entry.name, entry.tags, entry.absent, paths[0], "", entry.confirmed, entry.split)
        if paths:
            return entry._replace(problem=f"it could be {paths[0]} or {paths[1]}. Write its whole path.")
        if _ROUNDED.fullmatch(entry.name):
            return entry._replace(problem="a spreadsheet has rounded this id. Import the column as text.")
        return entry._replace(problem="the file is missing. Check its path.")

    return [entry if entry.problem else placed(entry) for entry in entries]


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name.casefold())


def _stem(name: str) -> str:
    return os.path.splitext(name)[0] if is_photo_name(name) else name


def _spellings(file: str) -> set[str]:
    """The names that a table may have for a file: its own, and that less its extension."""
    return {_fold(file), _fold(_stem(file))}


def _number(name: str) -> str:
    """For an id of digits, a key that outlives a spreadsheet's dropping zeros or adding `.0`. Otherwise ""."""
    return f"\0{found[1]}" if (found := _NUMBER.fullmatch(name)) else ""


def _numbered(file: str) -> str:
    """The same for a file's name that was made of such an id."""
    stem, suffix = os.path.splitext(file)
    return _number(stem) and _number(stem) + suffix


class _Beside:
    """Looks names up from one folder, in any letter case, either form of accents, and with or without extension."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.contents = cache(self._contents)

    def find(self, name: str) -> list[str]:
        for spelling in (name, name.replace("\\", "/")):
            path = os.path.join(self.folder, spelling)
            if os.path.isfile(path):
                return [self._tidy(path)]
        matches = self._matches(path)
        return sorted(self._tidy(match) for match in matches if os.path.isfile(match))

    def _matches(self, path: str) -> list[str]:
        wanted = []
        while path and not os.path.isdir(path) and path != os.path.dirname(path):
            path, name = os.path.split(path)
            wanted.append(_fold(name))
        paths = [path]
        for name in reversed(wanted):
            paths = [os.path.join(folder, match) for folder in paths for match in self._called(folder, name)]
        return paths

    def _called(self, folder: str, name: str) -> list[str]:
        contents = self.contents(folder)
        return contents.get(name) or contents.get(_number(name), [])

    @staticmethod
    def _contents(folder: str) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else ():
            for spelling in {*_spellings(name), _number(_stem(name))} - {""}:
                names[spelling].append(name)
        return names

    @staticmethod
    def _tidy(path: str) -> str:
        folder, name = os.path.split(path)
        # Only the file system knows where `..` leads from behind a link.
        return os.path.join(os.path.realpath(folder) if ".." in folder else os.path.normpath(folder), name)


def _below(root: Path, names: Collection[str], hints: set[str]) -> dict[str, list[str]]:
    """For each name, the photos below `root` whose paths end as it does."""
    ending: dict[str, Matches] = defaultdict(list)
    whole: dict[str, Matches] = defaultdict(list)
    uploads: dict[str, Matches] = defaultdict(list)
    served = set(filter(is_served, names))
    splits = set(map(split_kind, hints)) - {""}

    @cache
    def likely(*folders: str) -> int:
        hinted = 2 * bool(hints.intersection(folders)) + bool(splits.intersection(map(split_kind, folders)))
        return 2 * hinted + any(map(is_container, folders)) - 8 * any(map(is_mask_folder, folders[-1:]))

    for photo in walk_photos(root):
        *folders, file = map(_fold, photo.parts[len(root.parts) :])
        match = likely(*folders), str(photo)
        for last in _spellings(file) if served else ():
            uploads[upload_key(last)].append(match)
        for last in {*_spellings(file), _number(_stem(file)), _numbered(file)} - {""}:
            whole["/".join([*folders, last])].append(match)
            for start in range(len(folders) + 1):
                ending["/".join([*folders[start:], last])].append(match)

    def candidates(parts: list[str], served: bool) -> Matches:
        for start in range(len(parts)):
            # A bare file name is too weak a match for a path through other folders, unless a server made that path.
            index = ending if served or start == 0 or start < len(parts) - 1 else whole
            for last in filter(None, (parts[-1], _number(parts[-1]), _numbered(parts[-1]))):
                if matches := index.get("/".join([*parts[start:-1], last])):
                    return matches
        return uploads.get(upload_key(parts[-1]), []) if served else []

    found, claims = {}, defaultdict(set)
    for name in names:
        written = _fold(served_path(name) if name in served else name).replace("\\", "/")
        matches = candidates(written.split("/"), name in served)
        best = max(matches, default=(0, ""))[0]
        found[name] = [path for likely, path in matches if likely == best][:2]
        if len(found[name]) == 1:
            claims[found[name][0]].add(_number(written) or _stem(written))
    # Two different paths that lead to one file cannot both be right.
    return {name: [] if len(paths) == 1 and len(claims[paths[0]]) > 1 else paths for name, paths in found.items()}
