"""`tagseg review`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    run: Annotated[Path, Argument(metavar="RUN", help="The folder that `fit` wrote.")],
    port: Annotated[int, Option(metavar="N", show_default=False, help="On 127.0.0.1. Any free one unless given.")] = 0,
    no_open: Annotated[bool, Option("--no-open", help="Only print the address.")] = False,
) -> None:
    """Look at a run in your browser, correct it with a few clicks, and learn again."""
    from tagseg.review import review

    review(run, port=port, browser=not no_open)
