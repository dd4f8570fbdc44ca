"""The share of a class's masks that are right, measured on a random sample.

The sample is drawn from the photos that are tagged with the class or masked with it, less those that the model learned
from the user. No decision made on this run changes it, and its answers teach the model nothing.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np

from tagseg.io.atomic import new_file
from tagseg.io.tables import table_rows, table_writer
from tagseg.review.journal import ANSWER, CLICK, MARK, PICK, Decision, Ledger
from tagseg.review.run import Run

SAMPLE = 20
CONFIDENCE = 0.95
VERIFIED = "verified.csv"
COLUMNS = "class", "verdict", "share", "low", "high", "right", "answered", "sample", "population", "run", "stale"


@dataclass(frozen=True)
class Sample:
    rows: list[int]
    """In the order in which they are asked about."""
    population: int


def draw_samples(run: Run, ledger: Ledger) -> list[Sample]:
    """One for each class. They share one shuffle, so that a photo with several classes tends to serve them all."""
    gallery, holds = run.gallery, run.tags > 0
    index = {name: k for k, name in enumerate(gallery.classes)}
    # Undone ones too: the fit may have had them.
    earlier = [own for own in ledger.lines if run.taught and own.run != gallery.id and own.digest]
    for own in earlier:
        if own.kind != ANSWER and own.tag in index and own.value is not None:
            holds[gallery.by_digest.get(own.digest, []), index[own.tag]] = own.value
    for row, classes in enumerate(gallery.masked):
        for k, _ in classes:
            holds[row, k] = True
    taught = (own.digest for own in earlier if own.kind == MARK or own.clicks)
    holds[[*run.annotated, *(row for digest in taught for row in gallery.by_digest.get(digest, ()))]] = False
    order = np.random.default_rng(int(gallery.id, 16)).permutation(len(holds))
    return [Sample(order[own][:SAMPLE].tolist(), int(own.sum())) for own in np.ascontiguousarray(holds[order].T)]


def judged(decisions: Iterable[Decision], name: str) -> bool | None:
    """Whether the run's own mask of a class is right, by one photo's decisions on that run. None if they do not say.

    A mask that was corrected before it was judged is wrong, whatever is said of it afterwards.
    """
    said: dict[str, bool | None] = {}
    for own in decisions:
        if own.kind in (CLICK, PICK) and not said:
            if any(
                name in (click.tag, click.over) and (click.width or click.tag != click.over) for click in own.clicks
            ):
                return False
        elif own.kind == MARK or (own.kind == ANSWER and own.tag == name):
            said[own.kind] = own.value
    return said.get(ANSWER, said.get(MARK))


def wilson(right: int, count: int) -> tuple[float, float]:
    """Wilson's score interval for a share."""
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    centre, reach = right + z * z / 2, z * (right * (count - right) / count + z * z / 4) ** 0.5
    return max(0.0, centre - reach) / (count + z * z), (centre + reach) / (count + z * z)


def figure(run: Run, ledger: Ledger, name: str, sample: Sample) -> dict[str, Any]:
    """The `COLUMNS`, and each sampled photo's answer.

    Answers count only up to the first photo that has none, so that skipping the hard ones gains nothing. A verdict
    needs them all, so that stopping at a lucky moment gains nothing. It says whether most masks are surely right.
    """
    gallery, answers = run.gallery, []
    rows = [row for row in sample.rows if row not in gallery.unusable]  # Nobody can judge those.
    for row in rows:
        known = ledger.standing and (gallery.digests[row] or gallery.usable(row))
        decisions = ledger.by_digest.get(gallery.digest(row), ()) if known else ()
        answers.append(judged((own for own in decisions if own.run == gallery.id), name))
    counted = answers[: [*answers, None].index(None)]
    right, share, low, high, verdict = counted.count(True), None, None, None, None
    if counted:
        share, low, high = (round(value, 3) for value in (right / len(counted), *wilson(right, len(counted))))
        if len(counted) == len(answers):
            verdict = "sound" if low > 0.5 else "failed" if high < 0.5 else "check"
    values = name, verdict, share, low, high, right, len(counted), len(answers), sample.population, gallery.id, False
    return dict(zip(COLUMNS, values, strict=True)) | {"photos": rows, "answers": answers}


def stale_figures(home: Path, run: Run) -> list[dict[str, Any]]:
    """Those of earlier runs, oldest first, with their cells as text."""
    rows = table_rows(home / VERIFIED) if (home / VERIFIED).exists() else ()
    return [{**row, "stale": True} for row in rows if row.get("run") != run.gallery.id]


def write_figures(home: Path, run: Run, figures: Iterable[dict[str, Any]]) -> None:
    rows = [*stale_figures(home, run), *(own for own in figures if own["answered"])]
    if rows or (home / VERIFIED).exists():
        with new_file(home / VERIFIED) as draft, table_writer(draft, COLUMNS) as write:
            for row in rows:
                write([row.get(column) for column in COLUMNS])
