"""Fit and score every set, and print one Markdown table.

DATA/SET holds train/tags.csv, val/, truth/train/, truth/val/ and perhaps noisy/P.csv. SET-tagged is SET without its
tagless photos, as class folders come. A set whose truth has no background is fitted without one.

Foreground, mIoU, Classes   IoU on val/, masked without tags. Foreground leaves the background out of the mean.
Training                    foreground IoU of the run's own masks, less those that --masks gave
Area                        painted over true foreground area on val/
Rho                         Spearman's correlation of a mask's quality with its true IoU, on val/
Overrated                   of the masks rated 0.7 or more, the share with an IoU below 0.3
Falsely sound               classes that the run calls sound, with an IoU below 20
Flagged                     the share of photos with a flagged tag
Wrong, Missing              the audit's average precision, under --noise
"""

import argparse
import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import clicks
import measure
import numpy as np
from scipy.stats import spearmanr
from sheet import draw_sheet

import tagseg
from tagseg.io.points import write_points
from tagseg.io.tables import table_rows

SPECIAL = ("coffee", "fabric", "cracks", "tiles", "neu", "busi", "dubai")
SETS = (*SPECIAL, "coffee-tagged", "busi-tagged", "msrc", "voc")
FORMATS = {
    "Foreground": ".1f",
    "mIoU": ".1f",
    "Classes": "s",
    "Training": ".1f",
    "Area": ".2f",
    "Rho": ".2f",
    "Overrated": ".0%",
    "Falsely sound": "s",
    "Flagged": ".1%",
    "Wrong": ".3f",
    "Missing": ".3f",
    "Wrong, cleanlab": ".3f",
    "Missing, cleanlab": ".3f",
    "Seconds": ".0f",
    "CPU seconds": ".0f",
}


def given_tags(name, table, args):
    tags = measure.read_table(table)
    if name.endswith("-tagged"):
        tags = {photo: own for photo, own in tags.items() if own}
    if args.photos_a_class:
        tags = measure.few_photos(tags, args.photos_a_class)
    return measure.balanced_photos(tags, args.photos) if args.photos else tags


def mask_scores(val, verdicts):
    iou, each = val.class_iou(), val.mask_iou()
    classes = {name: value for name, value in iou.items() if name != "background"}
    trusted, varies = each[val.quality >= 0.7], np.ptp(val.quality) and np.ptp(each)
    return {
        "Foreground": val.foreground_iou(),
        "mIoU": val.mean_iou(),
        "Classes": ", ".join(f"{name} {value:.0f}" for name, value in classes.items()) if len(classes) <= 6 else None,
        "Area": val.area(),
        "Rho": spearmanr(val.quality, each)[0] if varies else 0,
        "Overrated": (trusted < 0.3).mean() if len(trusted) else None,
        "Falsely sound": ", ".join(k for k, value in classes.items() if value < 20 and verdicts.get(k) == "sound"),
    }


def benchmark(name, args, out, points=None):
    """One set's row of the table."""
    start, cpu, data = time.perf_counter(), time.process_time(), folder_of(name, args)
    true, given = measure.read_table(data / "train" / "tags.csv"), given_tags(name, table_of(name, args), args)
    names = sorted(set().union(*true.values()))
    code = {name: f"class_{k}" if args.codes else name for k, name in enumerate(names)}
    name_of = {value: name for name, value in code.items()}
    truth, run, masks = data / "truth", out / "run", out / "true-masks"
    out.mkdir(parents=True, exist_ok=True)
    taught = measure.some_masks(truth / "train", given, args.masks, masks) if args.masks else set()
    model = tagseg.fit(
        measure.write_table(out / "tags.csv", {photo: {code[tag] for tag in own} for photo, own in given.items()}),
        run,
        method=args.method,
        preset=args.preset,
        background=args.background or "background" in measure.true_labels(truth / "val"),
        seed=args.seed,
        settings=dict(change.split("=", 1) for change in args.set),
        masks=masks if taught else None,
        points=points,
    )
    labels, record = [name_of.get(label, label) for label in model.labels], json.loads((run / "run.json").read_text())
    val = measure.compare(measure.mask_new_photos(model, [data / "val"], out / "val"), labels, truth / "val")
    row = {"Seconds": time.perf_counter() - start, "CPU seconds": time.process_time() - cpu}
    row |= mask_scores(val, {name_of[key]: about["verdict"] for key, about in record["classes"].items()})
    row["Training"] = measure.compare(run, labels, truth / "train", without=taught).foreground_iou()
    row["Flagged"] = record["flagged_photos"] / record["photos"]
    audits = {"": {(Path(r["file"]), name_of[r["tag"]]): float(r["score"]) for r in table_rows(run / "audit.csv")}}
    if args.cleanlab:
        audits[", cleanlab"] = measure.cleanlab_scores(given)
    for by, scores in audits.items():
        row |= {issue.title() + by: value for issue, value in measure.audit_precision(scores, given, true).items()}
    if args.out:
        draw_sheet(val, args.out / f"{name}.png")
    return row


def clicked(name, args, out):
    """The row of the last fit, after a simulated user has clicked on the masks of each one before."""
    run, made = (args.start or out.parent) / name / "run", []
    if not args.start:
        benchmark(name, args, out)
    for _ in range(args.sittings):
        made += clicks.simulate(run, folder_of(name, args), args.clicks // args.sittings, chance=args.random_photos)
        out.mkdir(parents=True, exist_ok=True)
        write_points(out / "points.csv", made)
        row, run = benchmark(name, args, out, out / "points.csv"), out / "run"
    return row


def folder_of(name, args):
    return args.data / name.removesuffix("-tagged")


def table_of(name, args):
    return folder_of(name, args) / (f"noisy/{args.noise}.csv" if args.noise else "train/tags.csv")


def means(rows):
    values = {key: [row[key] for row in rows if row.get(key) is not None] for key in FORMATS if FORMATS[key] != "s"}
    return {key: np.mean(own) for key, own in values.items() if own}


def main(args, out):
    names = args.sets or [name for name in SETS if not args.noise or table_of(name, args).exists()]
    if lacking := [str(table) for name in names or SETS if not (table := table_of(name, args)).exists()]:
        sys.exit(f"There is no {', '.join(lacking)}.")
    hidden = ("cleanlab",) * (not args.cleanlab) + ("Wrong", "Missing") * (not args.noise)
    columns, rows = [key for key in FORMATS if not any(word in key for word in hidden)], {}

    def show(title, row):
        cells = ["" if row.get(key) is None else format(row[key], FORMATS[key]) for key in columns]
        print(f"| {title} | {' | '.join(cells)} |", flush=True)

    print(f"| Set | {' | '.join(columns)} |\n|---|" + "".join("---|" if FORMATS[k] == "s" else "--:|" for k in columns))
    for name in names:
        rows[name] = (clicked if args.clicks else benchmark)(name, args, out / name)
        show(f"`{name}`", rows[name])
    if 1 < len(special := [rows[name] for name in SPECIAL if name in rows]) < len(rows):
        show(f"Mean of the {len(special)} special sets", means(special))
    if len(rows) > 1:
        show("Mean", means(rows.values()))


def count_or_all(text):
    return text if text == "all" else int(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"by default {', '.join(SETS)}")
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep each run, its val masks and a contact sheet")
    parser.add_argument("--method", default="fused")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--noise", type=int, metavar="P", help="use noisy/P.csv, on the sets that have it")
    parser.add_argument("--photos", type=int, metavar="N", help="fit on N photos, balanced over the tags and no tag")
    parser.add_argument("--photos-a-class", type=int, metavar="N", help="fit on about N tagged photos of each class")
    parser.add_argument("--background", action="store_true", help="fit a background even if the truth has none")
    parser.add_argument("--cleanlab", action="store_true", help="also audit with cleanlab, which must be installed")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--masks", type=count_or_all, metavar="N|all", help="give N true masks of each class")
    either.add_argument("--codes", action="store_true", help="replace the class names by class_0, class_1, ...")
    user = parser.add_argument_group("a simulated user, who clicks in the middle of the largest errors on truth/train")
    user.add_argument("--clicks", type=int, metavar="N", help="for each class")
    user.add_argument("--sittings", type=int, default=1, metavar="N", help="share them over N fits")
    user.add_argument("--random-photos", action="store_true", help="click on random photos of the class, not the leads")
    user.add_argument("--start", type=Path, metavar="DIR", help="the --out of a run from tags alone, to save that fit")
    with TemporaryDirectory() as scratch:
        options = parser.parse_intermixed_args()
        main(options, options.out or Path(scratch))
