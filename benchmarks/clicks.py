"""A simulated user of `tagseg review`, for `sets.py --clicks`. It is the only one who sees the true masks."""

import random
from itertools import cycle, islice
from pathlib import Path

import measure
import numpy as np
from PIL import Image
from scipy import ndimage

from tagseg.backbones.cache import Cache
from tagseg.backbones.scene import Scene
from tagseg.io.tables import table_rows
from tagseg.run.doubts import read_doubts
from tagseg.types import BACKGROUND, Point
from tagseg.weak.clicks import corrected
from tagseg.weak.prompts import depth


def largest_error(mask, true, label):
    """The middle of the largest connected error of this class, with its true label. −1 in `true` is ignored."""
    wrong, parts = ((mask == label) != (true == label)) & (true >= 0), []
    for meant in np.unique(true[wrong]):
        numbers, _ = ndimage.label(wrong & (true == meant))
        parts.append(numbers == np.bincount(numbers.ravel())[1:].argmax() + 1)
    if not parts:
        return None
    y, x = np.unravel_index(depth(max(parts, key=np.sum)).argmax(), mask.shape)
    return Point(int(x), int(y), int(true[y, x]))


def simulate(run, data, count, *, chance):
    """Rows of a table of points: `count` clicks a class, one a photo while the photos last."""
    labels, truth, leads = measure.true_labels(run / "masks"), data / "truth" / "train", read_doubts(run).leads
    renumbered, cache = np.full(256, -1), Cache.default()
    for value, name in enumerate(measure.true_labels(truth)):
        renumbered[value] = labels.index(name) if name in labels else -1
    rows = {Path(row["source"]): row for row in table_rows(run / "photos.csv")}
    tags, masks, made = measure.read_table(run.parent / "tags.csv"), {}, []
    for name, led in leads.items():
        tagged = sorted(photo for photo, own in tags.items() if name in own)
        photos = random.Random(0).sample(tagged, len(tagged)) if chance else list(map(Path, led))
        for photo in islice(cycle(photo for photo in photos if measure.true_file(truth, photo).exists()), count):
            mask = masks.setdefault(photo, np.asarray(Image.open(run / rows[photo]["mask"])))
            true = renumbered[np.asarray(Image.open(measure.true_file(truth, photo)))]
            if point := largest_error(mask, true, labels.index(name)):
                masks[photo] = corrected(Scene(photo, cache=cache), mask, [point], background=BACKGROUND in labels)
                made.append((photo, point.x, point.y, labels[point.label], 0, 0))
    return made
