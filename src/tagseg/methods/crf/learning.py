"""Learning the model (section 3.3): θ and the region labels in turn."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tagseg.learning.correlation import cooccurrence
from tagseg.learning.sampling import balanced_rows
from tagseg.learning.trainer import seeded, train
from tagseg.methods.base import Fitted, Job, Stage
from tagseg.methods.crf.context import MaskedViews, mean_overlap
from tagseg.methods.crf.inference import Crf
from tagseg.methods.crf.sample import RegionSample
from tagseg.methods.crf.seeds import seed_labels
from tagseg.methods.crf.settings import CrfSettings
from tagseg.methods.crf.tagger import Tagger, learn_tagger, tag_unary
from tagseg.methods.names import read_names
from tagseg.parallel.progress import track
from tagseg.types import Array, Arrays

BOXED_PHOTOS = 400
"""R is averaged over at most this many photos."""
MASKED_WEIGHT = 5
"""A region that the user's mask labels counts as this many others."""
BATCH = 1024
POOLED_REPEATS = 3
"""Seeds from pooled tags vary much from fit to fit, so this many are averaged."""
POOLED = (
    "Most tags seem lost or wrong, so each photo was taught by the tags of the photos like it. Classes that come "
    "together may have swapped names: confirm some tags of each, or use --set svm_rounds=1 to learn the tags as given."
)


def learn(settings: CrfSettings, job: Job, sample: RegionSample) -> Fitted:
    """The model, with the refined tags of the sample's photos."""
    tags = torch.from_numpy(sample.tags)
    tagging = learn_tagger(
        sample.photos,
        tags,
        cost=settings.svm_cost,
        rounds=settings.svm_rounds,
        seed=job.seed,
        background=job.background,
        names=(lambda: read_names(job, sample.rows, list(range(len(tags)))).scores) if settings.names else None,
    )
    tagger, noise = tagging.tagger, tagging.noise
    odds = tag_unary(noise.posterior.numpy(), sample.tags)
    weights = sample.vocabulary.weights | tagger.weights
    if settings.correlation:
        weights["cooccurrence"] = cooccurrence(job.dataset.tags)
        weights["overlap"] = _learn_overlap(MaskedViews(settings.hierarchy.backbone), job, sample, tagger, odds > 0)

    presence, posteriors = tagging.presence, {}
    # With no background to fall back on, a photo that shows no class has no right label.
    taught = (presence.amax(1, keepdim=True) > 0.5) | (sample.known >= 0) | job.background
    level, repeats = settings.background_level if job.background else None, POOLED_REPEATS if tagging.pooled else 1
    with seeded(job.seed):
        h = seed_labels(sample, presence, job.runtime, background=level, repeats=repeats)
        for _ in range(settings.rounds):
            weights |= _learn_theta(sample, torch.where(sample.known >= 0, sample.known, h), taught, job)
            crf = Crf(settings, weights, job.labels)
            for k, graph in enumerate(track(sample.graphs, "Labelling regions")):
                count = len(graph["areas"])
                energy = crf.energy(graph, sample.regions[k, :count], odds[k], known=sample.known[k, :count].numpy())
                *_, (y, labels) = energy.flip_flop(settings.flips)
                h[k, :count], posteriors[int(sample.rows[k])] = torch.from_numpy(labels), energy.presence(y, labels)
    facts = {"photos": len(sample.rows), "tags_kept": round(float(noise.keep.mean()), 3)}
    held_out = dict(zip(sample.rows.tolist(), noise.held_out.numpy(), strict=True))
    return Fitted([Stage("crf", weights, facts)], posteriors, held_out, warnings=[POOLED] * tagging.pooled)


def _learn_overlap(encoder: MaskedViews, job: Job, sample: RegionSample, tagger: Tagger, present: Array) -> Array:
    several = np.flatnonzero(present.sum(1) > 1)
    chosen = several[balanced_rows(present[several], BOXED_PHOTOS, job.seed)]
    photos = job.features(encoder, sample.rows[chosen], "Masking sub-windows")
    scores = (tagger.scores(sample.vocabulary.photos(photo["views"])) for photo in photos)
    return mean_overlap(zip(present[chosen], scores, strict=True), present.shape[1])


def _learn_theta(sample: RegionSample, h: Tensor, taught: Tensor, job: Job) -> Arrays:
    """θ of Eq. 3 for fixed labels: softmax regression, with large regions and rare classes drawn more often."""
    x, labels = sample.regions.flatten(0, 1), h.flatten()
    share = (sample.areas**0.25 * (taught + 1e-9) * torch.where(sample.known >= 0, MASKED_WEIGHT, 1)).flatten()
    # The background keeps its weight against all classes together: evening that out would paint over it.
    mass = torch.bincount(labels, share, len(job.labels)) + 1e-9
    boost, classes = torch.ones(len(mass)), mass[job.background :]
    boost[job.background :] = classes.rsqrt() * classes.sum() / classes.sqrt().sum()
    steps = int(np.clip(4 * len(x) // BATCH, 200, 1500))
    draws = torch.multinomial(share * boost[labels], steps * BATCH, replacement=True).view(steps, BATCH)
    theta = nn.Linear(x.shape[1], len(job.labels))
    for parameter in theta.parameters():
        nn.init.zeros_(parameter)

    def loss(step: int) -> Tensor:
        regions, wanted = (own[draws[step]].to(job.runtime.device) for own in (x, labels))
        return F.cross_entropy(theta(regions.float()), wanted)

    rate = 0.006 * min(600 / x.shape[1], 1) ** 0.5
    decay = min(400 / len(sample.rows), 1)
    train(theta, loss, runtime=job.runtime, steps=steps, what="Learning regions", rate=rate, decay=decay)
    return {"theta": theta.weight.detach().numpy(), "theta_bias": theta.bias.detach().numpy()}
