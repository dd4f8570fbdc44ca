"""Class folders: `root/[split/]class/x.jpg`."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path

from tagseg.io.tags.listing import Entry, Listing, key
from tagseg.io.tags.locate import PHOTO_FOLDERS, TAG_FOLDERS

_SPLIT = re.compile(
    r"(\w+_)?(train(ing|val)?|val(id|idation)?|test(ing)?|dev|eval|holdout|pred|unlabell?ed)([ _-]?(set|data|\d+))?"
)
_MASKS = TAG_FOLDERS | {"masks", "mask", "gt", "ground_truth"}
Parts = tuple[str, ...]


def is_split(name: str) -> bool:
    return bool(_SPLIT.fullmatch(name.lower()))


def folder_entries(root: Path, photos: Sequence[Path]) -> list[Entry]:
    """Each photo with its class folder as its tag, or with a problem if it is in none."""
    parts = [photo.parts[len(root.parts) :] for photo in photos]
    classes = _classes({own[:-1] for own in parts})
    return [
        Entry("/".join(own), (name,), path=str(photo))
        if (name := classes[own[:-1]])
        else Entry("/".join(own), path=str(photo), problem="it is in no class folder. Move it into one.")
        for photo, own in zip(photos, parts, strict=True)
    ]


def read_folders(entries: Sequence[Entry]) -> Listing:
    """The listing of `folder_entries`, in which a photo that was copied into two folders is one photo."""
    groups = [[entry for entry in entries if not entry.problem]]
    for trait in (_size, _start, _digest):  # Each costs more than the last, and is needed for fewer files.
        groups = [alike for group in groups for alike in _alike(group, trait)]
    originals = {
        entry.path: group[0].path for group in groups for entry in group if key(entry.tags[0]) != key(group[0].tags[0])
    }
    return Listing("class folders", entries, originals=originals)


def _classes(folders: set[Parts]) -> dict[Parts, str]:
    """The class of each folder that holds photos: the first name below any wrapper and any split."""
    paths = _without_containers(folders)
    # An archive often unpacks into one folder that holds everything.
    while len(inner := set(paths.values()) - {()}) > 1 and len({path[0] for path in inner}) == 1 < min(map(len, inner)):
        paths = {folder: path[1:] for folder, path in paths.items()}
    tops = {path[0] for path in paths.values() if path}
    splits = set(filter(is_split, tops))
    nested = any(len(path) > 1 and path[0] in splits for path in paths.values())
    # `train` is a class among other classes, and a split among other splits or above class folders.
    if (splits == tops and (nested or len(splits) > 1)) or (nested and len(splits) > 1):
        return {folder: _below_split(path) if path and path[0] in splits else "" for folder, path in paths.items()}
    return {folder: path[0] if path else "" for folder, path in paths.items()}


def _without_containers(folders: set[Parts]) -> dict[Parts, Parts]:
    """Each folder's path less names such as `images`, which are classes only beside others, as `photos` is beside
    `drawings`. A `masks` folder beside `images` has no path."""
    containers = {folder[:-1] for folder in folders if folder and folder[-1].lower() in PHOTO_FOLDERS}
    masks = {folder for folder in folders if folder and folder[:-1] in containers and folder[-1].lower() in _MASKS}
    varied = {folder[:-1] for folder in folders - masks if folder and folder[-1].lower() not in PHOTO_FOLDERS}

    def path(folder: Parts) -> Parts:
        kept = tuple(name for name in folder[:-1] if name.lower() not in PHOTO_FOLDERS)
        return kept + folder[-1:] if folder[:-1] in varied else kept

    return {folder: () if folder in masks else path(folder) for folder in folders}


def _below_split(path: Parts) -> str:
    doubled = len(path) > 2 and path[1] == path[0]  # As in `train/train/cat`, again from an archive.
    return "".join(path[1 + doubled :][:1])


def _alike(entries: Iterable[Entry], trait: Callable[[Path], Hashable]) -> list[list[Entry]]:
    """The groups of files that share the trait and lie in more than one class."""
    groups = defaultdict(list)
    for entry in entries:
        try:
            if value := trait(Path(entry.path)):
                groups[value].append(entry)
        except OSError:
            continue  # It is named when the photos are read.
    return [group for group in groups.values() if len({entry.tags for entry in group}) > 1]


def _size(path: Path) -> int:
    return path.stat().st_size


def _start(path: Path) -> int:
    with path.open("rb") as file:
        return hash(file.read(1 << 13))


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
