"""Answering only the page that this server gave its user."""

import re
from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
"""With any port, since a tunnel may change it. A site that points its own name at this machine does not match."""
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """The token is the first part of every path. A cookie would go to every other server on this machine too."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = scope["type"] != "lifespan" and self._refusal(scope)
        await (JSONResponse({"error": refusal}, 403) if refusal else self._app)(scope, receive, marked)

    def _refusal(self, scope: Scope) -> str:
        headers = Headers(scope=scope)
        if not LOOPBACK.fullmatch(host := headers.get("host", "")):
            return "This server answers only as 127.0.0.1 or localhost."
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return "This server answers only its own page."
        if not compare_digest(scope["path"][1:].partition("/")[0].encode(errors="replace"), self._token.encode()):
            return "Open the whole address that `tagseg review` printed. It is new at each start."
        return ""
