"""Masks and models out, in other tools' formats."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tagseg.errors import TagsegError
from tagseg.export import coco, label_studio, ultralytics, voc
from tagseg.export.items import Items
from tagseg.export.stale import current_masks
from tagseg.export.target import export_folder, write_zip
from tagseg.io.paths import command_line
from tagseg.io.sealed import BLANK_SEAL, sealed_file
from tagseg.io.truth import open_masks
from tagseg.io.truth.masks import Mask, MaskSet, some
from tagseg.types import PathLike

log = logging.getLogger("tagseg")
FORMATS = ("voc", "cvat", "coco", "ultralytics", "label-studio", "onnx")
KEEP_MASKS = 'Turn off "Convert masks to polygons", which loses thin parts.'


@dataclass(frozen=True)
class Exported:
    """What `export` wrote."""

    next_step: str
    """How to open it in the tool."""
    masks: int = 0
    poor: int = 0
    """Masks that `min_quality` left out."""
    no_photo: Mapping[str, str] = field(default_factory=dict)
    """Masks whose photo could not be copied, each with the reason."""
    changed: Sequence[Path] = ()
    """Photos that have changed since they were masked. Their masks are left out."""


def export(
    source: PathLike,
    out: PathLike,
    *,
    to: str,
    min_quality: float = 0,
    ignore_unsure: bool = False,
    photos: bool = True,
    val_share: float = 0.1,
    stage: str | None = None,
) -> Exported:
    """Write the masks of a run or of a folder that `predict` wrote, or with `to="onnx"` a run's model.

    `out` is a folder, a `.zip` of that folder, or for COCO and Label Studio a `.json` file without the photos. The
    other arguments are those of `tagseg export`.
    """
    source, out, to = Path(source), Path(out), to.lower().replace("_", "-")
    if to not in FORMATS:
        raise TagsegError(f"There is no format {to!r}. Choose from {', '.join(FORMATS)}.")
    if source.resolve().is_relative_to(out.resolve()):
        raise TagsegError(f"Writing {out} would replace {source}. Name a new folder or file with -o.")
    if to == "onnx":
        if min_quality or ignore_unsure:
            raise TagsegError("--min-quality and --ignore-unsure choose among masks, and onnx is a model. Drop them.")
        return _export_model(source, out, stage)
    alone = out.suffix.lower() == ".json"
    for wrong, message in (
        (stage, "--stage belongs to --to onnx. For a stage's masks, export what `tagseg predict --stage` writes."),
        (not 0 <= min_quality <= 1, f"--min-quality is {min_quality}. Choose from 0 to 1, such as 0.7."),
        (not 0 < val_share < 1, f"--val-share is {val_share}. Choose between 0 and 1, such as 0.1."),
        (alone and to not in ("coco", "label-studio"), f"{to} is not one JSON file. Name a folder or a .zip with -o."),
        (to == "ultralytics" and not photos, "Ultralytics needs the photos beside the masks. Drop --no-photos."),
    ):
        if wrong:
            raise TagsegError(message)

    found = open_masks(source)
    good = _choose(source, found, min_quality)
    masks, changed = current_masks(source, good)
    items = Items(found.labels, masks, ignore_unsure, photos and not alone)
    with export_folder(out, (mask.source for mask in found.masks if mask.source)) as folder:
        next_step = _write(to, folder, items, out, val_share)
    if items.no_photo:
        fate = "their masks are left out" if to == "ultralytics" else "their masks go without them"
        log.warning(
            "%d photos cannot be copied, so %s: %s", len(items.no_photo), fate, some([*items.no_photo.values()], 3)
        )
    return Exported(next_step, items.written, len(found.masks) - len(good), items.no_photo, changed)


def _choose(source: Path, found: MaskSet, min_quality: float) -> list[Mask]:
    if found.from_tool:
        raise TagsegError(f"{source} is in a tool's format already. Name a run, or a folder that `predict` wrote.")
    if min_quality and all(mask.quality is None for mask in found.masks):
        raise TagsegError(f"{source} has no photos.csv to give the masks' quality. Drop --min-quality.")
    masks = [mask for mask in found.masks if mask.quality is None or mask.quality >= min_quality]
    if not masks:
        best = max(mask.quality or 0 for mask in found.masks)
        raise TagsegError(f"No mask has a quality of {min_quality}: the best has {best}. Lower --min-quality.")
    return masks


def _write(to: str, folder: Path, items: Items, out: Path, val_share: float) -> str:
    """Fill the folder, and say what to do with it."""
    zipped = out.suffix.lower() == ".zip"
    unpacked = (out.with_suffix("") if zipped else out).absolute()
    unpack = f"Unpack it into {unpacked}. " * zipped
    photos = items.photo_root() or Path("the folder of the photos")
    if to == "voc":
        voc.write_voc(folder, items)
        return "labelmap.txt names the masks' values and colours."
    if to == "cvat":
        voc.write_cvat(folder, items)
        if zipped and items.copy_photos:
            return f'In a CVAT project, choose Import dataset, "Segmentation mask 1.1" and {out}. {KEEP_MASKS}'
        if not zipped:
            masks = (file for file in folder.rglob("*") if not file.is_relative_to(folder / voc.PHOTOS))
            write_zip(folder / "annotations.zip", folder, masks)
        return (
            f"Make a CVAT task of a zip of what is in {out / voc.PHOTOS if items.copy_photos else photos}, with "
            'labels.json as its labels. Then choose Upload annotations, "Segmentation mask 1.1" and '
            f"{out if zipped else out / 'annotations.zip'}. {KEEP_MASKS}"
        )
    if to == "coco":
        coco.write_coco(folder, items)
        return f"{unpack}Each file_name starts from {unpacked / coco.PHOTOS if items.copy_photos else photos}."
    if to == "ultralytics":
        ultralytics.write_ultralytics(folder, items, val_share=val_share)
        train = command_line(["yolo", "semantic", "train", f"data={unpacked / 'data.yaml'}"])
        return f"{unpack}Train with: {train}"
    files = label_studio.write_label_studio(folder, items)
    photos = unpacked / label_studio.PHOTOS if items.copy_photos else photos
    alone = out.suffix.lower() == ".json"
    if alone and len(files) > 1:
        raise TagsegError(
            f"These tasks are too large for Label Studio to take as one file. Name a folder with -o in place of {out}, "
            f"and add --no-photos: they are then split into {len(files)} files."
        )
    tasks = f"{files[0]} to {files[-1]}, one at a time" if len(files) > 1 else files[0]
    return (
        f"{unpack}Start Label Studio with LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true and "
        f"LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={command_line([str(photos.parent)])}. In a new project, "
        f"add {photos} as local storage without syncing it, and import {out if alone else tasks}. "
        "The labelling interface is" + (f":\n{label_studio.interface(items)}" if alone else " config.xml.")
    )


def _export_model(source: Path, out: Path, stage: str | None) -> Exported:
    from onnx import ModelProto

    from tagseg.export.onnx import USE, write_onnx
    from tagseg.model import load

    model, seal = load(source), ModelProto()
    seal.metadata_props.add(key="checksum", value=BLANK_SEAL)
    with sealed_file(out) as draft:
        write_onnx(model, draft, stage=stage)
        with draft.open("ab") as file:
            file.write(seal.SerializeToString())  # Protocol buffers that follow one another merge.
    return Exported(USE)
