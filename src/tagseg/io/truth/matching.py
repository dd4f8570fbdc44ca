"""Which mask belongs to which photo."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tagseg.errors import TagsegError
from tagseg.io.masklike import masked_stem, photo_stem, telling_folders
from tagseg.io.masks import fold
from tagseg.io.truth.masks import Mask, portable, some
from tagseg.types import Array

Claims = dict[int, list[tuple[int, Mask]]]
"""By photo, the masks that fit it, each with the rank of the way in which it does."""


def pair(masks: Sequence[Mask], names: Sequence[str], paths: Sequence[Path]) -> dict[int, Mask]:
    """Masks by the index of their photo. `names` are what tagseg would call the masks of the photos at `paths`.

    A mask goes to the photo that it records, or else to the one of its name, or else to the one whose path ends in its
    name, or in one of its `stems`. If that places none, the folders that all the masks share are dropped one by one:
    tools add them. After that go the folders that people add: `masks` and `images`, splits, and classes.
    """
    for spelled, places in _spellings(masks, [path.as_posix() for path in paths]):
        if claims := _claims(masks, spelled, names, paths, places):
            return {index: _chosen(claims[index], paths[index]) for index in sorted(claims)}
    return {}


def _spellings(masks: Sequence[Mask], places: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """The masks' names and the photos' paths, with fewer and fewer folders."""

    def shorter(path: str, splits: bool, class_folder: str = "", keep: bool = True) -> str:
        *folders, file = path.split("/")
        folders = [masked_stem(name) * keep if name == class_folder else name for name in folders]
        return "/".join([*telling_folders(filter(None, folders), splits=splits), file])

    yield [mask.name for mask in masks], places
    if any(mask.stems for mask in masks):
        for classes, splits in ((True, True), (True, False), (False, True), (False, False)):
            spelled = [shorter(mask.name, splits, mask.class_folder, classes) for mask in masks]
            yield spelled, [shorter(place, splits) for place in places]


def _claims(
    masks: Sequence[Mask], spelled: list[str], names: Sequence[str], paths: Sequence[Path], wholes: list[str]
) -> Claims:
    depths = {depth for name in spelled for depth in range(1, name.count("/") + 2)}
    places: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, (name, path, whole) in enumerate(zip(names, paths, wholes, strict=True)):
        places["source", str(path)].append(index)
        places["exact", name].append(index)
        places["name", _key(name)].append(index)
        parts = _key(whole).split("/")
        stem = posixpath.splitext(parts[-1])[0]
        bare = photo_stem(stem)
        for folder in {"".join(f"{part}/" for part in parts[-depth:-1]) for depth in depths}:
            places["file", folder + parts[-1]].append(index)
            places["stem", folder + stem].append(index)
            places["bare", folder + bare].append(index)

    shared = os.path.commonprefix(spelled)  # noqa: RUF071 (cut at slashes below)
    for cut in (0, *(at + 1 for at, letter in enumerate(shared) if letter == "/")):
        claims: Claims = defaultdict(list)
        for mask, whole in zip(masks, spelled, strict=True):
            name, key = whole[cut:], _key(whole[cut:])
            ways = [("source", str(mask.source)), ("exact", name), ("name", key), ("file", key + fold(mask.suffix))]
            ways += ("file", key), ("stem", key)
            loosely, others = len(ways), [_key(posixpath.join(posixpath.dirname(name), s)) for s in mask.stems]
            ways += [(way, other) for way in ("name", "file", "stem", "bare") for other in others]
            fits = [places.get(way, []) for way in ways]
            rank = next((rank for rank, found in enumerate(fits) if len(found) == 1), None)
            if rank is not None:
                claims[fits[rank][0]].append((min(rank, loosely), mask))
            elif rivals := next(filter(None, fits), None):
                raise TagsegError(
                    f"The mask {mask.name!r} fits several photos: {some([paths[index] for index in rivals], 3)}. "
                    f"Name it after one, as in {names[rivals[0]]!r}."
                )
        if claims:
            return claims
    return {}


def _key(name: str) -> str:
    return fold(portable(name))


def _chosen(claims: list[tuple[int, Mask]], path: Path) -> Mask:
    """The mask that fits best or, if each shows one class, all of them joined."""
    claims.sort(key=lambda claim: claim[0])
    masks = [mask for _, mask in claims]
    if len(masks) > 1 and all(mask.layers for mask in masks):
        # Those of one class are its objects if they are numbered, and else they are rival drawings.
        firsts: dict[tuple[int, ...], Mask] = {}
        for mask in masks:
            first = firsts.setdefault(mask.layers, mask)
            if first is not mask and (first.name == mask.name or _unnumbered(first.name) != _unnumbered(mask.name)):
                raise _two_masks(path, first, mask)
        return replace(masks[0], read=Joined(masks), layers=sum(firsts, ()), parts=masks)
    if len(masks) > 1 and claims[0][0] == claims[1][0]:
        raise _two_masks(path, *masks[:2])
    return masks[0]


def _unnumbered(name: str) -> str:
    return re.sub(r"[_ -]\(?\d+\)?$", "", name)


def _two_masks(path: Path, first: Mask, second: Mask) -> TagsegError:
    return TagsegError(f"{path} has two masks, {first.name!r} and {second.name!r}. Keep one, or name one's folder.")


@dataclass(frozen=True, slots=True)
class Joined:
    """Reads the layers of one photo, with small things over large ones."""

    parts: Sequence[Mask]

    def __call__(self) -> Array:
        joined, *layers = sorted((part.read() for part in self.parts), key=np.count_nonzero, reverse=True)
        for layer in layers:
            if layer.shape != joined.shape:
                raise TagsegError(
                    f"The masks {some([p.name for p in self.parts])} are one photo's, and differ in size."
                )
            np.copyto(joined, layer, where=layer != 0)
        return joined


def unpaired(masks: Sequence[Mask], pairs: dict[int, Mask]) -> list[str]:
    used = {id(part) for mask in pairs.values() for part in mask.parts or [mask]}
    return [mask.name for mask in masks if id(mask) not in used]
