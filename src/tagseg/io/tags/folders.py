"""Class folders: `root/[wrapper/][split/]class/x.jpg`."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tagseg.io.names import TRAIN, is_bare_split, is_container, split_kind
from tagseg.io.tags.listing import Entry, Listing, key, some
from tagseg.io.tags.nothing import nothing_here
from tagseg.io.tags.reading import ALL, NONE, Reading, Unsure

Parts = tuple[str, ...]
Level = Mapping[str, set[Parts]]
"""The folders at one depth, each with the paths from it to photos. The empty path is for photos in itself."""
_NUMBERED = re.compile(r"(fold|batch|part|set|split)[ _-]?\d+", re.IGNORECASE)
_PART = re.compile(rf"{_NUMBERED.pattern}|(19|20)\d\d([\W_]?\d\d){{0,2}}", re.IGNORECASE)
_HELD_OUT = re.compile(r"(test(ing)?|val(idation)?|unlabell?ed)([ _-]?(set|data|images))?", re.IGNORECASE)
_UNTAGGED = re.compile(r"(^|/)(unknown|unlabell?ed|unsorted)(/|$)", re.IGNORECASE)


@dataclass
class Tree:
    """A root's folders, read one level after another until the classes are reached."""

    root: Path
    asked: Sequence[str]
    """The value of `--splits`."""
    paths: dict[Parts, Parts]
    """For each folder that holds photos, what is still unread of its path."""
    splits: dict[Parts, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    doubt: Unsure | None = None
    """It matters only if the folders turn out to be the tags."""

    def descend(self) -> bool:
        """Pass the top level if it is not that of the classes."""
        level: dict[str, set[Parts]] = defaultdict(set)
        for path in filter(None, self.paths.values()):
            level[path[0]].add(path[1:])
        if splits := self._splits(level):
            self._pass_splits(splits, level)
        elif self._wraps(level):
            self._pass(level)
        elif self.asked != NONE and (copies := _repeating(level)):
            self.notes.append(f"The folders in {some(sorted(copies))} are read as the classes of the same names.")
            self._pass(copies)
        else:
            return False
        return True

    def _pass(self, tops: Container[str]) -> None:
        self.paths = {folder: path[1:] if path and path[0] in tops else path for folder, path in self.paths.items()}

    def _splits(self, level: Level) -> set[str]:
        """`train` is a class among other classes, and a split among other splits or above class folders."""
        named = {top for top in level if split_kind(top)}
        if self.asked == NONE or not named:
            return set()
        others, inner = level.keys() - named, _inside(level, named)
        if len(set(map(split_kind, named))) > 1 and (inner or (not others and any(map(is_bare_split, named)))):
            return named
        if self.splits:
            return set()
        if inner and not others:
            return named if len(named) == 1 or _recurring(level) else set()
        if inner and (self.asked or inner & _inside(level, others)):
            return named
        if held := {top for top in named if others and _HELD_OUT.fullmatch(top)}:
            return held
        if len(inner) > 1 and all(map(is_bare_split, named)) and not _inside(level, others):
            self._ask(inner, sorted(named), level, NONE)
        return set()

    def _pass_splits(self, splits: set[str], level: Level) -> None:
        asked = set(map(key, self.asked))
        passed = splits | {top for top in level if key(top) in asked or self.asked == ALL}
        # An archive may unpack into `train/train`, and untagged photos are put into `test/unknown` for some loaders.
        only = {top: inner.pop() for top in splits if len(inner := _inside(level, [top])) == 1}
        doubled = {top for top, name in only.items() if name == top or _UNTAGGED.search(f"{top}/{name}")}
        # With no training split, the other folders are its classes.
        strays = any(split_kind(top) == TRAIN for top in splits) or len(set(map(split_kind, splits))) > 1
        for folder, path in self.paths.items():
            if path and path[0] in (passed if strays else splits):
                self.splits[folder], self.paths[folder] = path[0], path[1 + (path[0] in doubled) :]
            elif strays:
                self.paths[folder] = ()

    def _wraps(self, level: Level) -> bool:
        """Whether the level only groups the classes, as an archive's one folder and a folder for each product do."""
        if not level or any(() in paths for paths in level.values()):
            return False
        inner = _inside(level, level)
        if len(level) == 1:
            return len(inner) > 1 or any(len(path) > 1 for paths in level.values() for path in paths)
        if self.asked == NONE:
            return False
        split_next = all(map(split_kind, inner))
        recurring = _recurring(level)
        if (
            any(split_kind(path[0]) and len(path) > 1 for paths in level.values() for path in paths)
            or all(map(_NUMBERED.fullmatch, level))
            or nothing_here({key(name): [name] for name in recurring}, {key(name): name for name in recurring})
            or (not split_next and not {*map(key, self.asked)}.isdisjoint(map(key, level)))
            or (self.asked == ALL and recurring)
        ):
            if not self.asked:
                self.notes.append(
                    f"The folders {some(sorted(level))} only group the classes. --splits picks among them."
                )
            return True
        if recurring and not self.asked:
            training = sorted({split for split in self.splits.values() if split_kind(split) == TRAIN})
            self._ask(inner, sorted(level) if len(level) < 7 else ALL, level, training or NONE)
        elif not (split_next or self.asked):
            self.notes.append("The classes are the upper folders. For those inside, name the upper ones in --splits.")
        return False

    def _ask(self, lower: Iterable[str], splits: Sequence[str], upper: Iterable[str], otherwise: Sequence[str]) -> None:
        ways = (splits, lower), (otherwise, upper)
        self.doubt = Unsure(
            f"{self.root} has two levels of folders that could be the classes.",
            [(Reading(splits=option), f"for the classes {some(sorted(names))}") for option, names in ways],
        )

    def entry(self, photo: Path) -> Entry:
        """The photo with its class folder as its tag, or with a problem if it is in none."""
        parts = photo.parts[len(self.root.parts) :]
        name, folder = "/".join(parts), parts[:-1]
        if path := self.paths[folder]:
            return Entry(name, path[:1], path=str(photo), split=self.splits.get(folder, ""))
        where = "in no class folder" + " of a split" * bool(self.splits)
        return Entry(name, path=str(photo), problem=f"it is {where}. Move it into one.")


def folder_tree(root: Path, photos: Iterable[Path], splits: Sequence[str]) -> Tree:
    tree = Tree(root, splits, _without_containers({photo.parts[len(root.parts) : -1] for photo in photos}))
    while tree.descend():
        pass
    return tree


def read_folders(tree: Tree, entries: Sequence[Entry]) -> Listing:
    """The listing of the tree's entries, in which a photo that was copied into two folders is one photo."""
    if tree.doubt:
        raise tree.doubt
    groups = [[entry for entry in entries if not entry.problem]]
    for trait in (_size, _start, _digest):  # Each costs more than the last, and is needed for fewer files.
        groups = [alike for group in groups for alike in _alike(group, trait)]
    originals = {entry.path: first.path for first, *rest in groups for entry in rest if _place(entry) != _place(first)}
    return Listing("class folders", entries, originals=originals, notes=tree.notes)


def _inside(level: Level, tops: Iterable[str]) -> set[str]:
    return {path[0] for top in tops for path in level[top] if path}


def _recurring(level: Level) -> set[str]:
    """The names, other than those of splits and parts, that subfolders of several of the level's folders have."""
    counts = Counter(name for top in level for name in _inside(level, [top]))
    return {name for name, count in counts.items() if count > 1 and not (split_kind(name) or _PART.fullmatch(name))}


def _repeating(level: Level) -> set[str]:
    """The folders that only hold the classes beside them again, as when an archive includes a copy of itself."""
    inner = {top: _inside(level, [top]) for top, paths in level.items() if () not in paths}
    return {top for top, names in inner.items() if len(names) > 1 and names <= level.keys() - {top}}


def _without_containers(folders: set[Parts]) -> dict[Parts, Parts]:
    """Each folder's path less names such as `images`, which are classes only beside others, as `photos` is beside
    `drawings`."""
    varied = {folder[:-1] for folder in folders if folder and not is_container(folder[-1])}

    def path(folder: Parts) -> Parts:
        kept = tuple(name for name in folder[:-1] if not is_container(name))
        return kept + folder[-1:] if folder[:-1] in varied else kept

    return {folder: path(folder) for folder in folders}


def _alike(entries: Iterable[Entry], trait: Callable[[Path], Hashable]) -> list[list[Entry]]:
    """The groups of files that share the trait and lie in more than one place."""
    groups = defaultdict(list)
    for entry in entries:
        try:
            if value := trait(Path(entry.path)):
                groups[value].append(entry)
        except OSError:
            continue  # It is named when the photos are read.
    return [group for group in groups.values() if len(set(map(_place, group))) > 1]


def _place(entry: Entry) -> tuple[str, int]:
    """Its class and its depth."""
    return key(entry.tags[0]), entry.name.count("/")


def _size(path: Path) -> int:
    return path.stat().st_size


def _start(path: Path) -> int:
    with path.open("rb") as file:
        return hash(file.read(1 << 13))


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
