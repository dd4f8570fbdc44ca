"""Tagged photos with known masks, composed from the CC0 and public-domain photos inside scikit-image."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import combinations, cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from scipy.interpolate import CubicSpline

from tagseg.io.masks import write_labels, write_mask
from tagseg.io.tables import table_writer
from tagseg.types import BACKGROUND, Array

SIZE = 480, 360
TAGGED, NEW = 60, 12
# For each class, its photo and the x and y of points round the thing in it.
THINGS = {
    "astronaut": (
        "astronaut.png",
        (228, 212, 172, 156, 159, 178, 181, 150, 122, 110, 74, 50, 40, 70, 190, 300, 352, 350, 330, 300, 284, 263, 276,
         297, 298, 272),
        (16, 20, 36, 66, 102, 124, 148, 153, 175, 208, 240, 268, 315, 352, 362, 354, 335, 290, 245, 220, 188, 164, 134,
         108, 68, 34),
    ),
    "cat": (
        "chelsea.png",
        (60, 130, 210, 290, 335, 354, 360, 340, 318, 285, 235, 160, 90, 42, 32, 38),
        (10, 3, 3, 3, 15, 75, 140, 195, 245, 277, 286, 270, 235, 180, 115, 50),
    ),
    "cup": (
        "coffee.png",
        (284, 340, 385, 408, 450, 478, 462, 395, 290, 185, 108, 77, 96, 142, 178, 200, 240),
        (18, 28, 60, 100, 150, 225, 295, 360, 388, 366, 302, 220, 150, 100, 72, 47, 25),
    ),
}  # fmt: skip
LABELS = (BACKGROUND, *THINGS)
# A grey texture, and the colours of its darkest and lightest parts.
GROUNDS = (
    ("grass.png", "#1d3a17", "#b9d98a"),
    ("gravel.png", "#3b3f47", "#e3e2dc"),
    ("brick.png", "#5d7186", "#e9eef2"),
    ("gravel.png", "#6b5a3c", "#f5ead0"),
)
# By the photo's number: a tag to drop from it, or to add.
MISTAKES = {8: ("cat", "missing"), 14: ("cup", "wrong"), 25: ("astronaut", "missing"), 36: ("astronaut", "wrong")}


def write_photos(folder: Path) -> None:
    """Write `tags.csv` with its `photos/`, and `new/` photos with their masks in `truth/`."""
    scenes = _scenes(np.random.default_rng(0))
    for name in ("photos", "new"):
        (folder / name).mkdir()
    with table_writer(folder / "tags.csv", ("file", "tags")) as write:
        for number, (photo, mask) in enumerate(islice(scenes, TAGGED)):
            tags = {LABELS[value] for value in np.unique(mask) if value} ^ set(MISTAKES.get(number, ())[:1])
            photo.save(folder / tagged_name(number), quality=92)
            write((tagged_name(number), ";".join(sorted(tags))))
    write_labels(folder / "truth", LABELS)
    for number, (photo, mask) in enumerate(islice(scenes, NEW)):
        photo.save(folder / "new" / f"{number:02}.jpg", quality=92)
        write_mask(folder / "truth" / f"{number:02}.png", mask)


def tagged_name(number: int) -> str:
    return f"photos/{number:02}.jpg"


def _scenes(random: np.random.Generator) -> Iterator[tuple[Image.Image, Array]]:
    """Photos and their masks without end: each class alone, then each pair, then nothing."""
    width, height = SIZE
    for names in cycle([*combinations(THINGS, 1), *combinations(THINGS, 2), ()]):
        photo, mask = _ground(random), Image.new("L", SIZE)
        for slot, name in zip(random.permutation(len(names)), names, strict=True):
            room = width // len(names)
            thing = _cut_out(name).rotate(random.uniform(-20, 20), Image.Resampling.BICUBIC, expand=True)
            thing = thing.crop(thing.getbbox())
            side = round(min(room, 0.8 * height) * random.uniform(0.75, 0.98))
            thing = ImageOps.contain(ImageOps.mirror(thing) if random.random() < 0.5 else thing, (side, side))
            at = int(slot * room + random.integers(room - thing.width)), int(random.integers(height - thing.height))
            photo.paste(thing, at, thing)
            mask.paste(LABELS.index(name), at, thing.getchannel("A").point(lambda alpha: 255 * (alpha > 127)))
        yield photo, np.asarray(mask)


def _ground(random: np.random.Generator) -> Image.Image:
    file, dark, light = GROUNDS[random.integers(len(GROUNDS))]
    texture = ImageOps.autocontrast(_open(file).convert("L")).rotate(90 * int(random.integers(4)))
    part = ImageOps.fit(texture, SIZE, bleed=random.uniform(0, 0.2), centering=(0.5, random.random()))
    return ImageOps.colorize(part.filter(ImageFilter.GaussianBlur(1)), dark, light)


@cache
def _cut_out(name: str) -> Image.Image:
    file, xs, ys = THINGS[name]
    curve = CubicSpline(range(len(xs) + 1), [*zip(xs, ys, strict=True), (xs[0], ys[0])], bc_type="periodic")
    photo = _open(file)
    alpha = Image.new("L", photo.size)
    ImageDraw.Draw(alpha).polygon(curve(np.linspace(0, len(xs), 300)).ravel().tolist(), 255)
    photo.putalpha(alpha.filter(ImageFilter.GaussianBlur(1)))
    return photo


def _open(file: str) -> Image.Image:
    with (files("skimage") / "data" / file).open("rb") as stream:
        return Image.open(stream).convert("RGB")
