"""Label Studio: tasks with brush predictions, and the labelling interface that shows them."""

import json
import os
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from urllib.parse import quote_from_bytes
from xml.sax.saxutils import quoteattr

from tagseg.export.items import Items
from tagseg.io.overlay import colours
from tagseg.io.rle import label_runs
from tagseg.io.sealed import BLANK_SEAL
from tagseg.types import Array

PHOTOS = "images"
COUNT_BITS = (3, 4, 8, 16)
"""The widths in which a run's length can be written."""
LARGEST_FILE = 250_000_000
"""In bytes. Label Studio refuses an upload above 250 MiB, its wrapping included."""


def write_label_studio(folder: Path, items: Items) -> list[str]:
    """Gives the names of the task files: `tasks.json`, and `tasks-2.json` and so on if one cannot hold them all."""
    files: list[str] = []
    for part, tasks in groupby(_in_parts(_tasks(folder, items)), key=lambda pair: pair[0]):
        files.append(f"tasks-{part}.json" if files else "tasks.json")
        with (folder / files[-1]).open("w", encoding="ascii", newline="\n") as file:
            file.writelines(("," if index else "[") + f"\n{task}" for index, (_, task) in enumerate(tasks))
            file.write("\n]\n")
    (folder / "config.xml").write_text(interface(items), encoding="utf-8")
    return files


def _in_parts(tasks: Iterator[str]) -> Iterator[tuple[int, str]]:
    """Each task with the number of its file, from 1."""
    part, used = 1, 0
    for task in tasks:
        size = len(",\n") + len(task)
        if used and used + size + len("\n]\n") > LARGEST_FILE:
            part, used = part + 1, 0
        used += size
        yield part, task


def _tasks(folder: Path, items: Items) -> Iterator[str]:
    """Copy each photo, and give its task as JSON."""
    root = items.photo_root()
    top = root.name if root and not items.copy_photos else PHOTOS
    names = [*items.labels, items.ignored_label]
    for number, item in enumerate(items, 1):
        height, width = item.mask.shape
        photo = os.fsencode(f"{top}/{items.photo(item, folder / PHOTOS)}")
        results = [
            {
                "id": f"m{number}-{label + 1}",
                "type": "brushlabels",
                "from_name": "tag",
                "to_name": "image",
                "original_width": width,
                "original_height": height,
                "image_rotation": 0,
                "value": {"format": "rle", "rle": brush_rle(lengths), "brushlabels": [names[label]]},
            }
            for label, lengths in label_runs(item.mask.ravel())
            if not 0 <= label < items.first_class
        ]
        score = {} if item.origin.quality is None else {"score": item.origin.quality}
        task = {
            "data": {"image": f"/data/local-files/?d={quote_from_bytes(photo)}"},
            "predictions": [{"model_version": "tagseg", **score, "result": results}],
            **({"meta": {"checksum": BLANK_SEAL}} if number == len(items.masks) else {}),
        }
        yield json.dumps(task, separators=(",", ":"))


def interface(items: Items) -> str:
    """The labelling configuration, in the overlays' colours."""
    names: Sequence[str] = [*items.labels[items.first_class :], *[items.ignored_label] * items.any_ignored]
    labels = "".join(
        f'    <Label value={quoteattr(name)} background="#{rgb.tobytes().hex()}"/>\n'
        for name, rgb in zip(names, colours(len(names)), strict=True)
    )
    return (
        '<View>\n  <Image name="image" value="$image" zoom="true"/>\n'
        f'  <BrushLabels name="tag" toName="image">\n{labels}  </BrushLabels>\n</View>\n'
    )


def brush_rle(lengths: Array) -> list[int]:
    """The bytes of a brush region, from its gaps and runs along the rows. A pixel is four values, all 0 or all 255.

    A header gives the number of values, their bits and `COUNT_BITS`. Each run is then a 1, which of those widths its
    length takes, that length less one, and its value.
    """
    bits = [f"{4 * int(lengths.sum()):032b}{8 - 1:05b}", *(f"{width - 1:04b}" for width in COUNT_BITS)]
    for index, pixels in enumerate(lengths.tolist()):
        value = "11111111" if index % 2 else "00000000"
        longest, rest = divmod(4 * pixels, 2**16)
        bits.append(f"111{2**16 - 1:016b}{value}" * longest)
        if rest:
            bits.append(f"110{rest - 1:08b}{value}" if rest <= 2**8 else f"111{rest - 1:016b}{value}")
    text = "".join(bits)
    size = -(-len(text) // 8)
    return list(int(text.ljust(8 * size, "0"), 2).to_bytes(size))
