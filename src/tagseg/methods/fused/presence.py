"""Which classes a new photo holds, and one name for one connected thing."""

import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.methods.fused.bank import pool
from tagseg.methods.fused.features import Features
from tagseg.methods.fused.head import peak_scores
from tagseg.methods.fused.tensors import Tensors
from tagseg.weak.crossfit import held_out_ridge, ridge_weights
from tagseg.weak.label_noise import NoiseFit, calibrate
from tagseg.weak.prediction import constrain

EXPECTED_TOGETHER = 8
"""Two classes are rivals if chance would have put them in this many photos together, and none has both."""
BACKDROP = 0.8
"""A patch that is less likely the background is part of a thing."""
SWEEPS = 24
"""How many patches a name travels along a thing."""
LIFT, LEAD = 8.0, 2.0
"""A class that is there is raised, by at most the first, until its best place has log-odds of the second."""
STRICTNESS = 3.0
"""The power of a class's presence in the tag constraint. The head has learned to excuse a class that is absent.
It falls as tags are lost, since presence is then less sure."""
GAIN = 10**0.5
"""The length of each part of a `description`. Repaired tags need a weaker ridge than those that were given."""
RIDGE_SPAN = 4.0
"""The log-odds that lie between a regression's 0 and 1, before calibration."""


def description(patches: Tensor, logits: Tensor, centre: Tensor, classes: int) -> Tensor:
    """(4 width,) what tells a photo's classes, from its (patches, width) features and (patches, labels) logits.

    First the photo as a whole, less the (2, width) `centre`. Then what the head gives to any class: once as it fades
    with the head's belief, and once however faint it is.
    """
    found = logits.softmax(1)[:, -classes:].sum(1)
    whole = F.normalize(pool(patches).view(2, -1) - centre, dim=1) / 2
    sure, faint = F.normalize(torch.stack([found**2, found]) @ patches, dim=1)
    return GAIN * torch.cat([whole.flatten(), sure * (found @ found) / (found @ found + 1), faint])


class Presence(Tensors):
    centre: Tensor
    ridge: Tensor
    slopes: Tensor
    intercepts: Tensor
    keep: Tensor
    add: Tensor
    lift: Tensor
    strictness: Tensor
    rivals: Tensor
    """(classes, classes) bools, or empty if there are none: names that a thing has one of, as with class folders."""

    @classmethod
    def fit(cls, features: Features, noise: NoiseFit, peaks: Tensor, descriptions: Tensor) -> tuple["Presence", Tensor]:
        """From each photo's `peak_scores` and `description`, by a head that did not see it.

        Also gives the (photos, classes) log-odds that the photos would have as new ones.
        """
        posterior, mean = noise.posterior, descriptions.mean(0)
        held_out = held_out_ridge(descriptions - mean, posterior, features.bank.groups) - posterior.mean(0)
        scores = torch.cat([peaks, RIDGE_SPAN * held_out[..., None]], 2)
        slopes, intercepts = calibrate(scores, posterior)
        ridge = RIDGE_SPAN * ridge_weights(descriptions - mean, posterior)
        present = (posterior > 0.5).float()
        counts = present.sum(0)
        rivals = (present.T @ present == 0) & (counts[:, None] * counts >= EXPECTED_TOGETHER * present.any(1).sum())
        if present.sum(1).max() == 1:
            rivals = ~torch.eye(len(counts), dtype=torch.bool)
        presence = cls(
            centre=features.bank.centre,
            ridge=ridge,
            slopes=slopes,
            intercepts=intercepts - slopes[-1] * mean @ ridge,
            keep=noise.keep,
            add=noise.add,
            lift=torch.tensor(LIFT),
            strictness=(STRICTNESS * noise.keep.mean() ** 2).clamp(min=1),
            rivals=rivals if rivals.any() and features.job.background else rivals[:0],
        )
        return presence, scores @ slopes + intercepts

    def forward(self, patches: Tensor, logits: Tensor) -> Tensor:
        """(classes,) log-odds, from standardised (patches, width) features and the head's (patches, labels) logits."""
        ridge = description(patches, logits, self.centre, len(self.keep)) @ self.ridge
        return torch.cat([peak_scores(logits, len(self.keep)), ridge[:, None]], 1) @ self.slopes + self.intercepts

    def coarse(self, logits: Tensor, presence: Tensor) -> Tensor:
        """(labels, rows, columns) probabilities, from (rows, columns, labels) logits and (classes,) presence."""
        return self.name_things(self.show(logits, presence).softmax(2).permute(2, 0, 1))

    def show(self, logits: Tensor, presence: Tensor) -> Tensor:
        """(rows, columns, labels) logits, constrained by (classes,) probabilities of presence.

        The head puts a faint or unusual example's patches in the right order, but all too low. So a class that is
        more likely there than not is raised until it shows.
        """
        logits = constrain(logits, presence**self.strictness)
        return logits + self._raise(logits.softmax(2).flatten(0, 1).amax(0), self._sureness(presence, logits.shape[2]))

    def show_pixels(self, probabilities: Tensor, presence: Tensor, live: Tensor, labels: int) -> Tensor:
        """The same for the (live, height, width) probabilities that a painter drew, since it may rub a speck out."""
        raised = self._raise(probabilities.flatten(1).amax(1), self._sureness(presence, labels)[live])
        shown = probabilities * raised.exp()[:, None, None]
        return shown / shown.sum(0)

    @staticmethod
    def _sureness(presence: Tensor, labels: int) -> Tensor:
        return F.pad((4 * presence - 2).clamp(0.0, 1.0), (labels - len(presence), 0))

    def _raise(self, peaks: Tensor, sureness: Tensor) -> Tensor:
        """What to add to the logits of labels with these highest probabilities."""
        peaks = peaks.clamp(1e-6, 1 - 1e-6)
        return sureness * (LEAD - (peaks / (1 - peaks)).log()).relu().minimum(self.lift)

    def name_things(self, coarse: Tensor) -> Tensor:
        """In each connected thing of (labels, rows, columns) probabilities, the strongest class takes its rivals."""
        if not len(self.rivals):
            return coarse
        thing = (coarse[None, :1] < BACKDROP).float()
        ids = thing * torch.ones_like(thing).flatten().cumsum(0).view_as(thing)
        for _ in range(SWEEPS):
            ids = F.max_pool2d(ids, 3, 1, 1) * thing
        own, classes = F.max_pool2d(ids, 3, 1, 1).flatten().long(), coarse[1:].flatten(1).T
        places = own[:, None].expand_as(classes)
        mass = F.pad(torch.zeros_like(classes), (0, 0, 0, 1)).scatter_add(0, places, classes)[own]
        winner = mass.argmax(1, keepdim=True)
        lost = classes * self.rivals[winner[:, 0]] * (own > 0)[:, None]
        named = (classes - lost).scatter_add(1, winner, lost.sum(1, keepdim=True))
        return torch.cat([coarse[:1], named.T.reshape_as(coarse[1:])])
