"""Masks in: tagseg's own layout, those of public sets, and what annotation tools export as VOC, CVAT or COCO."""

import filecmp
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from posixpath import basename

import numpy as np

from tagseg.errors import TagsegError
from tagseg.io.masks import CLASSES, mask_names
from tagseg.io.opening import is_tiff
from tagseg.io.photos import photo_size, read_picture
from tagseg.io.truth.coco import read_coco
from tagseg.io.truth.files import File, list_files
from tagseg.io.truth.layers import UNNAMED, WAYS_TO_NAME, Hints
from tagseg.io.truth.legend import COLOUR_LEGENDS, LEGENDS, read_legend
from tagseg.io.truth.masks import IGNORED_NAMES, Mask, MaskSet, label_key, label_table, some
from tagseg.io.truth.matching import pair, unpaired
from tagseg.io.truth.pictures import read_pictures
from tagseg.types import BACKGROUND, Array, PathLike, Photo

log = logging.getLogger("tagseg")
VOC_MASKS = "SegmentationClass"


def open_masks(path: PathLike, *, known: Sequence[str] = (), white: str | None = None, tagged: bool = False) -> MaskSet:
    """The masks in a folder, a zip or a COCO file. Their pixels are not held.

    `known` are the labels of the model that they are true masks for, which name what the masks do not. `white` is the
    option of that name. If their photos are `tagged`, masks whose class is still unknown show the label `UNNAMED`.
    """
    home = Path(path).absolute()
    if not home.exists():
        raise TagsegError(f"{path} does not exist. Name a folder of masks, a zip or a COCO file.")
    found = _open(home.parent if home.name == VOC_MASKS else home, Hints(tuple(known), white, tagged))
    if found is None:
        raise TagsegError(
            f"{path} is not a set of masks. tagseg reads index PNGs beside a {CLASSES} (copy it along with them), "
            "true masks in black and white, VOC, CVAT's \"Segmentation mask 1.1\", and COCO's JSON."
        )
    if not found.masks:
        raise TagsegError(f"{path} names classes and holds no masks. Masks are pictures, or a COCO file's images.")
    return found


def _open(home: Path, hints: Hints) -> MaskSet | None:
    if home.is_file() and home.suffix.lower() == ".json":
        return read_coco([File(home.parent, home.name)])
    names = list_files(home)
    legends = _legends(home, names)
    voc = {name.partition(f"{VOC_MASKS}/")[0] for name in names if f"/{VOC_MASKS}/" in f"/{name}"}
    own = legends.keys() - voc
    if len(folders := sorted(own & {"masks/"} or own & {""} or voc or own)) > 1:
        raise TagsegError(f"{home} holds several sets of masks: {some([f or '.' for f in folders])}. Name one.")
    if folders:
        below = f"{VOC_MASKS}/" * (folders[0] in voc)
        legend = read_legend(legends[folders[0]]) if folders[0] in legends else None
        found = read_pictures(home, names, folders[0] + below, legend, hints)
        return found and replace(found, from_tool=found.from_tool or bool(below))
    jsons = [name for name in names if name.lower().endswith(".json")]
    instances = [name for name in jsons if Path(name).name.startswith("instances")]
    if found := read_coco([File(home, name) for name in instances or jsons]):
        return found
    above = _legends(home.parent, [name for name in COLOUR_LEGENDS if (home.parent / name).is_file()])
    return read_pictures(home, names, "", read_legend(above[""]) if above else None, hints)


def _legends(home: Path, names: Sequence[str]) -> dict[str, File]:
    """By their folders, which are empty or end in a slash."""
    files = [
        (name.removesuffix(kind), File(home, name)) for kind in LEGENDS for name in names if basename(name) == kind
    ]
    return {folder: file for folder, file in reversed(files) if file.name.endswith(".txt") or read_legend(file)}


@dataclass(frozen=True, eq=False, slots=True)
class UserMask:
    """A mask that the user gave for a photo, read when it is called."""

    mask: Mask
    table: Array
    photo: Photo

    def __call__(self) -> Array:
        """(height, width) int16 indices into the labels that were asked for; -1 is ignored, as no data is."""
        values, (width, height) = self.mask.read(), photo_size(self.photo.source)
        if values.shape != (height, width):
            raise TagsegError(
                f"The mask {self.mask.name!r} is {values.shape[1]} x {values.shape[0]}, and {self.photo.path} is "
                f"{width} x {height} when upright. Give a mask of the upright photo's size."
            )
        mask = self.table[values]
        if is_tiff(self.photo.path) and (no_data := read_picture(self.photo.source).no_data):
            mask[np.asarray(no_data) > 0] = -1
        return mask


def match_masks(
    path: PathLike,
    photos: Sequence[Photo],
    labels: Sequence[str],
    *,
    tags: Array | None = None,
    white: str | None = None,
) -> dict[int, UserMask]:
    """The masks at `path` by the index of their photo, with their classes matched to `labels` by name.

    `tags` are the photos', as in `Dataset.tags`, for the last of the labels.
    """
    found = open_masks(path, known=labels, white=white, tagged=tags is not None)
    table = label_table(found.labels, labels)
    _check_classes(path, found.labels, table, labels)
    pairs = pair(found.masks, [name[:-4] for name in mask_names(photos)], [photo.path for photo in photos])
    pairs = {row: mask for row, mask in pairs.items() if not _of_another_photo(mask, photos[row].path)}
    left = unpaired(found.masks, pairs)
    if not pairs:
        raise TagsegError(
            f"No mask in {path} belongs to a tagged photo. They are for {some(left, 3)}, and the photos are "
            f"{some([photo.name for photo in photos], 3)}. Name each mask after its photo, and list it with the tags."
        )
    if left:
        log.warning("%d masks in %s belong to no tagged photo, and are left out: %s.", len(left), path, some(left))
    matched = {row: UserMask(mask, table, photos[row]) for row, mask in pairs.items()}
    if tags is None:
        return matched
    first = len(labels) - tags.shape[1]
    return {row: _with_tags(own, found, first + np.flatnonzero(tags[row] > 0)) for row, own in matched.items()}


def _with_tags(own: UserMask, found: MaskSet, tagged: Array) -> UserMask:
    """A black-and-white mask as the labels that its photo is `tagged` with complete it."""
    if not any(own.mask.layers):
        return own
    table = own.table.copy()
    if found.labels[-1] == UNNAMED and len(found.labels) - 1 in own.mask.layers:
        if len(tagged) != 1:
            raise TagsegError(
                f"The mask {own.mask.name!r} does not say which class it shows, and {own.photo.name} has "
                f"{len(tagged) or 'no'} tags. {WAYS_TO_NAME}"
            )
        table[len(found.labels) - 1] = tagged[0]
    if not np.isin(tagged, table[[0, *own.mask.layers]]).all():
        table[0] = -1  # A class that has no mask of its own may be anywhere in the rest.
    return replace(own, table=table)


def _of_another_photo(mask: Mask, photo: Path) -> bool:
    """Whether the mask records a photo that is still there and only shares this one's name."""
    return bool(mask.source and mask.source != photo and mask.source.is_file() and not filecmp.cmp(mask.source, photo))


def _check_classes(path: PathLike, theirs: Sequence[str], table: Array, labels: Sequence[str]) -> None:
    unknown = [
        n
        for n, k in zip(theirs, table, strict=False)
        if k < 0 and label_key(n) not in (BACKGROUND, UNNAMED, *IGNORED_NAMES)
    ]
    if not unknown:
        return
    classes, met = [name for name in labels if name != BACKGROUND], {labels[k] for k in table if k >= 0}
    if met.isdisjoint(classes) and UNNAMED not in theirs:
        raise TagsegError(
            f"The masks in {path} have the classes {some(unknown)}, and the tags have {some(classes)}. "
            "Give them the same names."
        )
    absent = {label_key(name): name for name in classes if name not in met}
    for name in unknown:
        if close := get_close_matches(label_key(name), absent, 1, 0.85):
            raise TagsegError(
                f"The masks in {path} have the class {name!r}, and the tags have {absent[close[0]]!r}. "
                "Give them the same name, or clearly different ones."
            )
    log.warning(
        "The masks in %s have classes that the tags lack, whose pixels are ignored: %s. Tag photos to learn them.",
        path,
        some(unknown),
    )
