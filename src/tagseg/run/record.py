"""`run.json`: what was asked, what was found, and what the user should know."""

import json
import platform
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tagseg.audit import tag_agreement
from tagseg.methods.base import Fitted, Job
from tagseg.model import Model
from tagseg.run.masking import Masked
from tagseg.run.verdict import judge
from tagseg.types import BACKGROUND, FEW_PHOTOS, Dataset

FORMAT = 1
NAMED = 10


def fit_warnings(dataset: Dataset, fitted: Fitted) -> list[str]:
    """What the user should know of a fit, whether or not it writes masks."""
    counts = dict(zip(dataset.classes, (dataset.tags > 0).sum(0).tolist(), strict=True))
    return [
        *fitted.warnings,
        *_about(
            f"Fewer than {FEW_PHOTOS} photos are tagged {{}}: expect poor masks until you add more.",
            [name for name, count in counts.items() if count < FEW_PHOTOS],
        ),
        *_about(
            "Every photo is tagged {}, so the tags cannot tell where it is: add photos without it.",
            [name for name, count in counts.items() if count == len(dataset.photos)],
        ),
    ]


def describe_run(model: Model, job: Job, dataset: Dataset, fitted: Fitted, masked: Masked) -> dict[str, Any]:
    """`dataset` has the tags as the user gave them; the job's are those that were learned from."""
    counts = dict(zip(dataset.classes, (dataset.tags > 0).sum(0).tolist(), strict=True))
    # The run's masks were made with their tags, and so do not show which classes a new photo gets confused with.
    quality = {name: masked.quality(name, fitted.ceilings.get(name, 1)) for name in dataset.classes}
    labels = job.labels
    points = Counter(labels[point.label] for own in job.points.values() for point in own)
    agreement = tag_agreement(dataset, fitted.held_out)
    warnings = fit_warnings(job.dataset, fitted) + _about(
        "No mask shows {}: check those tags, or add photos that show it well.",
        [name for name in dataset.classes if not masked.masks_with[name]],
    )
    return {
        "format": FORMAT,
        "method": model.method,
        "background": model.background,
        "settings": asdict(model.settings),
        "stages": list(model.stages),
        "versions": {"python": platform.python_version()} | {p: version(p) for p in ("tagseg", "torch", "openvino")},
        "device": job.runtime.device.type,
        "photos": masked.count,
        "blank_masks": masked.blank,
        "flagged_tags": masked.flagged_tags,
        "flagged_photos": masked.flagged_photos,
        "missed_tags": masked.missed_tags,
        "missed_photos": masked.missed_photos,
        "background_points": points[BACKGROUND],
        "classes": {
            name: {
                "photos": counts[name],
                "masks": masked.masks_with[name],
                "points": points[name],
                "quality": quality[name],
                **judge(quality[name], masked.masks_with[name], fitted.measured.get(name)),
                **agreement[name],
            }
            for name in dataset.classes
        },
        "tags_format": dataset.format,
        "notes": list(dataset.notes),
        "left_out": dict(dataset.left_out),
        "skipped": {**dataset.skipped, **masked.skipped},
        "warnings": warnings,
    }


def command_words(options: Mapping[str, object], changes: Mapping[str, object]) -> list[str]:
    """The words of `tagseg fit` for these flags and `--set` changes. A flag with no value, or False, is left out."""
    words = []
    for flag, value in options.items():
        if value:
            words += [flag] if value is True else [flag, str(value)]
    return words + [word for key, value in changes.items() for word in ("--set", f"{key}={value}")]


def _about(text: str, names: list[str]) -> list[str]:
    more = f" and {len(names) - NAMED} more" * (len(names) > NAMED)
    return [text.format(", ".join(names[:NAMED]) + more)] if names else []


def write_record(folder: Path, record: dict[str, Any]) -> None:
    (folder / "run.json").write_text(json.dumps(record, indent=1, allow_nan=False), encoding="utf-8")
