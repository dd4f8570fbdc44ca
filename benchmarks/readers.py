"""CPU time of each reader of tags, and of `inspect`, on made-up sets of tiny photos.

python benchmarks/readers.py [--photos 1000 10000] [--classes 20] [--only NAME ...]
"""

import argparse
import io
import json
import random
import resource
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import pyarrow.parquet
from openpyxl import Workbook
from PIL import Image

from tagseg.inspection import inspect
from tagseg.io.tags import read_tags

Tags = dict[str, list[str]]
"""The tags of each photo, by its id."""
XMP = (
    '<x xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:dc="http://purl.org/dc/elements/1.1/">'
    "<dc:subject><r:Bag>{}</r:Bag></dc:subject></x>"
)


def jpeg(**options: bytes) -> bytes:
    Image.new("RGB", (8, 8)).save(buffer := io.BytesIO(), "JPEG", **options)
    return buffer.getvalue()


def each(template: str, values: Iterable[str]) -> str:
    return "".join(template.format(value) for value in values)


def wide(tags: Tags) -> str:
    names = sorted({tag for own in tags.values() for tag in own})
    rows = (",".join([f"{id}.jpg", *("01"[name in own] for name in names)]) for id, own in tags.items())
    return "\n".join([",".join(["filename", *names]), *rows])


def coco(tags: Tags) -> str:
    ids = {name: id for id, name in enumerate({tag for own in tags.values() for tag in own})}
    return json.dumps(
        {
            "images": [{"id": id, "file_name": f"{id}.jpg"} for id in tags],
            "categories": [{"id": id, "name": name} for name, id in ids.items()],
            "annotations": [{"image_id": id, "category_id": ids[tag]} for id, own in tags.items() for tag in own],
        }
    )


def label_studio(tags: Tags) -> str:
    return json.dumps(
        [
            {"data": {"image": f"/data/upload/1/{id}.jpg"}, "annotations": [{"result": [{"value": {"choices": own}}]}]}
            for id, own in tags.items()
        ]
    )


def cvat(tags: Tags) -> str:
    marks = {id: each('<tag label="{}"/>', own) for id, own in tags.items()}
    return "<annotations>" + "".join(f'<image name="{id}.jpg">{marks[id]}</image>' for id in tags) + "</annotations>"


def yolo(tags: Tags) -> dict[str, str]:
    ids = {name: str(id) for id, name in enumerate({tag for own in tags.values() for tag in own})}
    labels = {f"{id}.txt": each("{} .5 .5 .2 .2\n", map(ids.__getitem__, own)) for id, own in tags.items()}
    return labels | {"classes.txt": "\n".join(ids)}


def workbook(tags: Tags) -> bytes:
    book = Workbook()
    for row in [("file", "tags"), *((f"{id}.jpg", ";".join(own)) for id, own in tags.items())]:
        book.active.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def parquet(tags: Tags) -> bytes:
    table = pyarrow.table({"file": [f"{id}.jpg" for id in tags], "tags": list(tags.values())})
    pyarrow.parquet.write_table(table, buffer := io.BytesIO())
    return buffer.getvalue()


# What each format adds to a folder of photos: the content of each file, by name.
FORMATS: dict[str, Callable[[Tags], Mapping[str, str | bytes]]] = {
    "list": lambda tags: {"t.csv": "file,tags\n" + "".join(f"{id}.jpg,{';'.join(own)}\n" for id, own in tags.items())},
    "rows": lambda tags: {"t.csv": "id,label\n" + "".join(each(id + ",{}\n", own) for id, own in tags.items())},
    "columns": lambda tags: {"t.csv": wide(tags)},
    "workbook": lambda tags: {"t.xlsx": workbook(tags)},
    "parquet": lambda tags: {"t.parquet": parquet(tags)},
    "roboflow": lambda tags: {"_classes.csv": wide(tags)},
    "imagefolder": lambda tags: {
        "metadata.jsonl": "\n".join(json.dumps({"file_name": f"{id}.jpg", "what": own}) for id, own in tags.items())
    },
    "voc": lambda tags: {
        f"{id}.xml": f"<annotation>{each('<object><name>{}</name></object>', own)}</annotation>"
        for id, own in tags.items()
    },
    "coco": lambda tags: {"t.json": coco(tags)},
    "flickr": lambda tags: {
        f"photo_{id}.json": json.dumps({"tags": [{"tag": tag} for tag in own]}) for id, own in tags.items()
    },
    "label-studio": lambda tags: {"t.json": label_studio(tags)},
    "cvat": lambda tags: {"t.xml": cvat(tags)},
    "yolo": yolo,
    "keywords": lambda tags: {f"{id}.xmp": XMP.format(each("<r:li>{}</r:li>", own)) for id, own in tags.items()},
}
NAMES = [*FORMATS, "folders", "inspect"]


def measure(name: str, tags: Tags, root: Path) -> float:
    """Seconds to read the format, whose files are written beside the photos in `root` and then removed."""
    if name == "folders":
        root, photo = root.with_name("classes"), jpeg()
        for id, own in tags.items():
            (root / own[0]).mkdir(parents=True, exist_ok=True)
            (root / own[0] / f"{id}.jpg").write_bytes(photo + id.encode())  # All one size: the worst case.
    files = {} if name == "folders" else FORMATS["list" if name == "inspect" else name](tags)
    for file, content in files.items():
        (root / file).write_bytes(content.encode() if isinstance(content, str) else content)
    start = time.process_time()
    found = sum(inspect(root).classes.values()) if name == "inspect" else int(read_tags(root).tags.sum())
    seconds = time.process_time() - start
    if found != (expected := len(tags) if name == "folders" else sum(map(len, tags.values()))):
        raise SystemExit(f"{name}: read {found} tags of {expected}.")
    for file in files:
        (root / file).unlink()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, nargs="+", default=[1000, 10000])
    parser.add_argument("--classes", type=int, default=20)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    args = parser.parse_args()
    rng, names, photo = random.Random(0), [f"thing{i}" for i in range(args.classes)], jpeg()
    seconds: dict[str, list[float]] = {name: [] for name in args.only}
    for count in args.photos:
        tags = {str(10**9 + i): rng.sample(names, rng.randint(1, 3)) for i in range(count)}
        with tempfile.TemporaryDirectory() as scratch:
            (root := Path(scratch) / "photos").mkdir()
            for i, id in enumerate(tags):
                if i % 1000:  # Links, so that a million photos take no room.
                    (root / f"{id}.jpg").hardlink_to(root / f"{10**9 + i - i % 1000}.jpg")
                else:
                    (root / f"{id}.jpg").write_bytes(photo)
            for name, row in seconds.items():
                row.append(measure(name, tags, root))
    print(f"{'photos':<14}" + "".join(f"{count:>10}" for count in args.photos))
    for name, row in seconds.items():
        print(f"{name:<14}" + "".join(f"{value:>10.3f}" for value in row))
    print(f"Peak memory, with the made-up tags: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB")


if __name__ == "__main__":
    main()
