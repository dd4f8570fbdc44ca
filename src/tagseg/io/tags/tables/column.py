"""What one column of a table looks like, judged on its heading and its first rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tagseg.io.names import is_bare_split
from tagseg.io.tables import number
from tagseg.io.tags.locate import is_photo_name
from tagseg.io.tags.tables import headings
from tagseg.io.tags.tables.cells import mark
from tagseg.io.tags.tables.headings import heading, is_file_heading, is_id_heading, tag_word


@dataclass(frozen=True, eq=False)
class Column:
    place: int
    title: str
    cells: Sequence[str]
    """One for each row."""

    @cached_property
    def name(self) -> str:
        return heading(self.title)

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @cached_property
    def tag_word(self) -> str:
        """The word by which it says that it holds tags. A `subject` with digits in it is a person's code."""
        word = tag_word(self.title)
        return "" if word == "subject" and _mostly([any(map(str.isdigit, c)) for c in self.filled]) else word

    @cached_property
    def is_nearly_marks(self) -> bool:
        """It mostly holds 0 and 1, under what may be the name of a class."""
        named = self.name not in ("", "tags", "labels") and not is_id_heading(self.title)
        return named and _mostly([mark(cell) is not None for cell in self.filled])

    @cached_property
    def is_marks(self) -> bool:
        """It also holds no other number, as codes and counts would."""
        return self.is_nearly_marks and all(mark(cell) is not None or number(cell) is None for cell in {*self.filled})

    @cached_property
    def is_numbers(self) -> bool:
        return bool(self.filled) and all(number(cell) is not None for cell in set(self.filled))

    @property
    def is_amounts(self) -> bool:
        """It holds other numbers than 0 and 1, which could be codes or counts of classes."""
        return self.is_numbers and not (self.is_prose or self.is_marks)

    @cached_property
    def is_photos(self) -> bool:
        return _mostly([is_photo_name(cell) and "://" not in cell for cell in self.filled])

    @property
    def is_prose(self) -> bool:
        """Its text is not tags."""
        named = not self.name or headings.PROSE.fullmatch(self.name) or headings.OUTLINES.fullmatch(self.name)
        return bool(named) or _mostly(["://" in cell for cell in self.filled])

    @cached_property
    def is_words(self) -> bool:
        """It holds text that could be tags."""
        other = self.is_marks or self.is_numbers or self.is_prose or self.is_photos or is_file_heading(self.title)
        return bool(self.filled) and not other

    @property
    def is_split(self) -> bool:
        """A split is also a kind of defect, so as a column of 0 and 1 it is a class."""
        named = bool(headings.SPLIT.fullmatch(self.name))
        if named and self.name.startswith("is"):  # `is_valid` may also say that a row is sound, as most rows are.
            return not _mostly([mark(cell) == 1 for cell in self.cells])
        splits = list(map(is_bare_split, set(self.filled)))
        return not (self.is_marks or self.tag_word) and (named or (0 < len(splits) < 10 and all(splits)))

    @property
    def is_bookkeeping(self) -> bool:
        """A fold too is a defect as a column of 0 and 1."""
        defect = self.name == "fold" and set(self.filled) <= {"0", "1"}
        return bool(headings.BOOKKEEPING.fullmatch(self.name)) and not defect

    def spells_out(self, codes: "Column") -> bool:
        """Whether it has a name for each of the other column's numbers."""
        pairs = set(zip(self.cells, codes.cells, strict=True))
        paired = len(pairs) == len(set(self.cells)) == len(set(codes.cells))
        return paired and bool(self.tag_word or self.name.endswith("name")) and not self.is_numbers


def _mostly(answers: Sequence[bool]) -> bool:
    return 2 * sum(answers) >= len(answers) > 0
