"""From label probabilities to a `Prediction`: the tag constraint, the mask, and what is said about it."""

from collections.abc import Mapping, Sequence
from math import prod

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from scipy import ndimage
from torch import Tensor

from tagseg.backbones.scene import Scene
from tagseg.io.overlay import overlay_png
from tagseg.types import DENIED, Array, Box, Prediction
from tagseg.weak.label_noise import settle

DECIDED_AREA = 1 << 20
"""Labels are decided on at most this many pixels (or the probabilities' own number), then enlarged."""
LEAST_SCORE = 0.02
"""Classes that are less likely get no box and no row in the audit."""
HELD = 0.5
"""From this score, once its tags are weighed, a photo holds a class."""


def constrain(logits: Tensor, presence: Tensor) -> Tensor:
    """The tag constraint: (..., labels) logits, lowered by how unlikely each class is to be in the photo.

    `presence` is (classes,) from 0 to 1; a background, if `logits` has one, is always allowed. With presence 0 or 1
    this is STC's Eq. 5 and 6. A photo with no background and no class allowed keeps its logits' order.
    """
    return logits + F.pad(presence.float().clamp(1e-20, 1.0).log(), (logits.shape[-1] - presence.shape[-1], 0))


def expected_iou(probabilities: Tensor) -> Tensor:
    """(labels,) the IoU that each label's mask would have if (labels, height, width) probabilities were calibrated."""
    best, winner = (x.flatten() for x in probabilities.max(0))
    hits = torch.bincount(winner, best, len(probabilities))
    area = torch.bincount(winner, minlength=len(probabilities))
    return hits / (area + probabilities.sum((1, 2)) - hits).clamp(min=1e-6)


def evidence_box(evidence: Array, size: tuple[int, int]) -> Box:
    """The box, in a photo of this size, round the blob that holds the peak of a (rows, columns) map."""
    blobs, _ = ndimage.label(evidence >= evidence.max() / 2, np.ones((3, 3)))
    rows, columns = ndimage.find_objects(blobs)[blobs.flat[evidence.argmax()] - 1]
    (width, height), (h, w) = size, evidence.shape
    right, bottom = -(-columns.stop * width // w), -(-rows.stop * height // h)
    return columns.start * width // w, rows.start * height // h, right, bottom


def held_quality(scores: Mapping[str, float], class_quality: Mapping[str, float]) -> dict[str, float]:
    """The estimated IoU of each class that a photo holds. It is 0 if the mask lacks the class."""
    return {name: class_quality.get(name, 0.0) for name, score in scores.items() if score >= HELD}


def mask_quality(scores: Mapping[str, float], class_quality: Mapping[str, float], tags: Array | None) -> float:
    """The mean estimated IoU of the classes in a mask and, if the photo's tags are known, of those that it holds.

    An empty mask is rated by how likely the photo is to hold nothing, squared, since what new photos hold is often
    unlike all that was learned. It is 0 on a photo with a tag, even a doubted one.
    """
    each = class_quality if tags is None else {**held_quality(scores, class_quality), **class_quality}
    if each:
        return float(np.mean(list(each.values())))
    return 0.0 if tags is not None and (tags > 0).any() else prod(1 - score for score in scores.values()) ** 2


def to_prediction(
    scene: Scene,
    probabilities: Tensor,
    live: Sequence[int],
    *,
    labels: tuple[str, ...],
    scores: Array,
    evidence: Array | None = None,
    iou: Tensor | None = None,
) -> Prediction:
    """Decide the mask. Whatever a method says, the tags that the user has decided stand, and a pixel with no data is
    background or, without one, ignored.

    `probabilities` is (len(live), height, width) at any size, for the labels whose indices are `live`. `scores` is
    (classes,) presence. `evidence` is (classes, rows, columns), not negative, and places the boxes; without it, they go
    round the live classes. `iou` is (len(live),) and replaces the estimate of `expected_iou`.
    """
    first = len(labels) - len(scores)
    iou = expected_iou(probabilities) if iou is None else iou
    if scene.tags is not None:
        scores = settle(torch.tensor(scores), torch.tensor(scene.tags)).numpy()
        allowed = np.append(np.ones(first, bool), scene.tags != DENIED)
        if kept := [place for place, label in enumerate(live) if allowed[label]]:
            probabilities, live, iou = probabilities[kept], [live[place] for place in kept], iou[kept]
        elif allowed.any():  # With no background and every class denied, no mask is right.
            live = [int(np.where(allowed, np.append(np.ones(first), scores), -1).argmax())]
            probabilities, iou = torch.ones(1, 1, 1), torch.zeros(1)

    width, height = scene.size
    shrink = min(1.0, (max(DECIDED_AREA, probabilities[0].numel()) / (width * height)) ** 0.5)
    shape = max(round(height * shrink), 1), max(round(width * shrink), 1)
    winner = _winner(probabilities, shape)
    holes = scene.no_data(*shape[::-1])
    shares = np.bincount(winner.ravel() if holes is None else winner[~holes], minlength=len(live)) / winner.size
    mask = np.asarray(live, np.uint8 if len(labels) <= 255 else np.uint16)[winner]
    if shape != (height, width):
        mask = np.array(Image.fromarray(mask).resize((width, height), Image.Resampling.NEAREST))
    if holes is not None:
        mask[scene.no_data(width, height)] = 0 if first else 256**mask.itemsize - 1
        nothing = np.asarray(live) < first
        shares += nothing * holes.mean()
        probabilities = torch.from_numpy(_filled(scene, probabilities.detach().float().cpu().numpy(), nothing))
        evidence = None if evidence is None else _filled(scene, evidence, np.zeros(len(evidence)))

    classes, estimates = labels[first:], iou.tolist()
    found = {labels[k]: q for k, q, share in zip(live, estimates, shares, strict=True) if share and k >= first}
    presence = dict(zip(classes, scores.tolist(), strict=True))
    if evidence is None:
        maps = {k - first: p.cpu().numpy() for k, p in zip(live, probabilities, strict=True) if k >= first}
    else:
        maps = {int(k): evidence[k] for k in np.flatnonzero(scores >= LEAST_SCORE)}
    return Prediction(
        mask=mask,
        labels=labels,
        scores=presence,
        quality=mask_quality(presence, found, scene.tags),
        class_quality=found,
        areas={labels[k]: float(share) for k, share in zip(live, shares, strict=True) if share},
        boxes={classes[k]: evidence_box(m, scene.size) for k, m in maps.items() if scores[k] >= LEAST_SCORE},
        maps={labels[k]: p for k, p in zip(live, probabilities.detach().float().cpu().numpy(), strict=True)},
        evidence={classes[k]: m for k, m in maps.items()},
        source=scene.source,
        to_png=overlay_png,
    )


def _filled(scene: Scene, maps: Array, values: Array) -> Array:
    """(maps, rows, columns), each with its value where the photo has no data."""
    holes = scene.no_data(maps.shape[2], maps.shape[1])
    return maps if holes is None else np.where(holes, values.astype(maps.dtype)[:, None, None], maps)


def _winner(probabilities: Tensor, shape: tuple[int, int]) -> Array:
    """(height, width) argmax of the enlarged maps, one map at a time: torch's argmax over few channels is slow."""
    winner = np.zeros(shape, np.uint8 if len(probabilities) <= 255 else np.uint16)
    if len(probabilities) > 1:
        maps = (F.interpolate(p[None, None], shape, mode="bilinear")[0, 0].cpu().numpy() for p in probabilities.float())
        best = next(maps)
        for index, values in enumerate(maps, 1):
            np.putmask(winner, values > best, index)
            np.maximum(best, values, out=best)
    return winner
