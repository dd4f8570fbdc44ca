"""Bringing models of earlier formats up to date. This is the only place that knows their names."""

from typing import Any

import numpy as np

from tagseg.methods.base import Stage
from tagseg.types import Arrays

FORMAT = 2


def migrate(version: int, method: str, settings: dict[str, Any], stage: Stage) -> None:
    """Change a saved model's settings, and one of its stages, in place."""
    if version < 2:
        _to_shared_noise(method, stage)
    if version < 2 and method == "crf":
        settings["names"] = False
    if version < 2 and method == "fused":
        settings |= {"measure": True, "mirror": False}
        _to_decoder_parts(stage.weights)


def _to_decoder_parts(weights: Arrays) -> None:
    """Format 1's default model was one flat module. The parts that it lacked get values that change nothing."""
    width, classes = len(weights["mean"]), len(weights["keep"])
    homes = {"mean": "standardiser", "std": "standardiser", "small": "painter", "reliability": "judge"}
    for name in [name for name in weights if not name.startswith("head.")]:
        inner = name.removeprefix("detail.").replace("look.", "stem.").replace("hear.", "hint.")
        weights[f"{'painter' if inner != name else homes.get(name, 'presence')}.{inner}"] = weights.pop(name)
    zeros = {
        "standardiser.middle_mean": (0,),
        "standardiser.projection": (0, 0),
        "presence.lift": (),
        "judge.witnesses": (classes, width),
        "judge.examples": (1, width),
    }
    weights |= {name: np.zeros(shape, np.float32) for name, shape in zeros.items()}
    # Its ridge saw the photo as a whole, which is now the first half of a longer description, at another length.
    weights["presence.ridge"] = np.pad(weights["presence.ridge"] * np.float32(2 / 10**0.5), ((0, 2 * width), (0, 0)))
    weights["presence.strictness"] = np.array(1, np.float32)
    weights["presence.rivals"] = np.zeros((0, classes), bool)
    weights["judge.powers"] = np.array([0.7, 0.7, 0, 0.35], np.float32)
    weights["judge.radius"] = np.array(np.inf, np.float32)


def _to_shared_noise(method: str, stage: Stage) -> None:
    """In format 1, the papers' methods had their own models of tag noise. Now all keep two rates for each class."""
    weights = stage.weights
    if method == "crf":
        keep, stray, swap, confusion = (weights[name] for name in ("keep", "stray", "swap", "confusion"))
        for name in ("stray", "swap", "confusion", "novelty"):
            del weights[name]
        # A wrong tag's rate depended on the photo. It becomes that for a photo with one class, any of them.
        weights["add"] = keep / 2 * np.tanh(1e-6 + stray + swap * confusion.mean(0))
        weights["keep"] = np.full_like(stray, keep[0])
    if method == "stc":
        # The likelihood ratios of a tag and of no tag were fixed.
        given, missing = np.maximum(1 / np.array(stage.facts.pop("tag_shares")) - 1, 1) / 0.03, 0.05
        add = (1 - missing) / (given - missing)
        stage.facts.update(keep=(given * add).tolist(), add=add.tolist())
