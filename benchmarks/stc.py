"""The figures of STC in docs/benchmarks.md.

SET holds train/tags.csv, val/, truth/train and truth/val. Tables and masks go into OUT.

stages      each stage's mIoU on val/, and in brackets that of the training photos' masks, held to their tags
supervised  the same for one network that learns from the true masks alone
ablations   I-DCNN with one part changed at a time
masks       all stages, with a few true masks
"""

import argparse
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from measure import compare, mask_new_photos, read_table, true_file, write_table
from PIL import Image, ImageFilter
from skimage.color import rgb2lab

import tagseg

SHORT = {"max_steps": 10}


def score(model, data, out, *, stage=None, split="val"):
    """The mIoU, and the painted over the true foreground area."""
    photos = [photo for photo in (data / split).glob("*.jpg") if true_file(data / "truth" / split, photo).exists()]
    tags = read_table(data / "train" / "tags.csv") if split == "train" else None
    masked = compare(mask_new_photos(model, photos, out / split, stage, tags), model.labels, data / "truth" / split)
    return f"{masked.mean_iou():.1f}, area {masked.area():.2f}"


def stages(data, out, args, *, tags=None, masks=None):
    start, settings = time.perf_counter(), dict(change.split("=", 1) for change in args.set)
    tags = tags or data / "train" / "tags.csv"
    model = tagseg.fit(tags, method="stc", preset=args.preset, settings=settings, seed=args.seed, masks=masks)
    print(f"learning: {time.perf_counter() - start:.0f} s")
    for name, stage in model.stages.items():
        new, known = (score(model, data, out, stage=name, split=split) for split in ("val", "train"))
        first, last = (stage.facts["loss"][at] for at in (0, -1))
        said = f"{stage.facts['photos']} photos, {stage.facts['steps']} steps, loss {first:.2f} to {last:.2f}"
        print(f"{name}: {new} ({known}); {said}", flush=True)
    plain = replace(model, settings=replace(model.settings, crf_iterations=0))
    print("without the last CRF:", score(plain, data, out))


def supervised(data, out, args):
    truth, photos = data / "truth" / "train", read_table(data / "train" / "tags.csv")
    drawn = {photo: tags for photo, tags in photos.items() if true_file(truth, photo).exists()}
    args.set.append("stages=1")
    stages(data, out, args, tags=write_table(out / "tags.csv", drawn), masks=truth)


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
        print(name, model.stage().facts["photos"], "photos", score(model, data, out), flush=True)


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
        print(count, "masks", score(model, data, out), flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (stages, supervised, ablations, masks)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="SET")
    parser.add_argument("part", choices=parts)
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--photos", type=int, default=600, help="for masks: the photos to learn from")
    own = parser.add_argument_group("for stages and supervised")
    own.add_argument("--preset", default="default")
    own.add_argument("--seed", type=int, default=0)
    own.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    parts[arguments.part](arguments.data.resolve(), arguments.out, arguments)
