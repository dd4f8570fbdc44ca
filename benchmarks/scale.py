"""Time and memory of a fit, from an empty cache, on a set made larger or given more classes.

More photos are crops of the set's own. More classes split each tag at random. Other options go to `tagseg fit`.
"""

import argparse
import random
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import read_table, timed, write_table
from PIL import Image


def grown(tags, photos, classes, folder):
    rng, names, result = random.Random(0), set().union(*tags.values()), {}
    for index, (photo, own) in enumerate(islice(cycle(tags.items()), photos)):
        if turn := index // len(tags):
            image, photo = Image.open(photo), folder / f"{index}.jpg"
            image.crop((turn, turn, *image.size)).save(photo)
        parts = max(classes // len(names), 1)
        result[photo] = {f"{tag} {rng.randrange(parts)}" if parts > 1 else tag for tag in sorted(own)}
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path, metavar="SET")
    parser.add_argument("--photos", type=int, default=2000)
    parser.add_argument("--classes", type=int, default=0)
    args, options = parser.parse_known_args()
    with TemporaryDirectory() as scratch:
        out = Path(scratch)
        tags = grown(read_table(args.data / "train" / "tags.csv"), args.photos, args.classes, out)
        (out / "classes.txt").write_text("\n".join(names := sorted(set().union(*tags.values()))))
        command = "fit", write_table(out / "tags.csv", tags), "--classes", out / "classes.txt", "-o", out / "run"
        seconds, peak, _ = timed("-m", "tagseg", *command, *options, cache=out / "cache")
        print(f"{len(tags)} photos, {len(names)} classes: {seconds} s, {peak} GB")
