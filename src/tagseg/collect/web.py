"""Polite HTTP: a pause between requests, and patience with a busy service."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz
from importlib.metadata import version
from typing import NamedTuple, TypeVar

import httpx2

from tagseg.errors import TagsegError

T = TypeVar("T")
log = logging.getLogger("tagseg")

LONGEST_WAIT = 900
"""Seconds. If a service asks for more, the user decides when to go on."""
LARGEST_REPLY = 50_000_000
THROTTLED_TRIES = 10
"""The pauses between them add up to eight and a half minutes."""
SLOW_REPLY = 1.0
"""Seconds."""
MOST_SLOWDOWN, RECOVERY = 16, 0.98
"""Each HTTP 429 doubles a gap, up to this many times its own length, and each other reply shrinks it back a little."""


class Busy(Exception):
    """A failure that may pass."""


class Throttled(Busy):
    """HTTP 429: the service has what was asked for, and wants fewer requests."""


class Refused(Exception):
    """A failure that will not."""


class Pace(NamedTuple):
    """How to treat one part of a service, which throttles apart from the others."""

    part: str
    gap: float
    """The least seconds from the start of one request to the start of the next."""
    tries: int
    rest: float = 0
    """Seconds without any request after a slow reply."""


class Web:
    """One client for a service's API and its photos. It makes one request at a time."""

    def __init__(self, client: httpx2.Client) -> None:
        self._client = client
        self._started: dict[Pace, float] = {}
        self._slowdown: dict[Pace, float] = {}
        self._rested = -math.inf
        self._reached = False

    def get(self, url: str, read: Callable[[bytes], T], pace: Pace, *, params: dict[str, str | int] | None = None) -> T:
        """What `read` makes of the reply. It may raise `Busy` too, for the services that fail with HTTP 200."""
        attempt = 0
        while True:
            asked = 0.0
            try:
                with self._turn(pace), self._client.stream("GET", url, params=params) as reply:
                    self._reached, asked = True, _retry_after(reply.headers.get("Retry-After", ""))
                    body = _body(reply)
                return read(body)
            except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, httpx2.TooManyRedirects) as error:
                raise Refused(str(error)) from None
            except (Busy, httpx2.RequestError) as error:
                failure = error if isinstance(error, Busy) else Busy(str(error) or type(error).__name__)
            attempt += 1
            if asked > LONGEST_WAIT:
                raise TagsegError(
                    f"{pace.part} asks for a pause of {asked / 60:.0f} minutes. Then run the same command."
                )
            tries = THROTTLED_TRIES if isinstance(failure, Throttled) else pace.tries if self._reached else 2
            pause = asked if attempt >= tries else max(asked, 2.0 ** (attempt - 1))
            if pause >= 10:
                log.warning("%s is busy. Waiting for %.0f s.", pace.part, pause)
            time.sleep(pause)
            if attempt >= tries:
                raise failure

    @contextmanager
    def _turn(self, pace: Pace) -> Iterator[None]:
        """Wait until a request may start, and learn from how it went when the next one may."""
        slowdown = self._slowdown.get(pace, 1)
        due = max(self._started.get(pace, -math.inf) + slowdown * pace.gap, self._rested)
        time.sleep(max(due - time.monotonic(), 0))
        self._started[pace], self._slowdown[pace] = time.monotonic(), max(RECOVERY * slowdown, 1)
        try:
            yield
        except Throttled:
            self._slowdown[pace] = min(2 * slowdown, MOST_SLOWDOWN)
            raise
        finally:
            if time.monotonic() - self._started[pace] > SLOW_REPLY:
                self._rested = time.monotonic() + pace.rest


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
    if reply.status_code == 429:
        raise Throttled("HTTP 429")
    if not reply.is_success:
        passing = reply.status_code == 408 or reply.is_server_error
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
