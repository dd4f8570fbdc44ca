"""The command line: words in, words out. Each command imports what it needs when it runs."""

import atexit
import gc
import logging
import sys
import warnings
from importlib import import_module

import typer

from tagseg.errors import TagsegError

app = typer.Typer(
    help="Segmentation masks, a model and a list of the tags to fix, from photo tags alone.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name in ("demo", "inspect", "fit", "review", "predict", "eval", "export", "collect"):
    app.command(_name)(import_module(f"tagseg.cli.{_name}").command)


def main() -> None:
    atexit.register(gc.freeze)  # Python would search all that torch imported for garbage, which takes half a second.
    warnings.filterwarnings("ignore", module=r"PIL\.")  # They name no file. A photo that cannot be used is named.
    for decoder in ("tifffile", "imagecodecs"):
        logging.getLogger(decoder).disabled = True
    handler = logging.StreamHandler()
    logging.getLogger("tagseg").addHandler(handler)
    try:
        app(prog_name="tagseg")
    except TagsegError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename or 'a file operation failed'}: {error.strerror or error}")
