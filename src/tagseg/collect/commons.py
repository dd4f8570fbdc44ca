"""Wikimedia Commons, through MediaWiki's search."""

import os
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import Any, ClassVar

from tagseg.collect.service import DOWNLOAD_TRIES, SEARCH_TRIES, Hit, json_object, plain_query
from tagseg.collect.web import Busy, Pace, Refused, Web
from tagseg.errors import TagsegError

API = "https://commons.wikimedia.org/w/api.php"
REST = 5.0
"""Seconds that Wikimedia asks for after a request that took over one."""
SEARCHES = Pace("Wikimedia's API", 0.5, SEARCH_TRIES, REST)
REACH = 10_000
"""A search gives no more results."""
PASSING = ("maxlag", "ratelimited", "cirrussearch-too-busy", "cirrussearch-backend-error", "internal_api_error")


class Commons:
    name: ClassVar[str] = "Wikimedia Commons"
    downloads: ClassVar[Pace] = Pace("Wikimedia's photo host", 0.2, DOWNLOAD_TRIES, REST)

    def __init__(self, contact: str | None) -> None:
        if not contact:
            raise TagsegError(
                "Wikimedia asks each program for a way to reach its user. "
                "Add --contact with your email address or web page, or put it in TAGSEG_CONTACT."
            )
        self._url = os.environ.get("TAGSEG_COMMONS_API") or API

    def search(self, web: Web, keyword: str, licences: str) -> Iterator[Hit]:
        query: dict[str, str | int] = {
            "action": "query",
            "format": "json",
            "formatversion": 2,
            "maxlag": 5,
            "generator": "search",
            "gsrsearch": f"{plain_query(keyword)} filetype:bitmap",
            "gsrnamespace": 6,
            "gsrlimit": 50,
            "prop": "imageinfo",
            "iiprop": "url|extmetadata",
            "iiextmetadatafilter": "Artist|Attribution|LicenseShortName|LicenseUrl|NonFree",
            "iiurlwidth": 960,
        }
        place: dict[str, str | int] = {}
        while int(place.get("gsroffset", 0)) < REACH:
            reply = web.get(self._url, _reply, SEARCHES, params=query | place)
            pages = sorted(reply.get("query", {}).get("pages", ()), key=lambda page: page.get("index", 0))
            # A page that lacks its details comes again, with them, when the reply is continued.
            yield from (_hit(page) for page in pages if page.get("imageinfo"))
            if reply.get("continue", place) == place:
                return
            place = reply["continue"]


def _reply(body: bytes) -> dict[str, Any]:
    reply = json_object(body)
    if error := reply.get("error"):
        raise (Busy if error["code"].startswith(PASSING) else Refused)(f"{error['code']}, {error.get('info')}")
    return reply


def _hit(page: dict[str, Any]) -> Hit:
    info = page["imageinfo"][0]
    facts = {name: _text(str(fact["value"])) for name, fact in (info.get("extmetadata") or {}).items()}
    licence = facts.get("LicenseShortName", "")
    return Hit(
        f"commons-{int(page['pageid'])}",
        info.get("thumburl", ""),
        facts.get("Attribution") or facts.get("Artist", ""),
        f"{licence} (non-free)" if facts.get("NonFree", "").lower() in ("true", "1") else licence,
        facts.get("LicenseUrl", ""),
        info.get("descriptionurl", ""),
    )


class _Text(HTMLParser):
    text = ""

    def handle_data(self, data: str) -> None:
        self.text += data


def _text(html: str) -> str:
    parser = _Text()
    parser.feed(html)
    parser.close()
    return " ".join(parser.text.split())
