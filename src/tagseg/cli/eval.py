"""`tagseg eval`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    predicted: Annotated[Path, Argument(metavar="PREDICTED", help="A run, or what `predict` wrote.")],
    truth: Annotated[Path, Argument(metavar="TRUTH", help="True masks: tagseg's layout, VOC, CVAT or COCO.")],
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
) -> None:
    """Score masks against true ones: IoU and accuracy, in percent."""
    from tagseg.evaluation import evaluate

    scores = evaluate(predicted, truth)
    if as_json:
        print(json.dumps(_rounded(scores)))
        return
    rows = [(name, iou, scores["accuracy"][name]) for name, iou in scores["iou"].items()]
    rows.append(("mean", scores["miou"], scores["class_accuracy"]))
    width = max(len("class"), *map(len, scores["iou"]))
    print(f"{'class':<{width}}    IoU  accuracy")
    for name, iou, accuracy in rows:
        print(f"{name:<{width}}  {iou:5.1f}  {accuracy:8.1f}")
    print(
        f"\nmIoU {scores['miou']:.1f} and pixel accuracy {scores['pixel_accuracy']:.1f} over {scores['masks']} masks."
    )


def _rounded(value: object) -> object:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    return round(value, 1) if isinstance(value, float) else value
