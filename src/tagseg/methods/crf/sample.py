"""The photos that a fit learns from, held in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from tagseg.learning.sampling import balanced_rows
from tagseg.methods.base import Job
from tagseg.methods.crf.hierarchy import Hierarchy
from tagseg.methods.crf.topics import DOCUMENTS, Vocabulary
from tagseg.parallel.progress import track
from tagseg.types import Array, Arrays

FEATURE_BYTES = 800e6
"""The regions' features take at most this, and a quarter more for photos that have masks."""
CHUNK = 32


@dataclass(frozen=True, eq=False)
class RegionSample:
    """Arrays by region are padded to the longest photo, with an area of 0."""

    rows: Array
    """(photos,) rows of the data set."""
    tags: Array
    vocabulary: Vocabulary
    photos: Tensor
    """(photos, values) from `Vocabulary.photos`."""
    regions: Tensor
    """(photos, regions, values) float16 from `Vocabulary.regions`. The first `width` values are the network's."""
    width: int
    areas: Tensor
    saliency: Tensor
    known: Tensor
    """(photos, regions) the label that the user's mask gives, or -1."""
    graphs: list[Arrays]
    """What `pair_potential` needs of each photo."""

    def chunks(self) -> Iterator[slice]:
        return (slice(at, at + CHUNK) for at in range(0, len(self.rows), CHUNK))


def read_sample(job: Job, hierarchy: Hierarchy, *, limit: int, topics: int) -> RegionSample:
    """Encode at most `limit` photos, and some more that have masks, and learn their topics."""
    most, width = sum(hierarchy.counts), job.scene(0).features(hierarchy)["regions"].shape[1]
    rows = _choose(job, min(limit, max(int(FEATURE_BYTES / (2 * most * (width + topics))), 1)))
    tags = job.dataset.tags[rows]
    regions = torch.zeros(len(rows), most, width + topics, dtype=torch.float16)
    areas, saliency = torch.zeros(2, len(rows), most)
    known, photos, graphs = torch.full((len(rows), most), -1), [], []
    for k, photo in enumerate(job.features(hierarchy, rows, "Finding regions")):
        count = len(photo["areas"])
        regions[k, :count, :width] = torch.tensor(photo["regions"])
        areas[k, :count], saliency[k, :count] = torch.tensor(photo["areas"]), torch.tensor(photo["saliency"])
        photos.append(photo["photo"].copy())
        graphs.append({name: photo[name].copy() for name in ("areas", "neighbours", "similarity", "nested")})
        if rows[k] in job.masks:
            mask = job.masks[rows[k]]()
            known[k, :count] = torch.from_numpy(region_labels(photo, mask, len(job.labels)))

    documents = np.random.default_rng(job.seed).permutation(np.flatnonzero(areas > 0))[:DOCUMENTS]
    examples = regions.flatten(0, 1)[documents, :width].numpy()
    vocabulary = Vocabulary.learn(np.stack(photos), examples, topics=topics, seed=job.seed)
    for k in track(range(len(rows)), "Finding topics"):
        count = len(graphs[k]["areas"])
        regions[k, :count] = vocabulary.regions(regions[k, :count, :width].numpy())
    described = vocabulary.photos(np.stack(photos))
    return RegionSample(rows, tags, vocabulary, described, regions, width, areas, saliency, known, graphs)


def _choose(job: Job, limit: int) -> Array:
    tags, masked = job.dataset.tags, np.array(sorted(job.masks), int)
    return np.union1d(balanced_rows(tags, limit, job.seed), masked[balanced_rows(tags[masked], limit // 4, job.seed)])


def region_labels(photo: Arrays, mask: Array, labels: int) -> Array:
    """(regions,) the commonest value of a (height, width) mask in each region of a `Hierarchy`. -1 counts as one."""
    small = np.array(Image.fromarray(mask.astype(np.int32)).resize(photo["map"].shape[::-1], Image.Resampling.NEAREST))
    finest = np.zeros((photo["members"].shape[1], labels + 1), np.int64)
    np.add.at(finest, (photo["map"], small + 1), 1)
    counts = np.zeros((len(photo["areas"]), labels + 1), np.int64)
    np.add.at(counts, photo["members"], finest)
    return counts.argmax(1) - 1
