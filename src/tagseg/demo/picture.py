"""The demo's result as one picture."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from tagseg.demo.photos import LABELS
from tagseg.io.overlay import colours, mask_layer, with_legend
from tagseg.io.tables import table_rows
from tagseg.io.truth import open_masks

COLUMNS = 4
CELL = 280, 210
GAP, HEADING, CAPTION = 12, 42, 28
INK = "#1c2024"
SHOWN_TAGGED, SHOWN_NEW = (3, 0, 5, 4), (0, 1, 3, 6)


def draw_result(folder: Path, flagged: Sequence[Mapping[str, str]], miou: float) -> Image.Image:
    """Rows of tagged photos, their masks, new photos' masks and the `flagged` rows of the audit."""
    table = list(table_rows(folder / "tags.csv"))
    tags = {row["file"]: row["tags"].replace(";", ", ") or "nothing" for row in table}
    shown = [table[number]["file"] for number in SHOWN_TAGGED]
    learned, new = _overlays(folder / "run"), _overlays(folder / "predicted")
    rows = {
        "You give photos with tags, some of them wrong": [(_cell(folder / file), tags[file]) for file in shown],
        "tagseg finds their masks": [(learned[Path(file).stem], "") for file in shown],
        f"Its model masks new photos, with no tags: {miou:.0f} mIoU": [(new[f"{k:02}"], "") for k in SHOWN_NEW],
        "And it lists the tags to fix": [
            (learned[Path(row["file"]).stem], f"{row['issue']} tag: {row['tag']} ({float(row['score']):.0%} sure)")
            for row in flagged[:COLUMNS]
        ],
    }
    width, height = CELL
    canvas = Image.new("RGB", (GAP + COLUMNS * (width + GAP), len(rows) * (HEADING + height + CAPTION)), "white")
    pen, top = ImageDraw.Draw(canvas), 0
    for heading, cells in rows.items():
        if not cells:
            continue
        pen.text((GAP, top + HEADING - 10), heading, INK, ImageFont.load_default(21), anchor="ls")
        for column, (picture, caption) in enumerate(cells):
            left = GAP + column * (width + GAP)
            canvas.paste(picture, (left, top + HEADING))
            pen.text((left, top + HEADING + height + 21), caption, INK, ImageFont.load_default(17), anchor="ls")
        top += HEADING + height + CAPTION * any(caption for _, caption in cells)
    legend = list(zip(LABELS[1:], colours(len(LABELS) - 1), strict=True))
    return with_legend(canvas.crop((0, 0, canvas.width, top)), legend)


def _cell(path: Path) -> Image.Image:
    with Image.open(path) as photo:
        return photo.resize(CELL, Image.Resampling.LANCZOS)


def _overlays(folder: Path) -> dict[str, Image.Image]:
    """By the photo's stem."""
    pictures = {}
    for mask in open_masks(folder).masks:
        assert mask.source
        picture = pictures[mask.source.stem] = _cell(mask.source)
        layer = mask_layer(mask.read().astype("uint8"), colours(len(LABELS) - 1), CELL, background=True)
        picture.paste(layer, mask=layer)
    return pictures
