"""`report.html`: one page that needs no network, with what a fit learned and the tags to fix."""

import hashlib
import json
from itertools import pairwise
from pathlib import Path

from tagseg.audit import FLAGGED
from tagseg.io.paths import WINDOWS, command_line
from tagseg.io.tags.reading import OPTIONS
from tagseg.report.contents import correlations, locations, photo_columns, read_fixes, read_masks, read_missed
from tagseg.report.pictures import class_looks, draw_pictures
from tagseg.report.rendering import render
from tagseg.report.table import editable_table
from tagseg.types import Dataset

PICTURED_FIXES = 480
"""The page holds pictures for this many fixes. For the others it loads the photos from where they lie."""


def write_report(run: Path, dataset: Dataset) -> None:
    """Write `report.html` into a run that holds everything else."""
    record = json.loads((run / "run.json").read_text(encoding="utf-8"))
    masks, fixes = read_masks(run, dataset), read_fixes(run, dataset)
    columns = photo_columns(dataset, masks)
    looks = class_looks(dataset.photos.__getitem__, masks, background=record["background"])
    wanted = [fix.photo for fix in fixes[:PICTURED_FIXES]]
    wanted += [row for own in looks for row, _ in own["best"] + own["worst"]]
    places = locations([photo.path for photo in dataset.photos])
    names = [str(photo.path).removeprefix(places["root"]) for photo in dataset.photos]
    decided_on = [dataset.classes, places, names, columns["tags"], fixes]
    table = editable_table(dataset, range(len(names)))
    classes = [
        {"name": name, **own, **record["classes"][name]} for name, own in zip(dataset.classes, looks, strict=True)
    ]
    data = {
        **places,
        **columns,
        "id": hashlib.sha256(json.dumps(decided_on).encode()).hexdigest()[:16],
        "names": names,
        "fixes": fixes,
        "table": table,
        "flagged": FLAGGED,
        "background": record["background"],
        "classes": classes,
        "pictures": draw_pictures(wanted, dataset.photos, masks),
    }
    # The corrected table needs its own options in place of those that read its source.
    options = [word for before, word in pairwise(["", *record["options"]]) if not {before, word} & {*OPTIONS}]
    refit = command_line(["tagseg", "fit", table["name"], *options, *table["reading"]])
    values = {"together": correlations(dataset), "missed": read_missed(run), "refit": refit, "windows": WINDOWS}
    render("report.html", run / "report.html", run=record, data=data, **values)
