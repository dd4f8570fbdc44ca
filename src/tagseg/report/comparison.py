"""The page of `tagseg eval`: photo, truth and prediction side by side, worst first."""

from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from PIL import Image

from tagseg.errors import PhotoError
from tagseg.io.overlay import colours_under, fitted, hex_colours, shrunk, standing_out
from tagseg.io.sealed import BLANK_SEAL
from tagseg.parallel.progress import track
from tagseg.parallel.threads import in_threads
from tagseg.report.contents import locations
from tagseg.report.pictures import mask_url, photo_url
from tagseg.report.rendering import render
from tagseg.scoring import Compared, Comparison, Scores, ious, totals
from tagseg.types import Array, Banded

SIDE = 420
WORST, WORST_A_CLASS, MOST = 300, 5, 1000
"""The page shows the worst photos, and beyond them each class's worst, up to a limit."""
IGNORED = {"name": "ignored", "colour": "#808080"}
"""What a mask ignores is drawn as one more class."""


def write_comparison(path: Path, comparison: Comparison, scores: Scores) -> None:
    """The classes take their colours in the predictions' order, as in their report and overlays."""
    labels, classes = comparison.labels, comparison.classes()
    order = [k for k in dict.fromkeys([*comparison.tables[1].tolist(), *sorted(classes)]) if k in classes]
    values = np.zeros(
        len(labels), np.uint16
    )  # Each label's value in the page's masks. The last, and so -1, is ignored.
    values[[*order, -1]] = np.arange(1, len(order) + 2)

    def draw(photo: Compared) -> tuple[dict[str, Any], dict[int, Array]]:
        masks = (
            values[table[mask.read()]] for table, mask in zip(comparison.tables, (photo.true, photo.guess), strict=True)
        )
        path, bands = _source(photo), photo.guess.bands or photo.true.bands
        sides = dict(zip(("true", "predicted"), masks, strict=True))
        return _picture(Banded(path, bands) if path else None, sides)

    shown = _worst(comparison)
    sources = [source for photo in shown if (source := _source(photo))]
    places = locations(sources) if sources else {"root": ""}
    present = [(ious(photo.overlaps), *totals(photo.overlaps)[1:]) for photo in shown]
    drawn = list(track(in_threads(draw, shown), "Drawing the report", len(shown)))
    palette = hex_colours(standing_out(len(order), [under for _, under in drawn]))
    data = places | {
        "background": True,
        "names": [str(_source(photo) or photo.true.name).removeprefix(places["root"]) for photo in shown],
        "classes": [*({"name": labels[k], "colour": own} for k, own in zip(order, palette, strict=True)), IGNORED],
        "tags": [[at for at, k in enumerate(order) if true[k]] for _, true, _ in present],
        "masked": [[at for at, k in enumerate(order) if painted[k]] for *_, painted in present],
        "ious": [{at: round(iou[k] / 100, 3) for at, k in enumerate(order) if k in iou} for iou, *_ in present],
        "pictures": [picture for picture, _ in drawn],
    }
    render("comparison.html", path, scores=scores, data=data, seal=BLANK_SEAL)


def _source(photo: Compared) -> Path | None:
    source = photo.guess.source or photo.true.source
    return source and source.absolute()


def _worst(comparison: Comparison) -> list[Compared]:
    """By the mean IoU of the classes in either mask, and where that ties, by the share of wrong pixels."""
    classes = comparison.classes()
    each = [{k: iou for k, iou in ious(photo.overlaps).items() if k in classes} for photo in comparison.photos]

    def rank(row: int) -> tuple[float, float]:
        hits, true, _ = totals(comparison.photos[row].overlaps)
        return fmean(each[row].values() or [100]), hits.total() / max(true.total(), 1)

    rows = sorted(range(len(each)), key=rank)
    chosen, taken = dict.fromkeys(rows[:WORST]), Counter[int]()
    for _, k, row in sorted((iou, k, row) for row, own in enumerate(each) for k, iou in own.items()):
        if taken[k] < WORST_A_CLASS and len(chosen) < MOST:
            chosen[row], taken[k] = None, taken[k] + 1
    return [comparison.photos[row] for row in rows if row in chosen]


def _picture(source: Banded | None, masks: dict[str, Array]) -> tuple[dict[str, Any], dict[int, Array]]:
    """The page's entry, and `colours_under` the truth. If the photo is unknown or unreadable, it is a blank."""
    height, width = masks["true"].shape
    try:
        photo = shrunk(source, (width, height), SIDE) if source else None
    except PhotoError:
        photo = None
    shown = photo or Image.new("RGB", fitted((width, height), SIDE), "#ddd")
    urls = {side: mask_url(Image.fromarray(mask)) for side, mask in masks.items()}
    under = colours_under(photo, Image.fromarray(masks["true"]), background=True) if photo else {}
    return {"size": (width, height), "photo": photo_url(shown), "blank": not photo, **urls}, under
