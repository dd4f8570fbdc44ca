"""`tagseg predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tagseg.cli.fit import Classes, Device, Ray, counted


def command(
    run: Annotated[Path, Argument(metavar="RUN", help="What `fit` wrote.")],
    photos: Annotated[list[Path], Argument(metavar="PHOTOS...", help="Files or folders.")],
    out: Annotated[Path, Option("-o", "--out", metavar="DIR", help="The folder to write, or to add to.")],
    tags: Annotated[Path | None, Option("--tags", metavar="TAGS", help="The photos' tags, as evidence.")] = None,
    classes: Classes = None,
    stage: Annotated[str | None, Option(metavar="NAME", help="An earlier stage of the fit.")] = None,
    overlay: Annotated[bool, Option("--overlay", help="Also draw each mask over its photo.")] = False,
    replace: Annotated[bool, Option("--replace", help="Discard the masks that DIR holds.")] = False,
    device: Device = "auto",
    ray: Ray = False,
) -> None:
    """Mask new photos."""
    from tagseg.api import predict

    done = predict(
        run,
        photos,
        out,
        tags=tags,
        classes=classes,
        stage=stage,
        overlay=overlay,
        replace=replace,
        device=device,
        ray=ray,
    )
    print(f"Wrote {counted(done.masks, 'mask')} to {out}, with scores in {out / 'photos.csv'}.")
    if done.held > done.masks:
        print(f"With the earlier ones, it now holds {done.held}.")
    if done.blank:
        print(f"Found no class in {counted(done.blank, 'photo')}, left as all background.")
    if done.skipped:
        print(f"Skipped {counted(len(done.skipped), 'photo')}.")
    print(f"Look at them in {out / 'overlays'}." if overlay else "Add --overlay for pictures to look at.")
