"""Masks as PNG files: tagseg's own layout, and VOC's, which CVAT shares."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tagseg.errors import TagsegError
from tagseg.io.bands import parse_bands
from tagseg.io.masks import CLASSES, TABLE
from tagseg.io.rle import run_starts
from tagseg.io.tables import table_rows
from tagseg.io.truth.files import File
from tagseg.io.truth.masks import Mask, MaskSet, label_key
from tagseg.types import BACKGROUND, Array

VOC_MASKS = "SegmentationClass"
LABEL_MAP = "labelmap.txt"
VOID_COLOUR = (224, 224, 192)
"""What VOC's palette shows for 255."""
MAX_LABELS = 2**15 - 1


@dataclass(frozen=True, slots=True)
class Png:
    """Reads one mask, of label numbers or of the labels' colours."""

    file: File
    labels: int
    colours: Mapping[int, int] | None = None
    """Labels by 0xRRGGBB."""

    def __call__(self) -> Array:
        with self.file.open() as file, Image.open(file, formats=["PNG"]) as image:
            image.load()
        values = np.asarray(image)
        if self.colours and image.mode == "P":
            palette = _packed(np.resize(np.array(image.getpalette(), np.uint8), (256, 3)))
            if _shows_labels(palette, np.flatnonzero(image.histogram()), self.colours):
                return self._by_colour(palette[values], self.colours)
        elif values.ndim == 3:
            rgb = np.asarray(image.convert("RGB"))
            if self.colours:
                return self._by_colour(_packed(rgb), self.colours)
            values = rgb[..., 0]
            if (rgb != values[..., None]).any():
                raise TagsegError(
                    f"{self.file} is in colour. Save it in greyscale, with value k for line k of {CLASSES}."
                )
        mask = values.astype(np.int16)  # 65535 becomes -1.
        if self.labels <= 255:
            mask[values == 255] = -1
        if mask.max() >= self.labels or mask.min() < -1:
            raise TagsegError(
                f"{self.file} holds the value {values[(mask >= self.labels) | (mask < -1)][0]}, and its classes end at "
                f"{self.labels - 1}. Name every value, and draw without smoothing."
            )
        return mask

    def _by_colour(self, packed: Array, colours: Mapping[int, int]) -> Array:
        starts = run_starts(packed.ravel())
        found, which = np.unique(packed.ravel()[starts], return_inverse=True)
        if stray := [colour for colour in found.tolist() if colour not in colours]:
            raise TagsegError(
                f"{self.file} holds the colour {','.join(map(str, stray[0].to_bytes(3)))}, which {LABEL_MAP} does not "
                "name. Add it there, or draw without smoothing."
            )
        labels = np.array([colours[colour] for colour in found.tolist()], np.int16)[which]
        return np.repeat(labels, np.diff(starts, append=packed.size)).reshape(packed.shape)


def _shows_labels(palette: Array, used: Array, colours: Mapping[int, int]) -> bool:
    """Whether a palette PNG must be read by its colours, as when an editor has put them in an order of its own."""
    shown = dict(zip(palette[used].tolist(), used.tolist(), strict=True))
    return len(shown) == len(used) and any(colours.get(colour, value) != value for colour, value in shown.items())


def _packed(rgb: Array) -> Array:
    return rgb[..., 0].astype(np.int32) << 16 | rgb[..., 1].astype(np.int32) << 8 | rgb[..., 2]


def _pngs(names: Sequence[str], folder: str) -> dict[str, str]:
    """The PNG files below `folder`, each with its mask's name."""
    return {name: name[len(folder) : -4] for name in names if name.startswith(folder) and name[-4:].lower() == ".png"}


def _labels(file: File) -> tuple[str, ...]:
    labels = tuple(file.lines())
    if not labels or "" in labels or len(labels) > MAX_LABELS:
        raise TagsegError(f"{file} must name value k on line k, with no empty line, and {MAX_LABELS:,} lines at most.")
    return labels


def read_own(home: Path, names: Sequence[str], folder: str) -> MaskSet:
    """The masks in `folder`, which is empty or ends in a slash, with what `photos.csv` in or above it says of them."""
    labels, facts = _labels(File(home, folder + CLASSES)), _facts(home / folder)
    masks = [
        Mask(name, Png(File(home, file), len(labels)), **facts.get(name, {}))
        for file, name in _pngs(names, folder).items()
    ]
    return MaskSet(labels, masks)


def _facts(folder: Path) -> dict[str, dict[str, Any]]:
    table, start = folder / TABLE, ""
    if not table.is_file():
        table, start = folder.parent / TABLE, f"{folder.name}/"
    if not table.is_file():
        return {}
    try:
        return {
            row["mask"][len(start) : -4]: {
                "source": Path(row["source"]),
                "digest": row.get("digest", ""),
                "bands": parse_bands(row.get("bands") or None),
                "quality": float(row["quality"]),
                "class_quality": {
                    column.removeprefix("quality:"): float(cell)
                    for column, cell in row.items()
                    if cell and column.startswith("quality:")
                },
            }
            for row in table_rows(table)
            if "mask" in row and row["mask"].startswith(start)
        }
    except (KeyError, ValueError, AttributeError, csv.Error) as error:
        raise TagsegError(f"{table} is not as tagseg wrote it ({error!r}). Restore it, or move it away.") from error


def read_voc(home: Path, names: Sequence[str], folder: str) -> MaskSet:
    """The masks of the VOC data set in `folder`, which is empty or ends in a slash."""
    colours = None
    if folder + LABEL_MAP in names:
        labels, colours = _label_map(File(home, folder + LABEL_MAP))
    elif folder + CLASSES in names:
        labels = _labels(File(home, folder + CLASSES))
    else:
        raise TagsegError(
            f"{home / folder} does not name its classes. Add the tool's {LABEL_MAP}, "
            f"or a {CLASSES} whose line k names value k."
        )
    files = _pngs(names, f"{folder}{VOC_MASKS}/")
    masks = [Mask(name, Png(File(home, file), len(labels), colours)) for file, name in files.items()]
    return MaskSet(labels, masks, from_tool=True)


def _label_map(file: File) -> tuple[tuple[str, ...], dict[int, int] | None]:
    labels: list[str] = []
    colours: dict[int, int] = {}
    for line in file.lines():
        if not line or line.startswith("#"):
            continue
        try:
            name, colour, _, _ = line.rsplit(":", 3)
            if colour.strip():
                red, green, blue = map(int, colour.split(","))
                first = colours.setdefault(int.from_bytes(bytes((red, green, blue))), len(labels))
                if first != len(labels):
                    raise TagsegError(
                        f"{file} gives {labels[first]!r} and {name!r} one colour. Change one in the tool."
                    )
        except ValueError:
            raise TagsegError(f"{file} has the line {line!r}. Each must read name:R,G,B::") from None
        labels.append(name.strip())
    if not colours:
        return tuple(labels), None
    if 0 not in colours and BACKGROUND not in map(label_key, labels):
        colours[0] = len(labels)
        labels.append(BACKGROUND)
    return tuple(labels), {int.from_bytes(bytes(VOID_COLOUR)): -1} | colours
