"""Fit, predict and score one set through the command line, with time and peak memory.

SET holds train/tags.csv, val/, truth/train/, truth/val/ and perhaps noisy/P.csv.
Other options, such as --method, --preset, --no-background and --set, go to `tagseg fit`.
"""

import argparse
import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import audit_precision, few_photos, quality_correlation, read_table, some_masks, timed, write_table

import tagseg
from tagseg.io.masks import write_labels
from tagseg.io.tables import table_rows


def cleanlab_scores(given):
    """cleanlab's doubt in each tag, from cross-validated logistic regression on the features that repair pools."""
    import numpy as np
    from cleanlab.multilabel_classification.rank import get_label_quality_scores_per_class
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    from tagseg.backbones.cache import Cache
    from tagseg.backbones.dino import Dino
    from tagseg.backbones.runtime import Runtime
    from tagseg.backbones.scene import Scene
    from tagseg.backbones.siglip import Siglip
    from tagseg.methods.fused.bank import Bank
    from tagseg.weak.crossfit import unit

    cache, names = Cache.default(), sorted(set().union(*given.values()))
    features = (Scene(photo, cache=cache).features(Dino()) for photo in given)
    bank = Bank(features, 2 * Dino().patches * len(given), Runtime.choose())
    wholes = bank.pooled.new_tensor(np.stack([Scene(p, cache=cache).features(Siglip())["whole"] for p in given]))
    x = np.hstack([unit(part).numpy() for part in (*bank.pooled.chunk(2, 1), wholes)])
    tags = np.array([[name in own for name in names] for own in given.values()])
    held_out = np.stack(
        [cross_val_predict(LogisticRegression(), x, y, method="predict_proba")[:, 1] for y in tags.T], 1
    )
    quality = get_label_quality_scores_per_class([np.flatnonzero(row).tolist() for row in tags], held_out)
    return {(p, name): 1 - q for p, row in zip(given, quality, strict=True) for name, q in zip(names, row, strict=True)}


def score_training_masks(masks, truth, folder):
    """Only the photos that were fitted on and have a true mask count."""
    folder.mkdir(exist_ok=True)
    for file in truth.iterdir():
        if (masks / file.name).exists():
            shutil.copyfile(file, folder / file.name)
    return round(tagseg.evaluate(masks, folder)["miou"], 1)


def benchmark(args, options, out):
    true = read_table(args.data / "train" / "tags.csv")
    given = read_table(args.data / "noisy" / f"{args.noise}.csv") if args.noise else true
    given = few_photos(given, args.photos_a_class) if args.photos_a_class else given
    names = sorted(set().union(*true.values()))
    code = {name: f"class_{k}" if args.codes else name for k, name in enumerate(names)}
    name_of = {value: name for name, value in code.items()}
    table = write_table(out / "tags.csv", {photo: {code[tag] for tag in own} for photo, own in given.items()})
    if args.masks:
        options += ["--masks", some_masks(args.data / "truth" / "train", args.masks, out / "masks")]
    run, val, cache = out / "run", out / "val", out / "cache" if args.cold else None
    result = {}
    result["fit_s"], result["fit_gb"], _ = timed("-m", "tagseg", "fit", table, "-o", run, *options, cache=cache)
    result["predict_s"], result["predict_gb"], _ = timed("-m", "tagseg", "predict", run, args.data / "val", "-o", val)
    for folder in (run / "masks", val):
        write_labels(folder, [name_of.get(label, label) for label in tagseg.load(run).labels])

    scores = tagseg.evaluate(val, args.data / "truth" / "val")
    result |= {key: round(scores[key], 1) for key in ("miou", "class_accuracy")}
    result["train_miou"] = score_training_masks(run / "masks", args.data / "truth" / "train", out / "truth")
    audit = {(Path(row["file"]), name_of[row["tag"]]): float(row["score"]) for row in table_rows(run / "audit.csv")}
    result["flagged_photos"] = round(
        len({photo for (photo, _), score in audit.items() if score >= 0.5}) / len(given), 3
    )
    result["audit_ap"] = audit_precision(audit, given, true)
    if args.cleanlab:
        result["cleanlab_ap"] = audit_precision(cleanlab_scores(given), given, true)
    if not args.codes:
        result["quality_rho"] = quality_correlation(val, args.data / "truth" / "val")
    return result | {"iou": {name: round(iou) for name, iou in scores["iou"].items()}}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path, metavar="SET")
    parser.add_argument("--noise", type=int, help="use noisy/NOISE.csv")
    parser.add_argument("--photos-a-class", type=int, help="fit on about this many photos of each class")
    parser.add_argument("--codes", action="store_true", help="replace the class names by class_0, class_1, ...")
    parser.add_argument("--masks", type=int, help="pass this many masks from truth/train")
    parser.add_argument("--cold", action="store_true", help="start from an empty feature cache")
    parser.add_argument("--cleanlab", action="store_true", help="also audit with cleanlab, which must be installed")
    parser.add_argument("--keep", type=Path, help="leave the run and the masks in this new folder")
    known, rest = parser.parse_known_args()
    with TemporaryDirectory() as scratch:
        (work := known.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        print(json.dumps(benchmark(known, rest, work)))
