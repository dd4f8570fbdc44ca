"""`tagseg fit`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tagseg.cli.reading import Columns, Format, Separator, Splits
from tagseg.errors import TagsegError
from tagseg.io.paths import command_line

Classes = Annotated[Path | None, Option(metavar="FILE", help="Picks, orders and merges the classes.")]
Bands = Annotated[str | None, Option(metavar="R,G,B", help="Which bands of TIFFs to read, counted from 1.")]
White = Annotated[str | None, Option(metavar="CLASS|ignored", help="What white means in true masks, if unclear.")]
Device = Annotated[str, Option(metavar="auto|cpu|cuda|mps", help="Where the networks run.")]
Ray = Annotated[bool, Option("--ray", help="Encode and mask on a Ray cluster.")]
NAMED = 10


def command(
    tags: Annotated[Path, Argument(metavar="TAGS", help="A table of photos and tags, or a folder.")],
    out: Annotated[Path, Option("-o", "--out", metavar="RUN", help="The folder to write.")],
    method: Annotated[str, Option(metavar="fused|crf|stc")] = "fused",
    preset: Annotated[str, Option(metavar="fast|default|best|paper")] = "default",
    no_background: Annotated[bool, Option("--no-background", help="Every pixel belongs to a class.")] = False,
    classes: Classes = None,
    format: Format = None,
    columns: Columns = "",
    separator: Separator = None,
    splits: Splits = "",
    seed: Annotated[int, Option(metavar="N")] = 0,
    changes: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")] = None,
    masks: Annotated[Path | None, Option(metavar="PATH", help="True masks for some of the photos.")] = None,
    white: White = None,
    points: Annotated[Path | None, Option(metavar="FILE", help="Clicks: a table of file,x,y,tag.")] = None,
    simple: Annotated[Path | None, Option(metavar="TAGS", help="stc: photos of one object each.")] = None,
    saliency: Annotated[Path | None, Option(metavar="DIR", help="stc: your own saliency maps.")] = None,
    bands: Bands = None,
    device: Device = "auto",
    ray: Ray = False,
) -> None:
    """Learn from tagged photos: a mask for each, a model, and the tags to fix."""
    settings = {}
    for change in changes or ():
        key, equals, value = change.partition("=")
        if not equals:
            raise TagsegError(f"--set {change} has no value. Write it as KEY=VALUE.")
        settings[key.strip().replace("-", "_")] = value
    from tagseg.api import fit, leads
    from tagseg.io.tags.reading import Reading

    fit(
        tags,
        out,
        method=method,
        preset=preset,
        background=not no_background,
        classes=classes,
        reading=Reading(format=format, columns=columns, separator=separator, splits=splits),
        seed=seed,
        settings=settings,
        masks=masks,
        white=white,
        points=points,
        simple=simple,
        saliency=saliency,
        bands=bands,
        device=device,
        ray=ray,
    )
    if leads():
        print(_summary(out))


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}" + ("es" if thing.endswith("s") else "s") * (count != 1)


def some(items: list[str]) -> str:
    return ", ".join(items[:NAMED]) + f" and {len(items) - NAMED} more" * (len(items) > NAMED)


def _verdicts(classes: dict[str, dict[str, Any]]) -> list[str]:
    """A line for each verdict and what it rests on, with the worst classes first."""
    ious = {name: c["iou"] if c["basis"] == "measured" else c["quality"] or 0 for name, c in classes.items()}
    lines, worst_first = [], sorted(ious, key=ious.__getitem__)
    for verdict in ("sound", "check", "failed"):
        for basis, words in (("measured", "IoU on held-out true masks"), ("estimated", "estimated IoU")):
            names = [k for k in worst_first if (classes[k]["verdict"], classes[k]["basis"]) == (verdict, basis)]
            if names:
                lines.append(f"{verdict.title()}, by {words}: {some([f'{k} {ious[k]:.0%}' for k in names])}.")
    if any(about["verdict"] != "sound" for about in classes.values()):
        lines.append(
            "Look at the classes that are not sound. Where their masks are wrong, "
            "click on the errors in tagseg review, or fit again with a few true masks as --masks."
        )
    return lines


def _summary(out: Path) -> str:
    run = json.loads((out / "run.json").read_text(encoding="utf-8"))
    lines = [
        f"Learned {counted(len(run['classes']), 'class')} and masked {counted(run['photos'], 'photo')} "
        f"in {sum(run['seconds'].values()):.0f} s.",
        f"Tags: {run['tags_format']}.",
        *run["notes"],
    ]
    if run["blank_masks"]:
        lines.append(f"Found no class in {counted(run['blank_masks'], 'photo')}, left as all background.")
    if run["missed_photos"]:
        photos = counted(run["missed_photos"], "photo")
        lines.append(f"A tagged class was not found in {photos}: {out / 'missed.csv'} says which.")
    if run["skipped"]:
        lines.append(f"Skipped {counted(len(run['skipped']), 'photo')}: {out / 'run.json'} says why.")
    if left_out := list(run["left_out"]):
        lines.append(f"Tags left out: {some(left_out)}. {out / 'run.json'} says why.")
    return "\n".join(
        [
            *lines,
            *_verdicts(run["classes"]),
            f"  Open first   {out / 'report.html'}",
            f"  Correct      {command_line(['tagseg', 'review', str(out)])}",
            f"  Masks        {out / 'masks'}",
            f"  Tags to fix  {out / 'audit.csv'} ({run['flagged_tags']} flagged)",
            f"  New photos   {command_line(['tagseg', 'predict', str(out), 'PHOTOS', '-o', 'DIR'])}",
        ]
    )
