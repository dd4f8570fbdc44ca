"""`tagseg demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option


def command(
    out: Annotated[Path, Option("-o", "--out", metavar="DIR", help="The folder to write.")] = Path("tagseg-demo"),
) -> None:
    """Fit, predict and score on a small made-up set, and draw the result."""
    from tagseg.demo import demo
    from tagseg.demo.photos import MISTAKES, TAGGED

    done = demo(out)
    ious = ", ".join(f"{name} {iou:.1f}" for name, iou in done.scores["iou"].items())
    print(
        f"Learned from the tags of {TAGGED} photos, and from no mask.\n"
        f"{done.scores['masks']} new photos score {done.scores['miou']:.1f} mIoU ({ious}).\n"
        f"The audit flagged {done.found} of the {len(MISTAKES)} planted mistakes and {done.false_alarms} right tags.\n"
        f"  Open first   {done.picture}\n"
        f"  Then         {out / 'run' / 'report.html'}\n"
        f"  Your photos  tagseg fit TAGS -o run, with class folders or a table like {out / 'tags.csv'}"
    )
