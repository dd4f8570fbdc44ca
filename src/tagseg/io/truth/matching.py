"""Which mask belongs to which photo."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tagseg.errors import TagsegError
from tagseg.io.masks import fold
from tagseg.io.truth.masks import Mask, portable, some


def pair(masks: Sequence[Mask], names: Sequence[str], paths: Sequence[Path]) -> dict[int, Mask]:
    """Masks by the index of their photo. `names` are what tagseg would call the masks of the photos at `paths`.

    A mask goes to the photo that it records, or else to the one of its name, or else to the one whose path ends in its
    name. If that places none, the folders that all the masks share are dropped one by one: tools add them.
    """
    depths = {depth for mask in masks for depth in range(1, mask.name.count("/") + 2)}
    places: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, (name, path) in enumerate(zip(names, paths, strict=True)):
        places["source", str(path)].append(index)
        places["exact", name].append(index)
        places["name", _key(name)].append(index)
        whole = _key(path.as_posix()).split("/")
        for ending in {"/".join(whole[-depth:]) for depth in depths}:
            places["file", ending].append(index)
            places["stem", posixpath.splitext(ending)[0]].append(index)

    shared = os.path.commonprefix([mask.name for mask in masks])  # noqa: RUF071 (cut at slashes below)
    for cut in (0, *(at + 1 for at, letter in enumerate(shared) if letter == "/")):
        claims: dict[int, list[tuple[int, Mask]]] = defaultdict(list)
        for mask in masks:
            name, key = mask.name[cut:], _key(mask.name[cut:])
            ways = ("source", str(mask.source)), ("exact", name), ("name", key), ("file", key + fold(mask.suffix))
            fits = [places.get(way, []) for way in (*ways, ("file", key), ("stem", key))]
            rank = next((rank for rank, found in enumerate(fits) if len(found) == 1), None)
            if rank is not None:
                claims[fits[rank][0]].append((rank, mask))
            elif rivals := next(filter(None, fits), None):
                raise TagsegError(
                    f"The mask {mask.name!r} fits several photos: {some([paths[index] for index in rivals], 3)}. "
                    f"Name it after one, as in {names[rivals[0]]!r}."
                )
        if claims:
            return {index: _best(claims[index], paths[index]) for index in sorted(claims)}
    return {}


def _key(name: str) -> str:
    return fold(portable(name))


def _best(claims: list[tuple[int, Mask]], path: Path) -> Mask:
    (rank, mask), *others = sorted(claims, key=lambda claim: claim[0])
    if others and others[0][0] == rank:
        raise TagsegError(f"{path} has two masks, {mask.name!r} and {others[0][1].name!r}. Keep one.")
    return mask


def unpaired(masks: Sequence[Mask], pairs: dict[int, Mask]) -> list[str]:
    used = set(map(id, pairs.values()))
    return [mask.name for mask in masks if id(mask) not in used]
