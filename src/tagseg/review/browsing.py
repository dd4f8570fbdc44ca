"""A run and its decisions as the JSON that `routes` describes."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from tagseg.audit import FLAGGED
from tagseg.report.contents import Masks, examples, locations
from tagseg.report.pictures import class_looks
from tagseg.review.gallery import Gallery
from tagseg.review.journal import Decision, Ledger
from tagseg.review.outcome import Outcome, outcome_of
from tagseg.review.run import Run
from tagseg.run.verdict import judge


def to_json(value: object) -> bytes:
    """In ASCII, because a file's name need not be UTF-8."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()


def photo_columns(run: Run) -> bytes:
    gallery = run.gallery
    tags: list[list[int]] = [[] for _ in gallery.names]
    for row, k in np.argwhere(run.tags > 0).tolist():
        tags[row].append(k)
    # A photo's name in the run changes once a fit takes the corrected table, whose paths are absolute.
    root = locations([Path(end(gallery.sources)) for end in (min, max)])["root"]
    return to_json(
        {
            "root": root,
            "names": [source.removeprefix(root) for source in gallery.sources],
            "quality": gallery.quality.tolist(),
            "tags": tags,
            "masked": [[k for k, _ in own] for own in gallery.masked],
            "qualities": [[value for _, value in own] for own in gallery.masked],
            "drawn": [row for row, place in run.given.places.items() if place in run.given.masks],
        }
    )


def looks_of(gallery: Gallery) -> list[dict[str, Any]]:
    """Each class's colour and examples, as the report has them."""
    masks = Masks({}, [{} for _ in gallery.classes], {})
    for row, own in enumerate(gallery.masked):
        for k, quality in own:
            masks.quality[k][row] = quality
    masks.files.update((row, gallery.folder / gallery.masks[row]) for best, _ in examples(masks) for row, _ in best)
    return class_looks(gallery.photo, masks, background=gallery.record["background"])


def overview(run: Run, looks: list[dict[str, Any]], figures: list[dict[str, Any]]) -> dict[str, Any]:
    """A verified verdict takes the place of the run's own."""
    gallery, classes = run.gallery, []
    for name, look, figure in zip(gallery.classes, looks, figures, strict=True):
        about = gallery.record["classes"][name]
        about = judge(about["quality"], about["masks"], None) | about  # Format 1 has no verdicts.
        verified = {"verdict": figure["verdict"], "basis": "verified"} if figure["verdict"] else {}
        classes.append({**about, **verified, **look, "name": name, "verified": figure})
    return {
        "folder": str(gallery.folder),
        "photos": len(gallery.names),
        "labels": gallery.labels,
        "flagged": FLAGGED,
        "classes": classes,
        **{key: gallery.record[key] for key in ("method", "background", "warnings")},
    }


def all_fixes(run: Run) -> bytes:
    return to_json([fix._asdict() | {"wrong": run.is_removal(fix)} for fix in run.fixes])


def decided(run: Run, outcome: Outcome) -> dict[str, Any]:
    """What one photo's decisions come to."""
    labels, classes = run.gallery.labels, run.gallery.classes
    return {
        "tags": {classes.index(name): value for name, value in outcome.tags.items() if name in classes},
        "clicks": [
            {"id": own.id, "label": labels.index(c.tag), "x": c.x, "y": c.y, "width": c.width, "height": c.height}
            for own, c in outcome.clicks
            if c.tag in labels
        ],
        "mark": outcome.mark and {"id": outcome.mark.id, "right": outcome.mark.value},
        "version": outcome.version,
    }


def listed(run: Run, decision: Decision) -> dict[str, Any]:
    """A line of the journal, with where its photo now is, or why the decision is lost."""
    gallery, lost = run.gallery, ""
    rows = gallery.rows_of(decision.digest, decision.file)
    if not rows:
        was = [*gallery.by_digest.get(decision.digest, ()), gallery.by_source.get(decision.file)][0]
        lost = (
            "The photo is no longer in the run." if was is None else gallery.unusable.get(was, "The photo has changed.")
        )
    elif gone := {decision.tag, *(click.tag for click in decision.clicks)} - {"", *gallery.labels, *run.given.labels}:
        lost = f"The run no longer has the class {min(gone)}."
    new = not (lost or run.has_learned(decision)) if decision.teaches else None
    return decision.stored() | {"photo": rows[0] if rows else None, "copies": rows[1:], "lost": lost, "new": new}


def decisions_since(run: Run, ledger: Ledger, revision: int) -> dict[str, Any]:
    """What a page that has this revision lacks."""
    gallery, lines = run.gallery, ledger.by_id
    made = [own for own in ledger.standing if own.id > revision]
    undoings = [(own, lines[own.undoes]) for own in ledger.lines if own.undoes in lines]
    undone = [target for own, target in undoings if own.id > revision]
    rows = {row for own in (*made, *undone) for row in gallery.rows_of(own.digest, own.file)}
    return {
        "revision": ledger.revision,
        "decisions": [listed(run, own) for own in made],
        "undone": [own.id for own in undone],
        "standing": len(ledger.standing),
        "withdrawn": sum(was.teaches and run.has_learned(was) and not run.has_learned(own) for own, was in undoings),
        "photos": {row: decided(run, outcome_of(run, ledger, row)) for row in sorted(rows)},
        "unusable": dict(gallery.unusable),
    }
