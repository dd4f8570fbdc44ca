"""Masks drawn over their photos."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tagseg.io.photos import read_photo
from tagseg.types import Array, Prediction, Source

SIDE = 1280
NOTEBOOK_SIDE = 640
FILL, EDGE = 115, 255
"""The opacity of a class's area and of its outline."""
DISTINCT = 1024
"""Colours repeat after this many classes."""
SAMPLED_SIDE, SAMPLED_PIXELS = 48, 200
"""A photo's colours are sampled at this size, and so many are kept of each class."""
VIVID, CLASH = 18, 0.3
"""The CIELAB chroma from which a pixel has a full hue, and the likeness in hue above which a tint is lost on it."""
CASING = 0, 0, 0, 170
"""The dark line inside an outline, which shows where the outline's own colour does not."""
LEGEND_ENTRIES = 24
LEGEND_WIDTH = 240
WIDE_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "arial.ttf", "NotoSansCJK-Regular.ttc", "msyh.ttc", "malgun.ttf")
"""Common system fonts, for the scripts that Pillow's own font lacks."""


@cache
def colours(classes: int) -> Array:
    """(classes, 3) uint8 RGB. Each is as far as can be from those before it, so more classes change none of them."""
    rgb, lab = _candidates()
    chosen, distance = [], np.full(len(lab), np.inf)
    pick = np.abs(rgb - np.array([255, 51, 85])).sum(1).argmin()
    for _ in range(min(classes, DISTINCT)):
        chosen.append(pick)
        distance = np.minimum(distance, ((lab - lab[pick]) ** 2).sum(1))
        pick = distance.argmax()
    return np.resize(rgb[chosen], (classes, 3))


@cache
def _candidates() -> tuple[Array, Array]:
    """The colours that a class may have, in RGB and in CIELAB."""
    steps = np.arange(0, 256, 17, dtype=np.uint8)
    rgb = np.stack(np.meshgrid(steps, steps, steps), -1).reshape(-1, 3)
    lab = _lab(rgb)
    lightness, chroma = lab[:, 0], np.hypot(lab[:, 1], lab[:, 2])
    bright = (rgb.max(1) > 200) & (lightness < 90) & (chroma > 30) & (chroma < 95)  # Dull ones hide in foliage.
    return rgb[bright], lab[bright]


def _lab(rgb: Array) -> Array:
    coded = np.asarray(Image.fromarray(rgb[None]).convert("LAB"))[0]
    return np.column_stack([coded[:, 0] / 2.55, coded[:, 1:].view(np.int8)])


def colours_under(photo: Image.Image, mask: Image.Image, *, background: bool) -> dict[int, Array]:
    """By class, a sample (pixels, 3) of the RGB photo where the mask, at any size, has that class."""
    size = fitted(photo.size, SAMPLED_SIDE)
    pixels, values = (np.asarray(picture.resize(size, Image.Resampling.NEAREST)) for picture in (photo, mask))
    return {int(value) - background: pixels[values == value] for value in np.unique(values) if value >= background}


def standing_out(classes: int, samples: Iterable[Mapping[int, Array]]) -> Array:
    """`colours`, but a class whose hue is that of its pixels in these `colours_under` gets another.

    Of the colours that do stand out on it, that is the farthest from those of all other classes.
    """
    under: dict[int, list[Array]] = {}
    for sample in samples:
        for k, pixels in sample.items():
            under.setdefault(k, []).append(pixels)
    palette, (rgb, lab) = colours(classes).copy(), _candidates()
    taken, seen = _lab(palette), [k for k in sorted(under) if k < classes]
    if not seen:
        return palette
    pooled = [np.concatenate(under[k]) for k in seen]
    pooled = [own[:: 1 + len(own) // SAMPLED_PIXELS] for own in pooled]
    tints = np.split(_lab(np.concatenate(pooled))[:, 1:], np.cumsum([len(own) for own in pooled])[:-1])
    distances = np.stack([np.linalg.norm(lab - colour, axis=1) for colour in taken[:DISTINCT]])
    for k, tint in zip(seen, tints, strict=True):
        if _clash(taken[[k]], tint)[0] > CLASH:
            clash = _clash(lab, tint)
            distances[k % DISTINCT] = np.inf
            # The opposite hue would only cancel the photo's, so a colour is no better than what it leaves over grey.
            tinted = FILL * lab[:, 1:] + (255 - FILL) * tint.mean(0)
            apart = np.minimum(distances.min(0), np.linalg.norm(tinted, axis=1) / 255)
            pick = np.where(clash <= max(CLASH, clash.min()), apart, -1).argmax()
            palette[k], distances[k % DISTINCT] = rgb[pick], np.linalg.norm(lab - lab[pick], axis=1)
    return palette


def _clash(lab: Array, tint: Array) -> Array:
    """For each CIELAB colour, from 0 to 1, how much of its hue these pixels' (a, b) have."""
    hues = lab[:, 1:] / np.linalg.norm(lab[:, 1:], axis=1, keepdims=True)
    theirs = tint / np.maximum(np.linalg.norm(tint, axis=1, keepdims=True), VIVID)
    return np.asarray((hues @ theirs.T).clip(0).mean(1))


def hex_colours(palette: Array) -> list[str]:
    return [f"#{colour.tobytes().hex()}" for colour in palette]


def fitted(size: tuple[int, int], side: int) -> tuple[int, int]:
    """This width and height, with neither longer than `side`."""
    scale = min(1.0, side / max(size))
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def shrunk(photo: Source, size: tuple[int, int], side: int) -> Image.Image:
    """The upright photo, whose width and height are `size`, with no side longer than `side`."""
    reduce = max((k for k in (2, 4, 8) if k * side <= max(size)), default=1)
    return read_photo(photo, reduce=reduce).resize(fitted(size, side), Image.Resampling.BILINEAR)


def mask_layer(mask: Array, palette: Array, size: tuple[int, int], *, background: bool) -> Image.Image:
    """An RGBA picture of this size to lay over the photo: each class tinted and outlined, the background clear.

    `mask` is (height, width) at any size, and `palette` is (classes, 3).
    """
    small = np.asarray(Image.fromarray(mask).resize(size, Image.Resampling.NEAREST))
    reach = 1 + max(size) // 500
    part = np.where(_near_edge(small, reach), 1, 2 * _near_edge(small, reach + 1))  # The area, its outline, its casing.
    table = np.zeros((background + len(palette) + 1, 3, 4), np.uint8)  # The last row is for ignored pixels.
    table[int(background) : -1, :2, :3] = palette[:, None]
    table[int(background) : -1, :2, 3] = FILL, EDGE
    table[int(background) : -1, 2] = CASING
    return Image.fromarray(table.reshape(-1, 4).take(3 * np.minimum(small.astype(np.intp), len(table) - 1) + part, 0))


def _near_edge(mask: Array, reach: int) -> Array:
    near = np.zeros(mask.shape, bool)
    for values, marks in ((mask, near), (mask.T, near.T)):
        differs = values[reach:] != values[:-reach]
        marks[reach:] |= differs
        marks[:-reach] |= differs
    return near


def draw_overlay(prediction: Prediction, *, side: int = SIDE, legend: bool = True) -> Image.Image:
    """The mask over its photo, at most `side` pixels long, above a legend of the classes in it, largest first.

    What is not the subject, if one was asked for, is darkened.
    """
    mask, labels = prediction.mask, prediction.labels
    first = len(labels) - len(prediction.scores)
    palette, size = colours(len(labels) - first), (mask.shape[1], mask.shape[0])
    source = Image.new("RGB", size, "grey") if prediction.source is None else prediction.source
    picture = shrunk(source, size, side)
    if prediction.subject is not None:
        backdrop = Image.fromarray(~prediction.subject).resize(picture.size, Image.Resampling.NEAREST)
        picture.paste(picture.point(lambda value: value // 3), mask=backdrop)
    layer = mask_layer(mask, palette, picture.size, background=bool(first))
    picture.paste(layer, mask=layer)
    if not legend:
        return picture
    shares = np.bincount(mask.ravel(), minlength=len(labels))[first : len(labels)] / mask.size
    shown = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    entries: list[tuple[str, Array | None]] = [
        (f"{_short(labels[first + k])}  {'<1%' if shares[k] < 0.01 else format(shares[k], '.0%')}", palette[k])
        for k in shown[:LEGEND_ENTRIES]
    ]
    if len(shown) > LEGEND_ENTRIES:
        entries.append((f"and {len(shown) - LEGEND_ENTRIES} more", None))
    return with_legend(picture, entries or [("no class found", None)])


def with_legend(picture: Image.Image, entries: Sequence[tuple[str, Array | None]]) -> Image.Image:
    """The picture above a white strip with these texts, each after a swatch of its RGB colour if it has one."""
    em = max(13, picture.width // 55)
    fonts = [_font(text, em) for text, _ in entries]
    lengths = [round(font.getlength(text)) + 2 * em for font, (text, _) in zip(fonts, entries, strict=True)]
    width = max(picture.width, LEGEND_WIDTH, max(lengths, default=0) + em)
    places, x, y = [], em // 2, picture.height + em
    for length in lengths:
        if x + length > width:
            x, y = em // 2, y + 3 * em // 2
        places.append((x, y))
        x += length + em // 2
    canvas = Image.new("RGB", (width, y + em), "white")
    canvas.paste(picture)
    pen = ImageDraw.Draw(canvas)
    for (text, colour), font, (x, y) in zip(entries, fonts, places, strict=True):
        if colour is not None:
            pen.rounded_rectangle((x, y - em // 2, x + em, y + em // 2), em // 5, tuple(colour.tolist()))
            x += 7 * em // 5
        pen.text((x, y), text, "#1c2024", font, anchor="lm")
    return canvas


def write_overlay(path: Path, prediction: Prediction) -> None:
    """Save `draw_overlay` as a JPEG."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draw_overlay(prediction).save(path, "JPEG", quality=88, subsampling=0)


def overlay_png(prediction: Prediction) -> bytes:
    """`draw_overlay` at a notebook's size."""
    file = BytesIO()
    draw_overlay(prediction, side=NOTEBOOK_SIDE).save(file, "PNG", compress_level=3)
    return file.getvalue()


def _short(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= 40 else f"{name[:37]}..."


def _font(text: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """The font that lacks the fewest of these letters."""
    if text.isascii():
        return ImageFont.load_default(size)
    fonts = [font.font_variant(size=size) for font in _system_fonts()] + [ImageFont.load_default(size)]
    return min(fonts, key=lambda font: sum(bytes(font.getmask(c)) == bytes(font.getmask("\uffff")) for c in text))


@cache
def _system_fonts() -> list[ImageFont.FreeTypeFont]:
    found = []
    for name in WIDE_FONTS:
        try:
            found.append(ImageFont.truetype(name))
        except OSError:
            continue
    return found
