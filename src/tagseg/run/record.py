"""`run.json`: what was asked, what was found, and what the user should know."""

import json
import platform
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tagseg.audit import FLAGGED, tag_agreement
from tagseg.features.runtime import DEVICE
from tagseg.methods.base import Stage
from tagseg.model import Model
from tagseg.run.masking import Masked
from tagseg.types import Dataset

FORMAT = 1
FEW_PHOTOS = 5


def describe_run(model: Model, dataset: Dataset, stages: list[Stage], masked: Masked) -> dict[str, Any]:
    counts = dict(zip(dataset.classes, (dataset.tags > 0).sum(0).tolist(), strict=True))
    agreement = tag_agreement(dataset, stages[-1].held_out)
    flagged = [finding for finding in masked.findings if finding.score >= FLAGGED]
    warnings = [warning for stage in stages for warning in stage.warnings]
    for text, names in (
        ("Fewer than five photos are tagged {}: expect poor masks until you add more.", _where(counts, 0, FEW_PHOTOS)),
        ("Every photo is tagged {}, so the tags cannot tell where it is: add photos without it.",
         _where(counts, len(dataset.photos), len(dataset.photos) + 1)),
        ("No mask shows {}: check those tags, or add photos that show it well.", _where(masked.masks_with, 0, 1)),
    ):  # fmt: skip
        if names:
            warnings.append(text.format(names))
    return {
        "format": FORMAT,
        "method": model.method,
        "background": model.background,
        "settings": asdict(model.settings),
        "stages": list(model.stages),
        "versions": {"python": platform.python_version()} | {p: version(p) for p in ("tagseg", "torch", "openvino")},
        "device": DEVICE.type,
        "photos": masked.count,
        "blank_masks": masked.blank,
        "flagged_tags": len(flagged),
        "flagged_photos": len({finding.file for finding in flagged}),
        "classes": {
            name: {
                "photos": counts[name],
                "masks": (masks := masked.masks_with[name]),
                "quality": round(masked.quality_sum[name] / masks, 3) if masks else None,
                **agreement[name],
            }
            for name in dataset.classes
        },
        "left_out": dict(dataset.left_out),
        "skipped": {**dataset.skipped, **masked.skipped},
        "warnings": warnings,
    }


def _where(counts: dict[str, int], low: int, high: int) -> str:
    return ", ".join(name for name, count in counts.items() if low <= count < high)


def write_record(folder: Path, record: dict[str, Any]) -> None:
    (folder / "run.json").write_text(json.dumps(record, indent=1, allow_nan=False), encoding="utf-8")
