"""Reading one file of tags, in whichever format it is."""

from dataclasses import replace
from pathlib import Path

from tagseg.errors import TagsegError
from tagseg.io.tags.files import read_json, read_xml
from tagseg.io.tags.listing import Listing, key, some
from tagseg.io.tags.locate import is_photo_name
from tagseg.io.tags.parts import joined
from tagseg.io.tags.reading import ALL, Reading, Unsure
from tagseg.io.tags.tables import workbook
from tagseg.io.tags.tables.columns import NotATagTable
from tagseg.io.tags.tables.parquet import parquet_records
from tagseg.io.tags.tables.reader import read_grid, read_table
from tagseg.io.tags.tables.records import read_json_lines, read_records
from tagseg.io.tags.tools.coco import read_coco, without_shapes
from tagseg.io.tags.tools.cvat import is_cvat, read_cvat
from tagseg.io.tags.tools.flickr import is_flickr, read_flickr
from tagseg.io.tags.tools.label_studio import is_label_studio, read_label_studio
from tagseg.io.tags.tools.roboflow import without_unlabeled
from tagseg.io.tags.tools.voc import is_voc, read_voc

_LINES = (".jsonl", ".ndjson")
_PARQUET = (".parquet", ".pq")
TABLES = (".csv", ".tsv", *_PARQUET, *_LINES, *workbook.SUFFIXES)
_OTHER_FILES = {".numbers": "Export it to Excel or CSV."}
_OTHER_FILES |= dict.fromkeys((".zip", ".tar", ".gz", ".tgz", ".7z"), "Unpack it, and name the folder.")


def read_file(path: Path, reading: Reading) -> Listing:
    suffix, asked = path.suffix.lower(), reading.asked_format

    def found(format: str) -> None:
        if asked not in (None, format):
            fix = "Name the photos' folder" if asked in ("folders", "keywords", "yolo") else "Name another file"
            raise NotATagTable(
                f"{path} is in the format {format}, not {asked}. {fix}, or drop the option that says so."
            )

    if suffix in _OTHER_FILES:
        raise TagsegError(f"{path} is a {suffix} file, which tagseg does not read. {_OTHER_FILES[suffix]}")
    if is_photo_name(path.name) or suffix == ".xmp":
        raise TagsegError(f"{path} is about one photo. Name the folder that holds all of them.")
    if is_flickr(path):
        found("flickr")
        return read_flickr(path.parent, [path])
    if suffix == ".xml":
        if not (is_cvat(path) or is_voc(path)):
            raise TagsegError(f"{path} starts with <{read_xml(path).tag}>. Name an export in VOC's or CVAT's format.")
        found("cvat" if is_cvat(path) else "voc")
        return read_cvat(path) if is_cvat(path) else read_voc(path.parent, [path])
    if suffix != ".json":
        found("table")
        return _read_table(path, reading)
    content = read_json(path, without_shapes)
    if isinstance(content, dict) and "images" in content:
        if "categories" not in content:
            raise NotATagTable(f"{path} has no `categories`. Name a COCO file of instances, not of captions.")
        found("coco")
        return read_coco(path, content)
    if asked != "table" and is_label_studio(content):
        found("label-studio")
        return read_label_studio(path, content)
    if isinstance(content, dict) and content and all(map(is_photo_name, content)):
        content = [{"file": name, "tags": tags} for name, tags in content.items()]
    if not isinstance(content, list):
        raise NotATagTable(f"{path} is not COCO, Label Studio or a list of photos with tags. Export it as one of them.")
    found("table")
    return read_records(path, enumerate(content, 1), reading)


def _read_table(path: Path, reading: Reading) -> Listing:
    suffix = path.suffix.lower()
    if suffix in _LINES:
        return read_json_lines(path, reading)
    if suffix in _PARQUET:
        listing = read_records(path, enumerate(parquet_records(path), 1), reading)
        listing.check_usable(path, "Photos that are stored inside the table must first be saved as files.")
        return listing
    if suffix in workbook.SUFFIXES:
        return _read_workbook(path, reading)
    return without_unlabeled(path, read_table(path, reading))


def _read_workbook(path: Path, reading: Reading) -> Listing:
    """Its sheets of tags add up if they list different photos. Each is a split."""
    sheets = dict(workbook.read_sheets(path))
    asked = [name for name in sheets if key(name) in map(key, reading.splits)]
    parts: dict[str, Listing] = {}
    refusals: dict[str, TagsegError] = {}
    for name in asked or sheets:
        try:
            parts[name] = read_grid(path, sheets[name], reading)
        except NotATagTable as error:
            refusals[name] = error
        except TagsegError as error:
            raise type(error)(f"In the sheet {name!r}: {error}" if len(sheets) > 1 else str(error)) from None
    parts = {name: part for name, part in parts.items() if any(entry.path for entry in part.entries)} or parts
    parts = {name: part for name, part in parts.items() if not part.guessed} or parts
    if not parts:
        raise max(
            refusals.values(),
            key=lambda error: isinstance(error, Unsure),
            default=NotATagTable(f"{path} is empty. Add the header `file,tags` and a row for each photo."),
        )
    photos = [photo for part in parts.values() for photo in {entry.path for entry in part.entries if entry.path}]
    if len(set(photos)) < len(photos) and not reading.splits:
        ways = [(Reading(splits=[name]), "for that sheet") for name in list(parts)[:4]]
        raise Unsure(f"{path} tags the same photos on several sheets.", [*ways, (Reading(splits=ALL), "for all")])
    listing = joined([("", name if len(parts) > 1 or asked else "", part) for name, part in parts.items()])
    others = [name for name in sheets if name not in parts and not asked]
    return replace(listing, notes=[*listing.notes, *[f"Sheets that are not read: {some(others)}."] * bool(others)])
