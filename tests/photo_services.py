"""A server on loopback that pages, throttles and fails as Flickr and Wikimedia Commons are documented to."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from urllib.parse import parse_qsl, urlsplit

import numpy as np
from PIL import Image

KEY = "0123456789abcdef0123456789abcdef"


def jpeg(seed, size=(96, 72), quality=90):
    colours = np.random.default_rng(seed).integers(0, 256, (3, 4, 3), np.uint8)
    file = BytesIO()
    Image.fromarray(colours).resize(size, Image.Resampling.BICUBIC).save(file, "JPEG", quality=quality)
    return file.getvalue()


@dataclass
class Item:
    id: int
    words: str = "cat"
    licence: object = None
    """Flickr's number or Commons' short name; by default, attribution only."""
    author: str | None = "Ann"
    tags: str = ""
    uploaded: int = 1_500_000_000
    body: bytes | None = None
    status: int = 200


@dataclass
class Clock:
    """Stands in for `time`, so that waiting takes none."""

    now: float = 1_800_000_000.0

    def sleep(self, seconds):
        self.now += seconds

    def time(self):
        return self.now

    monotonic = time


@dataclass
class Request:
    path: str
    query: dict
    agent: str
    at: float


@dataclass
class Services:
    clock: Clock = field(default_factory=Clock)
    items: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    faults: dict = field(default_factory=dict)
    """By the path's first part: the replies to give first, as (status, headers, body). None is an ordinary one."""
    delays: dict = field(default_factory=dict)
    """By the path's first part: the seconds that the first replies take."""
    url: str = ""

    def calls(self, kind):
        return [request for request in self.requests if request.path.split("/")[1] == kind]

    def flickr(self, query):
        if query["api_key"] != KEY:
            return {"stat": "fail", "code": 100, "message": "Invalid API Key (Key has invalid format)"}
        first, last = int(query.get("min_upload_date", 0)), int(query.get("max_upload_date", 2**40))
        found = [item for item in self._matching(query["text"]) if first <= item.uploaded <= last]
        size = min(int(query["per_page"]), 500)
        start = min((int(query["page"]) - 1) * size, 4000 - size)
        photos = [
            {
                "id": str(item.id),
                "owner": "1@N01",
                "ownername": item.author,
                "license": str(4 if item.licence is None else item.licence),
                "tags": item.tags,
                "url_z" if item.id % 5 else "url_m": f"{self.url}/photo/{item.id}",
            }
            for item in found[max(start - 2, 0) : start + size]  # Pages overlap.
        ]
        return {"stat": "ok", "photos": {"pages": -(-len(found) // size), "total": str(len(found)), "photo": photos}}

    def commons(self, query):
        start, size = int(query.get("gsroffset", 0)), min(int(query["gsrlimit"]), 50)
        if start >= 10_000:
            return {"error": {"code": "cirrussearch-offset-too-large", "info": "Up to 10000 results."}}
        found, pages = self._matching(query["gsrsearch"].removesuffix(" filetype:bitmap")), []
        for index, item in enumerate(found[start : start + size], start + 1):
            facts = {"Artist": item.author, "LicenseShortName": "CC BY 4.0" if item.licence is None else item.licence}
            info = {
                "url": f"{self.url}/original/{item.id}",
                "thumburl": f"{self.url}/photo/{item.id}",
                "descriptionurl": f"{self.url}/wiki/File:{item.id}.jpg",
                "extmetadata": {name: {"value": value} for name, value in facts.items() if value} or [],
            }
            pages.insert(0, {"pageid": item.id, "index": index, "imageinfo": [info]})  # Not in the search's order.
        more = {"continue": {"gsroffset": start + size, "continue": "gsroffset||"}} if start + size < len(found) else {}
        return {"batchcomplete": True, **more, **({"query": {"pages": pages}} if pages else {})}

    def reply(self, request):
        self.requests.append(request)
        kind, _, number = request.path[1:].partition("/")
        if self.delays.get(kind):
            self.clock.sleep(self.delays[kind].pop(0))
        if self.faults.get(kind) and (fault := self.faults[kind].pop(0)):
            return fault
        if kind == "photo":
            item = next(item for item in self.items if item.id == int(number))
            return item.status, {}, jpeg(item.id) if item.body is None else item.body
        return 200, {}, getattr(self, kind)(request.query)

    def _matching(self, text):
        return [item for item in self.items if text.replace('"', "").lower() in item.words.split(",")]


def serve(services):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            request = Request(url.path, dict(parse_qsl(url.query)), self.headers["User-Agent"], services.clock.now)
            status, headers, body = services.reply(request)
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    services.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    return server
