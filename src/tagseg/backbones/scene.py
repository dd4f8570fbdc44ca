"""One photo as the methods see it, and the interface of what encodes it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from tagseg.backbones.cache import Cache
from tagseg.backbones.runtime import Runtime
from tagseg.io.bands import spelled
from tagseg.io.opening import is_tiff
from tagseg.io.photos import photo_digest, photo_size, read_picture, unpacked
from tagseg.io.pixels import Picture
from tagseg.ops.mirror import mirror_into
from tagseg.ops.resize import resize_photo
from tagseg.types import Array, Arrays, Source

DECODED_AREA = 400 * 400
"""Small requests decode at least this many pixels, so that they share one decoding."""


class Encoder(Protocol):
    """Anything computed from a photo alone, and worth caching. A frozen dataclass, so that it can travel."""

    @property
    def key(self) -> str:
        """A folder name that changes whenever the features would."""

    def encode(self, scenes: Sequence[Scene]) -> list[Arrays]:
        """Named, contiguous arrays for each photo, exactly as they are to be stored."""


class Scene:
    """A photo's pixels and features, each made when first asked for and held while the scene lives."""

    def __init__(
        self,
        source: Source,
        *,
        tags: Array | None = None,
        posterior: Array | None = None,
        cache: Cache | None = None,
        runtime: Runtime | None = None,
    ) -> None:
        self.source = source
        self.tags = tags
        """(classes,) as in `Dataset.tags`, or None for a photo whose tags are unknown."""
        self.posterior = posterior
        """(classes,) probabilities of presence, where a fit has already weighed this photo's tags."""
        self.runtime = runtime or Runtime.choose()
        """What encodes it. The scenes of a batch have the same one."""
        self.encoders: dict[str, Encoder] = {}
        """Those whose features it holds, by key."""
        self._file, self._bands = unpacked(source)
        self._cache = cache if isinstance(self._file, str | Path) else None
        self._decoded: dict[int, Picture] = {}
        self._features: dict[str, Arrays] = {}

    @cached_property
    def size(self) -> tuple[int, int]:
        """The upright width and height."""
        return photo_size(self.source)

    @cached_property
    def digest(self) -> str:
        """A hash of the file's content."""
        return photo_digest(str(self._file))

    def grid(self, cells: int) -> tuple[int, int]:
        """Rows and columns of about `cells` nearly square cells that cover the photo."""
        width, height = self.size
        rows = min(max(round((cells * height / width) ** 0.5), 1), cells)
        return rows, min(max(round((cells * width / height) ** 0.5), 1), cells)

    def pixels(self, width: int, height: int) -> Array:
        """(height, width, 3) uint8 RGB: the whole upright photo at this size.

        Where it has no data it shows its surroundings, so that no method can learn the gap as a class.
        """
        area = self.size[0] * self.size[1]
        reduce = max((k for k in (2, 4, 8) if area >= k * k * max(width * height, DECODED_AREA)), default=1)
        pixels = resize_photo(self._picture(reduce).image, width, height)
        holes = self.no_data(width, height)
        return pixels if holes is None else mirror_into(pixels, holes)

    def no_data(self, width: int, height: int) -> Array | None:
        """(height, width) bool: where the photo, at this size, holds mostly no data. None if all its pixels do."""
        marks = self._any_picture().no_data
        return None if marks is None else np.asarray(marks.resize((width, height), Image.Resampling.BOX)) > 127

    @property
    def notes(self) -> tuple[str, ...]:
        """What was decided in reading the photo."""
        return self._any_picture().notes

    def _picture(self, reduce: int) -> Picture:
        if reduce not in self._decoded:
            # Only some formats can be decoded smaller.
            fixed = (p for k, p in self._decoded.items() if k > 1 and p.image.size == self.size)
            self._decoded[reduce] = next(fixed, None) or read_picture(self.source, reduce=reduce)
        return self._decoded[reduce]

    def _any_picture(self) -> Picture:
        return self._picture(next(iter(self._decoded), 8))

    def features(self, encoder: Encoder) -> Arrays:
        return encode([self], encoder)[0]


def encode(scenes: Sequence[Scene], encoder: Encoder) -> list[Arrays]:
    """Each scene's features. Those that neither the scene nor the cache holds are encoded as one batch."""
    key = encoder.key
    for scene in scenes:
        if key not in scene._features and scene._cache and (found := scene._cache.get(*_entry(scene, key))):
            scene._features[key] = found
    if missing := [scene for scene in scenes if key not in scene._features]:
        for scene, features in zip(missing, encoder.encode(missing), strict=True):
            scene._features[key] = features
            if scene._cache:
                scene._cache.put(*_entry(scene, key), features)
    for scene in scenes:
        scene.encoders[key] = encoder
    return [scene._features[key] for scene in scenes]


def _entry(scene: Scene, key: str) -> tuple[str, str]:
    banded = scene._bands and is_tiff(scene._file)
    return f"{key}-{scene.runtime.key}", f"{scene.digest}-{spelled(scene._bands, '-')}" if banded else scene.digest


def by_shape(run: Callable[[Array], list[Array]], inputs: Sequence[Array], batch: int) -> list[list[Array]]:
    """Each input's outputs, with the inputs of one shape run in batches."""
    groups = defaultdict(list)
    for index, x in enumerate(inputs):
        groups[x.shape].append(index)
    results: dict[int, list[Array]] = {}
    for indices in (group[at : at + batch] for group in groups.values() for at in range(0, len(group), batch)):
        outputs = run(np.stack([inputs[index] for index in indices]))
        results.update({index: [y[row] for y in outputs] for row, index in enumerate(indices)})
    return [results[index] for index in range(len(inputs))]


def quantise(x: Array) -> tuple[Array, Array]:
    """(..., channels) floats as int8 and a float32 step for each channel; their product restores them."""
    step = np.abs(x).reshape(-1, x.shape[-1]).max(0).astype(np.float32) / 127 + 1e-12
    return np.ascontiguousarray(np.rint(x / step).astype(np.int8)), step
