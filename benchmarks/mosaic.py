"""Make a set of large photos with small things, for `sets.py`, from a set of small photos that are all one size.

Each new photo is a grid of tagless photos. In every other one, a tagged photo takes one place.
"""

import argparse
import random
import shutil
from pathlib import Path

import measure
import numpy as np
from PIL import Image

from tagseg.io.masks import CLASSES


def write_split(source, target, split, count, side):
    """Returns each new photo's tags."""
    truth, names = source / "truth" / split, measure.true_labels(source / "truth" / split)
    masks = {photo: np.asarray(Image.open(measure.true_file(truth, photo))) for photo in (source / split).glob("*.jpg")}
    shown = {photo: {names[k] for k in np.unique(mask) if 0 < k < 255} for photo, mask in sorted(masks.items())}
    tagged, tagless = ([photo for photo, own in shown.items() if bool(own) == wanted] for wanted in (True, False))
    chance, tags = random.Random(0), {}
    for folder in (target / split, target / "truth" / split):
        folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(truth / CLASSES, target / "truth" / split / CLASSES)

    def joined(parts):
        return Image.fromarray(np.vstack([np.hstack(parts[at : at + side]) for at in range(0, side * side, side)]))

    for number in range(count):
        parts = chance.choices(tagless, k=side * side)
        if number % 2:
            parts[chance.randrange(len(parts))] = tagged[number // 2 * 2 * len(tagged) // count]
        photo = target / split / f"{split}-{number:03}.jpg"
        joined([np.asarray(Image.open(part).convert("RGB")) for part in parts]).save(photo, quality=95)
        joined([masks[part] for part in parts]).save(measure.true_file(target / "truth" / split, photo))
        tags[photo.name] = set().union(*(shown[part] for part in parts))
    return tags


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path, metavar="DATA/SET")
    parser.add_argument("target", type=Path, metavar="NEW/SET")
    parser.add_argument("--side", type=int, default=6, help="photos along each side of the grid")
    args = parser.parse_args()
    write_split(args.source, args.target, "val", 30, args.side)
    measure.write_table(
        args.target / "train" / "tags.csv", write_split(args.source, args.target, "train", 80, args.side)
    )
