"""A first classes file, for the user to edit."""

import os
from pathlib import Path

from tagseg.errors import TagsegError
from tagseg.io.atomic import new_file
from tagseg.io.tags.classes_file import class_line
from tagseg.io.tags.dataset import MAX_CLASSES
from tagseg.io.tags.listing import Listing, key
from tagseg.io.tags.vocabulary import fewest_photos, invisible, likely_synonyms, nothing_tags, too_rare
from tagseg.types import BACKGROUND

LEFT_OUT_SHOWN = 500
_PREFACE = """\
# One class a line, in the order of the masks' values. After a colon come the tags that also mean it.
# Delete a line to leave the class out. Use this file with `tagseg fit TAGS --classes FILE`.
# The tags or folders under `background` mean "nothing here". To learn one as a class, give it a line of its own.
"""


def check_new(path: Path) -> None:
    if os.path.lexists(path):
        raise TagsegError(f"{path} exists, and a draft would replace it. Choose another name, or delete it.")


def write_draft(listing: Listing, path: Path) -> None:
    """Write a classes file with likely synonyms merged, and the tags that it leaves out as comments."""
    names, nothing = listing.spellings, nothing_tags(listing)
    photos = {tag: own for tag, own in listing.photos_with.items() if tag not in (*nothing, BACKGROUND)}
    unfit = {key(tag): reason for tag, reason in listing.spare.items()}
    unfit |= invisible(photos.keys() - unfit.keys())
    least = fewest_photos(listing.size) if listing.free else 1
    groups = [
        (len(set().union(*(photos[tag] for tag in group))), sorted(group, key=lambda t: (-len(photos[t]), len(t), t)))
        for group in likely_synonyms(photos.keys() - unfit.keys())
    ]
    left = [(len(photos.get(tag, ())), class_line(names[tag]), reason) for tag, reason in unfit.items() if tag]
    kept: dict[str, str] = {}
    for count, group in sorted(groups, key=lambda item: (-item[0], item[1])):
        line = class_line(names[group[0]], [names[tag] for tag in group[1:]])
        if count < least:
            left.append((count, line, too_rare(count, least)))
        elif len(kept) == MAX_CLASSES:
            left.append((count, line, f"past the limit of {MAX_CLASSES} classes"))
        else:
            kept[group[0]] = f"{line:<40}  # {count} photo{'s' * (count > 1)}"
    empty = [names[tag] for tag in nothing if tag != BACKGROUND]
    lines = [
        _PREFACE + (class_line(BACKGROUND, empty) if empty else f"# {BACKGROUND}: good"),
        "",
        *(kept[tag] for tag in sorted(kept)),
    ]
    if left:
        left.sort(key=lambda item: (-item[0], item[1]))
        shown = f" The first {LEFT_OUT_SHOWN} of {len(left)}." * (len(left) > LEFT_OUT_SHOWN)
        lines += ["", f"# Left out. To keep one, take its first # away.{shown}"]
        lines += [f"# {line:<38}  # {reason}" for _, line, reason in left[:LEFT_OUT_SHOWN]]
    check_new(path)
    with new_file(path) as draft:
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")
