"""Asking SAM where the things that the evidence points at end."""

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from tagseg.backbones.sam import BOTTOM_RIGHT, INSIDE, OUTSIDE, TOP_LEFT, Sam
from tagseg.backbones.scene import Scene
from tagseg.methods.fused.seeds import SMALL_CORE
from tagseg.ops.resize import resize
from tagseg.types import Array

BLOBS = 4
POINTS_INSIDE, POINTS_OUTSIDE = 8, 4
KEPT = 0.3
"""The share of the first guess that stays in an outline."""
CHOOSINESS = 20.0


def outline_objects(sam: Sam, scene: Scene, guess: Tensor, objects: Tensor) -> Tensor:
    """Snap the `objects` (bools) among (labels, rows, columns) probabilities to SAM's outlines, at its resolution.

    What an object gives up goes to the other labels, the background and stuff, as they shared it before.
    """
    guess = resize(guess, (sam.side // 4,) * 2)
    if not objects.any():
        return guess
    found = torch.stack([_outline(sam, scene, own) for own in guess[objects]])
    covered = found.amax(0)
    claims, others = found**2 * (guess[objects] + 0.05), guess[~objects] + 1e-12
    snapped = torch.empty_like(guess)
    snapped[objects] = covered * claims / (claims.sum(0) + 1e-9)
    snapped[~objects] = (1 - covered) * others / others.sum(0)
    return snapped


def _outline(sam: Sam, scene: Scene, guess: Tensor) -> Tensor:
    """Prompt with each blob's box and points, and favour the answers that SAM is sure of and that fit the blob."""
    result, values = torch.zeros_like(guess), guess.numpy()
    blobs = _blobs(values > 0.5)
    if not blobs:
        return guess
    logits, confidence = sam.outlines(scene, [_prompt(blob, values) for blob in blobs])
    for blob, answers, sure in zip(map(torch.from_numpy, blobs), torch.from_numpy(logits), confidence, strict=True):
        fit = ((answers > 0) & blob).sum((1, 2)) / ((answers > 0) | blob).sum((1, 2))
        weights = (CHOOSINESS * fit * torch.from_numpy(sure)).softmax(0)
        result = result.maximum((weights[:, None, None] * answers.sigmoid()).sum(0).lerp(blob * guess, KEPT))
    return result


def _blobs(mask: Array) -> list[Array]:
    """The largest connected parts, less the specks."""
    parts, _ = ndimage.label(mask)
    areas = np.bincount(parts.ravel())[1:]
    return [parts == k + 1 for k in np.argsort(-areas, kind="stable")[:BLOBS] if areas[k] >= 0.03 * areas.max()]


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
        _spots(blob[near], values[near], POINTS_INSIDE, INSIDE) + corner,
        _spots(values[near] < 0.3, 1 - values[near], POINTS_OUTSIDE, OUTSIDE) + corner,
    ]
    return np.concatenate(points) / (len(blob), len(blob), 1)


def _spots(region: Array, sureness: Array, count: int, kind: int) -> Array:
    """(count, 3) points deep in the region, where it is sure, and far from each other; none if it is empty."""
    depth = ndimage.distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]
    worth, apart = np.sqrt(depth) * sureness**3, depth
    points: list[tuple[float, float, int]] = []
    rows, columns = np.ogrid[: region.shape[0], : region.shape[1]]
    while len(points) < count and (worth * apart).any():
        row, column = np.unravel_index((worth * apart).argmax(), region.shape)
        distance = np.sqrt((rows - row) ** 2 + (columns - column) ** 2)
        apart = np.minimum(apart, distance) if points else distance
        points.append((float(column) + 0.5, float(row) + 0.5, kind))
    return np.array(points, float).reshape(-1, 3)


def outline_small(sam: Sam, scene: Scene, evidence: Tensor, zoom: int) -> Tensor:
    """Logits, at `zoom` times SAM's resolution, for the small things at the peaks of (rows, columns) evidence.

    The evidence says where such a thing is but not how far it goes, so SAM gets one point, in a window round it.
    """
    side = sam.side // 4
    values = resize(evidence[None], (side * zoom,) * 2)[0].numpy()
    values = values / max(values.max(), 1e-6)
    halos, _ = ndimage.label(values > 0.4)
    result = torch.full(values.shape, -10.0)
    for blob in _blobs(values > SMALL_CORE):
        peak = np.array(np.unravel_index((values * blob).argmax(), values.shape))
        window = np.clip(np.rint(2 * peak / side - 1), 0, 2 * zoom - 2).astype(int)
        (top, left), (row, column) = window * side // 2, (peak - window * side // 2 + 0.5) / side
        near = replace(sam, zoom=zoom, window=tuple(window.tolist()))
        logits, confidence = near.outlines(scene, [np.array([[column, row, INSIDE]])])
        areas = (logits[0] > 0).sum((1, 2))
        plausible = (areas > 0) & (areas <= 1.5 * (halos == halos[tuple(peak)]).sum())
        if plausible.any():
            view = result[top : top + side, left : left + side]
            view.copy_(view.maximum(torch.from_numpy(logits[0, np.where(plausible, confidence[0], -1).argmax()])))
    return result
