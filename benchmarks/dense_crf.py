"""Time tagseg's dense CRF against pydensecrf2, on one thread with the same settings, and compare their labels.

usage: dense_crf.py SET [--photos N]

SET holds val/ and truth/val/. The probabilities stand in for a network's: the true mask shrunk 16 times, with noise,
and enlarged again. Needs `pip install pydensecrf2`.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pydensecrf.densecrf as peer
from PIL import Image
from scipy.special import softmax

from tagseg.ops.dense_crf import dense_crf

KEYS = "iterations", "appearance_weight", "appearance_sigma", "colour_sigma", "smoothness_weight", "smoothness_sigma"
CASES = {
    "pydensecrf's example, 21 labels": (21, (5, 10, 80, 13, 3, 3)),
    "the same, 10 iterations": (21, (10, 10, 80, 13, 3, 3)),
    "pydensecrf's example, 3 labels": (3, (5, 10, 80, 13, 3, 3)),
    "narrow kernels, 21 labels": (21, (10, 4, 67, 3, 3, 1)),
}


def coarse_probabilities(truth, labels, random):
    small = np.asarray(truth.resize((truth.width // 16, truth.height // 16), Image.Resampling.NEAREST))
    logits = 3.0 * (small % labels == np.arange(labels)[:, None, None]) + random.normal(size=(labels, *small.shape))
    maps = [Image.fromarray(x.astype(np.float32)).resize(truth.size, Image.Resampling.BILINEAR) for x in logits]
    return softmax(np.stack(maps), 0)


def peer_crf(pixels, probabilities, **settings):
    labels, height, width = probabilities.shape
    crf = peer.DenseCRF2D(width, height, labels)
    crf.setUnaryEnergy(-np.log(probabilities.reshape(labels, -1)))
    crf.addPairwiseGaussian(settings["smoothness_sigma"], settings["smoothness_weight"])
    crf.addPairwiseBilateral(
        settings["appearance_sigma"], settings["colour_sigma"], pixels, settings["appearance_weight"]
    )
    return np.asarray(crf.inference(settings["iterations"])).reshape(probabilities.shape)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("--photos", type=int, default=6)
    args = parser.parse_args()
    dense_crf(np.zeros((2, 2, 3), np.uint8), np.ones((2, 2, 2)))  # Compiles, or loads the compiled code.
    print("| Settings | tagseg | pydensecrf2 | Speed-up | Same label (worst photo) | Changed by the CRF |")
    for name, (labels, values) in CASES.items():
        random, seconds, same, changed = np.random.default_rng(0), np.zeros(2), [], []
        for path in sorted((args.set / "val").glob("*.jpg"))[: args.photos]:
            pixels = np.array(Image.open(path).convert("RGB"))
            given = coarse_probabilities(Image.open(args.set / "truth" / "val" / f"{path.stem}.png"), labels, random)
            masks = []
            for index, crf in enumerate((dense_crf, peer_crf)):
                start = time.process_time()
                marginals = crf(pixels, given, **dict(zip(KEYS, values, strict=True)))
                seconds[index] += time.process_time() - start
                masks.append(marginals.argmax(0))
            same.append(np.mean(masks[0] == masks[1]))
            changed.append(np.mean(masks[1] != given.argmax(0)))
        ours, theirs = 1000 * seconds / len(same)
        print(
            f"| {name} | {ours:.0f} ms | {theirs:.0f} ms | {theirs / ours:.1f}× "
            f"| {np.mean(same):.2%} ({min(same):.2%}) | {np.mean(changed):.1%} |"
        )


if __name__ == "__main__":
    main()
