"""A learned model: from a photo to its energy, and from the energy to its mask."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import softmax
from torch import Tensor, nn

from tagseg.backbones.scene import Scene, encode
from tagseg.errors import TagsegError
from tagseg.methods.crf import energy as terms
from tagseg.methods.crf.energy import CERTAIN, Energy
from tagseg.methods.crf.settings import CrfSettings
from tagseg.methods.crf.tagger import Tagger, tag_unary
from tagseg.methods.crf.topics import Vocabulary
from tagseg.types import Array, Arrays, Prediction
from tagseg.weak.prediction import to_prediction

BOX_STRIDE = 3
"""Boxes are found on every third pixel of the region map."""


class Crf:
    """The `Segmenter` of a `JointCrf`."""

    def __init__(self, settings: CrfSettings, weights: Arrays, labels: tuple[str, ...]) -> None:
        self.settings, self.labels = settings, labels
        self.vocabulary, self.tagger = Vocabulary(weights), Tagger(weights)
        self.theta = torch.from_numpy(weights["theta"]), torch.from_numpy(weights["theta_bias"])
        unrelated = np.eye(len(weights["svm_bias"]))
        self.first_class = len(labels) - len(unrelated)
        overlap = weights.get("overlap", unrelated)
        self.coupling = settings.label_weight * terms.label_potential(weights.get("cooccurrence", unrelated), overlap)
        self.distances = terms.label_distances(overlap, bool(self.first_class))

    def energy(self, graph: Arrays, regions: Tensor, odds: Array, *, known: Array | None = None) -> Energy:
        """Eq. 1 from a `Hierarchy`, its `Vocabulary.regions`, and the (classes,) log-odds of its tags.

        Regions are clamped to the labels in `known` that are not -1, and barred from classes that are ruled out.
        """
        costs = terms.region_potential(F.linear(regions.float(), *self.theta).numpy())
        costs[:, self.first_class :] += CERTAIN * (odds <= -CERTAIN)
        if known is not None:
            costs[known >= 0] = CERTAIN * (known[known >= 0, None] != np.arange(len(self.labels)))
        pairs = terms.pair_potential(graph, self.distances, inter=self.settings.inter, intra=self.settings.intra)
        photo = terms.photo_potential(odds)
        return Energy(photo, self.coupling, costs, pairs, self.settings.consistency, self.settings.photo_weight)

    def infer(self, scenes: Sequence[Scene]) -> list[Prediction]:
        return list(map(self._predict, scenes, encode(scenes, self.settings.hierarchy)))

    def portable(self) -> nn.Module:
        raise TagsegError(
            "A crf model cannot be written as ONNX, which has no region merging or graph cuts. "
            "Fit with --method fused or stc, or export this run's masks in another format."
        )

    def _predict(self, scene: Scene, photo: Arrays) -> Prediction:
        energy = self.energy(photo, self.vocabulary.regions(photo["regions"]), self._odds(scene, photo))
        if scene.posterior is None:
            *_, (y, h) = energy.flip_flop(self.settings.flips)
            scores = energy.presence(y, h)
        else:
            y, h, scores = scene.posterior > 0.5, energy.regions.argmin(1), scene.posterior
        finest = photo["members"].shape[1]
        likely = softmax(-energy.region_costs(y)[:finest], 1)
        if scene.tags is not None or scene.posterior is not None:
            # A tagged photo's mask shows only its refined tags, so that the mask and the audit agree.
            h = replace(energy, consistency=CERTAIN).best_regions(y, h)

        live = np.unique(h[:finest])
        # Half the vote goes to the CRF's label, which therefore wins. The unary's half says how sure that is.
        votes = (likely[:, live] + (h[:finest, None] == live)).T.astype(np.float32) / 2
        evidence = softmax(-energy.regions[:finest], 1).T[self.first_class :].astype(np.float32)
        return to_prediction(
            scene,
            torch.from_numpy(votes.take(photo["map"], 1)),
            live.tolist(),
            labels=self.labels,
            scores=scores,
            evidence=evidence.take(photo["map"][::BOX_STRIDE, ::BOX_STRIDE], 1),
        )

    def _odds(self, scene: Scene, photo: Arrays) -> Array:
        if scene.posterior is not None:
            return tag_unary(scene.posterior, scene.tags)
        scores = self.tagger.scores(self.vocabulary.photos(photo["photo"][None]))[0]
        return scores if scene.tags is None else tag_unary(self.tagger.posterior(scores, scene.tags), scene.tags)
