"""A run written by hand, as `fit` leaves it just before the report."""

import json

import numpy as np
from PIL import Image

from tagseg.audit import Finding, write_audit
from tagseg.io.masks import write_mask
from tagseg.io.tables import table_writer
from tagseg.run.verdict import judge
from tagseg.types import Dataset, Photo


def make_run(folder, names, classes, tags, findings=(), **record):
    """A run and its data set. Each photo is 80 x 60 and grey."""
    dataset = Dataset(
        [Photo(name, folder / "photos" / name) for name in names], tuple(classes), np.array(tags, np.int8)
    )
    for photo in dataset.photos:
        photo.path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (80, 60), "grey").save(photo.path, "JPEG")
    return run_of(folder / "run", dataset, findings, **record), dataset


def run_of(run, dataset, findings, *, background=True, missed=(), **record):
    """The left half of photo n's mask is its first tag, with a quality of (n + 1) / 100."""
    classes = dataset.classes
    run.mkdir()
    header = ["file", "source", "mask", "quality", *(f"quality:{c}" for c in classes)]
    with table_writer(run / "photos.csv", header) as write:
        for n, (photo, row) in enumerate(zip(dataset.photos, dataset.tags > 0, strict=True)):
            mask, quality = np.zeros((60, 80), np.uint8 if len(classes) < 255 else np.uint16), [""] * len(classes)
            if row.any():
                mask[:, :40], quality[row.argmax()] = row.argmax() + background, (n + 1) / 100
            write_mask(run / "masks" / f"{n}.png", mask)
            write([photo.name, str(photo.path), f"masks/{n}.png", (n + 1) / 100, *quality])
    write_audit(run / "audit.csv", [Finding(*finding) for finding in findings])
    with table_writer(run / "missed.csv", ["file", "tag"]) as write:
        for pair in missed:
            write(pair)
    facts = {"photos": 1, "masks": 1, "quality": 0.5, "precision": 0.75, "recall": None} | judge(0.5, 1, None)
    plain = {"method": "fused", "background": background, "photos": len(dataset.photos), "settings": {}, "versions": {}}
    plain |= dict.fromkeys(("blank_masks", "flagged_tags", "flagged_photos"), 0)
    plain |= {"classes": dict.fromkeys(classes, facts), "left_out": {}, "skipped": {}, "warnings": [], "options": []}
    (run / "run.json").write_text(json.dumps(plain | record))
    return run
