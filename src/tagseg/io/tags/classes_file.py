"""The classes file: a class on each line, with the tags that also mean it after a colon.

# Tags that mean "nothing here":
background: good, free
cat: cats, kitten
dog
"""

import re
from collections.abc import Container, Sequence
from pathlib import Path

from tagseg.errors import TagsegError
from tagseg.io.tags.files import open_text
from tagseg.io.tags.listing import clean, key

MAX_BYTES = 2**24
_TOKEN = re.compile(r'\s*"((?:[^"]|"")*)"|([:=,;])|((?:^|\s)#(?:\s.*|$))|((?:(?!\s#(?:\s|$))[^:=,;])+)')
_NEEDS_QUOTES = re.compile(r'[:=,;"#]')


def read_classes(path: Path, tags: Container[str]) -> dict[str, list[str]]:
    """Each class with its synonyms, in the file's order.

    `tags` holds the keys of the tags in use. A line that is one of them is a name, whatever punctuation it holds.
    """
    if not path.is_file():
        raise TagsegError(f"The classes file {path} does not exist. `tagseg inspect --write-classes` drafts one.")
    if path.stat().st_size > MAX_BYTES:
        raise TagsegError(f"The classes file {path} is larger than the limit of 16 MiB. List only the classes.")
    classes: dict[str, list[str]] = {}
    meaning: dict[str, str] = {}
    with open_text(path) as lines:
        for number, line in enumerate(map(clean, lines), 1):
            where = f"{path}, line {number}"
            if not (words := [line] if key(line) in tags else _words(line, where)):
                continue
            name = words[0]
            if key(meaning.get(key(name), "")) == key(name):
                name = meaning[key(name)]  # The class has a second line.
            for word in words:
                if (other := meaning.setdefault(key(word), name)) != name:
                    raise TagsegError(f"{where}: {word!r} is under both {other!r} and {name!r}. Keep it under one.")
            classes.setdefault(name, []).extend(words[1:])
    return classes


def class_line(name: str, synonyms: Sequence[str] = ()) -> str:
    """The line that `read_classes` reads back as this class."""
    first, *rest = (
        '"{}"'.format(word.replace('"', '""')) if _NEEDS_QUOTES.search(word) else word for word in (name, *synonyms)
    )
    return f"{first}: {', '.join(rest)}" if rest else first


def _words(line: str, where: str) -> list[str]:
    """The class, then its synonyms."""
    if line.startswith(("#", "```")):
        return []
    words = [""]
    marks: list[str] = []
    for quoted, separator, _, bare in _TOKEN.findall(line):
        # Only the first colon ends the name: a synonym may be a machine tag such as `taxonomy:common=cat`.
        if separator and not (marks and separator in ":="):
            words.append("")
            marks.append(separator)
        else:
            words[-1] += quoted.replace('""', '"') + separator + bare
    name, *synonyms = map(clean, words)
    if (synonyms := list(filter(None, synonyms))) and (not name or marks[0] not in ":="):
        raise TagsegError(
            f"{where}: {line[:60]!r} is not one class. Put each class on its own line, its synonyms after a colon "
            "(`cat: kitten, kitty`), and quotes round a name with a comma."
        )
    return [name, *synonyms] if name else []
