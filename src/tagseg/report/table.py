"""The user's table as the page holds it. `table.js` applies the decisions and writes it."""

import os
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from tagseg.io.tables import number
from tagseg.io.tags.dataset import Written
from tagseg.io.tags.listing import key
from tagseg.io.tags.locate import is_photo_name
from tagseg.io.tags.reading import ALL, Reading
from tagseg.io.tags.sheet import BLOCK, Sheet, batches, packed
from tagseg.io.tags.splits import entry_splits
from tagseg.io.tags.tables.cells import mark, written_as_list
from tagseg.io.tags.tables.headings import PLAIN_HEADER, heading
from tagseg.io.tags.tables.row import PRESENT, class_mark, class_names, overflow, presence, split_of, text_of
from tagseg.io.tags.tables.separators import ANY_SEPARATOR
from tagseg.report.plain import as_written, plain_sheet
from tagseg.types import Dataset


@dataclass(frozen=True)
class Layout:
    """The corrected table's columns: those of the user's tables, then those that they lack."""

    header: list[str]
    places: list[list[int]]
    """For each sheet, where each of its columns goes."""
    file: int
    tags: list[int]
    marks: dict[int, str]
    absent: int
    confirmed: int
    confidence: int | None
    split: int | None
    """A new column, for what the names of several tables said."""


def editable_table(dataset: Dataset, photos: Iterable[int]) -> dict[str, Any]:
    """All that `table.js` needs. `photos` are the rows of the data set whose tags may be changed."""
    written: Written = dataset.written or as_written(dataset)
    sheets = written.listing.sheets
    own = len(set(map(_shape, sheets))) == 1
    sheets = sheets if own else [plain_sheet(written)]
    layout = _layout(sheets)
    words = {tag for sheet in sheets for tags in sheet.tags.values() for tag in tags} | {*layout.marks.values()}
    index = {name: k for k, name in enumerate(dataset.classes)}
    meanings = {word: k for word in sorted(words) if (k := index.get(written.meanings.get(key(word), ""))) is not None}
    # A lone tag that holds a comma, or a class's name that reads as a mark, needs a separator after it.
    closed = any(ANY_SEPARATOR.search(word) for word in words) or any(
        mark(name) is not None for name in layout.marks.values()
    )
    rewritten = not own or len({sheet.separator for sheet in sheets}) > 1
    lists = [written_as_list(cell) is not None for cell in islice(sheets[0].tags, BLOCK) if cell]
    by_path = {str(dataset.photos[row].path): row for row in photos}
    by_path |= {copy: by_path[first] for copy, first in written.listing.originals.items() if first in by_path}
    rows = chain.from_iterable(
        _rows(sheet, places, layout, by_path, rewritten=rewritten, closed=closed)
        for sheet, places in zip(sheets, layout.places, strict=True)
    )
    return {
        "name": "tags-corrected." + ("tsv" if sheets[0].delimiter == "\t" else "csv"),
        "delimiter": sheets[0].delimiter,
        "top": [*sheets[0].above, layout.header],
        "blocks": [b64encode(packed(batch)).decode() for batch in batches(rows)],
        **{role: getattr(layout, role) for role in ("tags", "absent", "confirmed", "confidence")},
        "certain": _certain(sheets[0]),
        "reading": _reading(written, sheets[0], layout, own=own).words(),
        "marks": [(place, name) for place, name in layout.marks.items() if name in meanings],
        "markWords": _mark_words(sheets[0]),
        "perPhoto": _per_photo(sheets, layout),
        "separator": sheets[0].separator,
        "closed": closed,
        "json": not sheets[0].separator or (not rewritten and 2 * sum(lists) > len(lists)),
        "meanings": list(meanings.items()),
        "spellings": _spellings(written, dataset.classes),
    }


def _reading(written: Written, sheet: Sheet, layout: Layout, *, own: bool) -> Reading:
    """The options that read the corrected table as its source was read. A plain one marks the photos not to use."""
    asked = written.reading
    if not own:
        return Reading(splits=ALL if any(entry_splits(written.listing)) else ())
    columns = [f"file={layout.header[layout.file]}" if name.startswith("file=") else name for name in asked.columns]
    separator = asked.separator or (" " if sheet.separator == " " else None)
    return Reading(columns=columns, separator=separator, splits=asked.splits)


def _certain(sheet: Sheet) -> str:
    """How the table says that a row's tags are surely present. A column of outlines has no way."""
    columns = sheet.columns
    cells = (row[columns.presence] for _, row in islice(_padded(sheet), BLOCK)) if columns.presence is not None else ()
    return next((cell for cell in cells if mark(cell) == 1 and number(cell) is None), str(columns.full or ""))


def _shape(sheet: Sheet) -> tuple[object, ...]:
    """Tables of one shape can be joined into one."""
    columns = sheet.columns
    return (
        columns.chosen,
        columns.presence is None,
        columns.full,
        *(heading(columns.header[i]) for i in (columns.file, *columns.tags)),
    )


def _layout(sheets: Sequence[Sheet]) -> Layout:
    header: list[str] = []
    known: dict[tuple[str, int], int] = {}

    def place(name: str, repeat: int = 0) -> int:
        if known.setdefault((key(name), repeat), len(header)) == len(header):
            header.append(name)
        return known[key(name), repeat]

    places = []
    marks: dict[int, str] = {}
    decided: dict[str, int] = {}
    for sheet in sheets:
        columns, seen = sheet.columns, Counter[str]()
        named = max(i for i, name in enumerate(columns.header) if name.strip())
        own = []
        for name in columns.header[: named + 1] if named in columns.tags else columns.header:
            own.append(place(name, seen[key(name)]))
            seen[key(name)] += 1
        places.append(own)
        marks |= {own[i]: name for i, name in class_names(columns).items()}
        roles = {"not": columns.absent, "confirmed": columns.confirmed, "left_out": columns.left_out}
        decided |= {role: own[i] for role, i in roles.items() if i is not None}

    columns, own = sheets[0].columns, places[0]
    # An id is not replaced by a path, since it may be the user's key to other tables.
    ids = key(columns.header[columns.file]) != "file" and not any(map(is_photo_name, islice(sheets[0].paths, BLOCK)))
    file = place("file", -1) if ids else own[columns.file]
    split = place("split", -1) if any(sheet.split and sheet.columns.split is None for sheet in sheets) else None
    absent, confirmed = (decided[role] if role in decided else place(role, -1) for role in ("not", "confirmed"))
    if columns.chosen and columns.tags and "left_out" not in decided:  # By these the reader keeps every class.
        header += PLAIN_HEADER[-2:]
    confidence = None if columns.presence is None else own[columns.presence]
    return Layout(header, places, file, [own[i] for i in columns.tags], marks, absent, confirmed, confidence, split)


def _padded(sheet: Sheet) -> Iterator[tuple[str, list[str]]]:
    """Each row, as wide as the header at least, after its photo's name."""
    for row in sheet.rows():
        row += [""] * (len(sheet.columns.header) - len(row))
        yield text_of(row[sheet.columns.file]), row


def _rows(
    sheet: Sheet, places: Sequence[int], layout: Layout, photos: Mapping[str, int], *, rewritten: bool, closed: bool
) -> Iterator[list[Any]]:
    """`[cells]`, or for one of `photos` `[cells, photo, is its first row, denies its tags, marks]`.

    The marks are the class columns that do not say 0, each with its value.
    A list of tags that may be edited is `[text, *tags]`. Its text is None if the page must write it anew.
    """
    columns, seen = sheet.columns, set()
    lists = [i for i in (*columns.tags, columns.absent, columns.confirmed, columns.left_out) if i is not None]
    for name, row in _padded(sheet):
        cells: list[Any] = [""] * len(layout.header)
        for place, cell in zip(places, row, strict=False):
            cells[place] = cell
        if layout.split is not None:
            cells[layout.split] = split_of(columns, row) or sheet.split
        if name and name in sheet.paths:
            path = sheet.paths[name]
            cells[layout.file] = path or (name if "://" in name else os.path.join(sheet.path.parent, name))  # noqa: PTH118
        photo = photos.get(sheet.paths.get(name, ""))
        for i in lists:
            texts = [text_of(row[i]), *map(text_of, overflow(columns, row) if [i] == columns.tags[-1:] else ())]
            tags = [tag for text in texts for tag in sheet.tags.get(text, [text])]
            anew = rewritten or any(texts[1:]) or (closed and _is_mixed(texts[0], tags, sheet.separator))
            if anew or photo is not None:
                cells[places[i]] = [None if anew else row[i], *(tag for tag in tags if tag.strip())]
        if photo is None:
            yield [cells]
        else:
            marks = [
                (places[i], value) for i in columns.marks if row[i] != "0" and (value := class_mark(columns, row[i]))
            ]
            yield [cells, photo, path not in seen, (presence(columns, row) or 0) < PRESENT, marks]
            seen.add(path)


def _is_mixed(text: str, tags: Sequence[str], separator: str) -> bool:
    """Whether a cell was also split at another separator, which a reader stops doing once a cell is closed."""
    return len(tags) > text.count(separator) + 1 and written_as_list(text) is None


def _per_photo(sheets: Sequence[Sheet], layout: Layout) -> list[int] | None:
    """With one row a tag, the columns that describe the photo, and so are copied into a new row. Otherwise None."""
    if len(layout.tags) != 1 or any(
        len(sheet.tags.get(text_of(row[sheet.columns.tags[0]]), ())) > 1 or any(overflow(sheet.columns, row))
        for sheet in sheets
        for _, row in _padded(sheet)
    ):
        return None
    own = {*layout.tags, layout.absent, layout.confirmed, layout.confidence}
    repeated = layout.confidence is not None
    for sheet, places in zip(sheets, layout.places, strict=True):
        firsts: dict[str, list[str]] = {}
        for name, row in _padded(sheet):
            if name and (first := firsts.setdefault(name, row)) is not row:
                repeated = True
                own.update(place for place, one, other in zip(places, first, row, strict=False) if one != other)
    return [place for place in range(len(layout.header)) if place not in own] if repeated else None


def _mark_words(sheet: Sheet) -> list[str]:
    """How the table says no and yes in a class's column."""
    counts = Counter(row[i].strip() for _, row in islice(_padded(sheet), BLOCK) for i in sheet.columns.marks)
    return [next((word for word, _ in counts.most_common() if word and mark(word) == n), str(n)) for n in (0, 1)]


def _spellings(written: Written, classes: Sequence[str]) -> list[str]:
    """For each class, the user's commonest tag for it."""
    best: dict[str, str] = {}
    for tag, _ in Counter(tag for entry in written.listing.entries for tag in entry.tags).most_common():
        best.setdefault(written.meanings.get(key(tag), ""), tag.strip())
    return [best.get(name, name) for name in classes]
