"""Spreading a click over the error that it points at.

SAM's most confident answer to one point is often the whole leaf or the whole plate. So several regions vote: SAM's
answers, and floods of the clicked colour. People click in the middle of an error, so a region counts as far as the
click lies deep in it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image
from scipy import ndimage

from tagseg.backbones.sam import BOTTOM_RIGHT, INSIDE, OUTSIDE, TOP_LEFT, Sam
from tagseg.backbones.scene import Scene
from tagseg.types import Array, Point, enlarged
from tagseg.weak.prompts import depth, spots

CELLS = 256 * 256
"""The regions are compared at about this many pixels."""
FLOODS = 0.25, 0.5, 1.0
"""How far their colours may lie from the click's, in standard deviations of the photo's."""
CONFIDENCE, GREED = 0.7, 1.3
"""What SAM's confidence adds to the log of a region's vote, and what taking all of the mask's clicked part costs."""
LARGE = 1 / 3


def corrected(scene: Scene, mask: Array, points: Sequence[Point], *, background: bool) -> Array:
    """A copy of a (height, width) mask that covers the photo, at any size, with each point's label spread round it.

    A click that the mask already has right changes nothing. A box of the background is cleared whole.
    """
    mask = mask.copy()
    pinned: dict[tuple[int, int], Point] = {}
    for point in (_scaled(point, scene.size, mask.shape) for point in points):
        if point.width:
            _fill_box(scene, mask, point, outlined=point.label >= background)
            continue
        if mask[point.y, point.x] != point.label:
            others = [other for other in pinned.values() if other.label != point.label]
            mask[_spread(scene, mask, point, others)] = point.label
        pinned[point.y, point.x] = point
    for place, point in pinned.items():
        mask[place] = point.label
    return mask


def _scaled(point: Point, size: Sequence[int], shape: Sequence[int]) -> Point:
    """From a picture of this width and height to one of this shape."""
    across, down = shape[1] / size[0], shape[0] / size[1]
    width, height = (int(np.ceil(side)) for side in (point.width * across, point.height * down))
    return replace(point, x=int((point.x + 0.5) * across), y=int((point.y + 0.5) * down), width=width, height=height)


def _fill_box(scene: Scene, mask: Array, box: Point, *, outlined: bool) -> None:
    left, top = box.x - box.width // 2, box.y - box.height // 2
    inside = np.s_[max(top, 0) : top + box.height, max(left, 0) : left + box.width]
    thing: Array = np.array(True)
    if outlined:
        corners = np.array([(left, top, TOP_LEFT), (left + box.width, top + box.height, BOTTOM_RIGHT)])
        (answers,), (confidence,) = Sam().outlines(scene, [corners / (*mask.shape[::-1], 1)])
        thing = enlarged(answers[confidence.argmax()], mask.shape)[inside] > 0
    np.copyto(mask[inside], box.label, casting="unsafe", where=thing if thing.any() else True)


def _spread(scene: Scene, mask: Array, click: Point, others: Sequence[Point]) -> Array:
    """(height, width) bools, within the label that the click overrules. The regions that hold `others` do not vote."""
    shape = np.minimum(scene.grid(CELLS), mask.shape).tolist()
    rows, columns = (((np.arange(n) + 0.5) * side / n).astype(int) for n, side in zip(shape, mask.shape, strict=True))
    small, overruled = mask[np.ix_(rows, columns)], mask[click.y, click.x]
    point, *others = (_scaled(each, mask.shape[::-1], shape) for each in (click, *others))
    small[place := (point.y, point.x)] = overruled
    whole = _part(small == overruled, place)
    votes, total = np.zeros(shape, np.float32), 1e-9
    for found, confidence in _regions(scene, small, point, whole):
        region = _part(found & whole, place)
        if region.any() and not any(region[other.y, other.x] for other in others):
            # A region that takes all of the part is a thing of its own only if it is small beside the photo.
            deep, greed = depth(region), min(region.sum() / whole.sum(), found.mean() / LARGE)
            weight = deep[place] / deep.max() * np.exp(CONFIDENCE * confidence - GREED * greed)
            votes, total = votes + weight * region, total + weight
    shares = (255 * votes / total).astype(np.uint8)
    shares[max(point.y - 1, 0) : point.y + 2, max(point.x - 1, 0) : point.x + 2] = 255
    won = np.asarray(Image.fromarray(shares).resize(mask.shape[::-1], Image.Resampling.BILINEAR)) > 127
    return won & (mask == overruled)


def _regions(scene: Scene, mask: Array, click: Point, whole: Array) -> Iterator[tuple[Array, float]]:
    """Guesses at what was meant, each with SAM's confidence if it is SAM's. `whole` is the mask's clicked part.

    SAM is asked for what lies at the click, for the rest of that part, and for the label's nearest part with the click.
    """
    place, evenly = (click.y, click.x), np.ones(mask.shape)
    inside, outside = (np.array([(click.x + 0.5, click.y + 0.5, kind)]) for kind in (INSIDE, OUTSIDE))
    rest = whole & (np.hypot(*(np.indices(mask.shape).T - place).T) > 2 * depth(whole)[place])
    prompts = [inside, np.concatenate([spots(rest if rest.any() else whole, evenly, 3, INSIDE), outside])]
    if (own := np.argwhere(mask == click.label)).size:
        nearest = _part(mask == click.label, tuple(own[np.square(own - place).sum(1).argmin()]))
        prompts.append(np.concatenate([spots(nearest, evenly, 3, INSIDE), inside]))
    logits, confidence = Sam().outlines(scene, [prompt / (*mask.shape[::-1], 1) for prompt in prompts])
    logits[1] *= -1
    for answer, sure in zip(logits.reshape(-1, *logits.shape[2:]), confidence.ravel(), strict=True):
        yield enlarged(answer, mask.shape) > 0, sure
    colours = ndimage.gaussian_filter(scene.pixels(*mask.shape[::-1]).astype(np.float32), (1, 1, 0))
    colours = 2 * colours - colours.mean(2, keepdims=True)
    distances = np.linalg.norm(colours - colours[click.y, click.x], axis=2) / np.sqrt(colours.var((0, 1)).sum() + 1)
    for reach in (*FLOODS, np.inf):
        yield distances < reach, 0.0


def _part(region: Array, place: tuple[int, ...]) -> Array:
    """The connected part of the region that holds this place, if it is in the region."""
    parts, _ = ndimage.label(region)
    return region & (parts == parts[place])
