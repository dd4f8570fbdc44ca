"""Polite HTTP: a pause between requests, and patience with a busy service."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz
from importlib.metadata import version
from typing import TypeVar

import httpx2

from tagseg.errors import TagsegError

T = TypeVar("T")
log = logging.getLogger("tagseg")

LONGEST_WAIT = 900
"""Seconds. If a service asks for more, the user decides when to go on."""
LARGEST_REPLY = 50_000_000


class Busy(Exception):
    """A failure that may pass."""


class Refused(Exception):
    """A failure that will not."""


class Web:
    """One client for a service's API and its photos."""

    def __init__(self, client: httpx2.Client) -> None:
        self._client = client
        self._last: dict[str, float] = {}
        self._reached = False

    def get(
        self,
        url: str,
        read: Callable[[bytes], T],
        *,
        params: dict[str, str | int] | None = None,
        gap: float,
        tries: int,
    ) -> T:
        """What `read` makes of the reply. It may raise `Busy` too, for the services that fail with HTTP 200.

        Requests to one host start at least `gap` seconds apart.
        """
        attempt = 0
        while True:
            asked = 0.0
            try:
                host = httpx2.URL(url).host
                time.sleep(max(self._last.get(host, -gap) + gap - time.monotonic(), 0))
                self._last[host] = time.monotonic()
                with self._client.stream("GET", url, params=params) as reply:
                    self._reached, asked = True, _retry_after(reply.headers.get("Retry-After", ""))
                    return read(_body(reply))
            except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, httpx2.TooManyRedirects) as error:
                raise Refused(str(error)) from None
            except (Busy, httpx2.RequestError) as error:
                cause = str(error) or type(error).__name__
            attempt += 1
            if asked > LONGEST_WAIT:
                raise TagsegError(f"{host} asks for a pause of {asked / 60:.0f} minutes. Then run the same command.")
            if asked >= 10:
                log.warning("%s asks for a pause of %.0f s.", host, asked)
            last = attempt >= (tries if self._reached else 2)
            time.sleep(asked if last else max(asked, 2.0 ** (attempt - 1)))
            if last:
                raise Busy(cause)


@contextmanager
def open_web(contact: str | None, secret: str | None) -> Iterator[Web]:
    """Yield a client that names tagseg and the contact, and keeps `secret` out of the HTTP library's log."""

    def discreet(record: logging.LogRecord) -> bool:
        return not secret or secret not in record.getMessage()

    agent = f"tagseg/{version('tagseg')}{f' ({contact})' if contact else ''} httpx2/{httpx2.__version__}"
    logging.getLogger("httpx2").addFilter(discreet)
    try:
        with httpx2.Client(headers={"User-Agent": agent}, timeout=30, follow_redirects=True) as client:
            yield Web(client)
    finally:
        logging.getLogger("httpx2").removeFilter(discreet)


def _body(reply: httpx2.Response) -> bytes:
    if not reply.is_success:
        passing = reply.status_code in (408, 429) or reply.is_server_error
        raise (Busy if passing else Refused)(f"HTTP {reply.status_code}")
    body = bytearray()
    for chunk in reply.iter_bytes():
        body += chunk
        if len(body) > LARGEST_REPLY:
            raise Refused(f"the reply is larger than {LARGEST_REPLY // 10**6} MB")
    return bytes(body)


def _retry_after(header: str) -> float:
    """The header holds seconds or a date."""
    if header.isdecimal():
        return float(header)
    date = parsedate_tz(header)
    return max(mktime_tz(date) - time.time(), 0) if date else 0
