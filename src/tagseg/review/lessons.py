"""The files that `fit` takes: the user's tags, points and true masks, with the decisions merged in."""

import re
import shutil
from collections.abc import Callable, Mapping
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np

from tagseg.errors import TagsegError
from tagseg.io.atomic import new_file
from tagseg.io.masks import CLASSES, TABLE, write_labels, write_mask
from tagseg.io.paths import command_line
from tagseg.io.points import write_points
from tagseg.io.tables import table_writer
from tagseg.io.truth.masks import IGNORED
from tagseg.review.easel import frozen_mask
from tagseg.review.home import stamp
from tagseg.review.journal import Ledger
from tagseg.review.outcome import Outcome, outcomes
from tagseg.review.recipe import MASKS, MEASURE, MERGED, POINTS, TAGS, Recipe
from tagseg.review.run import Run
from tagseg.review.table import write_table
from tagseg.types import Array

COMMAND = "command.txt"


class Lessons:
    """Writes them for one run. Where no decision touches an input, the fit takes the user's own file.

    One that decisions leave empty is still given, since that is how `first_given` knows to put the user's own back.
    """

    def __init__(self, run: Run, home: Path) -> None:
        self._run, self._home = run, home
        self._tagged: dict[int, dict[int, bool]] = {}
        self._table: dict[str, str] = {}
        self._stamp: tuple[int, ...] = ()
        self._drawn: set[str] = set()

    def write(self, ledger: Ledger) -> Recipe:
        """Bring the files up to date, and give the fit that takes them. The caller holds their lock."""
        run, recipe = self._run, self._run.recipe
        if run.problem:
            raise TagsegError(run.problem)
        for row in list(run.gallery.unusable):
            run.gallery.usable(row)  # It may have been put back.
        found = {row: own for row, own in outcomes(run, ledger).items() if run.gallery.usable(row)}
        decided = {run.given.places[row]: own for row, own in found.items() if row in run.given.places}
        points = self._merged_points(decided)
        written = self._tags(decided), self._points(decided, points), self._masks(decided, points)
        for name, options in zip((TAGS, POINTS, MASKS), written, strict=True):
            recipe = recipe.with_input(name, options) if options else recipe
        with new_file(self._home / COMMAND) as draft:
            draft.write_text(command_line(recipe.words(run.gallery.folder)) + "\n", "utf-8", "surrogateescape")
        return recipe

    def _tags(self, decided: Mapping[int, Outcome]) -> dict[str, str] | None:
        dataset = self._run.given.dataset
        index = {name: k for k, name in enumerate(dataset.classes)}
        tags = {at: {index[n]: value for n, value in own.tags.items() if n in index} for at, own in decided.items()}
        if not (tags := {place: own for place, own in tags.items() if own}):
            for stale in self._home.glob(f"{MERGED[TAGS]}.*"):
                stale.unlink()
            return None
        if tags != self._tagged or stamp(Path(self._table[TAGS])) != self._stamp:
            path, words = write_table(self._home, dataset, tags)
            self._table = {TAGS: str(path), **dict(zip(words[::2], words[1::2], strict=True))}
            self._tagged, self._stamp = tags, stamp(path)
        return self._table

    def _merged_points(self, decided: Mapping[int, Outcome]) -> dict[int, list[tuple[int, int, str, int, int]]]:
        given = self._run.given
        points = {
            place: [(p.x, p.y, given.labels[p.label], p.width, p.height) for p in own]
            for place, own in given.points.items()
        }
        for place, own in decided.items():
            kept = [point for point in points.get(place, ()) if own.tags.get(point[2], True)]
            points[place] = kept + [click[:5] for _, click in own.clicks if click.tag in given.labels]
        return {place: own for place, own in points.items() if own}

    def _points(
        self, decided: Mapping[int, Outcome], points: Mapping[int, list[tuple[int, int, str, int, int]]]
    ) -> dict[str, str] | None:
        given, path = self._run.given, self._home / f"{MERGED[POINTS]}.csv"
        touched = any(own.clicks or (own.tags and place in given.points) for place, own in decided.items())
        if not touched:
            path.unlink(missing_ok=True)
            return None
        write_points(path, [(str(given.dataset.photos[at].path), *p) for at, own in points.items() for p in own])
        return {POINTS: str(path)}

    def _masks(self, decided: Mapping[int, Outcome], points: Mapping[int, object]) -> dict[str, str] | None:
        given, gallery, folder = self._run.given, self._run.gallery, self._home / MERGED[MASKS]
        rows = {place: row for row, place in given.places.items()}
        masks: dict[int, tuple[str, Callable[[], Array]]] = {at: ("given", own) for at, own in given.masks.items()}
        marks = {place: own.mark for place, own in decided.items() if own.mark}
        for place, mark in marks.items():
            if mark.value:
                masks[place] = mark.frozen, partial(frozen_mask, self._home, mark, given.labels)
            elif place in masks or place not in points:
                masks[place] = IGNORED, partial(np.full, gallery.size(rows[place])[::-1], -1, np.int16)
        if not (marks and masks):
            shutil.rmtree(folder, ignore_errors=True)
            return None
        if not (self._drawn and (folder / CLASSES).exists()):  # A fit from the command line may be reading it.
            write_labels(folder, given.labels)
        names = {CLASSES, TABLE}
        with new_file(folder / TABLE) as draft, table_writer(draft, ("file", "source", "mask", "quality")) as write:
            for place, (origin, read) in masks.items():
                photo = given.dataset.photos[place]
                content = sha256(ascii((photo.path, origin, given.labels)).encode()).hexdigest()[:12]
                names.add(name := f"{re.sub(r'[^A-Za-z0-9]+', '-', photo.path.stem)[:60]}-{content}.png".lstrip("-"))
                if name not in self._drawn or not (folder / name).exists():
                    with new_file(folder / name) as picture:
                        write_mask(picture, read().astype(np.uint8 if len(given.labels) <= 255 else np.uint16))
                    self._drawn.add(name)
                write([photo.name, str(photo.path), name, 1])
        for stale in [path for path in folder.iterdir() if path.name not in names]:
            stale.unlink()
        options = {flag: value for flag, value in self._run.recipe.options.items() if flag == MEASURE}
        # A mask that was marked right is mostly the model's own, which would flatter the IoU measured on it.
        if gallery.record["method"] == "fused" and any(mark.value for mark in marks.values()):
            options[MEASURE] = "off"
        return options | {MASKS: str(folder), "--white": IGNORED}
