"""What the classes' names say of some photos, and which names to believe."""

import hashlib
from dataclasses import dataclass
from itertools import starmap

import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.backbones.dino import patch_features
from tagseg.backbones.runtime import release
from tagseg.backbones.siglip import SIDE, Siglip, embed_names
from tagseg.methods.base import Job
from tagseg.ops.stacking import stack_rows
from tagseg.types import Array, Arrays
from tagseg.weak.crossfit import roc_area

NOTHING = "background"
"""What a patch is compared with besides the names."""
SHARPNESS = 100.0
BEST_PATCHES = 4
MAPPED_PHOTOS = 500
TWINS = 0.95
"""Names this alike are codes that differ in a digit, not words."""
SURE = 2.5
"""Standard errors by which a name must pick out its tag's photos."""


@dataclass(frozen=True)
class NameMatches:
    photos: list[int]
    """Places in the rows that they were chosen from."""
    wholes: Tensor
    """(photos, 768) each photo in the names' space."""
    scores: Tensor
    """(photos, classes, 2) each name's match to the whole photo and to its best patches; 0 if it is not trusted."""
    trusted: Tensor
    """(classes,) bools."""
    shares: list[Tensor]
    """For the first photos, (patches, classes) probabilities that each name is the one that fits."""


def read_names(job: Job, rows: Array, photos: list[int]) -> NameMatches:
    """For the photos at these places in `rows`."""
    texts, tags = _texts(job), torch.from_numpy(job.dataset.tags[rows[photos]])
    maps = torch.empty(min(len(photos), MAPPED_PHOTOS), SIDE**2, len(texts))

    def compare(index: int, features: Arrays) -> tuple[Tensor, Tensor]:
        match = SHARPNESS * patch_features(features).flatten(0, 1) @ texts.T
        if index < len(maps):
            maps[index] = match
        return torch.from_numpy(features["whole"]), match.topk(BEST_PATCHES, 0).values.mean(0)

    encoded = job.features(Siglip(), rows[photos], "Matching names")
    wholes, best = stack_rows(starmap(compare, enumerate(encoded)), len(photos))
    release()
    scores = torch.stack([SHARPNESS * wholes @ texts.T, best], 2)[:, :-1]
    trusted = _trusted(scores.sum(2), tags > 0, texts[:-1])
    unheard = F.pad(torch.where(trusted, 0, -1e4), (0, 1))
    shares = [(match + unheard).softmax(1)[:, :-1] for match in maps]
    return NameMatches(photos, wholes, scores * trusted[:, None], trusted, shares)


def _texts(job: Job) -> Tensor:
    """`embed_names` of the classes and `NOTHING`, from the cache if they are there."""
    words = [*job.dataset.classes, NOTHING]
    entry = f"{Siglip().key}-names-{job.runtime.key}", hashlib.sha256(repr(words).encode()).hexdigest()
    if not (found := job.cache and job.cache.get(*entry)):
        found = {"texts": embed_names(words, job.runtime).numpy()}
        if job.cache:
            job.cache.put(*entry, found)
    return torch.tensor(found["texts"])


def _trusted(scores: Tensor, given: Tensor, texts: Tensor) -> Tensor:
    """A name is trusted if it ranks its tag's photos first.

    Where the tags are too few, too common or too noisy to show that, a word is trusted if the other names work.
    """
    area, error = roc_area(scores, given)
    shown = (area - 0.5 > SURE * error) & (area > 0.6)
    testable = (SURE * error < 0.3) & (given.float().mean(0) < 0.8)
    word = (texts @ texts.T).fill_diagonal_(0).amax(1) < TWINS
    working = ((shown & word)[testable].sum() + 1) / (testable.sum() + 1)
    return torch.where(
        word, shown | (~testable & (working > 0.3)) | ((area > 0.5) & (working > 0.7)), shown & (area > 0.85)
    )
