"""From a photo's name as someone wrote it to the file."""

# pathlib takes several times as long as os.path, which matters at a million rows.
# ruff: noqa: PTH112, PTH113, PTH118, PTH120, PTH122, PTH208

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from tagseg.io.photos import PHOTO_SUFFIXES, walk_photos
from tagseg.io.tags.listing import Entry

PHOTO_FOLDERS = frozenset({"images", "imgs", "img", "photos", "pictures", "jpegimages", "data"})
TAG_FOLDERS = frozenset({"annotations", "annotation", "labels", "tags", "meta", "metadata"})
_SERVED = re.compile(r"[a-z][a-z0-9]+://|/data/(upload|local-files)/")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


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
    if names and not any(found.values()):
        root = file.parent.parent if file.parent.name.lower() in TAG_FOLDERS else file.parent
        words = re.split(r"[_\-. ]", file.stem.casefold())
        found = _below(root, names, {*words, file.stem.casefold(), *map(_fold, hints)})

    def placed(entry: Entry) -> Entry:
        if len(paths := found[entry.name]) == 1:
            return Entry(entry.name, entry.tags, entry.absent, paths[0], "", entry.confirmed)
        if paths:
            return entry._replace(problem=f"it could be {paths[0]} or {paths[1]}. Write its whole path.")
        return entry._replace(problem="the file is missing. Check its path.")

    return [entry if entry.problem else placed(entry) for entry in entries]


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name.casefold())


def _stem(name: str) -> str:
    return os.path.splitext(name)[0] if is_photo_name(name) else name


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
            paths = [os.path.join(folder, match) for folder in paths for match in self.contents(folder).get(name, ())]
        return paths

    @staticmethod
    def _contents(folder: str) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else ():
            for spelling in {name, _stem(name)}:
                names[_fold(spelling)].append(name)
        return names

    @staticmethod
    def _tidy(path: str) -> str:
        folder, name = os.path.split(path)
        # Only the file system knows where `..` leads from behind a link.
        return os.path.join(os.path.realpath(folder) if ".." in folder else os.path.normpath(folder), name)


def _below(root: Path, names: Iterable[str], hints: set[str]) -> dict[str, list[str]]:
    """For each name, the photos below `root` whose paths end as it does."""
    ending: dict[str, list[tuple[int, str]]] = defaultdict(list)
    whole: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for photo in walk_photos(root):
        *folders, file = map(_fold, photo.parts[len(root.parts) :])
        likely = 2 * bool(hints.intersection(folders)) + bool(PHOTO_FOLDERS.intersection(folders))
        for last in (file, _stem(file)):
            whole["/".join([*folders, last])].append((likely, str(photo)))
            for start in range(len(folders) + 1):
                ending["/".join([*folders[start:], last])].append((likely, str(photo)))

    def candidates(parts: list[str], served: bool) -> list[tuple[int, str]]:
        for start in range(len(parts)):
            # A bare file name is too weak a match for a path through other folders, unless a server made that path.
            index = ending if served or start == 0 or start < len(parts) - 1 else whole
            if matches := index.get("/".join(parts[start:])):
                return matches
        return ending.get(_UPLOAD_PREFIX.sub("", parts[-1]), []) if served else []

    found, claims = {}, defaultdict(set)
    for name in names:
        served = bool(_SERVED.match(name))
        written = _fold(unquote(name.split("?d=")[-1].partition("?")[0]) if served else name).replace("\\", "/")
        matches = candidates(written.split("/"), served)
        best = max(matches, default=(0, ""))[0]
        found[name] = [path for likely, path in matches if likely == best][:2]
        if len(found[name]) == 1:
            claims[found[name][0]].add(_stem(written))
    # Two different paths that lead to one file cannot both be right.
    return {name: [] if len(paths) == 1 and len(claims[paths[0]]) > 1 else paths for name, paths in found.items()}
