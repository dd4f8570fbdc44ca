"""The region labels that alternating learning starts from. The paper does not say how it finds them."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.backbones.runtime import Runtime
from tagseg.methods.crf.sample import RegionSample
from tagseg.methods.crf.topics import DOCUMENTS
from tagseg.weak.affinity import Affinity
from tagseg.weak.mil import InstanceClassifier, fit_mil
from tagseg.weak.saliency import confine, salience, thingness

TOP_SHARES = (0.045, 0.28)
"""Two classifiers explain the tags with these shares of a photo's regions: one finds small things, and one extent."""
STUFF, THING = 0.85, 1.15
"""A class whose `salience` is below the first is stuff. From the second, saliency gates it fully."""
FAINT = 0.75
"""A CAM is measured against its peak in the photo, or this share of the class's usual peak if that is more."""
WIDEST, NARROWED = 1024, 384
"""Features wider than the first, such as VGG's, are cut to this many principal components."""


def seed_labels(
    sample: RegionSample, presence: Tensor, runtime: Runtime, *, background: float | None, repeats: int = 1
) -> Tensor:
    """(photos, regions) labels from (photos, classes) probabilities of presence.

    A region takes the class with the highest CAM, on a scale where 1 is that class's peak. If there is a
    `background`, it has that value everywhere, and things lose theirs outside what is salient. The CAMs are the mean of
    `repeats` fits.
    """
    sample = _narrowed(sample) if sample.width > WIDEST else sample
    classifier = InstanceClassifier.mean([_learn_classifier(sample, presence, runtime) for _ in range(repeats)])

    def cams(rows: slice, saliences: Tensor) -> tuple[Tensor, Tensor]:
        """(photos, regions, classes) CAMs, not negative, and (photos, regions) saliency, spread over like regions."""
        x, areas = sample.regions[rows].float(), sample.areas[rows]
        affinity = Affinity(x[..., : sample.width], areas)
        salient = (affinity @ (affinity @ sample.saliency[rows, :, None]))[..., 0]
        things = thingness(saliences, STUFF, THING)
        return confine((affinity @ classifier(x)).relu(), salient, things) * (areas > 0)[..., None], salient

    def mean(by_chunk: list[Tensor]) -> Tensor:
        return (torch.cat(by_chunk) * F.normalize(presence, 1, dim=0)).sum(0)

    saliences = torch.zeros(presence.shape[1])
    if background is not None:
        saliences = mean([salience(*cams(rows, saliences), sample.areas[rows]) for rows in sample.chunks()])
    peaks = [cams(rows, saliences)[0].amax(1) for rows in sample.chunks()]
    scales, labels = torch.maximum(torch.cat(peaks), FAINT * mean(peaks)).clamp(min=1e-6), []
    for rows in sample.chunks():
        votes = cams(rows, saliences)[0] / scales[rows, None] + presence[rows, None].log() / 20
        labels.append((votes if background is None else F.pad(votes, (1, 0), value=background)).argmax(2))
    return torch.cat(labels)


def _narrowed(sample: RegionSample) -> RegionSample:
    """The components are turned at random, so that each value has about unit variance and dropout hits all alike."""
    real = torch.nonzero(sample.areas.flatten())[:, 0]
    examples = sample.regions.flatten(0, 1)[real[torch.randperm(len(real))[:DOCUMENTS]]].float()
    axes = torch.svd_lowrank(examples, min(NARROWED, len(examples)), niter=1)[2]
    axes = axes @ torch.linalg.qr(torch.randn(axes.shape[1], axes.shape[1]))[0]
    axes /= (examples @ axes).square().mean().sqrt().clamp(min=1e-6)
    regions = torch.cat([(sample.regions[rows].float() @ axes).half() for rows in sample.chunks()])
    return replace(sample, regions=regions, width=axes.shape[1])


def _learn_classifier(sample: RegionSample, presence: Tensor, runtime: Runtime) -> InstanceClassifier:
    photos, regions, values = sample.regions.shape
    counts = (sample.areas > 0).sum(1, keepdim=True)

    def draw(rows: Tensor) -> Tensor:
        """A photo with fewer regions repeats them."""
        # Heavy dropout keeps a classifier on what a class's photos share, and off what would explain one wrong tag.
        kept = F.dropout(torch.ones(len(rows), 1, values), 0.8)
        return sample.regions[rows[:, None], torch.arange(regions) % counts[rows]] * kept

    tops, rate = [max(round(share * regions), 1) for share in TOP_SHARES], 0.01 * min(600 / values, 1) ** 0.5
    steps, decay = max(400, photos // 4), min(1800 / photos, 5)
    return InstanceClassifier.mean(fit_mil(draw, presence, tops, runtime=runtime, steps=steps, rate=rate, decay=decay))
