"""Choosing a table's columns: those that the user named, or else those that can only be meant."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tagseg.errors import TagsegError
from tagseg.io.tables import number
from tagseg.io.tags.listing import clean, key, some
from tagseg.io.tags.reading import Reading, Unsure
from tagseg.io.tags.sheet import Columns
from tagseg.io.tags.tables import headings
from tagseg.io.tags.tables.cells import mark
from tagseg.io.tags.tables.column import Column
from tagseg.io.tags.tables.headings import heading, is_file_heading

ROLES = ("file", "present", "split")
"""What `--columns` can say that a column is for, other than tags."""
_GENERIC = ("tag", "label", "keyword", "class", "categor", "choice")
"""Over 0 and 1, any other heading names the class itself."""


class NotATagTable(TagsegError):
    """A table of something else. A folder may hold one beside its real tags."""


class MaybeATagTable(NotATagTable, Unsure):
    """Several of its columns could hold tags, and none says that it does."""


class Choice(NamedTuple):
    """One way to read a table's tags."""

    lists: Sequence[Column] = ()
    marks: Sequence[Column] = ()
    presence: Column | None = None

    def offer(self) -> tuple[Reading, str]:
        """The option that takes it, and what that gives."""
        own = [*self.lists, *self.marks]
        run = len(own) > 4 and own[-1].place - own[0].place == len(own) - 1
        names = [f"{own[0].title}..{own[-1].title}"] if run else [column.title for column in own]
        if self.presence:
            return Reading(columns=[*names, f"present={self.presence.title}"]), "to go by that column"
        shown = some(list(dict.fromkeys(cell for column in self.lists for cell in column.filled))[:3])
        return Reading(columns=names), f"for tags such as {shown}" if shown else "for a class in each column"


def choose_columns(path: Path, header: Sequence[str], rows: Sequence[Sequence[str]], asked: Sequence[str]) -> Columns:
    """What the columns hold, judged on the header and these first rows. `asked` is the value of `--columns`."""
    table = [
        Column(i, clean(title), [r[i].strip() if i < len(r) else "" for r in rows]) for i, title in enumerate(header)
    ]
    if [column.name for column in table] == headings.AUDIT_HEADER:
        raise NotATagTable(f"{path} lists tags to fix. Give the corrected table that report.html saves instead.")
    roles, named = _named(path, table, asked)
    file = roles.get("file") or _file_column(path, [column for column in table if column not in named])
    by_name = {column.name: column for column in table if column.name}
    plain = [heading(cell) for cell in headings.PLAIN_HEADER]
    absent, confirmed = by_name.get("not"), by_name.get("confirmed")
    left_out, skipped = (by_name[name] if by_name.keys() >= set(plain) else None for name in plain[4:])
    # As a column of 0 and 1, `confirmed` may be a class among others.
    worded = confirmed if confirmed and not (confirmed.filled and None not in map(mark, confirmed.filled)) else None
    rest = [column for column in table if column not in {file, absent, worded, left_out, skipped, *roles.values()}]
    split = roles.get("split") or next((column for column in rest if column not in named and column.is_split), None)
    others = [column for column in rest if column is not split and column is not confirmed]
    rest = [column for column in rest if column is not split and not column.is_bookkeeping]

    if named:
        amounts = [column for column in named if column.is_marks or column.is_numbers]
        coded = len(amounts) == 1 and _holds_codes(amounts[0])
        choice = Choice(named) if coded else Choice([column for column in named if column not in amounts], amounts)
    else:
        choice = _guess(path, table, file, rest)
    presence = roles.get("present") or choice.presence
    used = {*choice.lists, *choice.marks, presence}
    # Among classes' columns, one such as `row` or `difficult` may be a class too.
    unused = [c for c in others if not (named or c in used) and (c in rest or (choice.marks and _varies(c)))]
    found = Columns(
        header,
        file.place,
        [column.place for column in choice.lists],
        [column.place for column in choice.marks],
        [column.place for column in unused if choice.marks and column.is_amounts],
        chosen=bool(choice.marks) or left_out is not None or list(by_name) == plain[:3],
        amounts=bool(named),
        unread=[column.place for column in unused if column.is_words or _varies(column)],
        full=_certainty(path, choice, presence) if presence else 1,
    )
    places = {"absent": absent, "left_out": left_out, "skipped": skipped, "split": split, "presence": presence}
    places["confirmed"] = None if confirmed in used else confirmed
    return replace(found, **{role: column.place for role, column in places.items() if column})  # type: ignore[arg-type]


def _named(path: Path, table: Sequence[Column], asked: Sequence[str]) -> tuple[dict[str, Column], list[Column]]:
    """The columns that the user gave a role, and those that the user named as tags."""
    titles = {column.name: column for column in reversed(table)} | {key(c.title): c for c in reversed(table)}

    def find(name: str) -> Column:
        if column := titles.get(key(name)) or titles.get(heading(name) or name):
            return column
        raise NotATagTable(f"{path} has no column {name!r} among {_listed(table)}. Correct --columns.")

    roles: dict[str, Column] = {}
    tags: list[Column] = []
    for name in asked:
        role, _, value = name.partition("=")
        if key(name) in titles:
            tags.append(find(name))
        elif value and role.strip() in ROLES:
            roles[role.strip()] = find(value)
        else:
            places = [find(end).place for end in name.split("..", 1)]
            tags += table[min(places) : max(places) + 1]
    return roles, sorted({*tags} - {*roles.values()}, key=lambda column: column.place)


def _holds_codes(column: Column) -> bool:
    """Whether a lone column of numbers has a class's number in each cell, and is not itself a class."""
    return column.tag_word in _GENERIC if column.is_marks else all((number(c) or 0) % 1 == 0 for c in column.filled)


def _file_column(path: Path, table: Sequence[Column]) -> Column:
    def rank(column: Column) -> tuple[bool, ...]:
        certain = bool(headings.FILE.fullmatch(column.name)) and not column.is_marks
        named = certain and (column.is_photos or column.name == "file")
        likely = bool(headings.PHOTO_ID.fullmatch(column.name))
        return named, column.is_photos, certain, likely, is_file_heading(column.title)

    # Of `filename` and `path`, the one with folders in it is the whole name.
    best = max(table, key=lambda column: (rank(column), any(map(_has_folder, column.filled[:1]))), default=None)
    if not (best and any(rank(best))):
        raise NotATagTable(f"{path} has no column of photos among {_listed(table)}. Name it: --columns file=NAME.")
    return best


def _guess(path: Path, table: Sequence[Column], file: Column, rest: Sequence[Column]) -> Choice:
    """The one plain way to read the columns `rest`."""
    presence = next((column for column in rest if _tells_presence(column)), None)
    if not any(column is not presence and (column.is_words or column.tag_word in _GENERIC) for column in rest):
        presence = None  # Among columns of 0 and 1 it is a class.
    rest = [column for column in rest if column is not presence]
    marks = [column for column in rest if column.is_marks]
    blank = [column for column in rest if not (column.filled or column.is_prose or column.tag_word)]
    wide = Choice(marks=[column for column in rest if column.is_nearly_marks or column in blank])
    words = [column for column in rest if column.is_words]
    if groups := _headed(rest, marks):
        sure = groups.get("tag") or groups.get("label")
        plain = sure and (len(groups) == 1 or not sure[0].is_numbers)
        choices = [Choice(group, presence=presence) for group in ([sure] if sure and plain else groups.values())]
        given = {"confirmed", *(key(cell) for column in choices[0].lists for cell in column.filled)}
        rivals = [c for c in marks if _varies(c) and c not in choices[0].lists and key(c.title) not in given]
        if len(rivals) > 1 and "tag" not in groups:
            choices.append(wide)
        elif len(rivals) == 1 and not presence and _may_deny(rivals[0], choices[0].lists[0], file):
            choices += [choices[0]._replace(presence=rivals[0]), Choice(marks=rivals)]
    elif len(marks) > 1 or (marks and not words):
        choices = [wide]
    else:
        numbers = [column for column in rest if column.is_amounts]
        lists = words or list(filter(_holds_codes, numbers))
        choices = [Choice([column], presence=presence) for column in lists] + [wide] * len(marks)
        choices += [Choice(marks=numbers)] * (len(numbers) > 1 and not words)
    if not choices:
        raise NotATagTable(
            f"{path} has no column of tags among {_listed(table)}. "
            "Add one called `tags` or a column of 0 and 1 for each class, or name yours with --columns."
        )
    if len(choices) > 1 or (choices[0].marks and not marks):  # Counts and probabilities are read only if named.
        offers = [choice.offer() for choice in (choices if len(choices) < 7 else [*choices[:5], choices[-1]])]
        raise (Unsure if groups else MaybeATagTable)(f"{path} has several columns that could decide the tags.", offers)
    return choices[0]


def _headed(rest: Sequence[Column], marks: Sequence[Column]) -> dict[str, list[Column]]:
    """The columns whose headings say that they hold tags, by that word. Names take the place of their codes."""
    groups: dict[str, list[Column]] = defaultdict(list)
    for column in rest:
        if column.tag_word and (column not in marks or (len(marks) == 1 and _holds_codes(column))):
            names = (other for other in rest if column.is_numbers and other.spells_out(column))
            best = next(names, column)
            if not any(best.cells == other.cells and best.filled for group in groups.values() for other in group):
                groups[column.tag_word].append(best)
    filled = {word: group for word, group in groups.items() if any(column.filled for column in group)}
    return {
        word: [column for column in group if not column.is_numbers] if any(c.is_words for c in group) else group
        for word, group in (filled or ({} if len(marks) > 1 else groups)).items()
    }


def _tells_presence(column: Column) -> bool:
    if headings.OUTLINES.fullmatch(column.name):  # A row is listed for each class, and drawn only if that is there.
        runs = all(cell.replace(" ", "").isdigit() for cell in column.filled)
        blanks = len(column.filled) < len(column.cells)
        return runs and blanks and (bool(column.filled) or column.name != "segmentation")
    if headings.COUNT.fullmatch(column.name):
        return column.is_numbers
    worded = {*map(key, column.filled)} == {"present", "absent"}
    return bool(column.filled) and (worded or bool(headings.PRESENCE.fullmatch(column.name)))


def _varies(column: Column) -> bool:
    return column.is_marks and len({mark(cell) == 1 for cell in column.cells}) > 1


def _may_deny(flags: Column, tags: Column, file: Column) -> bool:
    """Whether 0 in `flags` may say that the row's tag is absent: one photo has both values, or a tag has only 0."""
    rows = [(photo, tag, mark(flag) == 1) for photo, tag, flag in zip(file.cells, tags.cells, flags.cells, strict=True)]
    given = {tag for _, tag, flag in rows if flag}
    flagged = {photo for photo, _, flag in rows if flag}
    return any(tag and (tag not in given or photo in flagged) for photo, tag, flag in rows if not flag)


def _certainty(path: Path, choice: Choice, presence: Column) -> int | None:
    """The value that stands for certainty in the column: 1 or 100, or None for outlines and counts."""
    if headings.OUTLINES.fullmatch(presence.name) or headings.COUNT.fullmatch(presence.name):
        return None
    # A stray cell that is no number is named with its line, when the rows are read.
    values = [value for cell in presence.filled if (value := number(cell) if mark(cell) is None else 0) is not None]
    most = max(values, default=0) if 2 * len(values) >= len(presence.filled) else math.inf
    percent = 10 < most <= 100
    vague = choice.presence and presence.name.endswith("score") and "conf" not in presence.name  # Of anything.
    if most <= 1 or (percent and not vague):
        return 100 if percent else 1
    ways = [(choice._replace(presence=None).offer()[0], "to take the tags of every row")]
    ways += [(choice.offer()[0], "for those from 50")] * percent
    raise Unsure(
        f"{path}: {presence.title!r} holds {some(sorted({*presence.filled})[:3])}, which is not yes and no, or 0 to 1, "
        "so it is unclear which rows' tags are present.",
        ways,
    )


def _has_folder(cell: str) -> bool:
    return "/" in cell.replace("\\", "/") and "://" not in cell


def _listed(table: Sequence[Column]) -> str:
    return some((column.title for column in table), 12)
