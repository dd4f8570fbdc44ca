"""The web application, and its socket."""

import errno
import os
import socket
from collections.abc import Callable

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from filelock import Timeout
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from tagseg.errors import PhotoError, TagsegError
from tagseg.report.rendering import templates
from tagseg.review.deciding import Stale, Unknown
from tagseg.review.desk import Desk
from tagseg.review.guard import Guard
from tagseg.review.routes import reply, router

HOST = "127.0.0.1"
PAGE = {
    "": ("index.html", "text/html"),
    "page.js": ("page.js", "text/javascript"),
    "page.css": ("page.css", "text/css"),
}
"""By path, the template and its media type."""
LARGEST_REQUEST = 1 << 24
STATUSES = {Unknown: 404, Stale: 409, PhotoError: 410, TagsegError: 400}


def application(desk: Desk, token: str) -> ASGIApp:
    """It answers below `/token/`."""
    silent = {"auto_configure": False, "tracing": False, "metrics": False, "logs": False}
    app = FastAPI(openapi_url=None, max_body_size=LARGEST_REQUEST, telemetry=silent)  # type: ignore[arg-type]
    app.state.desk = desk
    app.include_router(router, prefix=f"/{token}")
    pages = templates("tagseg.review")
    for path, (name, media_type) in PAGE.items():
        app.add_route(f"/{token}/{path}", _file(pages.get_template(name).render(), media_type))
    for kind in (TagsegError, OSError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)
    return Guard(app, token)


def _file(text: str, media_type: str) -> Callable[[Request], Response]:
    return lambda _: Response(text, media_type=media_type)


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return reply({"error": error.detail}, error.status_code)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return reply({"error": f"{'.'.join(map(str, first['loc']))}: {first['msg']}."}, 422)
    if isinstance(error, Timeout):
        return reply({"error": "A fit is reading the files. Ask again when it has ended."}, 409)
    if isinstance(error, OSError):
        return reply({"error": f"{error.filename or 'A file operation failed'}: {error.strerror or error}."}, 500)
    return reply({"error": str(error)}, next(code for kind, code in STATUSES.items() if isinstance(error, kind)))


def listen(port: int) -> socket.socket:
    """On loopback only. Port 0 is any free one."""
    if not 0 <= port < 2**16:
        raise TagsegError(f"There is no port {port}. Choose one from 1024 to 65535.")
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or errno.EIO)
        raise TagsegError(f"Cannot listen on port {port}: {cause}. Choose another with --port, or drop it.") from error
