"""Pixels of any depth and colour space as 8-bit RGB."""

import io
import sys

import numpy as np
from PIL import Image, ImageFile

from tagseg.errors import PhotoError
from tagseg.types import Array

DEPTHS = (8, 10, 12, 14, 16)
"""The bits that cameras fill in a 16-bit sample."""
OVERSHOOT = 0.25
"""Resampling and sharpening leave floats this share outside their range. Such values are clipped."""


def to_rgb(image: Image.Image) -> Image.Image:
    """What a viewer shows, with white behind what is transparent. An RGB image comes back itself."""
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(eight_bit(np.asarray(image)))
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        image = _through_profile(image, profile)
    elif image.has_transparency_data:
        colours = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(colours, mask=colours)
    return image if image.mode == "RGB" else image.convert("RGB")


def _through_profile(image: Image.Image, profile: bytes) -> Image.Image:
    from PIL import ImageCms

    try:
        inks = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        return ImageCms.profileToProfile(image, inks, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
    except (OSError, ImageCms.PyCMSError):  # Converters often leave the RGB original's profile behind.
        return image


def eight_bit(samples: Array) -> Array:
    """Samples of any type as uint8, scaled by the range in use: 0 to 1, one of `DEPTHS`, or else their extremes."""
    if samples.dtype == np.uint8:
        return samples
    floating = samples.dtype.kind == "f"
    values = np.nan_to_num(samples.astype(np.float32), copy=False, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    if low < -OVERSHOOT * high or high >= 2**16:
        values -= low
        white = high - low or 1
    elif samples.dtype == bool or (floating and high <= 1 + OVERSHOOT):
        white = 1
    elif floating and high <= 255 * (1 + OVERSHOOT):
        white = 255
    elif high > 255 and not floating and not (samples % np.uint16(257)).any():
        white = 2**16 - 1  # Widened from 8 bits, so a dark photo is truly dark.
    else:
        white = next(2**depth - 1 for depth in DEPTHS if high < 2**depth)
    values *= 255 / white
    return np.rint(values, out=values).clip(0, 255, out=values).astype(np.uint8)


def array_size(array: Array) -> tuple[int, int]:
    """The width and height of an array that has a photo's shape and type."""
    if array.dtype.kind not in "buif":
        raise PhotoError(f"The array holds {array.dtype}. A photo holds integers, floats or bools.")
    if not array.size or array.ndim not in (2, 3) or (array.ndim == 3 and array.shape[2] > 4):
        hint = " Put the channels last: array.transpose(1, 2, 0)." * (array.ndim == 3 and array.shape[0] in (1, 3, 4))
        raise PhotoError(
            f"The array has shape {array.shape}. A photo is (height, width) or (height, width, 1 to 4 channels).{hint}"
        )
    return array.shape[1], array.shape[0]


def from_array(array: Array) -> Image.Image:
    """A (height, width[, channels]) array of grey or RGB, and perhaps alpha, as an 8-bit image."""
    width, height = array_size(array)
    if array.dtype.kind in "if" and not (np.isfinite(array).all() and array.min() >= -OVERSHOOT * array.max()):
        raise PhotoError(
            f"The array's values run from {array.min():g} to {array.max():g}. "
            "Pass the photo before any normalisation, from 0 to 1 or from 0 to 255."
        )
    samples = array.reshape(height, width, -1)
    if samples.shape[2] in (2, 4):
        samples = np.dstack([eight_bit(samples[..., :-1]), eight_bit(samples[..., -1])])
    return Image.fromarray(eight_bit(samples[..., 0] if samples.shape[2] == 1 else samples))


def has_deep_colour(image: Image.Image) -> bool:
    """Whether this unloaded file has 16-bit colour, of which Pillow keeps only the high bytes."""
    if not isinstance(image, ImageFile.ImageFile) or image.format not in ("PNG", "TIFF"):
        return False
    return all(_packing(tile.args).startswith(("RGB;16", "RGBA;16", "RGBX;16")) for tile in image.tile)


def deep_colour(image: ImageFile.ImageFile, twin: ImageFile.ImageFile) -> Image.Image:
    """Such a file, scaled by the depth in use. `twin` is the file opened again, and is made to yield the low bytes."""
    high = np.asarray(image)
    if high[..., :3].max() >= 2 ** (DEPTHS[-2] - 8):
        return image
    swapped = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
    for index, tile in enumerate(twin.tile):
        packing = _packing(tile.args)[:-1] + swapped[_packing(tile.args)[-1]]
        twin.tile[index] = tile._replace(args=(packing, *tile.args[1:]) if isinstance(tile.args, tuple) else packing)
    return from_array(high.astype(np.uint16) << 8 | np.asarray(twin))


def _packing(decoder_arguments: object) -> str:
    return str(decoder_arguments[0] if isinstance(decoder_arguments, tuple) else decoder_arguments)
