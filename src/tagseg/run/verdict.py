"""Whether a class's masks can be relied on: sound, check or failed."""

SOUND = 0.55
"""A class with at least this IoU is sound."""
FAILED = 0.25
"""A class with less has failed."""
LEAST_MASKS = 3
"""Fewer true masks are too much a matter of chance to overrule the estimate."""


def judge(quality: float | None, masks: int, measured: tuple[float, int] | None) -> dict[str, str | float]:
    """A class's verdict and what it rests on, as `run.json` has them.

    `quality` is its estimated IoU, if any photo holds it. `masks` of the run show it. `measured` is as in `Fitted`.
    """
    iou, count = (round(float(measured[0]), 3), int(measured[1])) if measured else (0.0, 0)
    backed = count >= LEAST_MASKS
    value = iou if backed else quality or 0
    return {
        "verdict": "failed" if not masks or value < FAILED else "sound" if value >= SOUND else "check",
        "basis": "measured" if backed else "estimated",
        **({"iou": iou, "iou_masks": count} if count else {}),
    }
