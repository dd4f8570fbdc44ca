"""Finding out whether the classes need a finer scale than the whole photo gives."""

from dataclasses import replace
from functools import cache
from statistics import median

from tagseg.backbones.dino import PATCH, Dino
from tagseg.learning.sampling import balanced_rows
from tagseg.methods.base import Job
from tagseg.methods.fused.consensus import find_consensus
from tagseg.methods.fused.cues import learn_cues
from tagseg.methods.fused.features import Features, read_features
from tagseg.methods.fused.settings import FusedSettings
from tagseg.weak.crossfit import roc_area
from tagseg.weak.label_noise import fit_noise

ZOOMS = 2, 4
ENLARGED = 4 / 3
"""Tiles may have this many times the photo's pixels."""
PROBED_PHOTOS = 120
PROBE_STEPS = 150
SMALL = 25
"""Patches. The cues blur a speck or a hairline to about half of this, so such a class may be any amount smaller."""
SEEN = 0.75
"""The area under the tags' ROC curve below which the classes may be too small to be seen at all."""
GAIN = 0.05


def choose_zoom(job: Job, settings: FusedSettings, encoder: Dino) -> int:
    """Tile more finely while the photos have the pixels, and the classes are small or become clearly easier to see."""
    rows = balanced_rows(job.dataset.tags, PROBED_PHOTOS, job.seed)
    area = median(width * height for width, height in (job.scene(row).size for row in rows))
    probing = replace(settings, photos=min(settings.photos, PROBED_PHOTOS), outlined=0)

    @cache
    def probe(zoom: int) -> Features:
        return read_features(replace(job, masks={}, points={}), probing, replace(encoder, zoom=zoom))

    chosen = 1
    # Fewer patches than usual were asked for to save time, which more tiles must not spend again.
    patches = max(encoder.patches, FusedSettings.patches)
    small = SMALL * (encoder.patches / patches) ** 0.5
    for zoom in (zoom for zoom in ZOOMS if patches * (PATCH * zoom) ** 2 <= ENLARGED * area):
        seen = _visibility(probe(chosen))
        if not (_patches(probe(chosen)) < small or (seen < SEEN and _visibility(probe(zoom)) > seen + GAIN)):
            break
        chosen = zoom
    return chosen


def _visibility(features: Features) -> float:
    """The mean area under the ROC curve of the tags that can be tested, on held-out photos; 1 if none can."""
    area, error = roc_area(features.tag_scores[..., 0], features.tags > 0)
    return float(area[error < 3 * GAIN].mean().nan_to_num(1))


def _patches(features: Features) -> float:
    """How many the cues find of a class in a photo: the geometric mean over the classes."""
    noise = fit_noise(features.tag_scores, features.tags)
    areas = find_consensus(features, learn_cues(features, noise.posterior, steps=PROBE_STEPS), noise).areas
    return float(areas.log().mean().exp() * features.bank.starts[-1] / len(features.bank))
