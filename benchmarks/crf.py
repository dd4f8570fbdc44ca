"""Accuracy and speed of the joint CRF on new photos, with its noise curve and the paper's ablation.

usage: crf.py SET [--no-background] [--preset NAME] [--set KEY=VALUE]... [--noise P...] [--seeds N...] [--ablation]

SET holds train/tags.csv, noisy/P.csv, val/ and truth/val/. Each line of output is one fit. Times are CPU times, and
count what the feature cache lacks: run it twice for the time of learning and inference alone.
"""

import argparse
import time
from itertools import product
from pathlib import Path

from measure import score_model

import tagseg

ABLATION = {
    "full": {},
    "no correlation": {"correlation": False},
    "no topics": {"topics": False},
    "neither": {"topics": False, "correlation": False},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--no-background", dest="background", action="store_false")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--masks", type=Path)
    parser.add_argument("--noise", type=int, nargs="+", default=[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--ablation", action="store_true")
    args = parser.parse_args()
    settings = dict(pair.split("=", 1) for pair in args.set)

    print("variant         noise  seed  class accuracy  mIoU  fit (s)  inference (ms)")
    for variant, noise, seed in product(ABLATION if args.ablation else ["full"], args.noise, args.seeds):
        start = time.process_time()
        model = tagseg.fit(
            args.data / (f"noisy/{noise}.csv" if noise else "train/tags.csv"),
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
