"""Asking SAM where the things that the evidence points at end."""

from collections import Counter

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from tagseg.backbones.sam import BOTTOM_RIGHT, INSIDE, OUTSIDE, TOP_LEFT, Sam
from tagseg.backbones.scene import Scene
from tagseg.ops.resize import resize
from tagseg.types import Array
from tagseg.weak.prompts import spots

BLOBS, PROMPTS = 4, 8
"""The most that SAM is asked about, of one class and in one photo."""
POINTS_INSIDE, POINTS_OUTSIDE = 8, 4
KEPT = 0.3
"""The share of the first guess that stays in an outline."""
TEMPERATURE = 0.05
"""Of the softmax over SAM's three answers."""


def outline_objects(sam: Sam, scene: Scene, guess: Tensor, objects: Tensor) -> Tensor:
    """Snap the `objects` (bools) among (labels, rows, columns) probabilities to SAM's outlines, at its resolution.

    What an object gives up goes to the other labels, the background and stuff, as they shared it before.
    """
    guess = resize(guess, (sam.side // 4,) * 2)
    if not objects.any():
        return guess
    things = guess[objects]
    asked = _fair_shares([_blobs(own.numpy() > 0.5) for own in things])
    found = torch.stack([_outline(sam, scene, *each) for each in zip(things, asked, strict=True)])
    covered = found.amax(0)
    claims, others = found**2 * (things + 0.05), guess[~objects] + 1e-12
    snapped = torch.empty_like(guess)
    snapped[objects] = covered * claims / (claims.sum(0) + 1e-9)
    snapped[~objects] = (1 - covered) * others / others.sum(0)
    return snapped


def _outline(sam: Sam, scene: Scene, guess: Tensor, blobs: list[Array]) -> Tensor:
    """Prompt with each blob's box and points, and favour the answers that SAM is sure of and that fit the blob."""
    if not blobs:
        return guess
    values = guess.numpy()
    # The blobs that SAM is not asked about keep their guess.
    result = guess * torch.from_numpy((values > 0.5) & ~np.any(blobs, 0))
    logits, confidence = sam.outlines(scene, [_prompt(blob, values) for blob in blobs])
    for blob, answers, sure in zip(map(torch.from_numpy, blobs), torch.from_numpy(logits), confidence, strict=True):
        fit = ((answers > 0) & blob).sum((1, 2)) / ((answers > 0) | blob).sum((1, 2))
        weights = (fit * torch.from_numpy(sure) / TEMPERATURE).softmax(0)
        result = result.maximum((weights[:, None, None] * answers.sigmoid()).sum(0).lerp(blob * guess, KEPT))
    return result


def _blobs(mask: Array) -> list[Array]:
    """The largest connected parts, less the specks."""
    parts, _ = ndimage.label(mask)
    areas = np.bincount(parts.ravel())[1:]
    return [parts == k + 1 for k in np.argsort(-areas, kind="stable")[:BLOBS] if areas[k] >= 0.03 * areas.max()]


def _fair_shares(blobs: list[list[Array]]) -> list[list[Array]]:
    """`PROMPTS` of the classes' blobs: first each one's largest, then each one's second, and so on."""
    ranked = sorted((rank, -blob.sum(), k) for k, own in enumerate(blobs) for rank, blob in enumerate(own))
    counts = Counter(k for *_, k in ranked[:PROMPTS])
    return [own[: counts[k]] for k, own in enumerate(blobs)]


def _prompt(blob: Array, values: Array) -> Array:
    rows, columns = ndimage.find_objects(blob.view(np.uint8))[0]
    reach = len(blob) // 18
    near = (
        slice(max(rows.start - reach, 0), rows.stop + reach),
        slice(max(columns.start - reach, 0), columns.stop + reach),
    )
    corner = near[1].start, near[0].start, 0
    points = [
        np.array([[columns.start, rows.start, TOP_LEFT], [columns.stop, rows.stop, BOTTOM_RIGHT]], float),
        spots(blob[near], values[near], POINTS_INSIDE, INSIDE) + corner,
        spots(values[near] < 0.3, 1 - values[near], POINTS_OUTSIDE, OUTSIDE) + corner,
    ]
    return np.concatenate(points) / (len(blob), len(blob), 1)
