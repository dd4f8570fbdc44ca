"""What every exporter is given: masks one at a time, each with its photo."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tagseg.errors import PhotoError, TagsegError
from tagseg.export.metadata import bare_exif, bare_jpeg, bare_png
from tagseg.io.masks import Names
from tagseg.io.opening import is_deep_png, open_photo, orientation
from tagseg.io.photos import open_tiff, photo_size, read_photo
from tagseg.io.truth.masks import IGNORED_NAMES, Mask, label_key, portable
from tagseg.parallel.progress import track
from tagseg.types import BACKGROUND, Array

BAND = 0.01
"""How far from a border pixels are unsure, as a share of the square root of the photo's area."""
POOR = 0.5
"""A class whose estimated IoU in a photo is below this is unsure there."""
MOST_BYTE_LABELS = 255


@dataclass(frozen=True, eq=False)
class Item:
    """One mask to write."""

    name: str
    """A distinct relative path with no suffix, safe in a folder, a zip and a list of names."""
    mask: Array
    """(height, width) int16 indices into the labels; -1 is ignored."""
    origin: Mask

    def bytes(self, shift: int = 0) -> Array:
        """The mask as uint8 with its values raised by `shift`, and 255 for ignored."""
        return np.where(self.mask < 0, 255, self.mask + shift).astype(np.uint8)


@dataclass(eq=False)
class Items:
    """The masks of one export, read as they are iterated over, and a tally of what happened to them."""

    labels: tuple[str, ...]
    masks: Sequence[Mask]
    ignore_unsure: bool
    copy_photos: bool
    any_ignored: bool = False
    written: int = 0
    no_photo: dict[str, str] = field(default_factory=dict)
    """Masks whose photo could not be copied, each with the reason."""

    def __iter__(self) -> Iterator[Item]:
        names = Names()
        for origin in track(self.masks, "Exporting masks", len(self.masks)):
            mask = origin.read()
            if self.ignore_unsure:
                mask[unsure(mask, self.labels, origin)] = -1
            self.any_ignored |= bool(mask.min() < 0)
            self.written += 1
            yield Item(names.claim(portable(origin.name.strip("/")) or "_"), mask, origin)

    @property
    def first_class(self) -> int:
        """1 if label 0 is the background, else 0."""
        return int(label_key(self.labels[0]) == BACKGROUND)

    @property
    def ignored_label(self) -> str:
        """A name for ignored pixels that no class has, and that reads back as ignored."""
        taken = set(map(label_key, self.labels))
        return next((name for name in IGNORED_NAMES if name not in taken), "-")

    def need_bytes(self, shift: int = 0) -> None:
        if len(self.labels) + shift > MOST_BYTE_LABELS:
            raise TagsegError(
                f"This format holds {MOST_BYTE_LABELS} labels, and these masks need {len(self.labels) + shift}. "
                "Use --to coco, or fit fewer classes."
            )

    def photo(self, item: Item, folder: Path, *, jpeg: bool = False) -> str:
        """Copy the item's photo below `folder` and give its path from there, or else the path of the original."""
        origin = item.origin
        if self.copy_photos:
            try:
                return item.name + _copy(item, folder / item.name, jpeg)
            except PhotoError as error:
                self.no_photo[origin.name] = str(error)
        if origin.source:
            return posixpath.join(*origin.source.parts[-1 - origin.name.count("/") :])
        return origin.name + (origin.suffix or ".jpg")

    def photo_root(self) -> Path | None:
        """The folder that the paths of the original photos start from."""
        return next((Path(*m.source.parts[: -1 - m.name.count("/")]) for m in self.masks if m.source), None)


def _copy(item: Item, stem: Path, jpeg: bool) -> str:
    """Write the photo without its location, so that every tool shows it as the mask sees it, and give its suffix."""
    source = item.origin.source
    if source is None:
        raise PhotoError(f"{item.origin.name}: no photos.csv beside the masks says where its photo is.")
    if photo_size(source) != item.mask.shape[::-1]:
        raise PhotoError(f"{source}: its size is not that of its mask. Mask it again.")
    stem.parent.mkdir(parents=True, exist_ok=True)
    with open_tiff(source, item.origin.bands) as tiff:
        picture = tiff and tiff.read()
    if picture:
        suffix = ".jpg" if jpeg else ".png"
        picture.image.save(f"{stem}{suffix}", quality=95, compress_level=2)
        return suffix
    with open_photo(source) as image:
        suffix = ".jpg" if jpeg or image.format in ("JPEG", "MPO", "HEIF", "AVIF") else ".png"
        plain = (
            image.format in (("JPEG", "MPO") if suffix == ".jpg" else ("PNG",))
            and image.mode in ("RGB", "L")
            and orientation(image) == 1
            and not (image.has_transparency_data or is_deep_png(source))
        )
        bare = (bare_jpeg if suffix == ".jpg" else bare_png)(source.read_bytes()) if plain else None
        profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA", "P") else None
        exif = b"" if bare else bare_exif(image.info.get("exif", b""))
    if bare:
        Path(f"{stem}{suffix}").write_bytes(bare)
    else:
        read_photo(source).save(f"{stem}{suffix}", quality=95, compress_level=2, icc_profile=profile, exif=exif)
    return suffix


def unsure(mask: Array, labels: Sequence[str], origin: Mask) -> Array:
    """(height, width) bool: a band along every border, and the classes that are poor in this photo."""
    from scipy.ndimage import maximum_filter

    if origin.quality == 1:  # A mask that a person gave.
        return np.zeros(mask.shape, bool)
    border = np.zeros(mask.shape, bool)
    for values, marks in ((mask, border), (mask.T, border.T)):
        differs = values[1:] != values[:-1]
        marks[1:] |= differs
        marks[:-1] |= differs
    poor = np.array([*(origin.class_quality.get(label, 1) < POOR for label in labels), False])
    return maximum_filter(border, 2 * max(round(BAND * mask.size**0.5), 1) - 1) | poor[mask]
