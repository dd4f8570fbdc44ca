"""Where the time of one fit goes, step by step, and how fast and well its model masks the photos in SET/val."""

import argparse
import time
from collections import Counter
from pathlib import Path

import torch

import tagseg
from tagseg.parallel.progress import listening


class Stopwatch:
    """Listens to the progress of a fit."""

    def __init__(self):
        self.seconds, self.last = Counter(), time.perf_counter()

    def __call__(self, what, done, _):
        now = time.perf_counter()
        self.seconds[what if done else f"before {what.lower()}"] += now - self.last
        self.last = now


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="SET")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--method", default="fused")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    settings, run, masks = dict(change.split("=", 1) for change in args.set), args.out / "run", args.out / "val"
    start, watch = time.perf_counter(), Stopwatch()
    with listening(watch):
        tagseg.fit(args.data / "train" / "tags.csv", run, method=args.method, settings=settings, device=args.device)
    fitted = time.perf_counter()
    print(f"fit: {fitted - start:.1f} s", *(f"{s:6.1f} {what}" for what, s in watch.seconds.items() if s > 1), sep="\n")
    tagseg.predict(run, [args.data / "val"], masks, device=args.device)
    print(f"predict: {1000 * (time.perf_counter() - fitted) / len(list((args.data / 'val').iterdir())):.0f} ms a photo")
    print(f"mIoU: {tagseg.evaluate(masks, args.data / 'truth' / 'val')['miou']:.1f}")
    if torch.cuda.is_initialized():
        print(f"GPU memory: {torch.cuda.max_memory_allocated() / 1e9:.1f} GB")
