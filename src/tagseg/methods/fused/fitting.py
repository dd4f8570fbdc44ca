"""A fit, as a chain of values: features, cues, their consensus, pseudo-labels, and the decoder."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from tagseg.backbones.dino import Dino
from tagseg.backbones.runtime import release
from tagseg.backbones.scene import Scene
from tagseg.learning.trainer import seeded
from tagseg.methods.base import Fitted, Job, Stage
from tagseg.methods.fused.calibration import calibrate_consensus
from tagseg.methods.fused.consensus import Consensus, find_consensus
from tagseg.methods.fused.cues import Cues, learn_cues
from tagseg.methods.fused.decoder import Decoder
from tagseg.methods.fused.doubts import find_choices, find_leads
from tagseg.methods.fused.features import Features, read_features
from tagseg.methods.fused.head import BATCH
from tagseg.methods.fused.labels import Teacher, points_as_masks, pseudo_labels
from tagseg.methods.fused.names import photos_to_name
from tagseg.methods.fused.presence import Presence
from tagseg.methods.fused.quality import Judge
from tagseg.methods.fused.scale import choose_zoom
from tagseg.methods.fused.segmenter import FusedSegmenter
from tagseg.methods.fused.settings import FusedSettings
from tagseg.methods.fused.students import LabelledPhotos, cross_fit, learn_painter, stranger_overlaps
from tagseg.methods.fused.truth import overlaps
from tagseg.methods.names import read_names
from tagseg.parallel.progress import track
from tagseg.parallel.threads import half_the_cores, in_threads
from tagseg.weak.crossfit import folds
from tagseg.weak.label_noise import NoiseFit, fit_noise

EPOCHS = 10
"""A small set's head sees each patch about this often, but takes at least a third of the steps."""
LEAST_MASKS, MOST_HELD_OUT = 4, 200
"""For measuring."""


@dataclass(frozen=True, eq=False)
class Learned:
    consensus: Consensus
    examples: LabelledPhotos
    decoder: Decoder
    odds: Tensor
    """(photos, classes) of presence, for each photo as if it were new."""


@half_the_cores()
def fit(settings: FusedSettings, job: Job) -> Fitted:
    with seeded(job.seed):
        encoder = Dino(settings.encoder, settings.patches, middle=True, mirror=settings.mirror)
        encoder = replace(encoder, zoom=settings.zoom or choose_zoom(job, settings, encoder))
    with seeded(job.seed):
        features = read_features(job, settings, encoder)
        noise = weigh_tags(features, features.tag_scores, settings)
        if settings.names and (photos := photos_to_name(features.tags, noise, job.seed)):
            features = replace(features, names=read_names(job, features.rows, photos))
            if features.all_named:
                noise = weigh_tags(features, features.tag_scores, settings)
        cues = learn_cues(features, noise.posterior, steps=head_steps(features, settings) // 4)
        learned = learn(features, cues, noise, settings)
        measured = measure(features, cues, noise, settings) if settings.measure else {}
    rows, reliable = features.rows.tolist(), learned.decoder.judge.reliability[int(job.background) :].tolist()
    return Fitted(
        [Stage("final", learned.decoder.weights(), {"zoom": encoder.zoom} | _facts(learned))],
        posteriors=dict(zip(rows, learned.examples.posterior.numpy(), strict=True)),
        # From before the heads have a say: they learn from cues that saw every tag.
        held_out=dict(zip(rows, noise.held_out.numpy(), strict=True)),
        new_scores=dict(zip(rows, learned.odds.sigmoid().numpy(), strict=True)),
        ceilings=dict(zip(job.dataset.classes, reliable, strict=True)),
        measured=measured,
        choices=find_choices(Teacher(features, learned.consensus, learned.examples.posterior)),
        leads=find_leads(features, learned.examples.posterior),
    )


def head_steps(features: Features, settings: FusedSettings) -> int:
    return min(max(EPOCHS * int(features.bank.starts[-1]) // BATCH, settings.steps // 3), settings.steps)


def weigh_tags(features: Features, scores: Tensor, settings: FusedSettings, known: NoiseFit | None = None) -> NoiseFit:
    noise = fit_noise(scores, features.tags, known)
    if settings.repair:
        return noise
    keep, add = torch.full_like(noise.keep, 1 - 1e-7), torch.full_like(noise.add, 1e-12)
    return replace(noise, posterior=(features.tags > 0).float(), keep=keep, add=add)


def weigh_cues(features: Features, cues: Cues, noise: NoiseFit) -> Consensus:
    consensus = find_consensus(features, cues.with_masks(features, noise.posterior), noise)
    return calibrate_consensus(features, consensus, noise.posterior)


def learn(features: Features, cues: Cues, noise: NoiseFit, settings: FusedSettings) -> Learned:
    """Every step that true masks and points have a say in."""
    consensus, steps, head = weigh_cues(features, cues, noise), head_steps(features, settings), None
    if features.points:
        consensus = weigh_cues(points_as_masks(Teacher(features, consensus, noise.posterior)), cues, noise)
    for left in reversed(range(settings.rounds)):
        labels = pseudo_labels(Teacher(features, consensus, noise.posterior, head))
        if not left:
            release()
        examples = LabelledPhotos(features, labels, noise.posterior)
        crossed = cross_fit(examples, hidden=settings.hidden, steps=steps // 3 if left else steps)
        noise = weigh_tags(features, torch.cat([features.tag_scores, crossed.peaks[..., :2]], 2), settings, noise)
        head = crossed.head
    examples = replace(examples, posterior=noise.posterior)
    presence, odds = Presence.fit(features, noise, crossed.peaks, crossed.descriptions)
    painter = learn_painter(examples, crossed, presence, steps=settings.steps // 6)
    judge = Judge.fit(features, consensus, stranger_overlaps(examples, crossed, presence, odds))
    decoder = Decoder(features.bank.standardiser, crossed.head, presence, painter, judge)
    return Learned(consensus, examples, decoder, odds)


def measure(features: Features, cues: Cues, noise: NoiseFit, settings: FusedSettings) -> dict[str, tuple[float, int]]:
    """Each class's IoU, and the masks behind it: a shorter fit learns without half of them, and predicts those."""
    job, masked = features.job, features.masked
    groups = [group for group in features.bank.groups if masked[group].any()]
    fold = folds(groups, ((features.tags > 0) & masked[:, None]).float(), 2)
    held_out = (masked & (fold == 0)).nonzero()[:MOST_HELD_OUT, 0].tolist()
    if len(features.masks) < LEAST_MASKS or not 0 < len(held_out) < len(features.masks):
        return {}
    kept = {index: mask for index, mask in features.masks.items() if index not in held_out}
    rest = replace(features, masks=kept, ignored=features.ignored.union(held_out))
    learned = learn(rest, cues, noise, replace(settings, rounds=1))
    # A module moves in place, and this one shares the bank's standardiser with the fit's own decoder.
    segmenter = FusedSegmenter(features.encoder, deepcopy(learned.decoder).to(job.runtime.device), job.labels)

    def count(index: int) -> Tensor:
        # The decoder's own presence has learned this photo's tags.
        as_new = learned.odds[index].sigmoid().numpy()
        scene = Scene(features.scene(index).source, posterior=as_new, cache=job.cache, runtime=job.runtime)
        masks = segmenter.infer([scene])[0].mask, features.masks[index]()
        said, true = (torch.tensor(mask.astype("int32")) for mask in masks)
        return overlaps(said, true.where(said < len(job.labels), -1), len(job.labels))

    counts = torch.stack(list(track(in_threads(count, held_out), "Measuring", len(held_out))))
    counts = counts[..., int(job.background) :]
    (hits, said, true), masks = counts.sum(0), (counts[:, 2] > 0).sum(0).tolist()
    ious = (hits / (said + true - hits).clamp(min=1)).tolist()
    return {name: (iou, count) for name, iou, count in zip(job.dataset.classes, ious, masks, strict=True) if count}


def _facts(learned: Learned) -> dict[str, Any]:
    consensus, features, presence = learned.consensus, learned.examples.features, learned.decoder.presence
    return {
        "photos": len(features.rows),
        "classes": {
            name: {
                "kind": "stuff" if consensus.stuff[k] else "thing",
                "cues": {
                    cue: round(float(w[k]), 2) for cue, w in zip(consensus.cues.names, consensus.weights, strict=True)
                },
                "border": round(float(consensus.borders[k]), 2),
                "name_helps": bool(features.names and features.names.trusted[k]),
                "tags_lost": round(1 - float(presence.keep[k]), 3),
                "tags_added": round(float(presence.add[k]), 4),
            }
            for k, name in enumerate(features.job.dataset.classes)
        },
    }
