"""The options that settle how tags are read, and the question that asks for them."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tagseg.errors import TagsegError
from tagseg.io.paths import command_line

FORMATS = ("table", "folders", "keywords", "coco", "voc", "yolo", "cvat", "label-studio", "flickr")
SEPARATOR_NAMES = {"space": " ", "tab": "\t", "none": ""}
ALL, NONE = ("all",), ("none",)
"""Values of `splits`."""
OPTIONS = ("--format", "--columns", "--separator", "--splits")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read tags that could be read in several ways. Whatever is left unset is detected.

    `columns` and `splits` are lists of names, or text with commas between them.
    """

    format: str | None = None
    """One of `FORMATS`."""
    columns: Sequence[str] = ()
    """A table's columns of tags, or a range `FIRST..LAST` of them; also `file=NAME`, `present=NAME`, `split=NAME`."""
    separator: str | None = None
    """Between the tags in a cell: the text itself, `space`, `tab`, or `none` for one tag a cell."""
    splits: Sequence[str] = ()
    """The splits, folders or sheets to learn from, or `all`. With `none`, no name is taken for a split."""

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise TagsegError(f"There is no format {self.format!r}. Choose from {', '.join(FORMATS)}.")
        if (self.columns or self.separator is not None) and self.format not in (None, "table"):
            raise TagsegError(f"--columns and --separator are for tables. Drop them, or --format {self.format}.")
        spelled = {text: name for name, text in SEPARATOR_NAMES.items()}
        object.__setattr__(self, "separator", spelled.get(self.separator, self.separator))  # type: ignore[arg-type]
        object.__setattr__(self, "columns", _names(self.columns))
        object.__setattr__(self, "splits", _names(self.splits))

    @property
    def asked_format(self) -> str | None:
        """Naming columns or a separator asks for a table."""
        return "table" if self.columns or self.separator else self.format

    def options(self) -> dict[str, str]:
        """The options of the command line that say the same."""
        values = self.format, _joined(self.columns), self.separator, _joined(self.splits)
        return {option: value for option, value in zip(OPTIONS, values, strict=True) if value}

    def words(self) -> list[str]:
        return [word for option in self.options().items() for word in option]


class Unsure(TagsegError):
    """Tags that could be read in several ways. The message has the options that give each."""

    def __init__(self, cause: str, choices: Iterable[tuple[Reading, str]] = ()) -> None:
        ways = "; or ".join(f"`{command_line(reading.words())}` {result}" for reading, result in choices)
        super().__init__(f"{cause} Pass {ways}." if ways else cause)


def _names(value: Sequence[str]) -> tuple[str, ...]:
    names = (
        next(csv.reader([" ".join(value.splitlines())], skipinitialspace=True), []) if isinstance(value, str) else value
    )
    return tuple(filter(None, (str(name).strip() for name in names)))


def _joined(names: Sequence[str]) -> str:
    return ",".join('"{}"'.format(name.replace('"', '""')) if "," in name or '"' in name else name for name in names)
