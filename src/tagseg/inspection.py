"""`inspect`: what a fit would read, in seconds and with no model."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from tagseg.errors import BandsError, PhotoError, TagsegError
from tagseg.io.bands import parse_bands, with_bands
from tagseg.io.notes import Notes
from tagseg.io.paths import common_folders
from tagseg.io.photos import photo_size, read_picture
from tagseg.io.tags.dataset import to_dataset
from tagseg.io.tags.detect import read_listing
from tagseg.io.tags.draft import check_new, write_draft
from tagseg.io.tags.listing import key
from tagseg.io.tags.reading import Reading
from tagseg.io.tags.vocabulary import likely_synonyms
from tagseg.parallel.progress import track
from tagseg.types import FEW_PHOTOS, BandChoice, Dataset, PathLike, Photo


@dataclass(frozen=True)
class Cost:
    """Seconds that a fit takes on two cores without bfloat16, with nothing cached."""

    start: float
    photo: float
    """For each photo: encoding it and writing its mask."""
    learning: float
    """For each of the first `learned` photos."""
    learned: int

    def seconds(self, photos: int) -> float:
        return self.start + self.photo * photos + self.learning * min(photos, self.learned)


COSTS = {
    "default": Cost(start=55, photo=0.26, learning=0.22, learned=3000),
    "fast": Cost(start=25, photo=0.07, learning=0.03, learned=3000),
}
"""By preset."""
NEARLY_ALL = 0.95
DECODE_BYTES = 200 * 2**20
"""Photos are decoded up to this total. The rest are judged by their first and last bytes."""
_LAST_BYTES = {b"\xff\xd8": b"\xff\xd9", b"\x89P": b"IEND\xaeB`\x82"}
"""How a whole JPEG or PNG ends, by how it starts."""


@dataclass(frozen=True)
class Inspection:
    """What was read. Tags and counts are those of the readable photos."""

    format: str
    """How the tags were read, in a line."""
    notes: Sequence[str]
    """What else there is to know of that, such as the splits that were held out."""
    folder: str
    """The folder that holds all the photos, or one for each drive."""
    photos: int
    untagged: int
    """Photos with none of the classes."""
    empty: int
    """Of those, the photos that the user said hold nothing."""
    classes: Mapping[str, int]
    """The number of photos of each class, in the order of the masks' values."""
    left_out: Mapping[str, str]
    """Tags that are no class, commonest first, each with the reason."""
    skipped: Mapping[str, str]
    """Photos that a fit will not use, each with the reason."""
    hard: Mapping[str, str]
    """Classes that will be hard to learn, each with the reason and the remedy."""
    synonyms: Sequence[Sequence[str]]
    """Classes that may be one and the same."""
    seconds: Mapping[str, float]
    """About how long a fit takes on two cores, by preset."""


def inspect(
    tags: PathLike,
    *,
    classes: PathLike | None = None,
    write_classes: PathLike | None = None,
    reading: Reading | None = None,
    bands: BandChoice = None,
) -> Inspection:
    """Read `tags` as `fit` would. `write_classes` names a new file for a draft of the classes file."""
    if write_classes:
        check_new(Path(write_classes))
    reading = reading or Reading()
    listing = read_listing(Path(tags), reading)
    if write_classes and listing.photos_with:
        write_draft(listing, Path(write_classes))
    try:
        listed = to_dataset(listing, Path(tags), classes=Path(classes) if classes else None, reading=reading)
    except TagsegError as error:
        if classes or not (write_classes and listing.photos_with):
            raise
        try:  # The draft is the remedy for too many tags, or for tags that are rare until merged.
            listed = to_dataset(listing, Path(tags), classes=Path(write_classes), reading=reading)
        except TagsegError:
            raise TagsegError(f"{error} {write_classes} lists the tags to choose from.") from None
    unreadable = _unreadable(with_bands(listed.photos, parse_bands(bands)))
    if len(unreadable) == len(listed.photos):
        raise TagsegError(f"None of the photos in {tags} can be read. {next(iter(unreadable.values()))}")
    dataset = listed.take([row for row in range(len(listed.photos)) if row not in unreadable])
    names = {key(name): name for name in dataset.classes}
    return Inspection(
        format=dataset.format,
        notes=dataset.notes,
        folder=", ".join(map(str, common_folders(photo.path for photo in dataset.photos))),
        photos=len(dataset.photos),
        untagged=int((dataset.tags.max(1) <= 0).sum()),
        empty=int((dataset.tags.max(1) < 0).sum()),
        classes={name: int((column > 0).sum()) for name, column in zip(dataset.classes, dataset.tags.T, strict=True)},
        left_out=dataset.left_out,
        skipped={**dataset.skipped, **{listed.photos[row].name: reason for row, reason in unreadable.items()}},
        hard=_hard_classes(dataset),
        synonyms=[[names[tag] for tag in group] for group in likely_synonyms(names) if len(group) > 1],
        seconds={preset: round(cost.seconds(len(dataset.photos))) for preset, cost in COSTS.items()},
    )


def _unreadable(photos: Sequence[Photo]) -> dict[int, str]:
    """The reason for each row that cannot be read. A file that may be cut short has first call on the decoder."""
    reasons, notes = {}, Notes()
    budget = {True: DECODE_BYTES, False: DECODE_BYTES // 20}
    for row, photo in enumerate(track(photos, "Checking photos", len(photos))):
        try:
            size, suspect = _size_and_doubt(photo.path)
            if budget[suspect] > 0:
                budget[suspect] -= size
                notes.add(photo.name, read_picture(photo.source, reduce=8).notes)
            else:
                photo_size(photo.source)
        except BandsError:
            raise
        except PhotoError as error:
            reasons[row] = str(error)
    notes.tell()
    return reasons


def _size_and_doubt(path: Path) -> tuple[int, bool]:
    """A file's bytes, and whether it fails to end as a whole JPEG or PNG does."""
    size = 0
    with suppress(OSError, ValueError):  # Reading the photo names the cause.
        if size := path.stat().st_size:
            with path.open("rb", buffering=0) as file:
                if ending := _LAST_BYTES.get(file.read(2)):
                    file.seek(-len(ending), os.SEEK_END)
                    return size, file.read() != ending
    return size, True


def _hard_classes(dataset: Dataset) -> dict[str, str]:
    given = sparse.csr_array(dataset.tags > 0).astype(np.int32)
    together = (given.T @ given).toarray()
    counts, photos, hard = together.diagonal().copy(), len(dataset.photos), {}
    np.fill_diagonal(together, 0)
    everywhere = counts >= NEARLY_ALL * photos
    for column, (name, count) in enumerate(zip(dataset.classes, counts, strict=True)):
        # A class that is also common without this one can be told from it.
        partners = (together[column] >= NEARLY_ALL * count) & (counts <= 2 * count) & ~everywhere
        if not count:
            hard[name] = "no readable photo has it, so a fit drops it. Check its spelling."
        elif everywhere[column]:
            share = "every" if count == photos else "nearly every"
            hard[name] = f"on {share} photo, so the tags cannot tell where it is. Add photos without it."
        elif count < FEW_PHOTOS:
            hard[name] = f"only {count} photo{'s' * int(count > 1)}. Add more."
        elif partners.any():
            other = dataset.classes[int((together[column] * partners).argmax())]
            hard[name] = f"hardly ever without {other}, so the two may be confused. Add photos of it alone."
    return hard
