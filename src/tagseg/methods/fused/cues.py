"""Unlike guesses at where each class is. Each cue is a linear classifier of patches, and they differ in their start."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from tagseg.learning.sampling import balanced_rows
from tagseg.methods.fused.bank import Bank
from tagseg.methods.fused.features import Features
from tagseg.methods.fused.names import name_classifier
from tagseg.methods.fused.self_training import Regression, class_means, peaked
from tagseg.methods.fused.truth import label_shares, pixel_labels
from tagseg.parallel.progress import track
from tagseg.parallel.threads import in_threads
from tagseg.weak.affinity import stretch
from tagseg.weak.farness import Memory, oddness, principal_axes
from tagseg.weak.mil import InstanceClassifier, contrast_start, fit_mil, rare_first
from tagseg.weak.saliency import salience, thingness

STARTS = "subject", "far", "odd", "cam"
"""Self-trained from: the salient and far patches; the far ones; those unlike their own photo; the last layer's CAM."""
TEXTURES = "texture", "salient texture"
"""MIL classifiers of the middle layer, which start from the subject and from saliency alone."""
THING, NAME, TRUTH = "thing", "name", "true masks"
"""What stands out in any tagged photo, whatever its class; what fits the class's name; what the user has drawn."""
PHOTOS_A_CLASS, LEAST_PHOTOS, MOST_PHOTOS = 40, 400, 1500
REMEMBERED_PHOTOS, MEMORY_WIDTH = 160, 96
CAM_BAG, CAM_SHARE = 192, 0.1
TEXTURE_SHARE = 0.01
STUFF, THING_SALIENCE = 0.8, 1.0
"""The `salience` of the far patches of stuff, and of a thing."""


@dataclass(frozen=True, eq=False)
class Cues:
    classifiers: Mapping[str, InstanceClassifier]
    things: Tensor
    """(classes,) from 0 for stuff to 1 for a thing, which is salient and leaves most of its photo to the rest."""
    sample: list[int]
    """The photos that they were learned from."""

    @property
    def names(self) -> list[str]:
        return list(self.classifiers)

    def scores(self, patches: Tensor, classes: Tensor | slice = slice(None)) -> Tensor:
        """(cues, patches, classes) for one photo's (patches, width) features. 0 means no evidence."""
        scores = InstanceClassifier.together(self.classifiers.values(), patches, classes)
        relative = torch.tensor([name in TEXTURES for name in self.names])[:, None, None]
        return scores - torch.maximum(relative, self.things[classes]) * scores.median(1, keepdim=True).values

    def maps(self, patches: Tensor, classes: Tensor) -> Tensor:
        """The same for the classes that a photo holds, from 0 to 1. They share out the thing as their subjects do."""
        maps = peaked(self.scores(patches, classes))
        subject, thing = maps[self.names.index("subject")] + 1e-6, self.names.index(THING)
        maps[thing] = peaked(maps[thing] * (subject / subject.amax(1, keepdim=True)) ** 2)
        return maps

    def with_masks(self, features: Features, posterior: Tensor, without: Collection[int] = ()) -> "Cues":
        """With one more cue if there are true masks: their regression, beside as many photos with no class.

        It is fitted `without` some of the masks, but a class's only ones stay.
        """
        bank, present, masked = features.bank, posterior > 0.5, list(features.masks)[:MOST_PHOTOS]
        others = present[[index for index in masked if index not in without]].any(0)
        masked = [index for index in masked if index not in without or (present[index] & ~others).any()]
        if not (own := own_classes(present, masked)):
            return self
        pixels = ((index, pixel_labels(features.masks[index](), bank.grids[index])) for index in own)
        targets = {index: label_shares(mask, own[index] + features.job.background)[None] for index, mask in pixels}
        empty = [index for index in self.sample if not present[index].any()][: len(masked)]
        (found,) = Regression(bank, sorted({*masked, *empty}), ridge=0.3).fit(targets, own, present.shape[1])
        return replace(self, classifiers={**self.classifiers, TRUTH: found})


def own_classes(present: Tensor, photos: list[int]) -> dict[int, Tensor]:
    """The classes of each of these photos that has any, from (photos, classes) bools."""
    return {index: present[index].nonzero()[:, 0] for index in photos if present[index].any()}


def learn_cues(features: Features, posterior: Tensor, *, steps: int) -> Cues:
    """From (photos, classes) probabilities of presence."""
    bank, present, job, count = features.bank, posterior > 0.5, features.job, posterior.shape[1]
    limit = min(max(PHOTOS_A_CLASS * count, LEAST_PHOTOS), MOST_PHOTOS)
    sample = balanced_rows(present.numpy(), limit, job.seed).tolist()
    own, regression = own_classes(present, sample), Regression(bank, sample, background=job.background)
    starts = _starts(bank, present, own, _cam(bank, posterior, steps), job.seed)
    things = _things(regression, starts, own, present, background=job.background)
    found = dict(zip(STARTS, regression.self_train(starts, own, things), strict=True))
    found |= zip(TEXTURES, _textures(bank, posterior, own, starts, steps), strict=True)

    salient = {index: _relative(bank.saliency[index][None, :, None]) for index in own}
    (thing,) = regression.self_train(salient, dict.fromkeys(own, torch.tensor([0])), torch.ones(1))
    found[THING] = InstanceClassifier(thing.weight.expand(count, -1), thing.bias.expand(count))
    if features.names:
        found[NAME] = name_classifier(bank, features.names)
    return Cues(found, things, sample)


def _relative(scores: Tensor) -> Tensor:
    """`peaked`, for scores that have no natural 0."""
    return peaked(scores - scores.median(-2, keepdim=True).values)


def _cam(bank: Bank, posterior: Tensor, steps: int) -> InstanceClassifier:
    return fit_mil(
        lambda photos: bank.bags(photos, CAM_BAG, bank.last),
        posterior,
        [round(CAM_SHARE * CAM_BAG)],
        runtime=bank.runtime,
        steps=steps,
        starts=contrast_start(posterior, bank.pooled[:, bank.last], torch.ones(len(bank)))[None],
        chances=rare_first(posterior),
    )[0]


def _starts(
    bank: Bank, present: Tensor, own: Mapping[int, Tensor], cam: InstanceClassifier, seed: int
) -> dict[int, Tensor]:
    """For each photo, (`STARTS`, patches, own classes) first guesses from 0 to 1."""
    remembered = torch.from_numpy(balanced_rows(present.numpy(), REMEMBERED_PHOTOS, seed))
    axes = principal_axes(bank.bags(remembered, 64).flatten(0, 1).float().cpu(), MEMORY_WIDTH)
    memory = Memory([bank.photo(index).float() @ axes for index in remembered.tolist()])
    lacking, tagless = ~present[remembered].T, ~present[remembered].any(1)

    def guess(index: int) -> Tensor:
        x, classes = bank.photo(index), own[index]
        # Classes that share a look are near each other, and only the photos with no tag lack them all.
        distances = memory.farness(x.float() @ axes, torch.cat([lacking[classes], tagless[None]]))
        far = _relative(distances[:, :-1] + distances[:, -1:])
        subject = _relative(stretch(bank.saliency[index])[:, None] * torch.where(far.any(0), far, 1))
        others = far.where(far.any(0), subject), _relative(oddness(x)[:, None]).expand_as(far)
        return torch.stack([subject, *others, _relative(cam(x[:, bank.last], classes))])

    return dict(zip(own, track(in_threads(guess, own), "Comparing photos", len(own)), strict=True))


def _things(
    regression: Regression,
    starts: Mapping[int, Tensor],
    own: Mapping[int, Tensor],
    present: Tensor,
    *,
    background: bool,
) -> Tensor:
    """See `Cues.things`."""
    bank, place = regression.bank, STARTS.index("far")
    (far,) = regression.fit(
        {k: regression.claims(maps[place, None]) for k, maps in starts.items()}, own, present.shape[1]
    )
    drawn = (salience(peaked(far(bank.photo(index), classes)), bank.saliency[index]) for index, classes in own.items())
    things = thingness(class_means(drawn, own, present.shape[1]), STUFF, THING_SALIENCE)
    # Where every photo has a tag, a tag that comes alone names the subject, however well the backdrop predicts it.
    return things.maximum(1 - 2 * accompanied(present)) if background and present.any(1).all() else things


def accompanied(present: Tensor) -> Tensor:
    """(classes,) the share of each one's photos that hold another class too."""
    return present[present.sum(1) > 1].sum(0) / present.sum(0).clamp(min=1)


def _textures(
    bank: Bank, posterior: Tensor, own: Mapping[int, Tensor], starts: Mapping[int, Tensor], steps: int
) -> list[InstanceClassifier]:
    bag = int(bank.starts[-1]) // len(bank)
    top = max(round(TEXTURE_SHARE * bag), 1)

    def hints(index: int) -> Tensor:
        """(own classes, `TEXTURES`, width) how the best guesses depart from their photo."""
        x, subject = bank.photo(index)[:, bank.middle].float(), starts[index][STARTS.index("subject")].T
        guesses = torch.stack([subject, bank.saliency[index].expand_as(subject)], 1)
        return x[guesses.topk(min(top, len(x))).indices].mean(2) - x.mean(0)

    found = fit_mil(
        lambda photos: bank.bags(photos, bag, bank.middle),
        posterior,
        [top] * len(TEXTURES),
        runtime=bank.runtime,
        steps=steps // 2,
        starts=0.1 * F.normalize(class_means(map(hints, own), own, posterior.shape[1]), dim=2).transpose(0, 1),
        chances=rare_first(posterior),
        batch=12,
    )
    return [InstanceClassifier(F.pad(one.weight, (bank.middle.start, 0)), one.bias) for one in found]
