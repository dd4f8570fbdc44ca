"""Masks that show one class on nothing: whether a set's are such, and which class each shows."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tagseg.errors import TagsegError
from tagseg.io.masks import CLASSES
from tagseg.io.truth.drawing import NOISE, Drawing, read_drawing
from tagseg.io.truth.files import File
from tagseg.io.truth.legend import LABEL_MAP, WHITE, Legend
from tagseg.io.truth.masks import IGNORED, IGNORED_NAMES, Mask, MaskSet, label_key, some
from tagseg.io.truth.naming import class_ending, class_folder, class_folders, classes_by_key, plain_key
from tagseg.types import BACKGROUND, Array

log = logging.getLogger("tagseg")
FOREGROUND = "foreground"
UNNAMED = "<its photo's tag>"
WAYS_TO_NAME = "Name it with --white CLASS, or put the masks in a folder for each class."
WHITE_MEANS = f"White may be a class or be ignored: say which with --white CLASS or --white {IGNORED}."
FRAMED = 0.9
"""If white covers this share of the masks' frames, it may be the paper that black was drawn on."""


@dataclass(frozen=True)
class Hints:
    """What is known beside the masks. See `open_masks`."""

    known: tuple[str, ...] = ()
    white: str | None = None
    tagged: bool = False

    def says(self, *meanings: str) -> bool:
        return label_key(self.white or "") in meanings

    @property
    def white_class(self) -> str | None:
        """The class that `white` names, if it names one."""
        return None if self.says(BACKGROUND, FOREGROUND, *IGNORED_NAMES) else self.white


@dataclass(frozen=True, slots=True)
class Look:
    """What a drawing could be."""

    ink: int | None
    named: bool
    """Whether the legend names all its colours."""
    numbers: bool
    """Whether the legend names all its values, but for those that mean ignored."""
    void: bool
    """Whether it has such a value."""
    full: bool
    """Whether it has only one value."""
    frame: float
    """The share of its outermost pixels that are inked."""

    @classmethod
    def at(cls, drawing: Drawing, legend: Legend | None) -> "Look":
        numbers, frame = drawing.fits_numbers(legend), 0.0
        if drawing.ink == WHITE:
            inked = drawing.inked()
            frame = float(np.concatenate([inked[0], inked[-1], inked[:, 0], inked[:, -1]]).mean())
        void = bool(numbers and legend and legend.voids & drawing.colours.keys())
        return cls(drawing.ink, drawing.fits_colours(legend), numbers, void, len(drawing.colours) == 1, frame)


@dataclass(frozen=True, slots=True)
class Layer:
    """Reads one such mask."""

    file: File
    legend: Legend | None
    label: int
    inverted: bool = False

    def __call__(self) -> Array:
        drawing = read_drawing(self.file, self.legend)
        if drawing.ink is None:
            raise _unnamed_values(self.file)
        return (drawing.inked() ^ self.inverted) * np.int16(self.label)


def follow_legend(looks: Collection[Look]) -> bool:
    """Whether the legend names all that these masks hold, and that is more than 0 and 1, as a layer's may be."""
    listed = all(look.named or (look.numbers and look.ink != WHITE) for look in looks)
    return listed and any(look.ink not in (0, 1) for look in looks)


def drawn_masks(
    masks: Mapping[File, Mask], looks: Mapping[File, Look], legend: Legend | None, hints: Hints
) -> list[File]:
    """The files to read as one class on nothing, and not by the legend."""
    if not legend:
        if hints.says(*IGNORED_NAMES):
            raise TagsegError(f"With white ignored, these masks need a {CLASSES} to name their values. Add one.")
        if many := [file for file, look in looks.items() if look.ink is None]:
            raise _unnamed_values(many[0])
        return list(masks)
    if hints.says(*IGNORED_NAMES):
        return []
    shown = {file: look for file, look in looks.items() if look.ink != 0}
    if {look.ink for look in shown.values()} == {1} and not legend.colours:
        # As numbers, the folders of all other classes would show only the first.
        others = classes_by_key(legend.labels[2:])
        misplaced = any(class_folder(masks[file].name, others) for file in shown)
        return list(masks) if misplaced or len(legend.labels) == 1 else []
    drawn = [
        file
        for file, look in shown.items()
        if not look.named and look.ink and (look.ink == WHITE or (look.ink >= NOISE and not look.numbers))
    ]
    listed = [file for file in shown.keys() - drawn if looks[file].named or looks[file].numbers]
    if not listed:
        return list(masks) * bool(drawn)
    unsure = [file for file in drawn if looks[file].void and not looks[file].full]
    if hints.white:
        return [file for file in drawn if looks[file].void or not looks[file].numbers]
    if unsure and hints.known:
        why = f"{unsure[0]} is black and white, and {min(map(str, listed))} holds classes that {legend.name} names."
        if len(unsure) > len(listed) or not any(looks[file].void for file in listed):
            raise TagsegError(f"{why} {WHITE_MEANS}")
        log.warning("%s White lies beside classes in some masks, so it is ignored in all.", why)
    return []


def read_layers(
    masks: Mapping[File, Mask], looks: Mapping[File, Look], drawn: Sequence[File], legend: Legend | None, hints: Hints
) -> MaskSet | None:
    """The set with those files as layers. None if they are no true masks, and nothing names their class."""
    rest, classes = _rest_and_classes(legend, hints)
    inverted = hints.says(BACKGROUND)
    inked = [file for file in drawn if inverted or file not in looks or looks[file].ink]
    folders = class_folders({file: masks[file].name for file in drawn}, classes)
    endings = {file: class_ending(masks[file].name, classes) for file in drawn}
    if hints.white_class:
        named, how = dict.fromkeys(drawn, named_class(hints.white_class, classes)), ""
    elif folders:
        named, how = {file: name for file, (_, name) in folders.items()}, "the class of its folder"
        rest = BACKGROUND
    elif len(classes) > 1 and all(endings[file] for file in inked):
        named, how = {file: found[1] for file, found in endings.items() if found}, "the class that ends its name"
    elif len(classes) == 1:
        named, how = dict.fromkeys(drawn, *classes.values()), repr(*classes.values())
    else:
        named, how = {}, "its photo's tag"
    if unnamed := [file for file in inked if file not in named]:
        if not hints.known:
            return None
        if not hints.tagged or rest != BACKGROUND:
            also = f" If white is no class, give --white {IGNORED}." * bool(legend)
            which = some(list(classes.values()))
            raise TagsegError(f"{unnamed[0]} does not say which class it shows: {which}. {WAYS_TO_NAME}{also}")
        named |= dict.fromkeys(unnamed, UNNAMED)
    _check_inks({file: looks[file] for file in inked if file in looks and file not in folders}, looks, hints)
    if how and inked:
        ink = "black" if inverted else "white" if any(look.ink == WHITE for look in looks.values()) else "what is drawn"
        log.warning("In each mask in %s, %s is read as %s.", inked[0].home, ink, how)

    mixed = legend and len(drawn) < len(masks)
    first = legend.labels if legend and mixed else (rest, *classes.values())
    more = sorted({named[file] for file in inked} - set(first), key=lambda name: (name == UNNAMED, name))
    index, layers = {name: k for k, name in enumerate((*first, *more))}, dict(masks)
    for file in drawn:
        mask, label, ending = masks[file], index.get(named.get(file, rest), 0), endings[file]
        layers[file] = replace(
            mask,
            read=Layer(file, legend, label, inverted),
            stems=(*mask.stems, ending[0]) if ending else mask.stems,
            layers=(label,),
            class_folder=folders[file][0] if file in folders else "",
        )
    return MaskSet((*first, *more), list(layers.values()), from_tool=True)


def _rest_and_classes(legend: Legend | None, hints: Hints) -> tuple[str, dict[str, str]]:
    """The label of what is not drawn on, and the classes that can be drawn."""
    labels, known = legend.labels if legend else hints.known, set(map(label_key, hints.known))
    if legend and known and len(labels) > 1 and classes_by_key(labels[:1]):
        if label_key(labels[0]) not in known:
            return BACKGROUND, classes_by_key(labels[1:])
        if BACKGROUND not in known:
            return labels[0], classes_by_key(labels)
    return BACKGROUND, classes_by_key(labels)


def named_class(white: str, classes: Mapping[str, str]) -> str:
    if plain_key(white) not in classes:
        raise TagsegError(
            f"--white is {white!r}. Choose from {some(list(classes.values()), 20)}, or {BACKGROUND} or {FOREGROUND}."
        )
    return classes[plain_key(white)]


def _check_inks(loose: Mapping[File, Look], looks: Mapping[File, Look], hints: Hints) -> None:
    """Stop if the masks that are in no class's folder differ in their ink, or if white looks like the paper."""
    inks = {look.ink: file for file, look in loose.items() if look.ink}
    if len(inks.keys() - {1} if WHITE in inks else inks) > 1 and not hints.white:
        raise _unnamed_values(" with ".join(map(str, list(inks.values())[:2])))
    whites = {file: look.frame for file, look in looks.items() if look.ink == WHITE}
    if whites and hints.known and not hints.white and np.mean(list(whites.values())) > FRAMED:
        raise TagsegError(
            f"In {next(iter(whites))} and the masks beside it, white fills the edges, so the class may be white or "
            f"black. Say which with --white {FOREGROUND} or --white {BACKGROUND}."
        )


def _unnamed_values(where: object) -> TagsegError:
    return TagsegError(
        f"{where} is more than black and white, and nothing names its values. Beside the masks, put a {CLASSES} whose "
        f"line k names value k, or a {LABEL_MAP} with lines such as cat:255,0,0::"
    )
