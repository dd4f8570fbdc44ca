"""Telling from a table's header and first rows what each column holds."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from tagseg.errors import TagsegError
from tagseg.io.tags.listing import clean, key
from tagseg.io.tags.locate import is_photo_name
from tagseg.io.tags.sheet import Columns

_FILE = re.compile(r"((image|img|photo|picture)(file)?|(source)?file)(name|path)?s?|fname|(full|relative)?path")
_ID = re.compile(r"(image|img|photo|picture|file)?(id|index|url)|name")
_TAGS = tuple(
    re.compile(rf"(?:image|photo|user|finding)?(?:{words})(?:names?|list)?\d*")
    for words in ("tags?", "labels?", "keywords?", "class(?:es)?", "categor(?:y|ies)", "choices?", "subjects?")
)
_BOOKKEEPING = re.compile(r"unnamed\d*|index|idx|row|id|split|subset|k?fold|is(valid|val|test|train)|width|height")
_PROSE = re.compile(
    r"(additionalfeature|caption|text|prompt|title|description|note|remark|comment|author|owner|artist|credit|source"
    r"|licen[cs]e|size|format|annotator)s?|.*(url|date|time|createdat|updatedat)|date.*"
)
_WORDS = {"": 0, "no": 0, "n": 0, "false": 0, "-": 0, "yes": 1, "y": 1, "true": 1, "x": 1, "✓": 1, "✔": 1}
AUDIT_HEADER = ["file", "tag", "issue", "score", "box"]
PLAIN_HEADER = ["file", "tags", "not", "confirmed", "left_out", "skipped"]
"""Of the corrected table for tags that came from no table."""


class NotATagTable(TagsegError):
    """A table of something else. A folder may hold one beside its real tags."""


def heading(cell: str) -> str:
    """`File Name`, `file_name` and `filename` are one heading."""
    return re.sub(r"[\W_]", "", key(cell))


def is_file_heading(cell: str) -> bool:
    return bool(_FILE.fullmatch(heading(cell)) or _ID.fullmatch(heading(cell)))


def is_tag_heading(cell: str) -> bool:
    return any(pattern.fullmatch(heading(cell)) for pattern in _TAGS)


@lru_cache(maxsize=1024)
def mark(cell: str) -> int | None:
    """+1, 0 or -1 for a cell of a class's column, or None if it is none of them."""
    value = _number(cell)
    return _WORDS.get(key(cell)) if value is None else int(value) if value in (-1, 0, 1) else None


def choose_columns(path: Path, header: Sequence[str], rows: Sequence[Sequence[str]]) -> Columns:
    """What the columns hold, judged on the header and these first rows."""
    names = [heading(cell) for cell in header]
    if names == AUDIT_HEADER:
        raise NotATagTable(f"{path} lists tags to fix. Give the corrected table that report.html saves instead.")
    cells = [[row[i].strip() for row in rows if i < len(row) and row[i].strip()] for i in range(len(header))]
    file = _file_column(path, header, cells)
    place = {name: i for i, name in enumerate(names) if name}
    plain = [heading(cell) for cell in PLAIN_HEADER]
    absent, confirmed = place.get("not"), place.get("confirmed")
    left_out, skipped = (place[name] if place.keys() >= set(plain) else None for name in plain[4:])
    # As a column of 0 and 1, `confirmed` may be a class among others.
    worded = confirmed is not None and (not cells[confirmed] or None in map(mark, cells[confirmed]))
    taken = {file, absent, confirmed if worded else None, left_out, skipped}
    rest = [i for i in range(len(header)) if i not in taken and not _is_bookkeeping(names[i], cells[i])]
    found = _tag_columns(path, header, cells, file, rest)
    return replace(
        found,
        absent=absent,
        confirmed=None if confirmed in (*found.marks, *found.tags) else confirmed,
        left_out=left_out,
        skipped=skipped,
        chosen=bool(found.marks) or left_out is not None or list(place) == plain[:3],
    )


def _tag_columns(
    path: Path, header: Sequence[str], cells: Sequence[Sequence[str]], file: int, rest: Sequence[int]
) -> Columns:
    """Which of the columns `rest` hold the tags."""
    names = [heading(cell) for cell in header]
    marks = [i for i in rest if header[i].strip() and _mostly([mark(cell) is not None for cell in cells[i]])]
    marks = [i for i in marks if names[i] not in ("tags", "labels", "confidence")]
    named = [[i for i in rest if pattern.fullmatch(names[i])] for pattern in _TAGS]
    # A column called `label` may be one of several classes, or the code for a name in the next column.
    if tagged := [i for group in named for i in group if i not in marks or len(marks) == 1]:
        worded = [i for i in tagged if not _numeric(cells[i]) and cells[i]] or tagged
        group = next(group for group in named if worded[0] in group)
        if len(marks) < 2 or any(cells[i] for i in tagged):
            confidence = names.index("confidence") if "confidence" in names else None
            return Columns(header, file, [i for i in group if i in worded or not cells[i]], confidence=confidence)
    others = [i for i in rest if i not in marks and cells[i] and header[i].strip() and not _PROSE.fullmatch(names[i])]
    others = [i for i in others if not is_file_heading(header[i]) and not _mostly(list(map(is_photo_name, cells[i])))]
    words = [i for i in others if not _numeric(cells[i])]
    if len(marks) > 1 or (marks and not words):
        blank = [i for i in rest if header[i].strip() and not cells[i] and not _PROSE.fullmatch(names[i])]
        return Columns(header, file, marks=sorted(marks + blank), numbers=[i for i in others if i not in words])
    guesses = marks + (words or others)
    if len(guesses) == 1:
        return Columns(header, file, guesses)
    if guesses:
        raise NotATagTable(f"{path}: the tags could be in {_listed(header, guesses)}. Rename the right column `tags`.")
    raise NotATagTable(
        f"{path} has no column of tags among {_listed(header, range(len(header)))}. "
        "Add one called `tags`, or a column of 0 and 1 for each class."
    )


def _file_column(path: Path, header: Sequence[str], cells: Sequence[Sequence[str]]) -> int:
    def rank(i: int) -> tuple[bool, bool, bool, bool]:
        name = heading(header[i])
        photos = _mostly([is_photo_name(cell) and "://" not in cell for cell in cells[i]])
        certain = bool(_FILE.fullmatch(name)) and not _mostly([mark(cell) is not None for cell in cells[i][:50]])
        return certain and (photos or name == "file"), photos, certain, is_file_heading(name)

    # Of `filename` and `path`, the one with folders in it is the whole name.
    best = max(range(len(header)), key=lambda i: (rank(i), any(map(_has_folder, cells[i][:1]))))
    if not any(rank(best)):
        raise NotATagTable(
            f"{path} has no column of photos among {_listed(header, range(len(header)))}. Rename that column `file`."
        )
    return best


def _has_folder(cell: str) -> bool:
    return "/" in cell.replace("\\", "/") and "://" not in cell


def _is_bookkeeping(name: str, cells: Sequence[str]) -> bool:
    """A split or a fold is also a kind of defect, so as a column of 0 and 1 it is a class."""
    return bool(_BOOKKEEPING.fullmatch(name)) and not (name in ("split", "fold") and set(cells) <= {"0", "1"})


def _mostly(answers: Sequence[bool]) -> bool:
    return 2 * sum(answers) >= len(answers) > 0


def _number(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return None


def _numeric(cells: Sequence[str]) -> bool:
    return bool(cells) and all(_number(cell) is not None for cell in cells)


def _listed(header: Sequence[str], columns: Sequence[int]) -> str:
    return ", ".join(repr(clean(header[i])[:40]) for i in columns[:12]) + ", ..." * (len(columns) > 12)
