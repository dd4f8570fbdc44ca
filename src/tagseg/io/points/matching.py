"""From the rows of a table of points to the photos and labels of a data set."""

import logging
import os
from collections import defaultdict
from difflib import get_close_matches
from functools import cache

from tagseg.io.photos import photo_size
from tagseg.io.points.table import Click, PointTable, refuse
from tagseg.io.tags.dataset import Written
from tagseg.io.tags.listing import Entry, clean, key, some
from tagseg.io.tags.locate import locate
from tagseg.types import BACKGROUND, Dataset, Point

log = logging.getLogger("tagseg")


def match_points(table: PointTable, dataset: Dataset, *, background: bool) -> dict[int, list[Point]]:
    """The points by the row of their photo, in order. Of two at one place, only the later is kept.

    `dataset` comes from `read_tags`, and its photos are readable.
    """
    written: Written = dataset.written
    labels = {name: label for label, name in enumerate((BACKGROUND,) * background + dataset.classes)}
    rows, unknown = _photos(table, dataset)
    size = cache(lambda row: photo_size(dataset.photos[row].source))
    no_class = cache(lambda tag: _no_class(tag, dataset))
    points: dict[int, dict[tuple[int, ...], Point]] = defaultdict(dict)
    problems, unused = [], set()
    for place, click in zip(table.places, table.clicks, strict=True):
        name, row = written.meanings.get(key(click.tag)), rows.get(click.file)
        causes = [f"{clean(click.file)}: {unknown[click.file]}"] if click.file in unknown else []
        if row is not None:
            causes += _misfits(click, *size(row))
        if name is None:
            causes.append(no_class(click.tag))
        elif name not in labels:
            causes.append(f"--no-background leaves no {some([click.tag])} to point at. Drop it, or the row.")
        if causes:
            problems.append(f"{place}: {' '.join(causes)}")
        elif row is None:
            unused.add(click.file)
        elif name is not None:
            at = click.x, click.y, click.width, click.height
            points[row].pop(at, None)
            points[row][at] = _point(click, labels[name], *size(row))
    refuse(table.path, problems)
    if unused:
        log.warning("The points on photos that are skipped or held out are left out: %s.", some(sorted(unused)))
    return {row: list(points[row].values()) for row in sorted(points)}


def _photos(table: PointTable, dataset: Dataset) -> tuple[dict[str, int | None], dict[str, str]]:
    """By name: the row of each tagged photo, or None if it is not learned from; and why each other name has none."""
    listing = dataset.written.listing
    used = {str(photo.path): row for row, photo in enumerate(dataset.photos)}
    paths = {entry.path: used.get(listing.originals.get(entry.path, entry.path)) for entry in listing.entries}
    paths.pop("", None)
    real = cache(lambda: {os.path.realpath(path): row for path, row in paths.items()})
    listed: dict[str, set[str]] = defaultdict(set)
    for entry in listing.entries:
        listed[entry.name].add(entry.path)

    names = dict.fromkeys(click.file for click in table.clicks)
    # The table may lie anywhere if it names the photos as the tags do.
    rows = {
        name: paths.get(min(listed[name]))
        for name in names
        if len(listed.get(name, ())) == 1 and not (table.path.parent / name).is_file()
    }
    unknown = {}
    for entry in locate([Entry(name) for name in names if name not in rows], table.path):
        if entry.problem:
            unknown[entry.name] = entry.problem
        elif entry.path in paths:
            rows[entry.name] = paths[entry.path]
        elif (path := os.path.realpath(entry.path)) in real():
            rows[entry.name] = real()[path]
        else:
            unknown[entry.name] = f"{entry.path} is not among the tagged photos. List it with them, or check its path."
    return rows, unknown


def _misfits(click: Click, width: int, height: int) -> list[str]:
    off_centre = max(abs(2 * click.x - width), abs(2 * click.y - height)) > 2
    if (click.width, click.height) == (width, height) and off_centre:
        return [f"{width} x {height} is the photo's own size. Give a box's width and height, or drop those columns."]
    if 0 <= click.x < width and 0 <= click.y < height:
        return []
    return [
        f"({click.x:g}, {click.y:g}) is outside {clean(click.file)}, which is {width} x {height} when upright. "
        f"Give x from 0 to {width - 1} and y from 0 to {height - 1}."
    ]


def _no_class(tag: str, dataset: Dataset) -> str:
    if why := next((why for name, why in dataset.left_out.items() if key(name) == key(tag)), ""):
        return f"{some([tag])} is no class ({why}). List it in --classes."
    close = get_close_matches(clean(tag), dataset.classes, 3)
    return f"{some([tag])} is no class. Write one such as {some(close or dataset.classes)}, or list it in --classes."


def _point(click: Click, label: int, width: int, height: int) -> Point:
    """A box is cut to its photo."""
    (x, across), (y, down) = _span(click.x, click.width, width), _span(click.y, click.height, height)
    return Point(x, y, label, across, down)


def _span(centre: int, length: int, end: int) -> tuple[int, int]:
    first = centre - length // 2
    first, last = max(first, 0), min(first + length, end)
    return (first + last) // 2, last - first
