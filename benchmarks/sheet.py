"""A contact sheet: for each class, its worst and its typical masks beside the photo and the truth."""

import numpy as np
from measure import true_file
from PIL import Image, ImageDraw

from tagseg.io.overlay import colours, mask_layer, shrunk, with_legend

SIDE, CAPTION, GAP = 200, 18, 12
PLACES = {"worst": 0, "poor": 0.25, "typical": 0.5}
"""Where each photo stands among those that truly hold the class, in order of IoU."""


def draw_sheet(compared, path):
    """Four photos for each class. The last has most of it painted among those that lack it."""
    iou, (_, true, painted) = compared.photo_iou().filled(0), compared.counts
    palette, background = colours(compared.foreground.sum() + 1), not compared.foreground[0]
    classes = np.flatnonzero(compared.foreground & true.any(0))
    width, height = 3 * SIDE + GAP, SIDE + CAPTION
    sheet = Image.new("RGB", (2 * width, (2 * height + GAP) * len(classes)), "white")
    for line, k in enumerate(classes):
        holders = sorted(np.flatnonzero(true[:, k]), key=lambda row: iou[row, k])
        chosen = {word: holders[int(share * len(holders))] for word, share in PLACES.items()}
        if (false := painted[:, k] * (true[:, k] == 0)).any():
            chosen["false"] = false.argmax()
        for place, (word, row) in enumerate(chosen.items()):
            left, top = place % 2 * width, line * (2 * height + GAP) + place // 2 * height
            scores = f"IoU {iou[row, k]:.2f}, mask rated {compared.quality[row]:.2f}"
            caption = f"{compared.labels[k]}, {word}: {compared.photos[row].name}, {scores}"
            ImageDraw.Draw(sheet).text((left + 2, top + 2), caption, "black", font_size=13)
            for column, picture in enumerate(_pictures(compared, row, palette, background)):
                sheet.paste(picture, (left + column * SIDE, top + CAPTION))
    names = np.array(compared.labels)[compared.foreground].tolist()
    with_legend(sheet, [("photo, truth, prediction", None), *zip(names, palette, strict=False)]).save(path)


def _pictures(compared, row, palette, background):
    """The photo, its truth and its prediction. The palette's last colour is for what the truth does not name."""
    true = np.asarray(Image.open(true_file(compared.truth, compared.photos[row])))
    painted = compared.renumbered[np.asarray(Image.open(compared.masks[row]))]
    photo = shrunk(compared.photos[row], true.shape[::-1], SIDE - 2)
    yield photo
    for mask in (true, painted):
        # Value 0 is drawn clear, so ignored pixels take it and a set with no background moves up by one.
        values = np.where(mask == 255, 0, mask + (not background)).astype(np.uint8)
        layer = mask_layer(values, palette, photo.size, background=True)
        yield Image.alpha_composite(photo.convert("RGBA"), layer)
