"""What the benchmarks share: timing a command, changed copies of a tag table, and scores against the truth."""

import csv
import os
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from sklearn.metrics import average_precision_score

import tagseg
from tagseg.backbones.cache import Cache
from tagseg.backbones.scene import Scene
from tagseg.io.masks import CLASSES, write_labels, write_mask
from tagseg.io.photos import find_photos
from tagseg.io.tables import table_rows
from tagseg.learning.sampling import balanced_rows
from tagseg.parallel.threads import in_threads
from tagseg.run.masking import Masker, mask_photos


def score_model(model, data):
    """The scores of the photos in val/, masked without tags and with cached features.

    `seconds` is the median CPU time of a photo.
    """
    segmenter, cache, seconds = model.segmenter(), Cache.default(), []
    with TemporaryDirectory() as folder:
        write_labels(Path(folder), model.labels)
        for path in sorted((data / "val").glob("*.jpg")):
            start = time.process_time()
            [prediction] = segmenter.infer([Scene(path, cache=cache, runtime=model.runtime)])
            seconds.append(time.process_time() - start)
            write_mask(Path(folder) / f"{path.stem}.png", prediction.mask)
        return {**tagseg.evaluate(folder, data / "truth" / "val"), "seconds": float(np.median(seconds))}


def mask_new_photos(model, photos, folder, stage=None, tags=None):
    """`tagseg.predict` of some photos or folders, with cached features. `tags` is as from `read_table`."""
    shutil.rmtree(folder, ignore_errors=True)
    found, masker = find_photos(photos), Masker(model, stage, folder, cache=Cache.default())
    given = [tags and np.array([name in tags[photo.path] for name in model.classes], np.int8) for photo in found]
    mask_photos(masker, found, folder / "photos.csv", executor=in_threads, tags=given, posteriors={}, truths={})
    return folder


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


def balanced_photos(tags, count):
    """The sample of `count` photos that a fit would take: even over the classes and the photos with no tag."""
    photos, names = sorted(tags), sorted(set().union(*tags.values()))
    rows = balanced_rows(np.array([[name in tags[photo] for name in names] for photo in photos], np.int8), count, 0)
    return {photos[row]: tags[photos[row]] for row in rows}


def some_masks(truth, photos, count, folder):
    """Copy the true masks of some of these photos, `count` of each class or "all". Returns those photos."""
    names, files = true_labels(truth), {photo: file for photo in photos if (file := true_file(truth, photo)).exists()}
    if count != "all":
        shown = {photo: set(np.unique(Image.open(file)).tolist()) for photo, file in files.items()}
        classes = {k for k, name in enumerate(names) if name != "background"}
        files = {photo: files[photo] for photo in few_photos({p: own & classes for p, own in shown.items()}, count)}
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for file in [truth / CLASSES, *files.values()]:
        shutil.copyfile(file, folder / file.name)
    return set(files)


def audit_precision(scores, given, true):
    """Average precision for wrong and for missing tags. `scores` maps (photo, tag) to how sure a fix is."""
    names = sorted(set().union(*true.values()))
    result = {}
    for issue, tagged in (("wrong", True), ("missing", False)):
        pairs = [(photo, name) for photo in given for name in names if (name in given[photo]) == tagged]
        if any(faults := [(name in true[photo]) != tagged for photo, name in pairs]):
            result[issue] = round(average_precision_score(faults, [scores.get(pair, 0) for pair in pairs]), 3)
    return result


def cleanlab_scores(given):
    """cleanlab's doubt in each tag, from cross-validated logistic regression on the features that repair pools."""
    from cleanlab.multilabel_classification.rank import get_label_quality_scores_per_class
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    from tagseg.backbones.dino import Dino
    from tagseg.backbones.runtime import Runtime
    from tagseg.backbones.siglip import Siglip
    from tagseg.methods.fused.bank import Bank
    from tagseg.weak.crossfit import unit

    cache, names = Cache.default(), sorted(set().union(*given.values()))
    features = (Scene(photo, cache=cache).features(Dino(middle=True)) for photo in given)
    bank = Bank(features, [np.prod(Scene(photo).grid(Dino().patches)) for photo in given], Runtime.choose())
    wholes = bank.pooled.new_tensor(np.stack([Scene(p, cache=cache).features(Siglip())["whole"] for p in given]))
    x = np.hstack([unit(part).numpy() for part in (*bank.pooled.chunk(2, 1), wholes)])
    tags = np.array([[name in own for name in names] for own in given.values()])
    held_out = np.stack(
        [cross_val_predict(LogisticRegression(), x, y, method="predict_proba")[:, 1] for y in tags.T], 1
    )
    quality = get_label_quality_scores_per_class([np.flatnonzero(row).tolist() for row in tags], held_out)
    return {(p, name): 1 - q for p, row in zip(given, quality, strict=True) for name, q in zip(names, row, strict=True)}


def true_labels(truth):
    return (truth / CLASSES).read_text().splitlines()


def true_file(truth, photo):
    return truth / f"{photo.stem}.png"


@dataclass(frozen=True)
class Compared:
    """Masks beside their true ones, photo by photo."""

    truth: Path
    labels: list[str]
    """The truth's."""
    renumbered: np.ndarray
    """Each predicted value as an index into `labels`."""
    photos: list[Path]
    masks: list[Path]
    quality: np.ndarray
    counts: np.ndarray
    """(3, photos, labels): pixels that are right, that are true, and that are painted."""

    @property
    def foreground(self):
        return np.array(self.labels) != "background"

    def class_iou(self):
        """In percent, for the labels that occur in the truth."""
        sums = zip(self.labels, *self.counts.sum(1), strict=True)
        return {name: 100 * hits / (true + painted - hits) for name, hits, true, painted in sums if true}

    def mean_iou(self):
        return np.mean(list(self.class_iou().values()))

    def area(self):
        """The painted over the true foreground area."""
        _, true, painted = self.counts[:, :, self.foreground].sum((1, 2))
        return painted / true

    def foreground_iou(self):
        each = [iou for name, iou in self.class_iou().items() if name != "background"]
        return np.mean(each) if each else None

    def photo_iou(self):
        """(photos, labels) from 0 to 1, masked where neither mask has the label."""
        hits, true, painted = self.counts
        return hits / np.ma.masked_equal(true + painted - hits, 0)

    def mask_iou(self):
        """(photos,) the mean over each photo's classes. A mask that is rightly empty is perfect."""
        return self.photo_iou()[:, self.foreground].mean(1).filled(1)


def compare(folder, labels, truth, *, without=()):
    """The masks that `folder`'s photos.csv lists, whose values mean `labels`, where `truth` has the photo."""
    names = true_labels(truth)
    renumbered = np.array([names.index(label) if label in names else len(names) for label in labels], np.uint8)
    rows = {Path(row["source"]): row for row in table_rows(folder / "photos.csv")}
    rows = {photo: row for photo, row in rows.items() if photo not in without and true_file(truth, photo).exists()}

    def count(photo):
        true = np.asarray(Image.open(true_file(truth, photo)))
        painted = renumbered[np.asarray(Image.open(folder / rows[photo]["mask"]))]
        true, painted = true[true != 255], painted[true != 255]
        return [np.bincount(x, minlength=len(names))[: len(names)] for x in (true[true == painted], true, painted)]

    counts = np.reshape(list(in_threads(count, rows)), (len(rows), 3, len(names))).swapaxes(0, 1)
    masks, quality = [folder / row["mask"] for row in rows.values()], [float(row["quality"]) for row in rows.values()]
    return Compared(truth, names, renumbered, list(rows), masks, np.array(quality), counts)
