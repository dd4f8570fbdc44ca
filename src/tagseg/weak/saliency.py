"""Class-free saliency: from DINOv2's attention, or from the user's own maps. And which classes it suits."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from skimage.filters import threshold_otsu
from torch import Tensor

from tagseg.backbones.dino import patch_features
from tagseg.backbones.runtime import Runtime
from tagseg.errors import TagsegError
from tagseg.io.masks import mask_names
from tagseg.io.photos import read_photo, walk_photos
from tagseg.io.truth.masks import Mask, some
from tagseg.io.truth.matching import pair
from tagseg.types import Array, Arrays, Photo
from tagseg.weak.affinity import Affinity, stretch

BORDER_PENALTY = 0.7
SHARPNESS = 10.0


def affinity(features: Arrays, runtime: Runtime) -> Affinity:
    """Spreads maps over the patches whose `Dino` features are alike."""
    return Affinity(patch_features(features).flatten(0, 1).to(runtime.host.precision))


def attention_map(features: Arrays) -> Tensor:
    """(rows, columns) how much the class token attends to each patch (Caron et al., 2021), from `Dino` features."""
    return torch.from_numpy(features["attention"]).mean(2).sqrt()


def salience(cams: Tensor, salient: Tensor, sizes: Tensor | None = None) -> Tensor:
    """(..., classes) the saliency where each class's CAM is high, over the photo's mean.

    `cams` is (..., patches, classes) from 0 to 1. `salient` is (..., patches), as are the `sizes`, if they differ.
    """
    sizes = torch.ones_like(salient) if sizes is None else sizes
    within = (salient[..., None] * F.normalize(sizes[..., None] * cams**4, 1, dim=-2)).sum(-2)
    return within / ((salient * F.normalize(sizes, 1, dim=-1)).sum(-1, keepdim=True) + 1e-12)


def thingness(saliences: Tensor, stuff: float, thing: float) -> Tensor:
    """Stuff or thing: from 0 at a `salience` of `stuff`, to 1 at that of `thing`."""
    return ((saliences - stuff) / (thing - stuff)).clamp(0, 1)


def confine(cams: Tensor, salient: Tensor, things: Tensor) -> Tensor:
    """CAMs lowered outside what is salient, as far as each class's `thingness` goes."""
    return cams * stretch(salient)[..., None] ** (things / 2)


def saliency(features: Arrays, spread: Affinity) -> Tensor:
    """(rows, columns) probabilities of being foreground, from `Dino` features and their `affinity`.

    The class token's attention is spread over like patches, and lowered where they are like the top and side borders.
    Objects often touch the bottom one.
    """
    attention = attention_map(features)
    border = torch.ones_like(attention)
    border[1:, 1:-1] = 0
    attended, outer = (spread @ (spread @ torch.stack([attention, border], 2).flatten(0, 1))).T
    raw = stretch(stretch(attended) * (1 - BORDER_PENALTY * stretch(outer)))
    return torch.sigmoid(SHARPNESS * (raw - float(threshold_otsu(raw.numpy())))).view(attention.shape)


def saliency_cut(salient: Tensor) -> Tensor:
    """The foreground of a saliency map, by Otsu's threshold. A flat map is cut at one half."""
    return salient > (float(threshold_otsu(salient.numpy())) if salient.max() - salient.min() > 0.01 else 0.5)


def match_maps(folder: Path, photos: Sequence[Photo]) -> dict[int, Mask]:
    """The pictures in `folder` by the index of their photo. They are named as masks are, with any extension."""
    maps = [_map(file, file.relative_to(folder)) for file in walk_photos(folder)]
    pairs = pair(maps, [name.removesuffix(".png") for name in mask_names(photos)], [photo.path for photo in photos])
    if not pairs:
        raise TagsegError(
            f"No saliency map in {folder} belongs to a tagged photo. Give one grey picture a photo, with the photo's "
            f"name and any extension. The photos are {some([photo.name for photo in photos], 3)}."
        )
    return pairs


def _map(file: Path, name: Path) -> Mask:
    return Mask(name.with_suffix("").as_posix(), lambda: np.asarray(read_photo(file).convert("L")))


def normalised_map(grey: Array, rows: int, columns: int) -> Tensor:
    """A user's map of any size as (rows, columns) probabilities. Its brightest value is 1."""
    small = Image.fromarray(grey).convert("F").resize((columns, rows), Image.Resampling.BOX)
    return torch.tensor(np.asarray(small)) / max(int(grey.max()), 1)
