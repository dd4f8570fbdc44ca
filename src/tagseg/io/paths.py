"""Paths and commands as the user's platform writes them."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import PurePath
from typing import TypeVar

P = TypeVar("P", bound=PurePath)
WINDOWS = os.name == "nt"


def common_folders(files: Iterable[P]) -> list[P]:
    """For each drive, the deepest folder that holds all of its files. Files on two drives have no folder in common."""
    drives: dict[str, set[P]] = {}
    for file in files:
        drives.setdefault(file.anchor, set()).add(file.parent)
    return [
        type(min(folders))(*os.path.commonprefix([folder.parts for folder in folders]))  # noqa: RUF071 (of parts)
        for _, folders in sorted(drives.items())
    ]


def command_line(words: Iterable[str], *, windows: bool = WINDOWS) -> str:
    """A command to paste into a shell: on Windows, into PowerShell."""
    return " ".join(map(_powershell_word, words)) if windows else shlex.join(words)


def _powershell_word(word: str) -> str:
    if re.fullmatch(r"[\w.:/\\=-]+", word):
        return word
    if not re.search(r'[$`"“”„%]|\\$', word):  # The Command Prompt reads these quotes too.
        return f'"{word}"'
    return "'" + re.sub(r"['‘’‚‛]", r"\g<0>\g<0>", word) + "'"
