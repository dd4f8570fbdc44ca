"""The region labels that alternating learning starts from. The paper does not say how it finds them."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tagseg.backbones.runtime import Runtime
from tagseg.learning.trainer import train
from tagseg.methods.crf.sample import Sample

TOP_SHARES = (0.045, 0.28)
"""Two scorers explain the tags with these shares of a photo's regions: one finds small things, and one extent."""
LIKENESS = 0.07
"""The temperature at which evidence spreads between regions, by the cosine of their features."""
FAINT = 0.75
"""Evidence is measured against its peak in the photo, or this share of the class's usual peak if that is more."""
STUFF, THING = 0.7, 1.0
"""A class's saliency over its photos' mean: saliency does not gate it below the first, and fully from the second."""
BATCH = 32


def seed_labels(sample: Sample, presence: Tensor, runtime: Runtime, *, background: float | None) -> Tensor:
    """(photos, regions) labels from (photos, classes) probabilities of presence.

    A region takes the class with the most evidence, on a scale where 1 is that class's peak. If there is a
    `background`, it has that much evidence everywhere, and salient classes lose theirs outside what is salient.
    """
    scorer = _learn_scorer(sample, presence, runtime)
    count, gates = presence.sum(0).clamp(min=1e-6), torch.zeros(presence.shape[1])
    if background is not None:
        ratios = torch.cat(
            [_salience(sample, rows, _evidence(sample, rows, scorer, gates)) for rows in sample.chunks()]
        )
        gates = (((ratios * presence).sum(0) / count - STUFF) / (THING - STUFF)).clamp(0, 1) / 2
    peaks = torch.cat([_evidence(sample, rows, scorer, gates).amax(1) for rows in sample.chunks()])
    scales = torch.maximum(peaks, FAINT * (peaks * presence).sum(0) / count).clamp(min=1e-6)
    labels = []
    for rows in sample.chunks():
        votes = _evidence(sample, rows, scorer, gates) / scales[rows, None] + presence[rows, None].log() / 20
        labels.append((votes if background is None else F.pad(votes, (1, 0), value=background)).argmax(2))
    return torch.cat(labels)


def _learn_scorer(sample: Sample, presence: Tensor, runtime: Runtime) -> nn.Linear:
    """Linear region scorers whose best regions predict each class's presence."""
    photos, regions, values = sample.regions.shape
    scorer = nn.Linear(values, len(TOP_SHARES) * presence.shape[1])
    for parameter in scorer.parameters():
        nn.init.zeros_(parameter)
    ranks = torch.arange(regions)

    def loss() -> Tensor:
        rows = torch.randint(photos, (BATCH,))
        real = sample.areas[rows] > 0
        # Heavy dropout keeps a scorer on what a class's photos share, and off what would explain one wrong tag.
        x = sample.regions[rows] * F.dropout(torch.ones(BATCH, 1, values), 0.8)
        scores = scorer(x).float().masked_fill(~real[..., None], -1e4).mT.chunk(len(TOP_SHARES), 1)
        total = torch.zeros(())
        for score, share in zip(scores, TOP_SHARES, strict=True):
            tops = (real.sum(1) * share).round().clamp(min=1)[:, None, None]
            best = score.topk(int(tops.max())).values
            pooled = (best * (ranks[: best.shape[2]] < tops)).sum(2) / tops[..., 0]
            total = total + F.binary_cross_entropy_with_logits(pooled - 3, presence[rows])
        return total

    steps, rate = max(400, 8 * photos // BATCH), 0.01 * min(600 / values, 1) ** 0.5
    train(scorer, loss, runtime=runtime, steps=steps, what="Locating classes", rate=rate, decay=min(1800 / photos, 5))
    return scorer.requires_grad_(False)


def _evidence(sample: Sample, rows: slice, scorer: nn.Linear, gates: Tensor) -> Tensor:
    """(photos, regions, classes), not negative: scores spread over like regions, times saliency to the `gates`."""
    x, areas = sample.regions[rows].float(), sample.areas[rows]
    looks = F.normalize(x[..., : sample.width], dim=2)
    spread = (looks @ looks.mT / LIKENESS + areas.log()[:, None]).softmax(2)
    evidence = (spread @ scorer(x).unflatten(2, (len(TOP_SHARES), -1)).mean(2)).relu()
    saliency = spread @ (spread @ sample.saliency[rows, :, None])
    saliency = saliency - saliency.amin(1, keepdim=True) + 1e-9
    return evidence * (saliency / saliency.amax(1, keepdim=True)) ** gates * (areas > 0)[..., None]


def _salience(sample: Sample, rows: slice, evidence: Tensor) -> Tensor:
    """(photos, classes) the squared saliency where each class's evidence lies, over the photo's mean."""
    areas, saliency = sample.areas[rows, :, None], sample.saliency[rows, :, None].square() + 1e-12
    weights = areas * (evidence.square() + 1e-9)
    return (weights * saliency).sum(1) / weights.sum(1) / ((areas * saliency).sum(1) / areas.sum(1))
