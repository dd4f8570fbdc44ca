"""Flickr's export of an account: `photo_<id>.json` in one folder, and photos with the id in their names in others."""

import re
from collections.abc import Sequence
from pathlib import Path

from tagseg.errors import TagsegError
from tagseg.io.photos import walk_photos
from tagseg.io.tags.files import read_json, shaped_as
from tagseg.io.tags.listing import Entry, Listing
from tagseg.io.tags.tables.cells import tags_in
from tagseg.parallel.progress import track

_RECORD = re.compile(r"photo_(\d+)\.json", re.IGNORECASE)


def is_flickr(path: Path) -> bool:
    return bool(_RECORD.fullmatch(path.name))


def read_flickr(root: Path, files: Sequence[Path]) -> Listing:
    """The photos are below `root` or, if that holds only the records, in the folders beside it."""
    records = {file.stem.partition("_")[2]: file for file in files}
    entries, matched = [], set()
    inside = list(walk_photos(root))
    base = root if any(_id(photo, records) for photo in inside) else root.parent
    photos = inside if base == root else [photo for photo in walk_photos(base) if _id(photo, records)]
    for photo in track(photos, "Reading tags", len(photos)):
        name = "/".join(photo.parts[len(base.parts) :])
        if not (number := _id(photo, records)):
            entries.append(Entry(name, problem="no photo_<id>.json has an id that is in its name."))
            continue
        matched.add(number)
        try:
            with shaped_as("Flickr", records[number]):
                tags = tags_in(read_json(records[number]).get("tags"))
            entries.append(Entry(name, tags, path=str(photo)))
        except TagsegError as error:
            entries.append(Entry(name, problem=str(error)))
    problem = "no photo has this id in its name. Unpack the export's photos beside its JSON files."
    entries += [Entry(file.name, problem=problem) for number, file in records.items() if number not in matched]
    return Listing("Flickr export", entries, free=True)


def _id(photo: Path, records: dict[str, Path]) -> str:
    """Names are `<title>_<id>_o` or `<id>_<secret>_o`, and a title may hold another photo's id."""
    return next((word for word in reversed(re.split(r"[\W_]", photo.stem)) if word in records), "")
