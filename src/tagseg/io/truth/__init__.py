"""Masks in: tagseg's own layout, and what annotation tools export as VOC, CVAT or COCO."""

import filecmp
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from tagseg.errors import TagsegError
from tagseg.io.masks import CLASSES, mask_names
from tagseg.io.opening import is_tiff
from tagseg.io.photos import photo_size, read_picture
from tagseg.io.truth.coco import read_coco
from tagseg.io.truth.files import File, list_files
from tagseg.io.truth.masks import IGNORED_NAMES, Mask, MaskSet, label_key, label_table, some
from tagseg.io.truth.matching import pair, unpaired
from tagseg.io.truth.pngs import VOC_MASKS, read_own, read_voc
from tagseg.types import BACKGROUND, Array, PathLike, Photo

log = logging.getLogger("tagseg")


def open_masks(path: PathLike) -> MaskSet:
    """The masks in a folder, a zip or a COCO file. Each is decoded only when it is read."""
    home = Path(path).absolute()
    if not home.exists():
        raise TagsegError(f"{path} does not exist. Name a folder of masks, a zip or a COCO file.")
    found = _open(home.parent if home.name == VOC_MASKS else home)
    if found is None:
        raise TagsegError(
            f"{path} is not a set of masks. tagseg reads index PNGs beside a {CLASSES} (copy it along with them), "
            "VOC, CVAT's \"Segmentation mask 1.1\", and COCO's JSON."
        )
    if not found.masks:
        raise TagsegError(f"{path} names classes and holds no masks. Masks are PNG files, or a COCO file's images.")
    return found


def _open(home: Path) -> MaskSet | None:
    if home.is_file() and home.suffix.lower() == ".json":
        return read_coco([File(home.parent, home.name)])
    names = list_files(home)
    voc = {name.partition(f"{VOC_MASKS}/")[0] for name in names if f"/{VOC_MASKS}/" in f"/{name}"}
    own = {name.removesuffix(CLASSES) for name in names if f"/{name}".endswith(f"/{CLASSES}")} - voc
    if outermost := own & {"masks/"} or own & {""}:
        return read_own(home, names, outermost.pop())
    if len(folders := sorted(voc or own)) > 1:
        raise TagsegError(f"{home} holds several sets of masks: {some([f or '.' for f in folders])}. Name one.")
    if folders:
        return (read_voc if voc else read_own)(home, names, folders[0])
    jsons = [name for name in names if name.lower().endswith(".json")]
    instances = [name for name in jsons if Path(name).name.startswith("instances")]
    return read_coco([File(home, name) for name in instances or jsons])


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


def match_masks(path: PathLike, photos: Sequence[Photo], labels: Sequence[str]) -> dict[int, UserMask]:
    """The masks at `path` by the index of their photo, with their classes matched to `labels` by name."""
    found = open_masks(path)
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
    return {row: UserMask(mask, table, photos[row]) for row, mask in pairs.items()}


def _of_another_photo(mask: Mask, photo: Path) -> bool:
    """Whether the mask records a photo that is still there and only shares this one's name."""
    return bool(mask.source and mask.source != photo and mask.source.is_file() and not filecmp.cmp(mask.source, photo))


def _check_classes(path: PathLike, theirs: Sequence[str], table: Array, labels: Sequence[str]) -> None:
    unknown = [
        n for n, k in zip(theirs, table, strict=False) if k < 0 and label_key(n) not in (BACKGROUND, *IGNORED_NAMES)
    ]
    if not unknown:
        return
    classes, met = [name for name in labels if name != BACKGROUND], {labels[k] for k in table if k >= 0}
    if met.isdisjoint(classes):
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
