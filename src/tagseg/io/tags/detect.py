"""Telling which format a file or a folder is in."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from tagseg.errors import TagsegError
from tagseg.io.names import TAG_FOLDERS, split_kind
from tagseg.io.output import MANIFEST
from tagseg.io.photos import SYSTEM_FOLDERS
from tagseg.io.tags.files import head
from tagseg.io.tags.folders import folder_tree, read_folders
from tagseg.io.tags.keywords import keywords_or_folders, read_keywords
from tagseg.io.tags.listing import Listing
from tagseg.io.tags.one_file import TABLES, read_file
from tagseg.io.tags.parts import TAG_FILE, Source, add_up
from tagseg.io.tags.reading import Reading
from tagseg.io.tags.splits import only_splits
from tagseg.io.tags.tools import yolo
from tagseg.io.tags.tools.cvat import is_cvat
from tagseg.io.tags.tools.flickr import is_flickr, read_flickr
from tagseg.io.tags.tools.roboflow import with_augmented_copies
from tagseg.io.tags.tools.voc import is_voc, read_voc
from tagseg.io.tags.true_masks import photos_and_masks

DEPTH = 5
"""How many folders down annotation files are sought."""
_EXPORTS = {
    "coco": re.compile(r'"(images|categories|annotations)"\s*:\s*\['),
    "label-studio": re.compile(r'"(annotations|completions)"\s*:\s*\[|"annotation_id"'),
}
_NO_TAGS = re.compile(r"^~\$|submission", re.IGNORECASE)
"""An open workbook's lock, and a competition's sample of answers."""


def read_listing(source: Path, reading: Reading) -> Listing:
    """Read a file or a folder in any of the formats."""
    path = source.resolve() if ".." in source.parts and source.is_dir() else source.absolute()
    try:
        if not path.exists():
            raise TagsegError(f"{source} does not exist. Name a table of tags, or a folder of tagged photos.")
        if not (path.is_dir() or path.is_file()):
            raise TagsegError(f"{source} is not a regular file. Save the table beside its photos, and name that file.")
        if path.is_dir():
            listing = _read_folder(path, reading)
        elif yolo.is_settings(path):
            listing = _read_folder(yolo.data_folder(path), replace(reading, format="yolo"), [path])
        else:
            listing = read_file(path, reading)
    except OSError as error:
        raise TagsegError(f"Cannot read {error.filename or source}: {error.strerror}.") from error
    listing.check_usable(source)
    return only_splits(with_augmented_copies(listing), reading.splits)


def _read_folder(root: Path, reading: Reading, first: Sequence[Path] = ()) -> Listing:
    """Tables come first, then the tools' exports, then keywords or the folders' names."""
    asked = reading.asked_format
    files = [] if asked in ("folders", "keywords") else [*first, *_text_files(root)]
    refusals: list[TagsegError] = []

    def read_all(own: Sequence[Path]) -> Listing | None:
        return add_up([_source(root, file, reading) for file in own], refusals)

    tables = [file for file in files if file.suffix.lower() in TABLES and asked in (None, "table")]
    beside = [file for file in tables if file.parent == root]
    table = read_all(beside) or read_all([file for file in tables if file.parent != root and _is_placed(file)])
    if table and (asked or not table.guessed or any(TAG_FILE.search(f.stem) or _is_metadata(f) for f in tables)):
        return table
    if asked in (None, "flickr") and (records := list(filter(is_flickr, files))):
        return read_flickr(root, records)
    patterns = [pattern for name, pattern in _EXPORTS.items() if asked in (None, name)]
    exports = _by_first(files, ".json", lambda file: any(pattern.search(head(file)) for pattern in patterns))
    if listing := read_all(exports or (_by_first(files, ".xml", is_cvat) if asked in (None, "cvat") else [])):
        return listing
    if asked in (None, "voc") and (notes := _by_first(files, ".xml", is_voc)):
        return read_voc(root, notes)

    photos, masks = photos_and_masks(root)
    if asked in (None, "yolo") and (labels := yolo.label_files(files, photos)):
        listing = yolo.read_yolo(root, labels, photos, files, asked=bool(asked))
    elif asked in (None, "folders", "keywords"):
        listing = _read_photos(root, photos, reading)
    if listing:
        passed = [f"Passed over the {table.kind}. To read it, name the file itself."] if table else []
        passed += [f"Passed over a file. {refusal}" for refusal in refusals]
        if masks:
            shown = f"{len(masks):,}, such as {masks[0].relative_to(root).as_posix()}"
            passed.append(f"Pictures that are true masks, not photos: {shown}. To learn from them, see --masks.")
        return replace(listing, notes=[*listing.notes, *passed])
    if table:
        return table
    if refusals:
        raise refusals[0]
    if asked in (None, "table") and (others := [f for f in files if f.parent == root and f.suffix.lower() == ".json"]):
        return read_file(others[0], reading)
    found = f"{len(photos)} photos but no tags" + f" in the format {asked}" * bool(asked) if photos else "no photos"
    raise TagsegError(
        f"{root} holds {found}. Put each class's photos in a folder of its own, "
        "or name a table with the columns `file` and `tags`."
    )


def _read_photos(root: Path, photos: Sequence[Path], reading: Reading) -> Listing | None:
    """The tags that the photos carry, or that their folders give them."""
    tree = folder_tree(root, photos, reading.splits)
    entries = list(map(tree.entry, photos))
    keywords, notes = (reading.format == "keywords", []) if reading.format else keywords_or_folders(root, entries)
    if not (entries and (keywords or any(entry.tags for entry in entries))):
        return None
    listing = read_keywords(entries) if keywords else read_folders(tree, entries)
    return replace(listing, notes=[*listing.notes, *notes])


def _source(root: Path, file: Path, reading: Reading) -> Source:
    *folders, _ = file.relative_to(root).parts
    return Source(str(file), tuple(folders), file.stem, partial(read_file, file, reading))


def _is_metadata(file: Path) -> bool:
    return file.stem.lower() in ("metadata", "_classes")


def _is_placed(file: Path) -> bool:
    """Whether a table below the root lies, or is named, as tables of tags are."""
    among_tags = file.parent.name.lower() in TAG_FOLDERS or split_kind(file.parent.name)
    return bool(among_tags or _is_metadata(file) or TAG_FILE.search(file.stem) or split_kind(file.stem))


def _by_first(files: Sequence[Path], suffix: str, test: Callable[[Path], bool]) -> list[Path]:
    """The files of this suffix that pass the test. A folder that is full of them is judged by its first few."""
    folders = defaultdict(list)
    for file in files:
        if file.suffix.lower() == suffix:
            folders[file.parent].append(file)
    return [
        file
        for own in folders.values()
        for file in (filter(test, own) if len(own) <= 20 else own * any(map(test, own[:20])))
    ]


def _text_files(root: Path) -> list[Path]:
    """The files below `root` that may hold tags, sorted."""
    files = []
    endings = (*TABLES, ".json", ".xml", ".txt", *yolo.SETTINGS, *yolo.NAME_LISTS)
    for here, folders, names in os.walk(root, followlinks=True):
        folder = Path(here)
        deep = len(folder.parts) - len(root.parts) >= DEPTH
        folders[:] = [] if deep else sorted(name for name in folders if name[0] != "." and name not in SYSTEM_FOLDERS)
        if MANIFEST in names and folder != root:
            folders.clear()
            continue
        wanted = (name for name in names if name.lower().endswith(endings) and not _NO_TAGS.search(name))
        files += [folder / name for name in sorted(wanted) if name[0] != "." and (folder / name).is_file()]
    return files
