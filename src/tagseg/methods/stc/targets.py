"""What the networks are taught: saliency (Eq. 3), a teacher's masks held to the tags (Eq. 5 and 6), or true masks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.numpy import load, save
from torch import Tensor

from tagseg.backbones.dino import patch_features
from tagseg.backbones.scene import Scene, encode
from tagseg.io.atomic import new_file
from tagseg.io.truth.masks import Mask
from tagseg.methods.base import Job
from tagseg.methods.stc.networks import ENCODER, Dcnn
from tagseg.methods.stc.segmenter import smooth
from tagseg.methods.stc.settings import StcSettings
from tagseg.ops.resize import resize
from tagseg.types import Array
from tagseg.weak.affinity import Affinity
from tagseg.weak.mil import InstanceClassifier
from tagseg.weak.saliency import affinity, normalised_map, saliency, saliency_cut

FINE = 4
"""Targets have this many cells along a patch's side."""
GATE = 0.3
"""CAMs are multiplied by saliency to this power."""
SEED_SHARPNESS, CRF_SHARPNESS = 10.0, 5.0
SHIFTS = np.linspace(-0.2, 0.2, 9)
"""The changes to a class's scores that true masks choose from."""
PRIOR_MASKS = 3
"""A class's chosen shift counts half when this many true masks show it."""


@dataclass(frozen=True, eq=False)
class PseudoMask:
    """The paper's p̂ for one photo, for the few labels that can be in it."""

    labels: Array
    shares: Tensor
    """(len(labels), height, width). They sum to 1, or to less where the photo is to be ignored."""

    @classmethod
    def from_mask(cls, mask: Array, labels: Array) -> "PseudoMask":
        return cls(labels, torch.from_numpy(mask == labels[:, None, None]).float())

    @classmethod
    def read(cls, path: Path) -> "PseudoMask":
        stored = load(path.read_bytes())
        return cls(stored["labels"], torch.from_numpy(stored["shares"]) / 255)

    def write(self, path: Path) -> None:
        with new_file(path) as draft:
            draft.write_bytes(
                save({"labels": self.labels, "shares": (255 * self.shares).round().byte().contiguous().numpy()})
            )


def allowed_labels(tags: Array) -> Array:
    """The paper's Ω: the background and the photo's tags."""
    return np.flatnonzero(np.append(1, tags) > 0)


class PseudoLabeller:
    """Makes the targets of a job's photos."""

    def __init__(
        self, job: Job, settings: StcSettings, classifier: InstanceClassifier, maps: Mapping[int, Mask]
    ) -> None:
        self.job, self.settings, self.classifier, self.maps = job, settings, classifier, maps
        given = job.dataset.tags > 0
        self.alone = torch.from_numpy(given[given.sum(1) == 1].sum(0) / given.sum(0).clip(1)).float()
        """For each class, the share of its photos that have no other tag."""

    def foreground_share(self, row: int) -> float:
        """N_f / N_I of section 4.1."""
        return float(saliency_cut(self._saliency(row, self.job.scene(row))).float().mean())

    def targets(self, rows: Sequence[int], teacher: Dcnn | None, shifts: Tensor) -> list[PseudoMask]:
        """From the teacher, or from saliency if there is none. A true mask takes the place of either."""
        scenes = {row: self.job.scene(row) for row in rows}
        found = {row: self._truth(row, scene) for row, scene in scenes.items() if row in self.job.masks}
        for row in scenes.keys() - found.keys():
            if self.job.dataset.tags[row].max() <= 0:
                found[row] = PseudoMask(np.zeros(1, np.int64), torch.ones(1, 1, 1))
        left = {row: scene for row, scene in scenes.items() if row not in found}
        if teacher is None:
            encode(list(left.values()), ENCODER)
            found |= {row: self._from_saliency(row, scene) for row, scene in left.items()}
        else:
            for (row, scene), posteriors in zip(left.items(), teacher.posteriors(list(left.values())), strict=True):
                labels = allowed_labels(self.job.dataset.tags[row])
                if self.settings.evidence:
                    mask = self._decide(row, scene, self._scores(row, scene, posteriors), shifts)
                else:
                    mask = self._likeliest(scene, posteriors[labels], labels)
                found[row] = PseudoMask.from_mask(mask, labels)
        return [found[row] for row in rows]

    def overlaps(self, row: int, teacher: Dcnn) -> Array:
        """(2, shifts, classes) the intersection and union of a true mask with the teacher's, at each of `SHIFTS`."""
        scene, classes = self.job.scene(row), len(self.alone)
        counts, truth = np.zeros((2, len(SHIFTS), classes)), self._small_truth(row, scene)
        if len(tagged := np.flatnonzero(self.job.dataset.tags[row] > 0)):
            scores = self._scores(row, scene, teacher.posteriors([scene])[0])
            for index, shift in enumerate(SHIFTS):
                mask = self._decide(row, scene, scores, torch.full((classes,), shift))
                said, true = (x[truth >= 0] == tagged[:, None] + 1 for x in (mask, truth))
                counts[:, index, tagged] = (said & true).sum(1), (said | true).sum(1)
        return counts

    def _from_saliency(self, row: int, scene: Scene) -> PseudoMask:
        """Eq. 3's p̂. Where there are several tags, their CAMs share the photo out."""
        labels = allowed_labels(self.job.dataset.tags[row])
        if len(labels) == 2:
            salient = self._saliency(row, scene)
            salient = salient if self.settings.soft_targets else saliency_cut(salient).float()
            return PseudoMask(labels, torch.stack([1 - salient, salient]))
        scores = self._with_background(self._scores(row, scene, None))
        if self.settings.soft_targets:
            return PseudoMask(labels, (SEED_SHARPNESS * scores).softmax(0))
        return PseudoMask.from_mask(labels[scores.argmax(0).numpy()], labels)

    def _saliency(self, row: int, scene: Scene, spread: Affinity | None = None) -> Tensor:
        if row in self.maps:
            return normalised_map(self.maps[row].read(), *_fine(scene))
        features = scene.features(ENCODER)
        return saliency(features, affinity(features, scene.runtime) if spread is None else spread)

    def _scores(self, row: int, scene: Scene, posteriors: Tensor | None) -> Tensor:
        """(tags, rows, columns), each peaking at 1: the tags' CAMs, mixed with the teacher's posteriors if any.

        A teacher knows a class as far as it has seen it alone, so that share is its weight.
        """
        features, grid = scene.features(ENCODER), scene.grid(ENCODER.patches)
        spread, tagged = affinity(features, scene.runtime), np.flatnonzero(self.job.dataset.tags[row] > 0)
        gate = resize(self._saliency(row, scene, spread)[None], grid).view(-1, 1).clamp(min=0.02) ** GATE
        cams = spread @ self.classifier(patch_features(features).flatten(0, 1))[:, tagged]
        scores = _to_peak(cams.clamp(min=1e-4) * gate)
        if posteriors is not None:
            taught = _to_peak(spread @ resize(posteriors[tagged + 1].exp(), grid).flatten(1).T)
            scores = _to_peak(torch.lerp(scores, taught, self.alone[tagged]))
        return scores.T.unflatten(1, grid)

    def _decide(self, row: int, scene: Scene, scores: Tensor, shifts: Tensor) -> Array:
        """`_likeliest` by `_scores`."""
        labels = allowed_labels(self.job.dataset.tags[row])
        logits = CRF_SHARPNESS * self._with_background(scores + shifts[labels[1:] - 1, None, None])
        return self._likeliest(scene, logits, labels)

    def _likeliest(self, scene: Scene, logits: Tensor, labels: Array) -> Array:
        """Eq. 5 and 6, after the dense CRF, from the (labels, rows, columns) logits of the labels in Ω."""
        return labels[smooth(scene, logits, _fine(scene), self.settings).numpy().argmax(0)]

    def _with_background(self, scores: Tensor) -> Tensor:
        return F.pad(scores, (0, 0, 0, 0, 1, 0), value=self.settings.background_level)

    def _truth(self, row: int, scene: Scene) -> PseudoMask:
        mask = self._small_truth(row, scene)
        return PseudoMask.from_mask(mask, np.union1d([0], mask[mask >= 0]))

    def _small_truth(self, row: int, scene: Scene) -> Array:
        mask = self.job.masks[row]()
        centres = ((np.arange(n) + 0.5) * whole // n for n, whole in zip(_fine(scene), mask.shape, strict=True))
        return mask[np.ix_(*(axis.astype(int) for axis in centres))]


def best_shifts(overlaps: Sequence[Array]) -> Tensor:
    """(classes,) the shifts that fit the true masks best, drawn towards 0 where few masks show the class."""
    (hits, unions), masks = np.sum(overlaps, 0), sum(counts[1].any(0) for counts in overlaps)
    best = SHIFTS[(hits / unions.clip(1) - 1e-6 * np.abs(SHIFTS)[:, None]).argmax(0)]
    return torch.from_numpy(best * masks / (masks + PRIOR_MASKS)).float()


def _fine(scene: Scene) -> tuple[int, int]:
    rows, columns = scene.grid(ENCODER.patches)
    return FINE * rows, FINE * columns


def _to_peak(maps: Tensor) -> Tensor:
    return maps / maps.amax(0).clamp(min=1e-20)
