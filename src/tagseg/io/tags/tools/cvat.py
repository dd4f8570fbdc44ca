"""CVAT for images: `<image><tag label>`. The labels of boxes, polygons and masks are tags too."""

import re
from collections import defaultdict
from pathlib import Path

from tagseg.errors import TagsegError
from tagseg.io.tags.files import head, read_xml
from tagseg.io.tags.listing import Entry, Listing
from tagseg.io.tags.locate import locate


def is_cvat(path: Path) -> bool:
    return bool(re.search(r"<annotations[\s>]", head(path)))


def read_cvat(path: Path) -> Listing:
    subsets = defaultdict(list)
    for image in read_xml(path).iterfind("image"):
        tags = tuple(shape.get("label", "") for shape in image)
        subset = image.get("subset", "")
        subsets[subset].append(Entry(image.get("name", ""), tags, split=subset))
    if not subsets:
        raise TagsegError(f'{path} lists no photos. Export the task as "CVAT for images 1.1".')
    return Listing("CVAT", [entry for name, own in subsets.items() for entry in locate(own, path, [name])])
