"""`tagseg predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tagseg.cli.fit import Bands, Classes, Device, Ray, counted, some
from tagseg.cli.reading import Columns, Format, Separator, Splits

if TYPE_CHECKING:
    from tagseg.answers.thresholds import OperatingPoint

LISTED = 30
"""Classes in the table of thresholds."""
WORTH_MERGING = 0.05
"""The fall in false alarms from which one class for all faults is proposed."""


def command(
    run: Annotated[Path, Argument(metavar="RUN", help="What `fit` wrote.")],
    photos: Annotated[list[Path], Argument(metavar="PHOTOS...", help="Files or folders.")],
    out: Annotated[Path, Option("-o", "--out", metavar="DIR", help="The folder to write, or to add to.")],
    tags: Annotated[Path | None, Option("--tags", metavar="TAGS", help="The photos' tags, as evidence.")] = None,
    classes: Classes = None,
    format: Format = None,
    columns: Columns = "",
    separator: Separator = None,
    splits: Splits = "",
    stage: Annotated[str | None, Option(metavar="NAME", help="An earlier stage of the fit.")] = None,
    recall: Annotated[
        float | None, Option(metavar="R", help="Pass or fail each photo, catching this share of each class: 0.95.")
    ] = None,
    subject: Annotated[bool, Option("--subject", help="Also give areas as shares of the main object.")] = False,
    probabilities: Annotated[bool, Option("--probabilities", help="Also write each label's probabilities.")] = False,
    overlay: Annotated[bool, Option("--overlay", help="Also draw each mask over its photo.")] = False,
    replace: Annotated[bool, Option("--replace", help="Discard the masks that DIR holds.")] = False,
    bands: Bands = None,
    device: Device = "auto",
    ray: Ray = False,
) -> None:
    """Mask new photos, and count and measure what is in them."""
    from tagseg.api import predict
    from tagseg.io.tags.reading import Reading

    done = predict(
        run,
        photos,
        out,
        tags=tags,
        classes=classes,
        reading=Reading(format=format, columns=columns, separator=separator, splits=splits),
        stage=stage,
        recall=recall,
        subject=subject,
        probabilities=probabilities,
        overlay=overlay,
        replace=replace,
        bands=bands,
        device=device,
        ray=ray,
    )
    print(f"Wrote {counted(done.masks, 'mask')} to {out}, with scores in {out / 'photos.csv'}.")
    if done.tags_format:
        print(f"Tags: {done.tags_format}.")
    if done.held > done.masks:
        print(f"With the earlier ones, it now holds {done.held}.")
    print(f"Found {counted(done.objects, 'object')}, measured in {out / 'objects.csv'}. Things that touch are one.")
    if done.blank:
        print(f"Found no class in {counted(done.blank, 'photo')}, left as all background.")
    if done.skipped:
        print(f"Skipped {counted(len(done.skipped), 'photo')}.")
    if done.operating_point:
        print(f"Verdicts: {done.masks - done.failed} pass and {done.failed} fail.")
        print("\n".join(_expected(done.operating_point)))
    if probabilities:
        print(f"The probabilities are in {out / 'probabilities'}.")
    print(f"Look at them in {out / 'overlays'}." if overlay else "Add --overlay for pictures to look at.")


def _expected(point: "OperatingPoint") -> list[str]:
    """What the thresholds promise, with the classes that raise most false alarms first."""
    worst = sorted(point.thresholds.items(), key=lambda item: -(item[1].false_alarms or 0))
    width = max(len("class"), *(len(name) for name, _ in worst[:LISTED]))
    lines = [f"  {'class':<{width}}  threshold  photos  recall  false alarms"]
    for name, own in worst[:LISTED]:
        alarms = "" if own.false_alarms is None else f"{own.false_alarms:.1%}"
        lines.append(f"  {name:<{width}}  {own.score:9.3g}  {own.photos:6}  {own.recall:6.1%}  {alarms:>12}")
    if len(worst) > LISTED:
        lines.append(f"  and {len(worst) - LISTED} more, with no more false alarms than the last")
    if point.false_alarms is None:
        lines.append("Every photo of the fit had a class, so the false alarms on faultless photos are unknown.")
    else:
        basis = counted(point.faultless, "held-out one")
        lines.append(f"Expect false alarms on {point.false_alarms:.0%} of faultless photos, going by {basis}.")
        if (merged := point.merged_false_alarms) is not None and merged < point.false_alarms - WORTH_MERGING:
            lines.append(f"If only pass or fail matters, fit with the classes merged into one, for about {merged:.0%}.")
    if few := [name for name, own in worst if own.photos < point.needed]:
        lines.append(
            f"Too few photos to promise a recall of {point.recall:g} for {some(few)}: that takes {point.needed} "
            "of each. Tag more and fit again."
        )
    return lines
