"""`tagseg eval`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tagseg.cli.fit import White

if TYPE_CHECKING:
    from tagseg.scoring import Scores

CONFUSIONS = 5
CONFUSION = "  {true} as {predicted}: {of_true:.1f}% of the true {true}, {of_predicted:.1f}% of the painted {predicted}"


def command(
    predicted: Annotated[Path, Argument(metavar="PREDICTED", help="A run, or what `predict` wrote.")],
    truth: Annotated[Path, Argument(metavar="TRUTH", help="True masks: pictures, VOC, CVAT or COCO.")],
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write a page that shows the worst masks.")] = None,
    white: White = None,
) -> None:
    """Score masks against true ones, in percent, and say what went wrong."""
    from tagseg.evaluation import evaluate

    scores = evaluate(predicted, truth, report=report, white=white)
    if as_json:
        print(json.dumps(_rounded(scores)))
        return
    print("\n".join(_table(scores)))
    print("\nAccuracy is the share of the true pixels that are found, and area is painted over true.")
    print("Missed photos and false alarms count the photos where only one of the two masks has the class.")
    if scores["confusions"]:
        print("\nCommonest confusions:")
    for wrong in scores["confusions"][:CONFUSIONS]:
        print(CONFUSION.format_map(wrong))
    print(
        f"\nmIoU {scores['miou']:.1f} and pixel accuracy {scores['pixel_accuracy']:.1f} over {scores['masks']} masks."
    )
    if scores["foreground_iou"] is not None and len(scores["photos"]) < len(scores["iou"]):
        print(f"Without the background, the mean IoU is {scores['foreground_iou']:.1f}.")
    print(f"Look at them in {report}, worst first." if report else "Add --report FILE for pictures to look at.")


def _table(scores: "Scores") -> list[str]:
    rows: list[list[object]] = [["class", "IoU", "accuracy", "precision", "area", "missed photos", "false alarms"]]
    for name in scores["iou"] | scores["false_alarms"]:
        pixels = [own.get(name) for own in (scores["iou"], scores["accuracy"], scores["precision"], scores["area"])]
        missed, alarms = scores["missed_photos"].get(name), scores["false_alarms"].get(name)
        photos = scores["photos"].get(name, 0)
        rows.append([name, *pixels, _among(missed, photos), _among(alarms, scores["masks"] - photos)])
    rows.append(["mean", scores["miou"], scores["class_accuracy"], *[None] * 4])
    cells = [[f"{cell:.1f}" if isinstance(cell, float) else str(cell or "") for cell in row] for row in rows]
    first, *others = (max(map(len, column)) for column in zip(*cells, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, rest, others)]).rstrip() for name, *rest in cells]


def _among(names: list[str] | None, total: int) -> str:
    return "" if names is None else f"{len(names)} of {total}"


def _rounded(value: object) -> object:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return round(value, 1) if isinstance(value, float) else value
