"""A run as it is reviewed: its photos, and what its fit was first given."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

import numpy as np

from tagseg.errors import PhotoError, TagsegError
from tagseg.io.masks import TABLE
from tagseg.io.photos import photo_digest
from tagseg.io.points import match_points, read_points
from tagseg.io.truth import UserMask, match_masks
from tagseg.report.contents import Fix, read_fixes
from tagseg.review.earlier import learned_revisions
from tagseg.review.gallery import RECORD, Gallery, as_written, read_gallery
from tagseg.review.journal import Decision
from tagseg.review.recipe import MASKS, POINTS, TAGS, Recipe, first_given
from tagseg.run.doubts import DOUBTS, Doubts, read_doubts
from tagseg.types import BACKGROUND, Array, Dataset, Photo, Point


@dataclass(frozen=True, eq=False)
class Given:
    """The user's own files. Masks and points go by the row of `dataset`, and their values are `labels`."""

    dataset: Dataset
    labels: tuple[str, ...]
    masks: Mapping[int, UserMask] = field(default_factory=dict)
    points: Mapping[int, Sequence[Point]] = field(default_factory=dict)
    places: Mapping[int, int] = field(default_factory=dict)
    """For each photo of the run that the tags still list, its row of `dataset`."""


@dataclass(frozen=True, eq=False)
class Run:
    gallery: Gallery
    recipe: Recipe
    taught: bool
    """Whether its fit learned from this review."""
    learned: Mapping[str, int]
    """See `learned_revisions`."""
    began: float
    """When its fit did, as a timestamp that is good to a second."""
    given: Given
    problem: str
    """Why the fit cannot be repeated, if it cannot. Browsing and deciding go on."""
    doubts: Doubts
    fixes: list[Fix]

    @cached_property
    def tags(self) -> Array:
        """(photos, classes) of the run, as in `Dataset.tags`, before any decision."""
        gallery, dataset, places = self.gallery, self.given.dataset, self.given.places
        tags = np.zeros((len(gallery.names), len(gallery.classes)), np.int8)
        columns = {name: k for k, name in enumerate(dataset.classes)}
        own = [k for k, name in enumerate(gallery.classes) if name in columns]
        theirs = dataset.tags[list(places.values())][:, [columns[gallery.classes[k]] for k in own]]
        tags[np.ix_(list(places), own)] = theirs
        return tags

    @cached_property
    def annotated(self) -> set[int]:
        """The rows that the user's own files give a true mask or a point."""
        given = self.given
        return {row for row, place in given.places.items() if place in given.masks or place in given.points}

    def has_learned(self, decision: Decision) -> bool:
        """Those that were made while its fit ran came too late."""
        if not self.taught or decision.run == self.gallery.id:
            return False
        if decision.run in self.learned:
            return decision.id <= self.learned[decision.run]
        return datetime.fromisoformat(decision.time).timestamp() <= self.began + 1  # It was fitted by the command.

    def is_removal(self, fix: Fix) -> bool:
        return bool(self.tags[fix.photo, fix.tag] > 0)


def open_run(folder: Path, home: Path) -> Run:
    gallery = read_gallery(folder)
    with as_written(folder, f"{RECORD} or model/model.json"):
        recipe, taught = first_given(gallery.record, folder, home)
        began = (folder / RECORD).stat().st_mtime - sum(gallery.record.get("seconds", {}).values())
    with as_written(folder, DOUBTS):
        doubts = read_doubts(folder)
    with as_written(folder, f"audit.csv or {TABLE}"):
        fixes = read_fixes(folder, _named(gallery))
    given, problem = Given(Dataset([], gallery.classes, np.zeros((0, len(gallery.classes)), np.int8)), ()), ""
    background = gallery.record["background"]
    try:
        dataset = recipe.read_tags()
        labels = (BACKGROUND,) * background + dataset.classes
        given = Given(dataset, labels, places=_places(gallery, dataset))
        if "options" not in gallery.record and set(dataset.classes) != set(gallery.classes):
            raise TagsegError(
                f"The classes in {recipe.options[TAGS]} are not this run's, and a run of tagseg 0.1.0 does not record "
                "its classes file. Run `tagseg fit` once more with your options."
            )
        if path := recipe.options.get(MASKS):
            white = recipe.options.get("--white")
            given = replace(given, masks=match_masks(path, dataset.photos, labels, tags=dataset.tags, white=white))
        if path := recipe.options.get(POINTS):
            given = replace(given, points=match_points(read_points(path), dataset, background=background))
    except TagsegError as error:
        problem = str(error)
    return Run(gallery, recipe, taught, learned_revisions(home), began, given, problem, doubts, fixes)


def _named(gallery: Gallery) -> Dataset:
    """Enough of a data set to number the audit's rows by."""
    nowhere = Path()
    return Dataset([Photo(name, nowhere) for name in gallery.names], gallery.classes, np.zeros((0, 0), np.int8))


def _places(gallery: Gallery, dataset: Dataset) -> dict[int, int]:
    """A photo that the tags now list at another path is found by its content, and `gallery` is told where it is."""
    listed = {str(photo.path): place for place, photo in enumerate(dataset.photos)}
    places = {row: listed.pop(source) for row, source in enumerate(gallery.sources) if source in listed}
    missing = len(gallery.names) - len(places)
    for path, place in listed.items():
        if not missing:
            break
        with suppress(PhotoError):
            for row in [row for row in gallery.by_digest.get(photo_digest(path), ()) if row not in places][:1]:
                places[row], gallery.sources[row], missing = place, path, missing - 1
    return places
