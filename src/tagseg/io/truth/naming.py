"""The class that a mask's folder or name gives."""

import re
from collections.abc import Mapping, Sequence

from tagseg.io.masklike import masked_stem
from tagseg.io.truth.files import File
from tagseg.io.truth.masks import IGNORED_NAMES, label_key
from tagseg.types import BACKGROUND


def classes_by_key(labels: Sequence[str]) -> dict[str, str]:
    return {plain_key(name): name for name in labels if label_key(name) not in (BACKGROUND, *IGNORED_NAMES)}


def plain_key(name: str) -> str:
    return " ".join(re.findall(r"[^\s_.-]+", label_key(name)))


def class_folder(name: str, classes: Mapping[str, str]) -> tuple[int, str] | None:
    """The depth of the innermost folder that is named for a class, as `2. Cat masks` is, and that class."""
    for depth, folder in reversed(list(enumerate(name.split("/")[:-1]))):
        for spelling in (folder, masked_stem(folder), re.sub(r"^\d+\W+", "", masked_stem(folder))):
            if plain_key(spelling) in classes:
                return depth, classes[plain_key(spelling)]
    return None


def class_folders(names: Mapping[File, str], classes: Mapping[str, str]) -> dict[File, tuple[str, str]]:
    """For each mask in a class's folder, that folder and the class. The folders beside such ones are classes too."""
    paths = {file: f"{file.home.name}/{name}" for file, name in names.items()}
    found = {file: own for file, path in paths.items() if (own := class_folder(path, classes))}
    parents, folders = {tuple(paths[file].split("/")[:depth]) for file, (depth, _) in found.items() if depth}, {}
    for file, path in paths.items():
        parts = path.split("/")
        if file in found:
            folders[file] = parts[found[file][0]], found[file][1]
        elif beside := [parts[depth] for depth in range(len(parts) - 1) if tuple(parts[:depth]) in parents]:
            folders[file] = beside[-1], beside[-1]
    return folders


def class_ending(name: str, classes: Mapping[str, str]) -> tuple[str, str] | None:
    """`a` and the class for `a_cat` or `a_cat_mask`. A number is no class here."""
    stem = masked_stem(name.rpartition("/")[2])
    for gap in re.finditer(r"[\s_.-]+", stem):
        if (key := plain_key(stem[gap.end() :])) in classes and not key.isdigit():
            return masked_stem(stem[: gap.start()]), classes[key]
    return None
