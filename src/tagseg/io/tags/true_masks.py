"""Telling the true masks in a tagged folder from its photos."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from tagseg.errors import PhotoError
from tagseg.io.masklike import is_mask_folder, masked_stem
from tagseg.io.names import is_container, split_kind, telling_words
from tagseg.io.photos import read_photo, walk_photos

Parts = tuple[str, ...]
SAMPLE = 5
LEVELS, COVERED = 8, 0.9
"""In a mask, so few levels of grey cover this share of the pixels, even as a JPEG."""
_ONLY_TRUTH = ("gt", "groundtruth", "groundtruths")


def photos_and_masks(root: Path) -> tuple[list[Path], list[Path]]:
    """The pictures below `root`, sorted into the two. A name alone makes no mask, since a class can be `with_mask`."""
    pictures = list(walk_photos(root))
    folders: dict[Parts, list[Path]] = defaultdict(list)
    for picture in pictures:
        folders[picture.parts[len(root.parts) : -1]].append(picture)
    below: dict[Parts, dict[str, list[Path]]] = defaultdict(dict)
    for folder, own in folders.items():
        for depth, name in enumerate(folder):
            below[folder[:depth]].setdefault(name, []).extend(own)

    @cache
    def holds_masks(folder: Parts) -> bool:
        return bool(folder) and (holds_masks(folder[:-1]) or _is_for_masks(folder, folders.get(folder[:-1], ()), below))

    masks = {mask for folder, own in folders.items() for mask in (own if holds_masks(folder) else _beside_photos(own))}
    return [picture for picture in pictures if picture not in masks], sorted(masks)


def _is_for_masks(folder: Parts, above: Sequence[Path], below: Mapping[Parts, Mapping[str, Sequence[Path]]]) -> bool:
    """`above` are the pictures in the folder's parent, and `below` has those below each folder's subfolders."""
    if not is_mask_folder(name := folder[-1]):
        return False
    own = below[folder[:-1]][name]
    others = {other: photos for other, photos in below[folder[:-1]].items() if not is_mask_folder(other)}
    bare = "".join(telling_words(name))
    placed = (
        bare in _ONLY_TRUTH
        or any(is_container(other) or split_kind(other) for other in others)
        or not others.keys().isdisjoint(below.get(folder, ()))
        or not {photo.stem for photo in above}.isdisjoint(masked_stem(mask.stem) for mask in own)
    )
    photos = [*above, *(photo for photos in others.values() for photo in photos)]
    return bool(photos) and ((placed and is_mask_folder(bare)) or _drawn_over(own, photos))


def _beside_photos(pictures: Sequence[Path]) -> list[Path]:
    """The masks among one folder's pictures: `a_mask.png` beside `a.jpg`, or a drawn `a.png` beside it."""
    stems = {picture: picture.stem for picture in pictures}
    taken = set(stems.values())
    named = [picture for picture, stem in stems.items() if masked_stem(stem) != stem]
    if len(named) < len(pictures) and named:
        rest = list(stems.keys() - {*named})
        paired = [mask for mask in named if masked_stem(stems[mask]) in taken]
        return named if 2 * len(paired) > len(named) or _drawn_over(named, sorted(rest)) else paired
    lossy = {stem: photo for photo, stem in stems.items() if photo.suffix.lower() != ".png"}
    twins = [
        mask for mask, stem in stems.items() if lossy.get(stem, mask) is not mask and mask.suffix.lower() == ".png"
    ]
    return twins if twins and _drawn_over(twins, list(lossy.values())) else []


def _drawn_over(masks: Sequence[Path], photos: Sequence[Path]) -> bool:
    """Whether a sample of `masks` is all flat colour, and one of `photos` mostly is not."""

    def drawn(pictures: Sequence[Path]) -> list[bool]:
        return [_is_drawn(picture) for picture in pictures[:: len(pictures) // SAMPLE + 1]]

    return all(drawn(masks)) and bool(np.mean(drawn(photos)) < 0.5)


def _is_drawn(path: Path) -> bool:
    try:
        small = read_photo(path).resize((64, 64), Image.Resampling.NEAREST)
    except PhotoError:
        return False
    return sum(sorted(small.convert("L").histogram())[-LEVELS:]) >= COVERED * 64 * 64
