"""Accuracy and speed of the joint CRF on new photos, with its noise curve and the paper's ablation.

usage: crf.py SET [--no-background] [--preset NAME] [--set KEY=VALUE]... [--noise P...] [--replaced] [--seeds N...]
              [--ablation]

SET holds train/tags.csv, noisy/P.csv, val/ and truth/val/. With --replaced, noisy/ is not read: as in the paper, a
wrong tag takes the place of every lost one, and each seed draws its own. Each line of output is one fit. Times are CPU
times, and count what the feature cache lacks: run it twice for the time of learning and inference alone.
"""

import argparse
import time
from itertools import compress, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measure import read_table, score_model, write_table

import tagseg
from tagseg.learning.noise import add_noise

ABLATION = {
    "full": {},
    "no correlation": {"correlation": False},
    "no topics": {"topics": False},
    "neither": {"topics": False, "correlation": False},
}


def tag_table(data, noise, seed, *, replaced, folder):
    """The table to learn from. One that is drawn here is written to `folder`."""
    if not replaced:
        return data / (f"noisy/{noise}.csv" if noise else "train/tags.csv")
    true = read_table(data / "train/tags.csv")
    names = sorted(set().union(*true.values()))
    tags = add_noise(np.array([[name in own for name in names] for own in true.values()]), noise / 100, seed=seed)
    return write_table(folder / "tags.csv", {p: compress(names, row) for p, row in zip(true, tags, strict=True)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--no-background", dest="background", action="store_false")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--masks", type=Path)
    parser.add_argument("--noise", type=int, nargs="+", default=[0])
    parser.add_argument("--replaced", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--ablation", action="store_true")
    args = parser.parse_args()
    settings = dict(pair.split("=", 1) for pair in args.set)

    print("variant         noise  seed  class accuracy  mIoU  fit (s)  inference (ms)")
    for variant, noise, seed in product(ABLATION if args.ablation else ["full"], args.noise, args.seeds):
        start = time.process_time()
        with TemporaryDirectory() as folder:
            model = tagseg.fit(
                tag_table(args.data, noise, seed, replaced=args.replaced, folder=Path(folder)),
                method="crf",
                preset=args.preset,
                background=args.background,
                seed=seed,
                settings=settings | ABLATION[variant],
                masks=args.masks,
            )
        fit = time.process_time() - start
        scores = score_model(model, args.data)
        print(
            f"{variant:<15}{noise:>6}{seed:>6}{scores['class_accuracy']:>16.1f}{scores['miou']:>6.1f}"
            f"{fit:>9.0f}{1000 * scores['seconds']:>16.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
