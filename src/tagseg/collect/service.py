"""What the photo services have in common."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from tagseg.collect.web import Busy, Pace, Web

LICENCES = ("reusable", "cc", "any")
SEARCH_TRIES, DOWNLOAD_TRIES = 7, 3


@dataclass(frozen=True, slots=True)
class Hit:
    """A photo that a search found."""

    id: str
    """The service's name and its number for the photo. Safe as a file name."""
    url: str
    author: str
    licence: str
    """Empty if the service states none."""
    licence_url: str
    page: str
    owner_tags: str = ""
    """Separated by spaces."""


class Service(Protocol):
    name: ClassVar[str]
    downloads: ClassVar[Pace]

    def search(self, web: Web, keyword: str, licences: str) -> Iterator[Hit]:
        """Every photo that the service offers, the most relevant first. One may come twice."""


def allowed(licence: str, licences: str) -> bool:
    """Whether a licence's short name falls under a choice from `LICENCES`."""
    if licences == "any":
        return True
    if not licence or re.search(r"rights reserved|non-free|fair use", licence, re.IGNORECASE):
        return False
    return licences == "cc" or not re.search(r"\bN[CD]\b", licence, re.IGNORECASE)


def plain_query(keyword: str) -> str:
    """The keyword with every word quoted that a search engine could take for an operator."""
    words = re.sub(r'["\\]', " ", keyword).split()
    return " ".join(word if word.isalnum() and word not in ("AND", "OR", "NOT") else f'"{word}"' for word in words)


def json_object(body: bytes) -> dict[str, Any]:
    try:
        reply = json.loads(body)
    except ValueError:
        reply = None
    if not isinstance(reply, dict):
        raise Busy("the reply is not a JSON object")  # Overloaded services send an error page.
    return reply
