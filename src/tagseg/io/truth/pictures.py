"""Masks as pictures: of labels' numbers, of their colours, or of one class in black and white."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from tagseg.errors import TagsegError
from tagseg.io.masklike import is_mask_folder, masked_stem, photo_stem
from tagseg.io.masks import CLASSES, fold
from tagseg.io.truth.drawing import Drawing, read_drawing
from tagseg.io.truth.facts import read_facts
from tagseg.io.truth.files import File
from tagseg.io.truth.layers import WHITE_MEANS, Hints, Look, drawn_masks, follow_legend, named_class, read_layers
from tagseg.io.truth.legend import LABEL_MAP, WHITE, Legend
from tagseg.io.truth.masks import Mask, MaskSet, label_key
from tagseg.io.truth.naming import classes_by_key
from tagseg.parallel.progress import track
from tagseg.types import BACKGROUND, Array

LOSSY = (".jpg", ".jpeg")
SUFFIXES = (".png", ".tif", ".tiff", ".gif", ".bmp", ".webp", ".pgm", ".pbm", ".ppm", *LOSSY)
SAMPLE = 50
"""If so many masks plainly follow their legend, the others are not decoded until they are read."""


@dataclass(frozen=True, slots=True)
class Labelled:
    """Reads one mask whose values or colours a legend names."""

    file: File
    legend: Legend
    named_greys: bool = False
    """Whether the set's greys are colours, and not numbers."""
    white: int = -1
    """The label of the value 255, if that is no label's number."""
    unsure: bool = False
    """Whether it is still open what white means, should this mask be black and white."""

    def __call__(self) -> Array:
        drawing, legend = read_drawing(self.file, self.legend), self.legend
        if legend.colours and self._by_colour(drawing, legend.colours):
            if stray := sorted(set(drawing.colours.values()) - legend.colours.keys()):
                raise TagsegError(
                    f"{self.file} holds the colour {','.join(map(str, stray[0].to_bytes(3)))}, which {legend.name} "
                    "does not name. Add it there, or draw without smoothing."
                )
            return drawing.mapped({value: legend.colours[colour] for value, colour in drawing.colours.items()})
        if not drawing.numbered and drawing.ink != 0:
            raise TagsegError(
                f"{self.file} is in colour, smoothed or a JPEG. Save it as a greyscale PNG, with value k for line k "
                f"of {legend.name}, or name its colours in a {LABEL_MAP}."
            )
        if stray := [v for v in drawing.colours.keys() - legend.voids if not 0 <= v < len(legend.labels)]:
            raise TagsegError(
                f"{self.file} holds the value {min(stray)}, and its classes end at {len(legend.labels) - 1}. "
                "Name every value, and draw without smoothing."
            )
        mask = drawing.values.astype(np.int16)  # 65535 becomes -1.
        if self.unsure and drawing.ink == WHITE and len(drawing.colours) > 1 and legend.voids & drawing.colours.keys():
            raise TagsegError(f"{self.file} is black and white, unlike the masks beside it. {WHITE_MEANS}")
        if 255 in legend.voids & drawing.colours.keys():
            mask[mask == 255] = self.white
        return mask

    def _by_colour(self, drawing: Drawing, named: Mapping[int, int]) -> bool:
        if not drawing.palette:
            return not drawing.numbered or (self.named_greys and drawing.fits_colours(self.legend))
        # An editor may have put the colours in an order of its own.
        shown = {colour: value for value, colour in drawing.colours.items()}
        return len(shown) == len(drawing.colours) and any(named.get(c, value) != value for c, value in shown.items())


def read_pictures(home: Path, names: Sequence[str], folder: str, legend: Legend | None, hints: Hints) -> MaskSet | None:
    """The masks below `folder`, which is empty or ends in a slash. None if nothing says what any would show."""
    if not (legend or hints.known):
        return None
    facts = read_facts(home / folder) if legend and legend.name == CLASSES else {}
    below = [name[len(folder) :] for name in names if name.startswith(folder) and name.lower().endswith(SUFFIXES)]
    if facts:
        chosen = [name for name in below if name.lower().endswith(".png")]
    else:
        chosen = _without_photos(below, legend.labels if legend else hints.known)
    stems, masks, white = _stems(chosen), {}, -1
    if legend and hints.white_class:
        white = legend.labels.index(named_class(hints.white_class, classes_by_key(legend.labels)))
    for name in chosen:
        file, stem = File(home, folder + name), posixpath.splitext(name)[0]
        read = Labelled(file, legend or Legend(CLASSES, ()), white=white)
        masks[file] = Mask(stem, read, **facts.get(stem, {} if facts else {"stems": stems[name]}))
    # A person may have painted over tagseg's own masks, but with no background they leave no value for the rest.
    if legend and facts and not (hints.known and label_key(legend.labels[0]) == BACKGROUND):
        return MaskSet(legend.labels, list(masks.values()))

    looks = _looks(list(masks)[:: len(masks) // SAMPLE + 1], legend)
    sampled = len(looks) < len(masks) and not hints.white and follow_legend(looks.values())
    if not sampled:
        looks |= _looks([file for file in masks if file not in looks], legend)
    if legend:
        greys = bool(legend.colours) and all(look.named or not look.numbers for look in looks.values())
        unsure = sampled and bool(hints.known) and not any(look.void for look in looks.values())
        masks = {file: replace(m, read=Labelled(file, legend, greys, white, unsure)) for file, m in masks.items()}
    drawn = [] if sampled else drawn_masks(masks, looks, legend, hints)
    if drawn and (found := read_layers(masks, looks, drawn, legend, hints)):
        return found
    return MaskSet(legend.labels, list(masks.values()), from_tool=bool(legend.colours)) if legend else None


def _looks(files: Sequence[File], legend: Legend | None) -> dict[File, Look]:
    looks = {}
    for file in track(files, "Looking at masks", len(files)):
        with suppress(TagsegError):  # It is named if it is read, which takes a photo that it belongs to.
            looks[file] = Look.at(read_drawing(file, legend), legend)
    return looks


def _without_photos(names: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Many sets keep their photos beside their masks, and then mark the masks by name, folder or format."""
    classes, stems = set(map(label_key, labels)), {name: PurePosixPath(name).stem for name in names}

    def marked(name: str) -> bool:
        folders = (folder for folder in name.split("/")[:-1] if label_key(folder) not in classes)
        return masked_stem(stems[name]) != stems[name] or any(map(is_mask_folder, folders))

    for masks in (set(filter(marked, names)), {name for name in names if not name.lower().endswith(LOSSY)}):
        own = (stem for name in masks for stem in (masked_stem(stems[name]), *_less_last_word(stems[name])))
        wanted = set(map(fold, own))
        if any({fold(stems[name]), fold(photo_stem(stems[name]))} & wanted for name in stems.keys() - masks):
            return sorted(masks)
    return list(names)


def _stems(names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """For each file, its stem less what marks a mask, and less a last word that its whole folder shares."""
    folders = defaultdict(list)
    for name in names:
        folders[posixpath.dirname(name)].append(name)
    found = {}
    for files in folders.values():
        own = [PurePosixPath(name).stem for name in files]
        shared = len({stem.removeprefix("".join(_less_last_word(stem))) for stem in own}) == 1
        for name, stem in zip(files, own, strict=True):
            found[name] = masked_stem(stem), *_less_last_word(stem) * shared
    return found


def _less_last_word(stem: str) -> list[str]:
    """`a` for `a_L`, if the stem ends in a word and not in a number."""
    return re.findall(r"^(.+)[_ .-]\d*[^\W\d_][^\W_]*$", stem)
