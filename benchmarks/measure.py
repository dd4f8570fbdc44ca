"""What the benchmarks share: timing a command, changed copies of a tag table, and scores against the truth."""

import csv
import os
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score

import tagseg
from tagseg.io.masks import write_labels, write_mask
from tagseg.io.tables import table_rows


def score_model(model, data, *, stage=None, photos=None):
    """The scores of the photos in val/, masked without tags and with cached features.

    `seconds` is the median CPU time of a photo.
    """
    from tagseg.backbones.cache import Cache
    from tagseg.backbones.scene import Scene

    segmenter, cache, seconds = model.segmenter(stage), Cache.default(), []
    with TemporaryDirectory() as folder:
        write_labels(Path(folder), model.labels)
        for path in photos or sorted((data / "val").glob("*.jpg")):
            start = time.process_time()
            [prediction] = segmenter.infer([Scene(path, cache=cache, runtime=model.runtime)])
            seconds.append(time.process_time() - start)
            write_mask(Path(folder) / f"{path.stem}.png", prediction.mask)
        return {**tagseg.evaluate(folder, data / "truth" / "val"), "seconds": float(np.median(seconds))}


def timed(*command, cache=None):
    """Run a Python command line. Returns wall seconds, peak gigabytes and what it printed."""
    start = time.perf_counter()
    environment = os.environ | ({"TAGSEG_CACHE": str(cache)} if cache else {})
    child = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE, text=True, env=environment)
    printed = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return round(time.perf_counter() - start, 2), round(usage.ru_maxrss * 1024 / 1e9, 2), printed


def read_table(path):
    """Each photo's set of tags, by absolute path."""
    return {(path.parent / row["file"]).resolve(): set(row["tags"].split(";")) - {""} for row in table_rows(path)}


def write_table(path, tags):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("file", "tags"), *((photo, ";".join(sorted(own))) for photo, own in tags.items())])
    return path


def few_photos(tags, count):
    """Random photos, rarest class first, until each class has `count`."""
    photos, chosen = random.Random(0).sample(sorted(tags), len(tags)), {}
    for name, _ in sorted(Counter(tag for own in tags.values() for tag in own).items(), key=lambda pair: pair[::-1]):
        for photo in photos:
            if name in tags[photo] and sum(name in own for own in chosen.values()) < count:
                chosen[photo] = tags[photo]
    return chosen


def some_masks(truth, count, folder):
    folder.mkdir(exist_ok=True)
    for file in [truth / "classes.txt", *random.Random(0).sample(sorted(truth.glob("*.png")), count)]:
        shutil.copyfile(file, folder / file.name)
    return folder


def audit_precision(scores, given, true):
    """Average precision for wrong and for missing tags. `scores` maps (photo, tag) to how sure a fix is."""
    names = sorted(set().union(*true.values()))
    result = {}
    for issue, tagged in (("wrong", True), ("missing", False)):
        pairs = [(photo, name) for photo in given for name in names if (name in given[photo]) == tagged]
        if any(faults := [(name in true[photo]) != tagged for photo, name in pairs]):
            result[issue] = round(average_precision_score(faults, [scores.get(pair, 0) for pair in pairs]), 3)
    return result


def quality_correlation(predicted, truth):
    """Spearman's correlation of the estimated quality with the true IoU, over masks and over classes."""
    said, real = ((folder / "classes.txt").read_text().splitlines() for folder in (predicted, truth))
    masks, classes = [], {name: [] for name in said if name != "background"}
    for row in table_rows(predicted / "photos.csv"):
        mask, true, ious = (
            np.asarray(Image.open(predicted / row["mask"])),
            np.asarray(Image.open(truth / row["mask"])),
            [],
        )
        for name in classes:
            a, b = (mask == said.index(name)) & (true != 255), true == real.index(name)
            if (a | b).any():
                ious.append((a & b).sum() / (a | b).sum())
                classes[name].append((float(row[f"quality:{name}"] or "nan"), (a & b).sum(), (a | b).sum()))
        masks.append((float(row["quality"]), np.mean(ious or [1])))  # A mask that is rightly empty is perfect.
    rows = [np.array(own).T for own in classes.values() if own]
    by_class = [(np.nanmean(quality), hits.sum() / union.sum()) for quality, hits, union in rows]
    return {
        name: round(spearmanr(*np.transpose(pairs), nan_policy="omit")[0], 2)
        for name, pairs in (("masks", masks), ("classes", by_class))
    }
