"""Photos by keyword from Flickr and Wikimedia Commons, as STC gathers its simple photos."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tagseg.collect.commons import Commons
from tagseg.collect.flickr import Flickr
from tagseg.collect.service import LICENCES, Hit, Service, allowed
from tagseg.collect.shelf import TABLE, Download, Shelf, open_shelf
from tagseg.collect.web import Busy, Refused, Throttled, Web, open_web
from tagseg.errors import PhotoError, TagsegError
from tagseg.parallel.progress import track
from tagseg.types import PathLike

log = logging.getLogger("tagseg")
FAILURES = 200
"""When this many downloads in a row fail, the fault is not the photos'."""
OUTAGE = 10
"""The same for failures that may pass, each of which was already tried again."""
THROTTLED = 2
"""The same for photos that were throttled through every pause. A host may throttle one photo alone."""


@dataclass(frozen=True)
class Collected:
    """What `collect` left in its folder."""

    table: Path
    photos: int
    """Rows in the table, those of earlier crawls included."""
    keywords: Mapping[str, int]
    """How many photos each of this call's keywords has."""
    passed_over: Mapping[str, int]
    """This call's search results that were not kept, by reason."""


def collect(
    service: str,
    keywords: str | Iterable[str],
    out: PathLike,
    *,
    limit: int = 200,
    licences: str = "reusable",
    key: str | None = None,
    contact: str | None = None,
) -> Collected:
    """Fill `out` until each keyword has `limit` photos or its search runs dry, and write a table that `fit` reads.

    `key` is for Flickr and defaults to `FLICKR_API_KEY`; `contact` is for Commons and defaults to `TAGSEG_CONTACT`.
    """
    words = _checked_keywords([keywords] if isinstance(keywords, str) else keywords)
    if service not in ("flickr", "commons"):
        raise TagsegError(f"There is no service {service!r}. Choose flickr or commons.")
    if licences not in LICENCES:
        raise TagsegError(f"--licences is {licences!r}. Choose from {', '.join(LICENCES)}.")
    if limit < 1:
        raise TagsegError(f"--limit is {limit}. Ask for at least one photo a keyword.")
    key = (key or os.environ.get("FLICKR_API_KEY", "")).strip() if service == "flickr" else None
    contact = (contact or os.environ.get("TAGSEG_CONTACT", "")).strip() if service == "commons" else None
    if contact and not re.fullmatch(r"[ -~]*(@|://)[ -~]+", contact):
        raise TagsegError(f"The contact is {contact!r}. Give an email address or a web page's address, in ASCII.")
    source: Service = Flickr(key) if service == "flickr" else Commons(contact)

    with open_shelf(Path(out)) as shelf, open_web(contact, key) as web:
        crawl = _Crawl(source, web, shelf, licences)
        words = [shelf.keyword(word) for word in words]
        try:
            for word in words:
                for _ in track(crawl.fill(word, limit), f"Collecting {word}", limit - shelf.count(word)):
                    pass
        except (Busy, Refused) as error:
            cause = str(error).replace(key, "the key") if key else error
            raise TagsegError(
                f"{source.name} {'is not answering' if isinstance(error, Busy) else 'refused'} ({cause}). "
                "What was collected is kept: run the same command later to go on."
            ) from None
        finally:
            photos = shelf.write_table()
        counts = {word: shelf.count(word) for word in words}
    if not any(counts.values()):
        raise TagsegError(
            f"{source.name} gave no usable photo of {', '.join(words)}. Try other keywords or --licences."
        )
    for word, count in counts.items():
        if count < limit:
            log.warning("%s has only %d usable photos of %s.", source.name, count, word)
    return Collected(Path(out) / TABLE, photos, counts, dict(crawl.passed_over))


def _checked_keywords(keywords: Iterable[str]) -> list[str]:
    words: dict[str, str] = {}
    for keyword in keywords:
        word = " ".join(keyword.split())
        if ";" in word or not word.isprintable() or not any(map(str.isalnum, word)):
            raise TagsegError(f"{keyword!r} cannot be a tag. Give each keyword on its own, with letters and no `;`.")
        words.setdefault(word.casefold(), word)
    if not words:
        raise TagsegError("There is no keyword. Name what the photos should show.")
    return list(words.values())


@dataclass
class _Crawl:
    source: Service
    web: Web
    shelf: Shelf
    licences: str
    passed_over: Counter[str] = field(default_factory=Counter)

    def fill(self, keyword: str, limit: int) -> Iterator[None]:
        """Collect for one keyword, and yield once for each photo that it gains."""
        hits, failures = self._hits(keyword), list[Exception]()
        while (had := self.shelf.count(keyword)) < limit and (hit := next(hits, None)):
            if not self.shelf.has(hit):
                try:
                    download = self.web.get(hit.url, Download.of, self.source.downloads)
                except (Busy, Refused, PhotoError) as error:
                    self._failed(error, failures)
                    continue
                failures.clear()
                if not self.shelf.add(hit, download):
                    self.passed_over["duplicate"] += 1
            self.shelf.tag(hit, keyword)
            if self.shelf.count(keyword) > had:
                yield

    def _hits(self, keyword: str) -> Iterator[Hit]:
        seen = set()
        try:
            for hit in self.source.search(self.web, keyword, self.licences):
                if hit.id not in seen:
                    seen.add(hit.id)
                    if not allowed(hit.licence, self.licences):
                        self.passed_over["licence"] += 1
                    elif not hit.url:
                        self.passed_over["unavailable"] += 1
                    else:
                        yield hit
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise Refused(f"its reply has an unknown shape: {error!r}") from None

    def _failed(self, error: Exception, failures: list[Exception]) -> None:
        self.passed_over["throttled" if isinstance(error, Throttled) else "unavailable"] += 1
        failures.append(error)
        if sum(isinstance(failure, Throttled) for failure in failures) >= THROTTLED:
            raise Busy(f"it keeps asking for fewer downloads: {error}")
        if sum(isinstance(failure, Busy) for failure in failures) >= OUTAGE:
            raise Busy(f"photos cannot be fetched: {error}")
        if len(failures) >= FAILURES:
            raise Refused(f"{FAILURES} photos in a row cannot be fetched: {error}")
