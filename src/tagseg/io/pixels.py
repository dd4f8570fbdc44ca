"""Pixels of any depth and colour space as 8-bit RGB."""

import io
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageStat

from tagseg.errors import PhotoError
from tagseg.io.bands import band_indices
from tagseg.io.levels import OVERSHOOT, find_levels
from tagseg.types import Array, Bands

STRETCHED = "the values fill no usual range, so their contrast is stretched"
NO_DATA = "pixels with no data get no class"


@dataclass(frozen=True, eq=False)
class Picture:
    """A decoded photo."""

    image: Image.Image
    """RGB."""
    no_data: Image.Image | None = None
    """Of the same size, if there are such pixels: 255 on them and 0 elsewhere. They have the others' mean colour."""
    notes: tuple[str, ...] = ()
    """What was decided in reading it, that its user should know."""

    def turned(self, turn: Image.Transpose | None) -> "Picture":
        if turn is None:
            return self
        return replace(self, image=self.image.transpose(turn), no_data=self.no_data and self.no_data.transpose(turn))


def from_image(image: Image.Image) -> Picture:
    """What a viewer shows, with white behind what is transparent. An RGB image is not copied."""
    if image.mode.startswith(("I", "F")):
        return from_samples(np.asarray(image)[..., None])
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        image = _through_profile(image, profile)
    elif image.has_transparency_data:
        colours = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(colours, mask=colours)
    return Picture(image if image.mode == "RGB" else image.convert("RGB"))


def _through_profile(image: Image.Image, profile: bytes) -> Image.Image:
    from PIL import ImageCms

    try:
        inks = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        return ImageCms.profileToProfile(image, inks, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
    except (OSError, ImageCms.PyCMSError):  # Converters often leave the RGB original's profile behind.
        return image


def from_samples(
    samples: Array, *, alpha: Array | None = None, no_data: Array | None = None, inverted: bool = False
) -> Picture:
    """From (height, width, 1 or 3) numbers. `alpha` and `no_data` are (height, width), and NaN is no data too."""
    holes = np.zeros(samples.shape[:2], bool) if no_data is None else no_data
    if samples.dtype.kind == "f":
        holes = holes | ~np.isfinite(samples).all(2)
    notes: tuple[str, ...] = ()
    if samples.dtype != np.uint8:
        levels = find_levels(samples, holes if alpha is None else holes | (alpha == 0))
        samples, notes = levels.apply(samples), (STRETCHED,) * levels.stretched
    if inverted:
        samples = ~samples
    if alpha is not None:
        samples = np.dstack([samples, _opacity(alpha)])
    image = from_image(Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)).image
    if not holes.any():
        return Picture(image, notes=notes)
    mean = (0, 0, 0) if holes.all() else ImageStat.Stat(image, Image.fromarray(~holes)).mean
    marks = Image.fromarray(holes).convert("L")
    image.paste(tuple(map(round, mean)), mask=marks)
    return Picture(image, marks, (*notes, NO_DATA))


def _opacity(alpha: Array) -> Array:
    if alpha.dtype == np.uint8:
        return alpha
    values = np.nan_to_num(alpha.astype(np.float32)).clip(0)
    return np.rint(values * (255 / (values.max() or 1))).astype(np.uint8)


def array_size(array: Array, bands: Bands = ()) -> tuple[int, int]:
    """The width and height of an array that has a photo's shape and type."""
    if array.dtype.kind not in "buif":
        raise PhotoError(f"The array holds {array.dtype}. A photo holds integers, floats or bools.")
    channels = array.shape[2] if array.ndim == 3 else 1
    first = array.ndim == 3 and channels > 4 and (array.shape[0] in (1, 3, 4) or array.shape[0] < channels / 4)
    if not array.size or array.ndim not in (2, 3) or first or (channels > 4 and not bands):
        hint = " Put the channels last: array.transpose(1, 2, 0)." if first else " Of more, choose with bands=."
        raise PhotoError(
            f"The array has shape {array.shape}. A photo is (height, width) or (height, width, 1 to 4 channels)."
            + hint * (channels > 4)
        )
    return array.shape[1], array.shape[0]


def from_array(array: Array, bands: Bands = ()) -> Picture:
    """From (height, width[, channels]): these bands, or else grey or RGB and perhaps alpha. It may be masked."""
    width, height = array_size(array, bands)
    samples, alpha = array.reshape(height, width, -1), None
    if bands:
        samples = samples[..., band_indices(bands, samples.shape[2], "The array")]
    elif samples.shape[2] in (2, 4):
        samples, alpha = samples[..., :-1], np.asarray(samples[..., -1])
    no_data: Array | None = np.logical_or.reduce(np.ma.getmaskarray(samples), 2) if np.ma.is_masked(samples) else None
    values = np.ma.compressed(samples) if array.dtype.kind in "if" else np.zeros(0)
    if values.size and not (np.isfinite(values).all() and (bands or values.min() >= -OVERSHOOT * values.max())):
        raise PhotoError(
            f"The array's values run from {values.min():g} to {values.max():g}. Pass the photo before any "
            "normalisation, from 0 to 1 or from 0 to 255, and as a masked array if some pixels hold no data."
        )
    return from_samples(np.asarray(samples), alpha=alpha, no_data=no_data)
