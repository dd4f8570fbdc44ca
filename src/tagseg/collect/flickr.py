"""Flickr's `flickr.photos.search`."""

import os
import time
from collections import deque
from collections.abc import Iterator
from typing import Any, ClassVar
from urllib.parse import quote

from tagseg.collect.service import DOWNLOAD_TRIES, SEARCH_TRIES, Hit, allowed, json_object, plain_query
from tagseg.collect.web import Busy, Pace, Refused, Web
from tagseg.errors import TagsegError

API = "https://api.flickr.com/services/rest/"
SEARCHES = Pace("Flickr's API", 1.0, SEARCH_TRIES)
"""A key may make 3,600 calls an hour."""
PAGE = 500
REACH = 4000
"""After this many results a search's pages repeat."""
FIRST_UPLOAD = 1_072_915_200
"""2004, when Flickr opened."""
IDLE_SLICES = 64
"""Give up after this many slices in a row with nothing new. Narrowing to one second takes fewer."""


def _cc(kind: str, version: str) -> tuple[str, str]:
    return f"CC {kind.upper()} {version}", f"https://creativecommons.org/licenses/{kind}/{version}/"


LICENCES = {
    0: ("All rights reserved", ""),
    **{k: _cc(kind, "2.0") for k, kind in enumerate(("by-nc-sa", "by-nc", "by-nc-nd", "by", "by-sa", "by-nd"), 1)},
    7: ("No known copyright restrictions", "https://www.flickr.com/commons/usage/"),
    8: ("United States government work", "https://www.usa.gov/government-copyright"),
    9: ("CC0 1.0", "https://creativecommons.org/publicdomain/zero/1.0/"),
    10: ("Public Domain Mark 1.0", "https://creativecommons.org/publicdomain/mark/1.0/"),
    **{k: _cc(kind, "4.0") for k, kind in enumerate(("by", "by-sa", "by-nd", "by-nc", "by-nc-sa", "by-nc-nd"), 11)},
}


class Flickr:
    name: ClassVar[str] = "Flickr"
    downloads: ClassVar[Pace] = Pace("Flickr's photo host", 0.5, DOWNLOAD_TRIES)

    def __init__(self, key: str | None) -> None:
        if not key:
            raise TagsegError("Flickr needs your own API key. Put it in FLICKR_API_KEY, or collect from commons.")
        if not (key.isascii() and key.replace("-", "").replace("_", "").isalnum()):
            raise TagsegError("The Flickr key holds more than letters and digits. Copy it into FLICKR_API_KEY again.")
        self._key = key
        self._url = os.environ.get("TAGSEG_FLICKR_API") or API

    def search(self, web: Web, keyword: str, licences: str) -> Iterator[Hit]:
        """The best of all time, then of each half of that time, and so on while a slice is too full to page through."""
        query: dict[str, str | int] = {
            "method": "flickr.photos.search",
            "api_key": self._key,
            "format": "json",
            "nojsoncallback": 1,
            "text": plain_query(keyword),
            "sort": "relevance",
            "media": "photos",
            "safe_search": 1,
            "license": ",".join(str(k) for k, (name, _) in LICENCES.items() if allowed(name, licences)),
            "extras": "tags,owner_name,license,url_z,url_m",
            "per_page": PAGE,
        }
        whole = FIRST_UPLOAD, int(time.time())
        slices, seen, idle = deque([whole]), set(), 0
        while slices and idle < IDLE_SLICES:
            first, last = dates = slices.popleft()
            within = {} if dates == whole else {"min_upload_date": first, "max_upload_date": last}
            page, pages, total, idle = 0, 1, 0, idle + 1
            while page < min(pages, REACH // PAGE):
                page += 1
                params = {**query, **within, "page": page}
                found = web.get(self._url, _photos, SEARCHES, params=params)
                pages, total = max(pages, int(found["pages"])), max(total, int(found["total"]))
                for hit in map(_hit, found["photo"]):
                    if hit.id not in seen:
                        seen.add(hit.id)
                        idle = 0
                        yield hit
            if total > REACH and first < last:
                middle = (first + last) // 2
                slices += (middle + 1, last), (first, middle)


def _photos(body: bytes) -> dict[str, Any]:
    reply = json_object(body)
    if reply.get("stat") == "ok":
        return reply["photos"]
    if (code := int(reply["code"])) == 100:
        raise TagsegError("Flickr does not accept the key. Check FLICKR_API_KEY.")
    raise (Busy if code in (10, 105) else Refused)(f"error {code}, {reply.get('message')}")


def _hit(photo: dict[str, Any]) -> Hit:
    number, owner = int(photo["id"]), photo.get("owner", "")
    return Hit(
        f"flickr-{number}",
        photo.get("url_z") or photo.get("url_m", ""),  # A small photo has no size z.
        str(photo.get("ownername") or owner),
        *LICENCES.get(int(photo.get("license", -1)), ("", "")),
        page=f"https://www.flickr.com/photos/{quote(owner, safe='@')}/{number}",
        owner_tags=str(photo.get("tags", "")),
    )
