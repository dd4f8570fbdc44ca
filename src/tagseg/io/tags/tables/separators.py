"""What separates the tags in a column's cells."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import permutations, product
from pathlib import Path

from tagseg.io.tags.listing import key, some
from tagseg.io.tags.reading import SEPARATOR_NAMES, Reading, Unsure
from tagseg.io.tags.tables.cells import written_as_list

SEPARATORS, RARE_SEPARATORS = ";|,", "/+"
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
        if not (separator or exact):
            _check_no_other(path, plain.values())
            separator = " " * _spaces_separate(path, plain.values(), plural=plural)
        separator = separator or ";"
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
    made_of_tags = 2 * sum(alone.issuperset(own) for own in phrases) >= len(phrases)
    if (
        all(word.isdigit() or word[0] == "#" for word in joined)
        or (made_of_tags and len(phrases) > 1)
        or (plural and len(lists) > len(counts) and len(set(map(len, lists))) > 2)
    ):
        return True
    # Names share words too, as `red apple` and `red pepper` do.
    recurring = (plural or alone & joined) and 2 * sum(counts[word] > 1 for word in joined) > len(joined)
    underscores = bool(alone) and any(re.search(r"[^\W_]_[^\W_]", word) for word in joined)
    nested = plural and any(one < other for one, other in permutations(map(set, sorted(phrases)[:100]), 2))
    if made_of_tags or recurring or underscores or nested:
        raise _unsure(path, " ", max(sorted(phrases), key=lambda own: sum(counts[word] > 1 for word in own)))
    return False


def _check_no_other(path: Path, cells: Collection[str]) -> None:
    """Ask about `cat/dog` if `cat` and `dog` are tags too. Otherwise it is a name, as `nodule/mass` is."""
    alone = set(map(key, cells)) - {""}
    for cell, mark in product(sorted(alone), RARE_SEPARATORS):
        if mark in cell and alone.issuperset(parts := [part.strip() for part in cell.split(mark)]):
            raise _unsure(path, mark, parts)


def _unsure(path: Path, mark: str, tags: Sequence[str]) -> Unsure:
    return Unsure(
        f"{path}: {'spaces' if mark == ' ' else repr(mark)} may or may not separate its tags.",
        [
            (Reading(separator=mark), f"for the tags {some(tags)}"),
            (Reading(separator="none"), f"for the one tag {some([mark.join(tags)])}"),
        ],
    )
