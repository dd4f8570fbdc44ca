"""JPEG and PNG files less their metadata, with the compressed pixels untouched.

A position can hide in EXIF, XMP, IPTC, a maker note, a comment, a thumbnail, or a video after the picture's end, and
makers keep adding places. So these functions list what stays, and all else goes.
"""

import struct

from PIL import ExifTags, Image

from tagseg.io.jpeg import END, SCAN, segments

_Tag = ExifTags.Base
_EXIF_TAGS = frozenset(
    {_Tag.Make, _Tag.Model, _Tag.LensModel, _Tag.DateTimeOriginal}
    | {_Tag.ExposureTime, _Tag.FNumber, _Tag.ISOSpeedRatings, _Tag.FocalLength}
    | {_Tag.ColorSpace, _Tag.Gamma, _Tag.WhitePoint, _Tag.PrimaryChromaticities}
)
_PNG_CHUNKS = frozenset(
    {b"IHDR", b"PLTE", b"IDAT", b"IEND", b"pHYs", b"sBIT", b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP"}
)
_JFIF, _EXIF, _PROFILE, _ADOBE = 0xE0, 0xE1, 0xE2, 0xEE


def bare_jpeg(data: bytes) -> bytes | None:
    """The file's first picture, with its colour space and `_EXIF_TAGS`. None if the picture's end is not marked."""
    parts = [data[:2]]
    for segment in segments(data):
        marker = bytes((0xFF, segment.marker))
        if segment.marker == END:
            return b"".join([*parts, marker])
        if kept := _kept(segment.marker, segment.body):
            parts += marker, (len(kept) + 2).to_bytes(2), kept
        if segment.marker == SCAN:
            parts.append(data[segment.start : segment.stop])
    return None


def _kept(marker: int, body: bytes) -> bytes:
    """What stays of a segment."""
    if 0xC0 <= marker < _JFIF or (marker == _PROFILE and body.startswith(b"ICC_PROFILE\0")):
        return body
    if marker == _JFIF and body.startswith(b"JFIF\0"):
        return body[:12] + b"\0\0"  # The size of its thumbnail.
    if marker == _ADOBE and body.startswith(b"Adobe"):
        return body[:12]  # Says whether the channels are RGB or YCbCr.
    return bare_exif(body) if marker == _EXIF and body.startswith(b"Exif\0\0") else b""


def bare_exif(body: bytes) -> bytes:
    """The `_EXIF_TAGS` of an EXIF block. It is built anew, because a tag that is only unlinked stays in the bytes."""
    old, new, ifd = Image.Exif(), Image.Exif(), ExifTags.IFD
    try:
        old.load(body)
        new.update({tag: old[tag] for tag in _EXIF_TAGS & old.keys()})
        details = {tag: value for tag, value in old.get_ifd(ifd.Exif).items() if tag in _EXIF_TAGS}
        # This is how a camera marks Adobe RGB.
        if ifd.Interop in old.get_ifd(ifd.Exif) and old.get_ifd(ifd.Interop).get(_Tag.InteropIndex) == "R03":
            details[ifd.Interop] = {_Tag.InteropIndex: "R03"}
        if details:
            new[ifd.Exif] = details
        rebuilt = new.tobytes() if new else b""
    except (OSError, ValueError, SyntaxError, TypeError, AttributeError, LookupError, ArithmeticError, struct.error):
        return b""  # Damaged EXIF does not make a damaged photo.
    return rebuilt if len(rebuilt) < 2**16 - 2 else b""


def bare_png(data: bytes) -> bytes | None:
    """An opaque file's first frame, with its colour space. None if the picture's end is not marked."""
    parts, at = [data[:8]], 8
    while at + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        start, at = at, at + 12 + length
        if kind in _PNG_CHUNKS:
            parts.append(data[start:at])
        if kind == b"IEND":
            return b"".join(parts)
    return None
