"""COCO: `images`, `annotations` and `categories` in one JSON file."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from tagseg.errors import TagsegError
from tagseg.io.tags.files import shaped_as
from tagseg.io.tags.listing import Entry, Listing
from tagseg.io.tags.locate import locate
from tagseg.io.tags.tables.cells import tags_in


def without_shapes(value: dict[str, Any]) -> dict[str, Any]:
    """Drop the outlines as they are parsed: they are most of a COCO file."""
    if "category_id" in value:
        for field in ("segmentation", "keypoints", "bbox"):
            value.pop(field, None)
    return value


def read_coco(path: Path, content: dict[str, Any]) -> Listing:
    with shaped_as("COCO", path):
        names = {str(category["id"]): tags_in(category["name"]) for category in content["categories"]}
        tags: dict[str, list[str]] = defaultdict(list)
        for note in content.get("annotations", ()):
            for thing in note.get("segments_info", [note]):  # The panoptic form has one annotation a photo.
                if (category := str(thing["category_id"])) not in names:
                    raise TagsegError(f"{path} uses the category {category}, which `categories` lacks. Add it there.")
                tags[str(note["image_id"])].extend(names[category])
        entries = [Entry(str(image["file_name"]), tags[str(image["id"])]) for image in content["images"]]
    return Listing("COCO", locate(entries, path))
