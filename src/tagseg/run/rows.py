"""The rows of `photos.csv` and `objects.csv`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tagseg.answers.questions import Questions
from tagseg.io.bands import spelled
from tagseg.io.masks import OBJECTS
from tagseg.io.tables import table_writer
from tagseg.types import Photo, Prediction

OBJECT_COLUMNS = "file", "class", "pixels", "x", "y", "box", "length", "width", "score"
COUNT = "count:"


@contextmanager
def rows_writer(
    table: Path, classes: Sequence[str], questions: Questions, *, banded: bool = False
) -> Iterator[Callable[[Photo, str, str, Prediction], None]]:
    """Yield a function that adds a photo, with its mask's path and its digest, to `table` and `objects.csv`."""
    point, subject = questions.point, questions.subject
    each = ["score:", "area:", "quality:", COUNT, *["share:"] * subject]
    header = ["file", "source", "mask", "quality", *["verdict", "recall"] * bool(point)]
    header += [
        *(what + name for what in each for name in classes),
        *["subject"] * subject,
        *["bands"] * banded,
        "digest",
    ]
    with table_writer(table, header) as add_photo, table_writer(table.with_name(OBJECTS), OBJECT_COLUMNS) as add_object:

        def add(photo: Photo, mask: str, digest: str, said: Prediction) -> None:
            row: list[object] = [photo.name, str(photo.path), mask, round(said.quality, 3)]
            row += [said.verdict, point.recall] if point else []
            row += [round(said.scores[name], 4) for name in classes]
            row += [round(said.areas.get(name, 0), 6) for name in classes]
            row += [round(said.class_quality[name], 3) if name in said.class_quality else "" for name in classes]
            row += said.counts.values()
            row += [round(share, 6) for share in (*said.shares.values(), said.subject_area)] if subject else []
            add_photo([*row, *[spelled(photo.bands, " ")] * banded, digest])
            for found in said.objects:
                x, y, length, width = (round(value, 1) for value in (found.x, found.y, found.length, found.width))
                box = " ".join(map(str, found.box))
                add_object([photo.name, found.name, found.pixels, x, y, box, length, width, round(found.score, 4)])

        yield add
