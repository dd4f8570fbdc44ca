"""The options that say how tags are read. `fit`, `inspect` and `predict` share them."""

from typing import Annotated

from typer import Option

Format = Annotated[
    str | None,
    Option(metavar="NAME", help="Of TAGS: table, folders, keywords, coco, voc, yolo, cvat, label-studio or flickr."),
]
Columns = Annotated[
    str, Option(metavar="A,B", show_default=False, help="A table's columns of tags; also file=, present=, split=.")
]
Separator = Annotated[str | None, Option(metavar="TEXT|space|none", help="Between the tags in a cell.")]
Splits = Annotated[
    str, Option(metavar="A,B|all|none", show_default=False, help="The splits, folders or sheets to learn from.")
]
