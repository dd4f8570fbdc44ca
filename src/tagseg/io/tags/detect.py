"""Telling which format a file or a folder is in."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from tagseg.errors import TagsegError
from tagseg.io.output import MANIFEST
from tagseg.io.photos import SYSTEM_FOLDERS, walk_photos
from tagseg.io.tags import roboflow
from tagseg.io.tags.coco import read_coco, without_shapes
from tagseg.io.tags.columns import NotATagTable
from tagseg.io.tags.cvat import is_cvat, read_cvat
from tagseg.io.tags.files import head, read_json, read_xml
from tagseg.io.tags.flickr import is_flickr, read_flickr
from tagseg.io.tags.folders import folder_entries, is_split, read_folders
from tagseg.io.tags.imagefolder import read_json_lines, read_records
from tagseg.io.tags.keywords import has_keywords, read_keywords
from tagseg.io.tags.label_studio import is_label_studio, read_label_studio
from tagseg.io.tags.listing import Listing, joined
from tagseg.io.tags.locate import TAG_FOLDERS, is_photo_name
from tagseg.io.tags.voc import is_voc, read_voc

log = logging.getLogger("tagseg")

DEPTH = 4
"""How many folders down annotation files are sought."""
TABLES = (".csv", ".tsv", ".jsonl", ".ndjson")
_OTHER_FILES = dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers", ".parquet"), 'Save it as CSV ("CSV UTF-8").')
_OTHER_FILES |= dict.fromkeys((".zip", ".tar", ".gz", ".tgz", ".7z"), "Unpack it, and name the folder.")
_TAG_FILE = re.compile(r"tag|label|annotation|train|keyword", re.IGNORECASE)
_EXPORT = re.compile(r'"(images|categories|annotations|completions)"\s*:\s*\[|"annotation_id"')


def read_listing(source: Path) -> Listing:
    """Read a file or a folder in any of the formats."""
    path = source.resolve() if ".." in source.parts and source.is_dir() else source.absolute()
    try:
        if not path.exists():
            raise TagsegError(f"{source} does not exist. Name a table of tags, or a folder of tagged photos.")
        if not (path.is_dir() or path.is_file()):
            raise TagsegError(f"{source} is not a regular file. Save the table beside its photos, and name that file.")
        listing = _read_folder(path) if path.is_dir() else _read_file(path)
    except OSError as error:
        raise TagsegError(f"Cannot read {error.filename or source}: {error.strerror}.") from error
    listing.check_usable(source)
    return roboflow.with_augmented_copies(listing)


def _read_file(path: Path) -> Listing:
    suffix = path.suffix.lower()
    if suffix in _OTHER_FILES:
        raise TagsegError(f"{path} is a {suffix} file, which tagseg does not read. {_OTHER_FILES[suffix]}")
    if is_photo_name(path.name) or suffix == ".xmp":
        raise TagsegError(f"{path} is about one photo. Name the folder that holds all of them.")
    if is_flickr(path):
        return read_flickr(path.parent, [path])
    if suffix == ".json":
        return _read_json(path)
    if suffix == ".xml":
        if is_cvat(path):
            return read_cvat(path)
        if is_voc(path):
            return read_voc(path.parent, [path])
        raise TagsegError(f"{path} starts with <{read_xml(path).tag}>. Name an export in VOC's or CVAT's format.")
    if suffix in (".jsonl", ".ndjson"):
        return read_json_lines(path)
    return roboflow.read_any_table(path)


def _read_json(path: Path) -> Listing:
    content = read_json(path, without_shapes)
    if isinstance(content, dict) and "images" in content:
        if "categories" not in content:
            raise NotATagTable(f"{path} has no `categories`. Name a COCO file of instances, not of captions.")
        return read_coco(path, content)
    if is_label_studio(content):
        return read_label_studio(path, content)
    if isinstance(content, dict) and content and all(map(is_photo_name, content)):
        content = [{"file": name, "tags": tags} for name, tags in content.items()]
    if not isinstance(content, list):
        raise NotATagTable(f"{path} is not COCO, Label Studio or a list of photos with tags. Export it as one of them.")
    return read_records(path, enumerate(content, 1))


def _read_folder(root: Path) -> Listing:
    """Files of tags come first; then keywords, if the photos have them; then the folders' names."""
    files = _text_files(root)
    refusals: list[TagsegError] = []
    tables = [file for file in files if file.suffix.lower() in TABLES]
    beside = [file for file in tables if file.parent == root]
    below = [file for file in tables if _is_metadata(file) or is_split(file.parent.name) or _among_tags(file)]
    table = _read_all(root, beside, refusals) or _read_all(root, sorted({*below} - {*beside}), refusals)
    if table and (not table.guessed or any(_TAG_FILE.search(file.stem) or _is_metadata(file) for file in tables)):
        return table
    if records := list(filter(is_flickr, files)):
        return read_flickr(root, records)
    exports = _by_first(files, ".json", lambda file: bool(_EXPORT.search(head(file))))
    if listing := _read_all(root, exports or _by_first(files, ".xml", is_cvat), refusals):
        return listing
    if notes := _by_first(files, ".xml", is_voc):
        return read_voc(root, notes)

    photos = folder_entries(root, list(walk_photos(root)))
    keywords = has_keywords(photos)
    if keywords or any(photo.tags for photo in photos):
        if table:
            log.warning("Passed over the %s in %s. To read it, name the file itself.", table.kind, root)
        for refusal in refusals:
            log.warning("Passed over a file. %s", refusal)
        return read_keywords(photos) if keywords else read_folders(photos)
    if table:
        return table
    if refusals:
        raise refusals[0]
    if others := [file for file in files if file.parent == root and file.suffix.lower() in (".json", ".xlsx")]:
        return _read_file(others[0])
    found = f"{len(photos)} photos but no tags" if photos else "no photos"
    raise TagsegError(
        f"{root} holds {found}. Put each class's photos in a folder of its own, "
        "or name a table with the columns `file` and `tags`."
    )


def _is_metadata(file: Path) -> bool:
    return file.stem.lower() in ("metadata", "_classes")


def _among_tags(file: Path) -> bool:
    return file.parent.name.lower() in TAG_FOLDERS or file.stem.lower() in ("tags", "labels")


def _read_all(root: Path, files: Sequence[Path], refusals: list[TagsegError]) -> Listing | None:
    """The files that hold tags, as one listing. Why each of the others does not is added to `refusals`."""
    parts = []
    for file in files:
        try:
            part = _read_file(file)
            part.check_usable(file)
            parts.append((file, part))
        except TagsegError as error:
            # A file that is called like tags is not passed over for being broken.
            if _TAG_FILE.search(file.stem) and not (isinstance(error, NotATagTable) and len(files) > 1):
                raise
            refusals.append(error)
    parts = [(file, part) for file, part in parts if not part.guessed] or parts
    # Files add up if they are splits: in folders of their own or named as splits, and with no photo in common.
    owners: dict[str, Path] = {}
    for file, part in parts if len(parts) > 1 else ():
        splits = all(is_split(other.stem) for other, _ in parts if other.parent == file.parent)
        for claim in [str(file if splits else file.parent), *(entry.path for entry in part.entries if entry.path)]:
            if (rival := owners.setdefault(claim, file)) != file:
                raise TagsegError(f"Both {rival} and {file} hold tags. Name the one to read.")
    return joined(parts[0][1].kind, root, parts) if parts else None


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
    for here, folders, names in os.walk(root, followlinks=True):
        folder = Path(here)
        deep = len(folder.parts) - len(root.parts) >= DEPTH
        folders[:] = [] if deep else sorted(name for name in folders if name[0] != "." and name not in SYSTEM_FOLDERS)
        if MANIFEST in names and folder != root:
            folders.clear()
            continue
        wanted = (name for name in names if name.lower().endswith((*TABLES, ".json", ".xml", ".xlsx")))
        files += [folder / name for name in sorted(wanted) if name[0] != "." and (folder / name).is_file()]
    return files
