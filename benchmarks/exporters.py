"""CPU seconds of each exporter and mask reader, on small made-up photos.

usage: python benchmarks/exporters.py [PHOTOS...]    (1000 and 10000 by default)
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from tagseg.evaluation import evaluate
from tagseg.export import export
from tagseg.io.masks import mask_names, write_labels, write_mask
from tagseg.io.photos import find_photos, photo_digest, read_photo
from tagseg.io.tables import table_writer
from tagseg.io.truth import match_masks
from tagseg.types import Photo

LABELS = ("background", *(f"class {k}" for k in range(20)))
WIDTH, HEIGHT = 64, 48
OUTPUTS = {"voc": "voc", "cvat": "cvat.zip", "coco": "coco", "ultralytics": "yolo", "label-studio": "studio"}


def make_run(folder: Path, count: int) -> list[Photo]:
    """Photos in folders of a hundred, and masks of two discs each, as `predict` lays them out."""
    rng, (y, x), jpeg = np.random.default_rng(0), np.mgrid[:HEIGHT, :WIDTH], BytesIO()
    Image.fromarray(rng.integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)).save(jpeg, "JPEG")
    photos = [Photo(str(k), folder / f"photos/{k // 100}/{k % 100}.jpg") for k in range(count)]
    write_labels(folder / "run", LABELS)
    with table_writer(folder / "run/photos.csv", ["file", "source", "mask", "quality", "digest"]) as write:
        for photo, name in zip(photos, mask_names(photos), strict=True):
            photo.path.parent.mkdir(parents=True, exist_ok=True)
            photo.path.write_bytes(jpeg.getvalue())
            mask = np.zeros((HEIGHT, WIDTH), np.uint8)
            for label in rng.integers(1, len(LABELS), 2):
                mask[np.hypot(x - rng.integers(WIDTH), y - rng.integers(HEIGHT)) < HEIGHT / 3] = label
            write_mask(folder / "run" / name, mask)
            write([photo.name, str(photo.path), name, 0.8, photo_digest(photo.path)])
    return photos


def measure(folder: Path, count: int) -> dict[str, float]:
    photos, run = make_run(folder, count), folder / "run"

    def read_masks(name: str) -> None:
        assert (
            sum(mask().size for mask in match_masks(folder / name, photos, LABELS).values()) == count * WIDTH * HEIGHT
        )

    jobs: dict[str, Callable[[], object]] = {
        "find and read photos": lambda: [read_photo(photo.path).size for photo in find_photos([folder / "photos"])],
        **{f"export {to}": partial(export, run, folder / name, to=to) for to, name in OUTPUTS.items()},
        **{f"read {name}": partial(read_masks, name) for name in ("run", "voc", "cvat.zip", "coco")},
        "eval": partial(evaluate, run, run),
    }
    seconds = {}
    for name, job in jobs.items():
        start = time.process_time()
        job()
        seconds[name] = time.process_time() - start
    return seconds


def main() -> None:
    counts, results = [int(word) for word in sys.argv[1:]] or [1000, 10_000], []
    for count in (2, *counts):  # The first pass takes the cost of imports.
        with TemporaryDirectory() as folder:
            results.append(measure(Path(folder), count))
    print(f"{'':22}" + "".join(f"{count:>9,}" for count in counts))
    for name in results[0]:
        print(f"{name:22}" + "".join(f"{seconds[name]:9.2f}" for seconds in results[1:]))


if __name__ == "__main__":
    main()
