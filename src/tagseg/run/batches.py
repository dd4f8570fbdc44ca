"""A folder of masks that `predict` fills one batch of photos after another."""

import csv
import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Literal, TextIO, TypeAlias

from tagseg.errors import TagsegError
from tagseg.io.adding import Addition, growing_folder
from tagseg.io.atomic import new_file
from tagseg.io.masks import CLASSES, OBJECTS, SUFFIXES, TABLE, Names, fold, mask_names
from tagseg.io.output import new_folder
from tagseg.io.tables import from_text
from tagseg.model import Model
from tagseg.run.masking import companions
from tagseg.run.rows import COUNT
from tagseg.types import PathLike, Photo

Row: TypeAlias = dict[str, str]
KIND = "folder of masks"
MADE_BY = ".tagseg-model"
"""Holds the stage's name and a hash of the model."""


@dataclass
class Batch:
    """Where one `predict` writes its masks and what goes with them."""

    folder: Path
    names: list[str]
    """Of the photos' masks."""
    kept: int = 0
    """How many masks of earlier batches stay. It is known when the batch has ended."""


@contextmanager
def new_batch(
    out: PathLike, model: Model, stage: str | None, photos: Sequence[Photo], *, inputs: Iterable[Path], replace: bool
) -> Iterator[Batch]:
    """Yield a `Batch` that, if the block ends well, joins what `out` holds, or with `replace` takes its place."""
    maker = f"{model.stage(stage).name} {_fingerprint(model, stage)}\n"
    if replace:
        with new_folder(out, KIND, inputs=inputs) as output:
            (output.draft / MADE_BY).write_text(maker, encoding="utf-8")
            yield Batch(output.draft, mask_names(photos))
        return
    with growing_folder(out, KIND, inputs=inputs) as addition:
        if addition.written:
            _need_maker(addition.target, maker)
        addition.need_free([TABLE, OBJECTS, CLASSES])
        names = _names(addition, photos)
        addition.need_free([*names, *(addition.written.keys() & _companions(names))])
        (addition.draft / MADE_BY).write_text(maker, encoding="utf-8")
        yield (batch := Batch(addition.draft, names))
        again = {name for name in names if (addition.draft / name).exists()}
        addition.outdated.update(_companions(again))
        batch.kept = _merge(addition, TABLE, (row for row in _rows(addition.target / TABLE) if _stays(row, again)))
        _merge(addition, OBJECTS, _kept_objects(addition.target, again))


def _companions(masks: Iterable[str]) -> Iterator[str]:
    return chain.from_iterable(map(companions, masks))


def _fingerprint(model: Model, stage: str | None) -> str:
    """The same for a model, its saved copies and what they load as, on any device."""
    found = model.stage(stage)
    described = model.method, vars(model.settings), model.labels, found.facts
    content = hashlib.sha256(json.dumps(described, default=str).encode())
    for name in sorted(found.weights):
        content.update(name.encode())
        content.update(found.weights[name].tobytes())
    return content.hexdigest()[:32]


def _need_maker(folder: Path, maker: str) -> None:
    """Masks of two models must not pass for one set: their values may not even name the same classes."""
    if not (folder / MADE_BY).is_file():
        cause = "does not record which model made its masks"
    elif (found := (folder / MADE_BY).read_text(encoding="utf-8", errors="replace")) != maker:
        theirs, ours = found.rpartition(" ")[0], maker.rpartition(" ")[0]
        cause = "holds the masks of another model" + f" or stage ({theirs}, and this is {ours})" * (theirs != ours)
    else:
        return
    raise TagsegError(
        f"{folder} {cause}, so nothing can be added to it. Choose another folder, or discard its masks with --replace."
    )


def _names(addition: Addition, photos: Sequence[Photo]) -> list[str]:
    """A photo that was masked before keeps its mask's name, and the others get names that no mask has."""
    real = cache(os.path.realpath)

    def place(path: PathLike) -> tuple[str, str]:
        folder, file = os.path.split(path)
        return real(folder), file

    known = {place(from_text(row["source"])): from_text(row["mask"]) for row in _rows(addition.target / TABLE)}
    kept = [known.pop(place(photo.path), None) for photo in photos]
    wanted = [name for name, old in zip(mask_names(photos), kept, strict=True) if not old]
    fresh = iter(_free_names(wanted, [name for name in addition.written if name.endswith(".png")]))
    return [old or next(fresh) for old in kept]


def _free_names(wanted: Sequence[str], taken: Sequence[str]) -> list[str]:
    """Distinct masks' names, changed where one, its companions or a folder of theirs would meet one that is `taken`."""

    def stem(name: str) -> str | None:
        """Of the mask or companion that could have this name."""
        return fold(name[:-4]) if fold(name).endswith(SUFFIXES) else None

    def moved(name: str) -> str:
        path = ""
        for folder in name.split("/")[:-1]:
            path += folder + "~2" * (stem(path + folder) in stems) + "/"
        return path + name.rpartition("/")[2]

    stems = {fold(name[:-4]) for name in taken}
    wanted = list(map(moved, wanted))
    inside = {PurePosixPath(name.rpartition("/")[0]) for name in (*taken, *wanted)}
    stems |= set(filter(None, (stem(str(folder)) for path in inside for folder in (path, *path.parents))))
    names, result = Names([f"{used}.png" for used in stems]), dict[int, str]()
    for index, name in sorted(enumerate(wanted), key=lambda pair: stem(pair[1]) in stems):  # The free ones first.
        result[index] = names.claim(name[:-4], ".png")
    return [result[index] for index in range(len(wanted))]


def _stays(photo: Row, again: Collection[str]) -> bool:
    return from_text(photo["mask"]) not in again


def _kept_objects(folder: Path, again: Collection[str]) -> Iterator[Row]:
    """The objects of the masks that were not made `again`.

    Two batches can give two photos one `file`, so objects are matched to photos by their order and their counts.
    """
    objects = _rows(folder / OBJECTS)
    found = next(objects, None)
    for photo in _rows(folder / TABLE):
        for _ in range(sum(int(cell or 0) for column, cell in photo.items() if column.startswith(COUNT))):
            if found and found["file"] == photo["file"]:
                if _stays(photo, again):
                    yield found
                found = next(objects, None)


def _merge(addition: Addition, table: str, earlier: Iterator[Row]) -> int:
    """Put these rows before those of the draft's table, with the columns of both. Counts them."""
    if (first := next(earlier, None)) is None:
        return 0
    new, kept = addition.draft / table, 0
    with new_file(new) as draft, _open(new, "r") as source, _open(draft, "w") as file:
        later = csv.DictReader(source)
        columns = sorted([later.fieldnames or (), first], key=len, reverse=True)
        writer = csv.DictWriter(file, dict.fromkeys(chain(*columns)), extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        for row in chain([first], earlier):
            writer.writerow(row)
            kept += 1
        writer.writerows(later)
    return kept


def _rows(table: Path) -> Iterator[Row]:
    """None if there is no such table."""
    if table.exists():
        with _open(table, "r") as file:
            yield from csv.DictReader(file)


def _open(table: Path, mode: Literal["r", "w"]) -> TextIO:
    """For cells as they are stored. `table_rows` would look at each, which is most of the time in a large folder."""
    return table.open(mode, encoding="utf-8", errors="surrogateescape", newline="")
