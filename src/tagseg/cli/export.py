"""`tagseg export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    source: Annotated[Path, Argument(metavar="RUN|DIR", help="What `fit` or `predict` wrote.")],
    to: Annotated[str, Option("--to", metavar="FORMAT", help="voc, cvat, coco, ultralytics, label-studio or onnx.")],
    out: Annotated[
        Path, Option("-o", "--out", metavar="PATH", help="A folder or a .zip; a .json for coco and label-studio.")
    ],
    min_quality: Annotated[float, Option(metavar="Q", help="Leave out masks whose estimated IoU is lower.")] = 0,
    ignore_unsure: Annotated[
        bool, Option("--ignore-unsure", help="Mark borders, and classes that are poor in a photo, as ignored.")
    ] = False,
    no_photos: Annotated[bool, Option("--no-photos", help="Do not copy the photos.")] = False,
    val_share: Annotated[float, Option(metavar="SHARE", help="ultralytics: the photos that go to val.")] = 0.1,
    stage: Annotated[str | None, Option(metavar="NAME", help="onnx: an earlier stage of the fit.")] = None,
) -> None:
    """Write the masks, or the model, in another tool's format."""
    from tagseg.export import export

    done = export(
        source,
        out,
        to=to,
        min_quality=min_quality,
        ignore_unsure=ignore_unsure,
        photos=not no_photos,
        val_share=val_share,
        stage=stage,
    )
    print(f"Wrote {f'{done.masks} masks' if done.masks else 'the model'} to {out}.")
    if done.poor:
        print(f"{done.poor} masks with a quality below {min_quality} were left out.")
    if done.changed:
        print(f"{len(done.changed)} masks were left out, because their photos have changed since.")
    print(done.next_step)
