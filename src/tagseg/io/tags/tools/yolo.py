"""YOLO's labels, as Ultralytics and Darknet keep them: for each photo a text file, with a class's number a line."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from tagseg.errors import TagsegError
from tagseg.io.tags.files import head, open_text
from tagseg.io.tags.listing import Entry, Listing
from tagseg.io.tags.locate import locate
from tagseg.io.tags.reading import Reading, Unsure
from tagseg.io.tags.uploads import served_path, upload_key
from tagseg.parallel.progress import track

SETTINGS = (".yaml", ".yml")
NAME_LISTS = (".names", ".labels", "classes.txt", "labels.txt")
"""Endings of the files that name class k on line k."""
_LINE = re.compile(r"\s*(\d+)(?:\.0*)?(?:\s+[-+.\deE]+){4,}\s*")
_NAMED = re.compile(r"^names\s*:", re.MULTILINE)


def label_files(files: Sequence[Path], photos: Sequence[Path]) -> list[Path]:
    """The text files of those folders in which a sample has photos' names, and lines of labels."""
    folders: dict[Path, list[Path]] = {}
    for file in files:
        if file.suffix.lower() == ".txt" and not file.name.lower().endswith(NAME_LISTS):
            folders.setdefault(file.parent, []).append(file)
    names = {upload_key(photo.stem) for photo in photos} if folders else set()

    def starts(own: Sequence[Path]) -> list[str]:
        named = [file for file in own if upload_key(served_path(file.stem)) in names]
        return [head(file).strip().partition("\n")[0] for file in named[:: len(named) // 20 + 1]]

    samples = {folder: lines for folder, own in folders.items() if (lines := starts(own))}
    kept = [folder for folder, lines in samples.items() if any(map(_LINE.fullmatch, lines))]
    empty = [folder for folder, lines in samples.items() if not any(lines)]  # Its photos may have no objects.
    return [file for folder in (kept + empty if kept else ()) for file in folders[folder]]


def is_settings(path: Path) -> bool:
    return path.suffix.lower() in SETTINGS and bool(_NAMED.search(head(path)))


def data_folder(settings: Path) -> Path:
    """Its `path` often stems from another machine."""
    folder = settings.parent / str(_settings(settings).get("path", ""))
    return folder.resolve() if folder.is_dir() and folder != settings.parent else settings.parent


def read_yolo(
    root: Path, labels: Sequence[Path], photos: Sequence[Path], others: Sequence[Path], *, asked: bool
) -> Listing:
    """`others` are files that may name the classes. Among labelled photos, one with no file has no objects."""
    settings = next(map(_settings, filter(is_settings, others)), {})
    names = _names(settings, others)
    if not (names or asked):
        raise Unsure(
            f"{root} holds YOLO's labels, but no data.yaml or classes.txt that names their classes. Add one.",
            [(Reading(format="yolo"), "for numbered classes"), (Reading(format="folders"), "for the folders' names")],
        )
    unpaired = {_pairing(file): file for file in labels}
    paired = {photo: file for photo in photos if (file := unpaired.get(_pairing(photo)))}
    lost = sorted({*labels} - {*paired.values()})
    lost = [file for file in lost if _LINE.match(head(file)) or not head(file).strip()]  # Not lists of photos.
    found = locate([Entry(file.stem) for file in lost], root / "labels") if lost else []
    skipped = []
    for file, entry in zip(lost, found, strict=True):
        if entry.problem or paired.setdefault(Path(entry.path), file) != file:
            skipped.append(Entry(file.relative_to(root).as_posix(), problem="no photo has its name."))
    labelled, splits = {photo.parent for photo in paired}, _splits(root, settings)

    def entry_of(photo: Path) -> Entry:
        name = "/".join(photo.parts[len(root.parts) :])
        if photo.parent not in labelled:
            return Entry(name, path=str(photo), problem="no photo in its folder has a file of labels.")
        try:
            tags = _tags(paired[photo], names) if photo in paired else ()
        except TagsegError as error:
            return Entry(name, path=str(photo), problem=str(error))
        split = splits.get(name) or splits.get(name.rpartition("/")[0], "")
        return Entry(name, tags, path=str(photo), split=split)

    return Listing("YOLO", [*map(entry_of, track(photos, "Reading labels", len(photos))), *skipped])


def _pairing(file: Path) -> tuple[str, ...]:
    """What `images/val/a.jpg` shares with `labels/val/a.txt`."""
    folders = (name for name in file.parts[:-1] if name.lower() not in ("images", "labels"))
    return *folders, file.stem


def _settings(path: Path) -> dict[str, Any]:
    try:
        with open_text(path) as file:
            content = yaml.load(file, yaml.BaseLoader)  # It builds only text, so that `no` and `001` stay names.
    except (yaml.YAMLError, RecursionError) as error:
        raise TagsegError(f"{path} is not valid YAML: {' '.join(str(error).split())}. Fix it.") from None
    return content if isinstance(content, dict) else {}


def _names(settings: Mapping[str, Any], others: Sequence[Path]) -> dict[str, str]:
    """By number."""
    names = settings.get("names")
    lists = [file for file in others if file.name.lower().endswith(NAME_LISTS)]
    if not isinstance(names, list | dict) and lists:
        with open_text(lists[0]) as file:
            names = file.read().strip().splitlines()
    pairs = names.items() if isinstance(names, dict) else enumerate(names) if isinstance(names, list) else ()
    return {str(number): str(name) for number, name in pairs}


def _splits(root: Path, settings: Mapping[str, Any]) -> dict[str, str]:
    """The split of each folder or photo that the settings list, by its path below `root`."""
    splits: dict[str, str] = {}
    for split in ("test", "val", "train"):  # What is listed under two is for training.
        listed = settings.get(split, [])
        for place in map(str, listed if isinstance(listed, list) else [listed]):
            places = [place]
            if place.endswith(".txt") and (root / place).is_file():
                with open_text(root / place) as file:
                    places = [line.strip().removeprefix(f"{root}{os.sep}") for line in file]
            splits |= dict.fromkeys((re.sub(r"^[./]+|/$", "", name.replace("\\", "/")) for name in places), split)
    return splits


def _tags(file: Path, names: Mapping[str, str]) -> list[str]:
    tags = []
    with open_text(file) as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            if not (found := _LINE.fullmatch(line)):
                raise TagsegError(f"{file}, line {number}, is not a class's number and an outline. Fix it.")
            if names and found[1] not in names:
                raise TagsegError(f"{file} has the class {found[1]}, which has no name. Add it to the names.")
            tags.append(names.get(found[1], f"class_{found[1]}"))
    return tags
