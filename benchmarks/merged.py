"""Make a set with fewer classes, each of which is a group of another set's. A class in no group becomes background."""

import argparse
import shutil
from pathlib import Path

import measure
import numpy as np
from PIL import Image

from tagseg.io.masks import write_labels


def write_merged(source, target, groups):
    group_of, labels = {name: group for group, names in groups.items() for name in names}, ["background", *groups]
    for split in ("train", "val"):
        shutil.copytree(source / split, target / split)
        old, new = source / "truth" / split, target / "truth" / split
        new.mkdir(parents=True)
        write_labels(new, labels)
        values = np.full(256, 255, np.uint8)
        for value, name in enumerate(measure.true_labels(old)):
            values[value] = labels.index(group_of.get(name, "background"))
        for file in old.glob("*.png"):
            Image.fromarray(values[np.asarray(Image.open(file))]).save(new / file.name)
    tags = measure.read_table(source / "train" / "tags.csv")
    merged = {photo.name: {group_of[tag] for tag in own if tag in group_of} for photo, own in tags.items()}
    measure.write_table(target / "train" / "tags.csv", merged)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, metavar="DATA/SET")
    parser.add_argument("target", type=Path, metavar="NEW/SET")
    parser.add_argument("groups", nargs="+", metavar="GROUP=CLASS,CLASS")
    args = parser.parse_args()
    pairs = (group.split("=", 1) for group in args.groups)
    write_merged(args.source, args.target, {group: names.split(",") for group, names in pairs})
