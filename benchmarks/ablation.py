"""mIoU on new photos for variants of the default method. It writes no run and caches the new photos' features.

A variant is `default`, or settings such as `names=false,rounds=1`. Three more keys change the input: `noise=P`,
`masks=N` and `photos_a_class=N`.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import few_photos, read_table, score_model, some_masks, write_table

import tagseg


def score(data, settings, background, folder):
    noise, masks, count = (int(settings.pop(key, 0)) for key in ("noise", "masks", "photos_a_class"))
    tags = read_table(data / "noisy" / f"{noise}.csv" if noise else data / "train" / "tags.csv")
    model = tagseg.fit(
        write_table(folder / "tags.csv", few_photos(tags, count) if count else tags),
        background=background,
        settings=settings,
        masks=some_masks(data / "truth" / "train", masks, folder / "masks") if masks else None,
    )
    return score_model(model, data)["miou"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="SET")
    parser.add_argument("variants", nargs="+")
    parser.add_argument("--no-background", dest="background", action="store_false")
    args = parser.parse_args()
    for variant in args.variants:
        changes = dict(pair.split("=") for pair in variant.split(",") if pair != "default")
        with TemporaryDirectory() as scratch:
            print(f"{variant:40} {score(args.data, changes, args.background, Path(scratch)):.1f}", flush=True)
