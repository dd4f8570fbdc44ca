"""Bringing models of earlier formats up to date. This is the only place that knows their names."""

from typing import Any

import numpy as np

from tagseg.methods.base import Stage

FORMAT = 2


def migrate(version: int, method: str, settings: dict[str, Any], stage: Stage) -> None:
    """Change a saved model's settings, and one of its stages, in place."""
    if version < 2:
        _to_shared_noise(method, stage)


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
