"""The steps of a fit, in order."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.backbones.dino import PATCH, Dino
from tagseg.backbones.runtime import release
from tagseg.backbones.sam import Sam
from tagseg.backbones.siglip import Siglip, embed_names
from tagseg.learning.sampling import balanced_rows
from tagseg.learning.trainer import seeded
from tagseg.methods.base import Fitted, Job, Stage
from tagseg.methods.fused.detail import Detail, crops, fit_detail
from tagseg.methods.fused.head import Head, PseudoLabel, fit_head, peak_scores
from tagseg.methods.fused.labels import Labeller, true_target
from tagseg.methods.fused.names import NOTHING, NameMatches, name_scorer, name_weights, read_names
from tagseg.methods.fused.scale import choose_zoom, load_bank
from tagseg.methods.fused.scorers import broad_scorers, sharp_scorer
from tagseg.methods.fused.seeds import Evidence, Kinds, find_kinds
from tagseg.methods.fused.segmenter import Decoder
from tagseg.methods.fused.settings import FusedSettings
from tagseg.parallel.progress import track
from tagseg.parallel.threads import in_threads
from tagseg.weak.crossfit import duplicate_groups, halves, held_out_ridge, ridge_weights, unit
from tagseg.weak.label_noise import NoiseFit, calibrate, fit_noise
from tagseg.weak.prediction import constrain

MOST_PATCHES = 2_800_000
"""In the bank: about a gigabyte."""
MASKS_FOR_HALF = 60
"""With this many true masks, they get half of their greatest share of the training, which is a half."""
DETAIL_PHOTOS = 500
LEAST_OUTLINED = 5
"""Photos of each class."""


def fit(settings: FusedSettings, job: Job) -> Fitted:
    with seeded(job.seed):
        encoder = Dino(settings.encoder, settings.patches)
        zoom = settings.zoom or choose_zoom(job, encoder)
    with seeded(job.seed):
        return _Fit(settings, job, replace(encoder, zoom=zoom)).run()


class _Fit:
    """What the steps share. Photos are numbered by their place in `rows`."""

    def __init__(self, settings: FusedSettings, job: Job, encoder: Dino) -> None:
        self.settings, self.job, self.zoom = settings, job, encoder.zoom
        limit = min(settings.photos, MOST_PATCHES // (settings.patches * encoder.zoom**2))
        masked = np.array(sorted(job.masks), int)
        masked = masked[balanced_rows(job.dataset.tags[masked], limit // 2, job.seed)] if len(masked) else masked
        rows = balanced_rows(job.dataset.tags, limit, job.seed)
        self.rows = np.random.default_rng(job.seed).permutation(np.union1d(rows, masked))
        self.tags = torch.from_numpy(job.dataset.tags[self.rows])
        self.masked = torch.tensor([row in job.masks for row in self.rows])
        # The teachers come and go before the bank is filled, so that memory holds one or the other.
        self.names = self._read_names() if settings.names else None
        # Chosen without the tags, so that correcting one encodes nothing again; only a rare class gets more.
        given = self.tags > 0
        rare = (given & (given.cumsum(0) <= min(LEAST_OUTLINED, settings.outlined))).any(1).nonzero()[:, 0]
        self.outlined = {*range(min(settings.outlined, len(self.rows))), *rare.tolist()}
        for _ in job.features(Sam(), self.rows[sorted(self.outlined)], "Encoding outlines"):
            pass
        release()
        self.bank = load_bank(job, encoder, self.rows, "Encoding photos")
        self.views = torch.cat([unit(part) for part in self.bank.pooled.chunk(2, 1)], 1)
        self.groups = duplicate_groups(self.bank.pooled)
        release()

    def run(self) -> Fitted:
        settings, bank = self.settings, self.bank
        scores = self._photo_scores()
        repaired = self._repair(scores)
        present, steps = repaired.posterior > 0.5, settings.steps // 5
        trust = name_weights(self.names, repaired) if self.names else torch.zeros(present.shape[1])
        evidence = Evidence(
            bank,
            broad_scorers(bank, repaired.posterior, steps),
            sharp_scorer(bank, repaired.posterior, steps),
            name_scorer(bank, self.names.shares) if self.names else None,
            trust,
        )
        kinds = find_kinds(evidence, present)
        labeller = Labeller(evidence, kinds, self.job.background, Sam(), self.zoom)
        targets = self._label(labeller, repaired.posterior)

        side = halves(self.groups, present.float())
        for later in range(1, max(settings.rounds, 2)):
            heads = [self._head(targets, repaired, side != own, settings.steps // 4) for own in (False, True)]
            peaks, reliability = self._hold_out(heads, side, targets, present)
            repaired = self._repair(torch.cat([scores, peaks[..., :2]], 2), repaired)
            if later < settings.rounds:
                present = repaired.posterior > 0.5
                targets = self._label(replace(labeller, heads=heads), repaired.posterior)
        release()

        head = self._head(targets, repaired, torch.ones_like(side), settings.steps)
        small = kinds.small.nonzero()[:, 0] + self.job.background
        decoder = Decoder(head, present.shape[1], self._detail(head, targets, present, small))
        if decoder.detail:
            decoder.small = small
        decoder.mean, decoder.std, decoder.reliability = bank.mean, bank.std, reliability
        decoder.centre, decoder.keep, decoder.add = bank.pooled.mean(0).view(2, -1), repaired.keep, repaired.add
        decoder.ridge = ridge_weights(self.views, repaired.posterior)
        ridge = held_out_ridge(self.views, repaired.posterior, self.groups) - repaired.posterior.mean(0)
        decoder.slopes, decoder.intercepts = calibrate(torch.cat([peaks, ridge[..., None]], 2), repaired.posterior)
        return Fitted(
            [Stage("final", decoder.weights(), self._facts(kinds, trust, repaired))],
            posteriors=dict(zip(self.rows.tolist(), repaired.posterior.numpy(), strict=True)),
            held_out=dict(zip(self.rows.tolist(), repaired.held_out.numpy(), strict=True)),
        )

    def _read_names(self) -> NameMatches:
        release()
        texts = embed_names([*self.job.dataset.classes, NOTHING], self.job.runtime).clone()
        names = read_names(self.job.features(Siglip(), self.rows, "Matching names"), texts, self.tags)
        release()
        return names

    def _photo_scores(self) -> Tensor:
        """(photos, classes, kinds) evidence for each tag that needs no masks."""
        x = torch.cat([self.views, unit(self.names.wholes)], 1) if self.names else self.views
        ridge = held_out_ridge(x, (self.tags > 0).float(), self.groups)
        ridge = (ridge / (ridge.std(0, correction=0) + 1e-6))[..., None]
        return torch.cat([ridge, self.names.scores], 2) if self.names else ridge

    def _repair(self, scores: Tensor, known: NoiseFit | None = None) -> NoiseFit:
        repaired, given = fit_noise(scores, self.tags, known), (self.tags > 0).float()
        if not self.settings.repair:
            keep, add = torch.full_like(repaired.keep, 1 - 1e-7), torch.full_like(repaired.add, 1e-12)
            return replace(repaired, posterior=given, keep=keep, add=add)
        return repaired

    def _label(self, labeller: Labeller, beliefs: Tensor) -> list[PseudoLabel]:
        small = F.pad(labeller.kinds.small, (int(self.job.background), 0))

        def label(index: int) -> PseudoLabel:
            row = int(self.rows[index])
            if row in self.job.masks:
                side = labeller.sam.side // 2 * self.zoom
                return true_target(self.job.masks[row](), self.bank.grids[index], small, side)
            return labeller(index, beliefs[index], self.job.scene(row) if index in self.outlined else None)

        return list(track(in_threads(label, range(len(self.rows))), "Labelling photos", len(self.rows)))

    def _head(self, targets: list[PseudoLabel], repaired: NoiseFit, chosen: Tensor, steps: int) -> Head:
        sureness = torch.maximum(repaired.posterior, 1 - repaired.posterior).amin(1)
        weights = torch.tensor([target.weight for target in targets]) * sureness**2 * (chosen + 1e-9)
        if (masks := int(self.masked.sum())) and not self.masked.all():
            share = 0.5 * masks / (masks + MASKS_FOR_HALF)
            boost = share / (1 - share) * weights[~self.masked].sum() / (weights[self.masked].sum() + 1)
            weights = torch.where(self.masked, weights * boost.clamp(min=1), weights)
        labels = len(self.job.labels)
        return fit_head(
            self.bank, targets, weights, repaired.posterior, labels=labels, hidden=self.settings.hidden, steps=steps
        )

    def _hold_out(
        self, heads: list[Head], side: Tensor, targets: list[PseudoLabel], present: Tensor
    ) -> tuple[Tensor, Tensor]:
        """By the head that did not see each photo: its `peak_scores`, and each label's IoU with the targets."""
        labels = len(self.job.labels)

        def score(index: int) -> tuple[Tensor, Tensor]:
            logits = heads[int(side[index])].logits(self.bank.photo(index))
            said, wanted = constrain(logits, present[index]).argmax(1), targets[index].labels[:, 0].long()
            counts = [torch.bincount(x, minlength=labels) for x in (said[said == wanted], said, wanted)]
            return peak_scores(logits, present.shape[1]), torch.stack(counts) * targets[index].weight

        peaks, counts = map(torch.stack, zip(*in_threads(score, range(len(side))), strict=True))
        hits, said, wanted = counts.sum(0)
        return peaks, (hits + 1) / (said + wanted - hits + 2)

    def _detail(self, head: Head, targets: list[PseudoLabel], present: Tensor, small: Tensor) -> Detail | None:
        examples = []
        for index in [k for k, target in enumerate(targets) if target.outlines][:DETAIL_PHOTOS]:
            rows, columns = self.bank.grids[index]
            pixels = torch.from_numpy(self.job.scene(self.rows[index]).pixels(columns * PATCH, rows * PATCH))
            seen = constrain(head.logits(self.bank.photo(index)), present[index]).softmax(1)[:, small]
            outlines = [targets[index].outlines.get(label) for label in small.tolist()]
            examples += crops(pixels, self.bank.maps(index, seen), outlines)
        usable = examples and len(small) < len(self.job.labels)
        return fit_detail(examples, self.settings.steps // 3, self.job.runtime) if usable else None

    def _facts(self, kinds: Kinds, trust: Tensor, repaired: NoiseFit) -> dict[str, Any]:
        return {
            "zoom": self.zoom,
            "photos": len(self.rows),
            "classes": {
                name: {
                    "kind": "small" if kinds.small[k] else "stuff" if kinds.stuff[k] else "object",
                    "salience": round(float(kinds.salience[k]), 2),
                    "name_helps": bool(self.names and self.names.trusted[k]),
                    "name_weight": round(float(trust[k]), 2),
                    "tags_lost": round(1 - float(repaired.keep[k]), 3),
                    "tags_added": round(float(repaired.add[k]), 4),
                }
                for k, name in enumerate(self.job.dataset.classes)
            },
        }
