"""Measure counts, shares and verdicts on val/, with the runs that `sets.py DATA --out RUNS` kept.

Caught            the photos with a class that fail, at --recall
Own class         the same for each class and its own threshold: over all classes, and for the worst
False alarms      the faultless photos that fail, and what the fit's held-out photos expected
Neighbours        the false alarms of a nearest-neighbour detector on the model's features, cut to catch as many photos.
                  As in AnomalyDINO (Damm et al., 2025), it keeps every patch of --shots faultless training photos, and
                  scores a photo by the highest 1% of its patches' cosine distances.
Counts, Shares    Spearman's correlation with the truth, over all photos and over those with a class. The true count is
                  that of the connected parts, however small.
Subject           IoU with truth-leaf/, where the set has one
Objects, --...    the CPU time that each adds to reading, encoding and masking a photo
"""

import argparse
import random
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import measure
import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from scipy.stats import spearmanr
from skimage.measure import label

import tagseg
from tagseg.answers.questions import Questions
from tagseg.backbones.cache import Cache
from tagseg.backbones.dino import patch_features
from tagseg.backbones.scene import Scene
from tagseg.io.masks import write_mask
from tagseg.io.photos import walk_photos
from tagseg.io.probabilities import write_probabilities

SETS = "coffee", "cracks", "tiles", "fabric", "busi"
OPTIONS = "--recall", "--subject", "--probabilities"
ENCODED = 3
"""Photos that are encoded anew, for the time that it takes."""


@contextmanager
def timing(seconds, step):
    start = time.process_time()
    yield
    seconds[step] += time.process_time() - start


def answers(scene, segmenter, point, seconds, folder):
    """The plain prediction, the one with a verdict, and the one with a subject. The photo is masked only once."""
    with timing(seconds, "mask"):
        first = segmenter.infer([scene])
        write_mask(folder / "mask.png", first[0].mask)
    again = SimpleNamespace(infer=lambda scenes: first if scenes[0] is scene else segmenter.infer(scenes))
    for step, questions in {
        "Objects": Questions(),
        "--recall": Questions(point),
        "--subject": Questions(subject=True),
    }.items():
        with timing(seconds, step):
            [said] = questions.answer(again, [scene])
        yield said
    with timing(seconds, "--probabilities"):
        write_probabilities(folder / "maps.tif", said)


def added_times(seconds, photos, encoder):
    Scene(photos[0]).features(encoder)  # Loads the network.
    for photo in photos[:ENCODED]:
        scene = Scene(photo)
        scene.pixels(*scene.size)
        with timing(seconds, "encode"):
            scene.features(encoder)
    whole = seconds["mask"] + seconds["encode"] / ENCODED * len(photos)
    seconds.subtract({"--recall": seconds["Objects"], "--subject": seconds["Objects"]})
    return {step: f"{seconds[step] / whole:.1%}" for step in ("Objects", *OPTIONS)}


def unit_patches(scene, encoder):
    return F.normalize(patch_features(scene.features(encoder)).flatten(0, 1), dim=1)


def anomaly(patches, memory):
    distances = 1 - torch.stack([(patches @ photo.T).amax(1) for photo in memory]).amax(0)
    return float(distances.topk(max(len(distances) // 100, 1)).values.mean())


def correlations(said, true, faulty):
    return f"{spearmanr(said, true)[0]:.2f}, {spearmanr(said[faulty], true[faulty])[0]:.2f}"


def benchmark(data, run, args, scratch):
    """One set's row of the table."""
    model, cache, truth, leaves = tagseg.load(run), Cache.default(), data / "truth/val", data / "truth-leaf/val"
    point, segmenter, seconds = model.operating_point(args.recall), model.segmenter(), Counter()
    faultless = sorted(photo for photo, tags in measure.read_table(data / "train/tags.csv").items() if not tags)
    shots = random.Random(0).sample(faultless, min(args.shots, len(faultless)))
    memory = [unit_patches(Scene(photo, cache=cache), segmenter.encoder) for photo in shots]
    photos, values = list(walk_photos(data / "val")), [measure.true_labels(truth).index(k) for k in model.classes]
    rows = []
    for photo in photos:
        scene, true = Scene(photo, cache=cache), np.asarray(Image.open(measure.true_file(truth, photo)))
        plain, judged, shared = answers(scene, segmenter, point, seconds, scratch)
        row = {
            "true counts": [label(true == value).max() for value in values],
            "count": len(plain.objects),
            "caught": [count > 0 for count in judged.counts.values()],
            "fails": judged.verdict == "fail",
            "anomaly": anomaly(unit_patches(scene, segmenter.encoder), memory),
        }
        if leaves.exists():
            leaf = np.asarray(Image.open(measure.true_file(leaves, photo))) > 0
            row |= {"both": (leaf & shared.subject).sum(), "either": (leaf | shared.subject).sum()}
            row |= {"share": sum(shared.shares.values()), "true share": np.isin(true, values).sum() / leaf.sum()}
        rows.append(row)

    found = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    present, fails, caught = found["true counts"] > 0, found["fails"], found["caught"]
    faulty, own = present.any(1), (caught & present).sum(0) / np.ma.masked_equal(present.sum(0), 0)
    cut = np.sort([np.inf, *found["anomaly"][faulty]])[::-1][fails[faulty].sum()]
    return {
        "Caught": f"{fails[faulty].mean():.0%} of {faulty.sum()}",
        "Own class": f"{caught[present].mean():.0%}, {own.min():.0%}",
        "False alarms": f"{fails[~faulty].mean():.0%} of {(~faulty).sum()}",
        "Expected": f"{point.false_alarms:.0%}",
        "Neighbours": f"{(found['anomaly'][~faulty] >= cut).mean():.0%}",
        "Counts": correlations(found["count"], found["true counts"].sum(1), faulty),
        "Shares": correlations(found["share"], found["true share"], faulty) if leaves.exists() else "",
        "Subject": f"{100 * found['both'].sum() / found['either'].sum():.1f}" if leaves.exists() else "",
    } | added_times(seconds, photos, segmenter.encoder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("runs", type=Path, metavar="RUNS")
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"by default those of {', '.join(SETS)} in RUNS")
    parser.add_argument("--recall", type=float, default=0.95)
    parser.add_argument("--shots", type=int, default=16, metavar="N", help="photos in the detector's memory")
    options = parser.parse_intermixed_args()
    if not (names := options.sets or [name for name in SETS if (options.runs / name / "run").exists()]):
        parser.error(f"{options.runs} holds no run of {', '.join(SETS)}")
    with TemporaryDirectory() as scratch:
        for name in names:
            cells = benchmark(options.data / name, options.runs / name / "run", options, Path(scratch))
            if name == names[0]:
                print(f"| Set | {' | '.join(cells)} |\n|---|" + "--:|" * len(cells))
            print(f"| `{name}` | {' | '.join(cells.values())} |", flush=True)
