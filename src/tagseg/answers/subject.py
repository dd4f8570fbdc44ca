"""A photo's main object, such as the leaf that lesions lie on. It is found without knowing any class."""

import numpy as np
import torch.nn.functional as F
from scipy import ndimage

from tagseg.backbones.dino import Dino, patch_features
from tagseg.backbones.scene import Scene
from tagseg.ops.pamr import SCALE
from tagseg.types import Array, Arrays, as_bytes, enlarged
from tagseg.weak.affinity import Affinity
from tagseg.weak.saliency import saliency

SMALL = Dino(patches=256)
"""For models that do not show DINOv2 the whole photo at once."""
ROUNDS = 3
ALIKE = 0.65
"""From this cosine between their mean features, subject and backdrop are one surface that fills the frame."""
THINNEST = 0.15
"""Of the square root of the photo's area. What is nowhere this thick lies on the subject, as a crack or a caption."""
LEAST_PART = 0.1
"""Parts of the subject below this share of its largest are clutter."""
LEVELS = 16
"""Of each colour channel, in the histograms."""


def find_subject(scene: Scene) -> Array:
    """(height, width) bools for the upright photo. All are true where nothing stands out from a backdrop."""
    whole = (used for used in scene.encoders.values() if isinstance(used, Dino) and used.zoom == 1)
    patches, shape = subject_patches(scene.features(next(whole, SMALL))), scene.size[::-1]
    if not patches.all():
        rows, columns = patches.shape
        likely = follow_colours(patches, scene.pixels(columns * SCALE, rows * SCALE))
        if (subject := enlarged(as_bytes(likely), shape) > 127).mean() >= THINNEST**2 / 2:  # Colours can leave a crumb.
            return subject
    return np.ones(shape, bool)


def subject_patches(features: Arrays) -> Array:
    """(rows, columns) bools from `Dino` features: two-means clustering, started from what is salient."""
    x = F.normalize(patch_features(features), dim=2)
    inside = saliency(features, Affinity(x.flatten(0, 1))) > 0.5
    for _ in range(ROUNDS):
        subject, backdrop = (F.normalize(x[side].sum(0), dim=0) for side in (inside, ~inside))
        inside = x @ (subject - backdrop) > 0
    thickness = 2 * ndimage.distance_transform_edt(np.pad(inside.numpy(), 1)).max() - 1
    if subject @ backdrop >= ALIKE or thickness < THINNEST * inside.numel() ** 0.5:
        return np.ones(inside.shape, bool)
    parts, _ = ndimage.label(inside.numpy(), np.ones((3, 3)))
    sizes = np.bincount(parts[parts > 0])
    return (sizes >= LEAST_PART * sizes.max())[parts]


def follow_colours(patches: Array, pixels: Array) -> Array:
    """Probabilities for (height, width, 3) pixels: near the border of `patches`, by each side's colours, as in GrabCut.

    The patches beside a thing take on its features, so its border is expected inside theirs, and its colours are
    taken from further inside still.
    """
    prior = enlarged(ndimage.gaussian_filter(patches.astype(np.float32), 1, mode="nearest"), pixels.shape) ** 2
    colours = pixels // (256 // LEVELS) @ LEVELS ** np.arange(3)
    inside, outside = prior * _likelihood(colours, prior**4), (1 - prior) * _likelihood(colours, 1 - prior)
    return ndimage.uniform_filter(inside / (inside + outside), 3)


def _likelihood(colours: Array, weights: Array) -> Array:
    """Of each pixel's colour, under the smoothed histogram of the weighted pixels."""
    counts = np.bincount(colours.ravel(), weights.ravel(), LEVELS**3).reshape((LEVELS,) * 3)
    counts = ndimage.gaussian_filter(counts, 0.7, mode="nearest").ravel() + 1e-3
    return (counts / counts.sum()).astype(np.float32)[colours]
