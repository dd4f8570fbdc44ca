"""The file that says what the values or colours of a set of masks mean."""

import csv
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from tagseg.errors import TagsegError
from tagseg.io.masks import CLASSES
from tagseg.io.tables import value_of
from tagseg.io.truth.files import File
from tagseg.io.truth.masks import label_key
from tagseg.types import BACKGROUND

LABEL_MAP = "labelmap.txt"
COLOUR_LEGENDS = (LABEL_MAP, "label_colors.txt", "class_dict.csv")
LEGENDS = (*COLOUR_LEGENDS, CLASSES, "class_names.txt", "_classes.csv")
"""Of several in one folder, the first counts."""
WHITE, GREY, VOID_COLOUR = 0xFFFFFF, 0x010101, 0xE0E0C0
"""As 0xRRGGBB. The grey value k is `k * GREY`, and VOC's palette shows `VOID_COLOUR` for 255."""
MAX_LABELS = 2**15 - 1
_CHANNELS = {"red": "r", "green": "g", "blue": "b"}
Entry = tuple[str, int | None]
"""A label and its colour."""


@dataclass(frozen=True)
class Legend:
    name: str
    """Of its file."""
    labels: tuple[str, ...]
    """By value."""
    colours: Mapping[int, int] | None = None
    """Labels by 0xRRGGBB; -1 is ignored."""

    @property
    def voids(self) -> set[int]:
        """The values that mean ignored."""
        return {255, 65535} if len(self.labels) <= 255 else {65535}


def read_legend(file: File) -> Legend | None:
    """None for a table that is about something else."""
    name = posixpath.basename(file.name)
    if name.endswith(".csv"):
        return _table(file, name)
    if name in COLOUR_LEGENDS:
        return _coloured(file, name, _colour_lines(file, name))
    labels = tuple(file.lines())
    if not labels or "" in labels or len(labels) > MAX_LABELS:
        raise TagsegError(f"{file} must name value k on line k, with no empty line, and {MAX_LABELS:,} lines at most.")
    return Legend(name, labels)


def _colour_lines(file: File, name: str) -> Iterator[Entry]:
    for line in file.lines():
        if not line or line.startswith("#"):
            continue
        try:
            if name == LABEL_MAP:
                label, colour, _, _ = line.rsplit(":", 3)
                yield label.strip(), _packed(colour.split(",")) if colour.strip() else None
            else:
                red, green, blue, label = line.split(None, 3)
                yield label, _packed([red, green, blue])
        except ValueError:
            form = "name:R,G,B::" if name == LABEL_MAP else "R G B name"
            raise TagsegError(f"{file} has the line {line!r}. Each must read {form}") from None


def _table(file: File, name: str) -> Legend | None:
    """With a class's name and either `r,g,b` or, from Roboflow, its `Pixel Value`."""
    lines, wanted = file.lines(), ("r", "g", "b") if name in COLOUR_LEGENDS else ("pixel value",)
    cells = csv.reader(lines, delimiter=max(",;\t", key="".join(lines).count), skipinitialspace=True)
    rows = (row for row in ([cell.strip() for cell in row] for row in cells) if any(row))
    headers = ([_CHANNELS.get(key, key) for key in map(label_key, row)] for row in rows)
    if not (header := next((own for own in headers if set(wanted) < set(own)), None)):
        if name in COLOUR_LEGENDS:
            raise TagsegError(f"{file} needs the columns name,r,g,b.")
        return None
    others = [at for at, key in enumerate(header) if key not in wanted]
    column = max(others, key=lambda at: ("name" in header[at], header[at] in ("class", "label"), bool(header[at])))
    try:
        entries = [(row[column], [row[header.index(key)] for key in wanted]) for row in rows]
        if len(wanted) == 1 and entries:
            entries.sort(key=lambda entry: value_of(entry[1][0]))
            if [value_of(value) for _, [value] in entries] == list(range(len(entries))):
                return Legend(name, tuple(label for label, _ in entries))
        return _coloured(file, name, [(label, _packed(parts * (3 // len(parts)))) for label, parts in entries])
    except (ValueError, IndexError) as error:
        raise TagsegError(f"{file} must give each class its numbers, from 0 to 255 ({error}).") from None


def _packed(parts: Iterable[str]) -> int:
    red, green, blue = channels = list(map(value_of, parts))
    if not all(channel in range(256) for channel in channels):
        raise ValueError(f"it has {red:g}, {green:g}, {blue:g}")
    return int.from_bytes(bytes(map(int, channels)))


def _coloured(file: File, name: str, entries: Iterable[Entry]) -> Legend:
    labels: list[str] = []
    colours: dict[int, int] = {}
    for label, colour in entries:
        if colour is not None and (first := colours.setdefault(colour, len(labels))) != len(labels):
            raise TagsegError(f"{file} gives {labels[first]!r} and {label!r} one colour. Change one in the tool.")
        labels.append(label)
    if not 0 < len(labels) <= MAX_LABELS:
        raise TagsegError(f"{file} must name from 1 to {MAX_LABELS:,} classes.")
    if not colours:
        return Legend(name, tuple(labels))
    if 0 not in colours and BACKGROUND not in map(label_key, labels):
        colours[0] = len(labels)
        labels.append(BACKGROUND)
    return Legend(name, tuple(labels), {VOID_COLOUR: -1} | colours)
