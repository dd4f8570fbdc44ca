"""`tagseg review`: a local page to look at a run, correct it, and learn again."""

import secrets
import webbrowser
from contextlib import suppress
from threading import Thread

import uvicorn

from tagseg.review.desk import Desk
from tagseg.review.server import HOST, application, listen
from tagseg.types import PathLike


def review(run: PathLike, *, port: int = 0, browser: bool = True) -> None:
    """Print the page's address, and serve it until interrupted. Port 0 is any free one."""
    with listen(port) as listener, Desk(run) as desk:
        token = secrets.token_urlsafe(24)
        address = f"http://{HOST}:{listener.getsockname()[1]}/{token}/"
        print(
            f"Reviewing {desk.folder} at {address}\nDecisions are saved in {desk.home}. Stop with Ctrl+C.", flush=True
        )
        if browser:  # One that runs in the terminal does not return.
            Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        config = uvicorn.Config(application(desk, token), log_config=None, access_log=False, ws="none", lifespan="off")
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
