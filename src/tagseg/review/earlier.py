"""The masks from before the last learning, and how far each has changed."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np

from tagseg.errors import TagsegError
from tagseg.io.masks import TABLE
from tagseg.io.truth.masks import label_table
from tagseg.parallel.progress import track
from tagseg.review.gallery import RECORD, Gallery, read_gallery
from tagseg.review.home import write_json
from tagseg.types import Array

EARLIER = "earlier"
REVISION = "revision.json"


class Earlier:
    """An earlier run, seen by the rows and labels of the present one."""

    def __init__(self, before: Gallery, now: Gallery) -> None:
        self._before, self._now = before, now
        self._labels = label_table(before.labels, now.labels)

    def mask(self, row: int) -> Array | None:
        """(height, width) int16, with -1 for a class that is gone. None if the photo is new or has changed."""
        before, now = self._before, self._now
        if before.by_digest:
            was = next(iter(before.by_digest.get(now.digests[row], ())), None)
        else:
            was = before.by_source.get(now.sources[row])
        if was is None or before.size(was) != now.size(row):
            return None
        return self._labels.take(before.mask(was), mode="clip")

    def changes(self) -> list[tuple[int, float]]:
        """The rows that changed, most first, each with the share that did of the pixels that either mask marks."""
        now, file = self._now, self._before.folder / f"changes-{self._now.id}.json"
        if not file.exists():
            shares = []
            for row in track(range(len(now.names)), "Comparing masks"):
                if (before := self.mask(row)) is None:
                    continue
                after = now.mask(row)
                if changed := np.count_nonzero((before != after) & (after < len(now.labels))):
                    marked = np.count_nonzero(before | after) if now.record["background"] else after.size
                    shares.append((round(float(changed / marked), 4), int(changed), row))
            write_json(file, [(row, share) for share, _, row in sorted(shares, reverse=True)])
        return [(row, share) for row, share in json.loads(file.read_text(encoding="utf-8"))]


def keep_masks(home: Path, gallery: Gallery, revision: int) -> None:
    """Copy what `Earlier` needs, before a fit of the journal's `revision` replaces it.

    The copy before it stays until `forget_masks`.
    """
    draft, kept = home / EARLIER / ".draft", home / EARLIER / gallery.id
    if not kept.exists():
        shutil.rmtree(draft, ignore_errors=True)
        shutil.copytree(gallery.folder / "masks", draft / "masks")
        for name in (TABLE, RECORD):
            shutil.copyfile(gallery.folder / name, draft / name)
        draft.rename(kept)
    write_json(kept / REVISION, revision)


def learned_revisions(home: Path) -> dict[str, int]:
    """By the id of an earlier run, the last decision that the fit which replaced it had."""
    return {file.parent.name: json.loads(file.read_bytes()) for file in (home / EARLIER).glob(f"*/{REVISION}")}


def forget_masks(home: Path, *, but: Gallery) -> None:
    for folder in (home / EARLIER).glob("*"):
        if folder.name != but.id:
            shutil.rmtree(folder, ignore_errors=True)


def find_earlier(home: Path, gallery: Gallery) -> Earlier | None:
    records = [file for file in (home / EARLIER).glob(f"[!.]*/{RECORD}") if file.parent.name != gallery.id]
    with suppress(TagsegError, OSError):  # The user may delete the copy, also in part.
        if records:
            return Earlier(read_gallery(max(records, key=lambda file: file.stat().st_mtime_ns).parent), gallery)
    return None
