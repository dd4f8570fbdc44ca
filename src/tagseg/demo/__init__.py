"""The whole job on a small made-up set whose true masks are known."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tagseg.api import fit, predict
from tagseg.audit import FLAGGED
from tagseg.demo.photos import MISTAKES, tagged_name, write_photos
from tagseg.demo.picture import draw_result
from tagseg.evaluation import evaluate
from tagseg.io.output import new_folder
from tagseg.io.tables import table_rows
from tagseg.scoring import Scores
from tagseg.types import PathLike

SETTINGS = {"patches": 432, "outlined": 30, "steps": 400}
"""So few photos can afford more detail than the fast preset gives, and need fewer steps."""


@dataclass(frozen=True)
class Demo:
    """How the demo went."""

    picture: Path
    scores: Scores
    """Of the new photos."""
    found: int
    """How many of the planted mistakes the audit flagged."""
    false_alarms: int


def demo(out: PathLike = "tagseg-demo", *, settings: Mapping[str, object] = SETTINGS) -> Demo:
    """Compose the photos in `out`, then fit, predict, score and draw there."""
    folder = Path(out)
    # Each step has an output of its own, because a run records where its photos are.
    with new_folder(folder, "demo") as output:
        write_photos(output.draft)
    model = fit(folder / "tags.csv", folder / "run", preset="fast", settings=settings)
    predict(model, folder / "new", folder / "predicted", overlay=True, replace=True)
    scores = evaluate(folder / "predicted", folder / "truth")
    flagged = [row for row in table_rows(folder / "run" / "audit.csv") if float(row["score"]) >= FLAGGED]
    with new_folder(folder / "result", "picture") as output:
        draw_result(folder, flagged, scores["miou"]).save(output.draft / "demo.png")
    planted = {(tagged_name(number), *mistake) for number, mistake in MISTAKES.items()}
    found = sum((row["file"], row["tag"], row["issue"]) in planted for row in flagged)
    return Demo(folder / "result" / "demo.png", scores, found, len(flagged) - found)
