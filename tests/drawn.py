"""A tiny tagged set of drawn shapes, with true masks, and settings that fit it in seconds."""

import csv

import numpy as np
from PIL import Image, ImageDraw

from tagseg.io.masks import write_labels, write_mask

TINY = {"patches": 100, "steps": 60, "outlined": 0, "zoom": 1, "hidden": 32}
TINY_OPTIONS = ["--preset", "fast", *(f"--set={key}={value}" for key, value in TINY.items())]


def draw(seed, shapes, size=(128, 96)):
    """A photo and its mask. Shape 1 is a red disc, and shape 2 a blue box with stripes."""
    random = np.random.default_rng(seed)
    ground = random.normal((120, 140, 110), 6, (96, 128, 3)) + random.normal(0, 10, 3)
    photo, mask = Image.fromarray(ground.clip(0, 255).astype(np.uint8)), Image.new("L", (128, 96))
    for shape, side in zip(shapes, random.permutation(2), strict=False):
        left, top = 64 * side + random.integers(2, 12), random.integers(4, 40)
        box = left, top, left + 50, top + 50
        for canvas, ink in ((photo, ("red", "blue")[shape - 1]), (mask, shape)):
            pen = ImageDraw.Draw(canvas)
            (pen.ellipse if shape == 1 else pen.rectangle)(box, ink)
        for y in range(top + 4, top + 50, 8) if shape == 2 else ():
            ImageDraw.Draw(photo).line((left, y, left + 50, y), "navy", 3)
    return photo.resize(size), np.array(mask.resize(size, Image.Resampling.NEAREST))


def worst_iou(said, truth):
    """Of the background and the two shapes."""
    return np.min([((said == k) & (truth == k)).sum() / ((said == k) | (truth == k)).sum() for k in range(3)])


def write_table(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("file", "tags"), *rows])
    return path


def write_set(folder, contents, names=("disc", "stripes")):
    """Photo k, `k.png`, holds the shapes `contents[k]`. Returns the table."""
    folder.mkdir(parents=True, exist_ok=True)
    for k, shapes in enumerate(contents):
        draw(k, shapes)[0].save(folder / f"{k}.png")
    rows = [(f"{k}.png", ";".join(names[shape - 1] for shape in shapes)) for k, shapes in enumerate(contents)]
    return write_table(folder / "tags.csv", rows)


def write_masks(folder, masks, labels=("background", "disc", "stripes")):
    write_labels(folder, labels)
    for name, mask in masks.items():
        write_mask(folder / name, mask)
    return folder


def contents_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
