"""The figures of STC in docs/benchmarks.md.

usage: stc.py SET {stages,ablations,masks,paper} OUT

SET holds train/tags.csv, val/, truth/train and truth/val. Runs, tables and masks go into OUT.
"""

import argparse
import json
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from measure import read_table, score_model, write_table
from PIL import Image, ImageFilter
from skimage.color import rgb2lab

import tagseg

SHORT = {"max_steps": 10}


def stages(data, out, _):
    start = time.process_time()
    model = tagseg.fit(data / "train" / "tags.csv", out / "run", method="stc")
    print(f"fit: {time.process_time() - start:.0f} s of CPU")
    print("training photos, with tags:", tagseg.evaluate(out / "run" / "masks", data / "truth" / "train")["miou"])
    for name, stage in model.stages.items():
        print(name, stage.facts["photos"], "photos", json.dumps(score_model(model, data, stage=name)))
    print(
        "powerful, no CRF:",
        score_model(replace(model, settings=replace(model.settings, crf_iterations=0)), data)["miou"],
    )


def colour_contrast(photo):
    """Frequency-tuned saliency (Achanta et al., 2009): each blurred colour's distance from the mean."""
    image = Image.open(photo)
    image.thumbnail((96, 96))
    lab = rgb2lab(image.convert("RGB").filter(ImageFilter.GaussianBlur(1)))
    distance = np.linalg.norm(lab - lab.mean((0, 1)), axis=2)
    return Image.fromarray(np.uint8(255 * distance / max(distance.max(), 1)))


def ablations(data, out, _):
    photos, random = read_table(data / "train" / "tags.csv"), np.random.default_rng(0)
    (out / "contrast").mkdir(exist_ok=True)
    for photo in photos:
        colour_contrast(photo).save(out / "contrast" / f"{photo.stem}.png")
    quarter = dict(list(photos.items())[::4])
    as_simple = {photo: [random.choice(sorted(tags))] for photo, tags in photos.items() if len(tags) > 1}
    for name, rows, settings, saliency in (
        ("I-DCNN", photos, {}, None),
        ("no filter", photos, {"least_share": 0, "most_share": 1}, None),
        ("hard targets", photos, {"soft_targets": False}, None),
        ("colour-contrast saliency", photos, {}, out / "contrast"),
        ("a quarter of the photos", quarter, {"least_photos": 10}, None),
        ("complex photos, each under one of its tags", as_simple, {}, None),
    ):
        settings = SHORT | {"stages": 1} | settings
        model = tagseg.fit(write_table(out / "tags.csv", rows), method="stc", settings=settings, saliency=saliency)
        print(name, model.stage().facts["photos"], "photos", score_model(model, data)["miou"], flush=True)


def masks(data, out, args):
    photos, truth = read_table(data / "train" / "tags.csv"), data / "truth" / "train"
    drawn = [photo for photo in photos if (truth / f"{photo.stem}.png").exists()]
    kept = [*drawn, *[photo for photo in photos if photo not in drawn][: args.photos - len(drawn)]]
    tags = write_table(out / "tags.csv", {photo: photos[photo] for photo in kept})
    order = np.random.default_rng(0).permutation(len(drawn))
    for count in (0, 20, 100):
        (folder := out / f"masks-{count}").mkdir(exist_ok=True)
        for name in ("classes.txt", *(f"{drawn[index].stem}.png" for index in order[:count])):
            shutil.copyfile(truth / name, folder / name)
        settings = SHORT | {"least_photos": max(40 * len(kept) // len(photos), 1)}
        model = tagseg.fit(tags, method="stc", settings=settings, masks=folder if count else None)
        print(count, "masks", score_model(model, data)["miou"], flush=True)


def paper(data, out, args):
    """The paper's preset on a few classes, at half its size, for a few steps."""
    classes = set(args.classes)
    photos = {
        photo: tags
        for photo, tags in read_table(data / "train" / "tags.csv").items()
        if len(tags) == 1 and tags <= classes
    }
    settings = {"side": 165, "crop": 161, "max_steps": args.steps, "least_photos": 40}
    model = tagseg.fit(
        write_table(out / "tags.csv", photos), out / "paper", method="stc", preset="paper", settings=settings
    )
    names = (data / "truth" / "val" / "classes.txt").read_text().splitlines()
    shown = {
        path.stem: {names[k] for k in np.unique(Image.open(path)) if 0 < k < 255}
        for path in (data / "truth" / "val").glob("*.png")
    }
    new = [data / "val" / f"{stem}.jpg" for stem, found in shown.items() if found <= classes]
    for name, stage in model.stages.items():
        print(name, stage.facts["photos"], "photos, loss", stage.facts["loss"])
        print(len(new), "new photos", score_model(model, data, stage=name, photos=new)["iou"], flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (stages, ablations, masks, paper)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("out", type=Path)
    parser.add_argument("--photos", type=int, default=600, help="for masks: the photos to learn from")
    parser.add_argument("--classes", nargs="+", default=["aeroplane", "cat"], help="for paper")
    parser.add_argument("--steps", type=int, default=120, help="for paper: the steps of each stage")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    parts[arguments.part](arguments.set.resolve(), arguments.out, arguments)
