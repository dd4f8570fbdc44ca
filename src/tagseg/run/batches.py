"""A folder of masks that `predict` fills one batch of photos after another."""

import csv
import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Literal, TextIO

from tagseg.errors import TagsegError
from tagseg.io.adding import Addition, growing_folder
from tagseg.io.atomic import new_file
from tagseg.io.masks import CLASSES, TABLE, Names, fold, mask_names
from tagseg.io.output import new_folder
from tagseg.io.tables import from_text
from tagseg.model import Model
from tagseg.run.masking import overlay_name
from tagseg.types import PathLike, Photo

KIND = "folder of masks"
MADE_BY = ".tagseg-model"
"""Holds the stage's name and a hash of the model."""


@dataclass
class Batch:
    """Where one `predict` writes its masks, overlays and table."""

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
        addition.need_free([TABLE, CLASSES])
        names = _names(addition, photos)
        addition.need_free([*names, *(addition.written.keys() & map(overlay_name, names))])
        (addition.draft / MADE_BY).write_text(maker, encoding="utf-8")
        yield (batch := Batch(addition.draft, names))
        again = {name for name in names if (addition.draft / name).exists()}
        addition.outdated.update(map(overlay_name, again))
        if (addition.target / TABLE).exists():
            batch.kept = _merge(addition.target / TABLE, addition.draft / TABLE, again)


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

    known = {}
    if (addition.target / TABLE).exists():
        with _open(addition.target / TABLE, "r") as file:
            known = {place(from_text(row["source"])): from_text(row["mask"]) for row in csv.DictReader(file)}
    kept = [known.pop(place(photo.path), None) for photo in photos]
    wanted = [name for name, old in zip(mask_names(photos), kept, strict=True) if not old]
    fresh = iter(_free_names(wanted, [name for name in addition.written if name.endswith(".png")]))
    return [old or next(fresh) for old in kept]


def _free_names(wanted: Sequence[str], taken: Sequence[str]) -> list[str]:
    """Distinct masks' names, changed where one, its overlay or a folder of theirs would meet one that is `taken`."""

    def stem(name: str) -> str | None:
        """Of the mask or overlay that could have this name."""
        return fold(name[:-4]) if fold(name).endswith((".png", ".jpg")) else None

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


def _merge(old: Path, new: Path, again: Collection[str]) -> int:
    """Put the old table's rows before the new one's, less those of the masks that were made `again`. Counts them."""
    kept = 0
    with new_file(new) as draft, _open(old, "r") as first, _open(new, "r") as second, _open(draft, "w") as file:
        earlier, later = csv.DictReader(first), csv.DictReader(second)
        columns = dict.fromkeys([*(later.fieldnames or ()), *(earlier.fieldnames or ())])
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        for row in earlier:
            if from_text(row["mask"]) not in again:
                writer.writerow(row)
                kept += 1
        writer.writerows(later)
    return kept


def _open(table: Path, mode: Literal["r", "w"]) -> TextIO:
    """For cells as they are stored. `table_rows` would look at each, which is most of the time in a large folder."""
    return table.open(mode, encoding="utf-8", errors="surrogateescape", newline="")
