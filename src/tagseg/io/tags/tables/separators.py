"""What separates the tags in a column's cells."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import permutations
from pathlib import Path

from tagseg.io.tags.listing import key, some
from tagseg.io.tags.reading import SEPARATOR_NAMES, Reading, Unsure
from tagseg.io.tags.tables.cells import written_as_list

SEPARATORS = ";|,"
ANY_SEPARATOR = re.compile(r"[;|,\n\t，、；]")


def split_cells(
    path: Path, cells: Collection[str], asked: str | None, *, exact: bool, plural: bool
) -> tuple[str, dict[str, tuple[str, ...]]]:
    """A column's separator, and the tags in each of its cells. `asked` is the value of `--separator`.

    Unasked, it is the first of `SEPARATORS` that the column holds. People mix them, so another one also separates
    where it sets off a tag that stands alone elsewhere: `cat, dog` splits, and `salt, fine` does not. That is not done
    if the column is `exact` and has semicolons, or if a cell ends with one. A `plural` heading hints at lists.
    """
    lists = {cell: tags for cell in cells if (tags := written_as_list(cell)) is not None}
    plain = {cell: _bare(cell) for cell in cells if cell not in lists}
    if asked:
        separator = SEPARATOR_NAMES.get(asked, asked)
    else:
        separator = next((mark for mark in SEPARATORS if any(mark in cell for cell in plain.values())), "")
        separator = separator or (" " if not exact and _spaces_separate(path, plain.values(), plural=plural) else ";")
    pieces = {cell: _split(text, separator) for cell, text in plain.items()}
    if not (asked or (separator == ";" and (exact or any(cell.endswith(";") for cell in plain)))):
        distinct = {piece for own in pieces.values() for piece in own}
        alone = set(map(key, distinct)) - {""}
        mixed = {piece: ANY_SEPARATOR.split(piece) for piece in distinct if ANY_SEPARATOR.search(piece)}
        if mixed := {piece: parts for piece, parts in mixed.items() if alone.intersection(map(key, parts))}:
            pieces = {
                cell: tuple(tag for piece in own for tag in mixed.get(piece, (piece,))) for cell, own in pieces.items()
            }
    return separator, pieces | lists


def _bare(cell: str) -> str:
    """Less the brackets round a list that has no quotes, such as `[cat, dog]` or a database's `{cat,dog}`."""
    return cell[1:-1] if re.fullmatch(r"\[[^][]*\]|\{[^{}:]*\}", cell) else cell


def _split(cell: str, separator: str) -> tuple[str, ...]:
    if not (cell and separator):
        return (cell,) if cell else ()
    return tuple(cell.split(None if separator == " " else separator))


def _spaces_separate(path: Path, cells: Collection[str], *, plural: bool) -> bool:
    """Whether `sky road` is two tags, or one as `hot dog` is. Words that are tags turn up alone and in new company."""
    lists = {tuple(key(cell).split()) for cell in cells} - {()}
    if not (phrases := [own for own in lists if len(own) > 1]):
        return False
    alone = {own[0] for own in lists if len(own) == 1}
    counts = Counter(word for own in lists for word in set(own))
    joined = {word for own in phrases for word in own}
    made_of_tags = sum(alone.issuperset(own) for own in phrases) / len(phrases)
    if (
        all(word.isdigit() or word[0] == "#" for word in joined)
        or (made_of_tags >= 0.5 and len(phrases) > 1)
        or (len(lists) > len(counts) and len(set(map(len, lists))) > 2)
    ):
        return True
    recurring = sum(counts[word] > 1 for word in joined) / len(joined)
    underscores = bool(alone) and any(re.search(r"[^\W_]_[^\W_]", word) for word in joined)
    nested = plural and any(one < other for one, other in permutations(map(set, sorted(phrases)[:100]), 2))
    if made_of_tags >= 0.5 or recurring > 0.5 or underscores or nested:
        shown = max(sorted(phrases), key=lambda own: sum(counts[word] > 1 for word in own))
        raise Unsure(
            f"{path}: spaces may or may not separate its tags.",
            [
                (Reading(separator="space"), f"for the tags {some(shown)}"),
                (Reading(separator="none"), f"for the one tag {some([' '.join(shown)])}"),
            ],
        )
    return False
