"""Masks whose photos have changed since they were masked."""

import logging
from collections.abc import Sequence
from pathlib import Path

from tagseg.errors import PhotoError, TagsegError
from tagseg.io.output import MANIFEST
from tagseg.io.photos import photo_digest, photo_size
from tagseg.io.truth.masks import Mask, some
from tagseg.parallel.progress import track

log = logging.getLogger("tagseg")


def current_masks(folder: Path, masks: Sequence[Mask]) -> tuple[list[Mask], list[Path]]:
    """The masks of `folder` that still belong to their photos, and the photos of the others, which are named.

    An export without photos needs this too, because it points at the originals.
    """
    current, changed, unknown = [], [], []
    for mask in track(masks, "Checking photos", len(masks)):
        if mask.source and _changed(mask, mask.source):
            changed.append(mask.source)
            continue
        current.append(mask)
        if mask.source and not mask.digest and _newer(mask.source, folder / MANIFEST):
            unknown.append(mask.source)
    if not current:
        raise TagsegError(f"Every photo has changed since it was masked: {some(changed, 3)}. Mask them again.")
    if changed:
        log.warning("These photos have changed, so their masks are left out: %s. Mask them again.", some(changed))
    if unknown:
        log.warning(
            "%s records no digests of its photos, and these are newer than it: %s. If they were edited, and not only "
            "copied, mask them again.",
            folder,
            some(unknown),
        )
    return current, changed


def _changed(mask: Mask, photo: Path) -> bool:
    try:
        return photo_digest(photo) != mask.digest if mask.digest else photo_size(photo) != mask.read().shape[::-1]
    except PhotoError:
        return False  # A photo that cannot be read is paired with nothing.


def _newer(path: Path, other: Path) -> bool:
    return path.is_file() and other.is_file() and path.stat().st_mtime_ns > other.stat().st_mtime_ns
