"""The small network that labels patches, and its training."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tagseg.learning.trainer import Divisible, train
from tagseg.methods.fused.bank import Bank

LABELS_A_PATCH = 3
BATCH = 2048
"""Patches a step."""
FOLDS = 4
DROPOUT = 0.3
ROBUSTNESS = 0.7
"""The exponent of the generalised cross-entropy, which gives up on labels that it finds very unlikely."""
ABSENCE = 3.0
"""How far absent classes' logits are lowered in training, so that the head learns where a present class is."""
PEAKS = 6, 1, 48


@dataclass(frozen=True)
class PseudoLabel:
    """One photo's labels."""

    labels: Tensor
    """(patches, 3) int16."""
    shares: Tensor
    """(patches, 3) float16 probabilities of those labels; they sum to less than 1 where a patch is ignored."""
    weight: float
    pixels: Tensor | None
    """(8 rows, 8 columns) int16 labels, with −1 ignored, if the photo was labelled that finely."""
    corrections: Tensor | None = None
    """Bools, if there are any: the pixels that the user's points changed."""


class Head(nn.Sequential):
    def __init__(self, width: int, hidden: int, labels: int) -> None:
        super().__init__(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, labels))

    @classmethod
    def of(cls, inner: Tensor, inner_bias: Tensor, outer: Tensor, bias: Tensor) -> "Head":
        """With these (hidden, width), (hidden,), (labels, hidden) and (labels,) weights."""
        with torch.device("meta"):
            head = cls(inner.shape[1], *outer.shape[::-1])
        weights = (x.detach().contiguous() for x in (inner, inner_bias, outer, bias))
        head.load_state_dict(dict(zip(head.state_dict(), weights, strict=True)), assign=True)
        return head.requires_grad_(False)

    def logits(self, patches: Tensor) -> Tensor:
        """(patches, labels) float32, computed in the precision of `patches`."""
        with torch.no_grad(), torch.autocast("cpu", enabled=patches.dtype == torch.bfloat16):
            return self(patches).float()


class Committee(nn.Module):
    """`FOLDS` narrow heads that learn side by side, each without one fold of the photos, for the cost of a wide one."""

    def __init__(self, width: int, hidden: int, labels: int) -> None:
        super().__init__()
        each = hidden // FOLDS
        self.inner = nn.Linear(width, FOLDS * each)
        self.outer = nn.Parameter((2 * torch.rand(FOLDS, labels, each) - 1) / hidden**0.5)
        self.bias = nn.Parameter(torch.zeros(FOLDS, 1, labels))

    def forward(self, patches: Tensor) -> Tensor:
        """(`FOLDS`, patches, labels) logits."""
        return F.gelu(self.inner(patches)).unflatten(1, (FOLDS, -1)).transpose(0, 1) @ self.outer.mT + self.bias

    def members(self) -> list[Head]:
        inner = self.inner.weight.chunk(FOLDS), self.inner.bias.chunk(FOLDS)
        return list(map(Head.of, *inner, self.outer, self.bias[:, 0]))

    def mean(self) -> Head:
        """The head whose logits are the mean of the members'."""
        outer = self.outer.transpose(0, 1).flatten(1) / FOLDS
        return Head.of(self.inner.weight, self.inner.bias, outer, self.bias.mean((0, 1)))


def peak_scores(logits: Tensor, classes: int) -> Tensor:
    """(classes, 3) log-odds of each class on its few, its one and its many best patches."""
    best = F.pad(logits.softmax(1)[:, -classes:].T, (0, max(PEAKS))).topk(max(PEAKS)).values
    means = torch.stack([best[:, :count].mean(1) for count in PEAKS], 1).clamp(1e-6, 1 - 1e-4)
    return (means / (1 - means)).log()


def patch_targets(targets: Sequence[PseudoLabel], labels: int) -> tuple[Tensor, Tensor]:
    """The (patches, 3) labels and shares of all the photos.

    A thin thing fills no patch. Its shares are raised until the patches that it runs through are its own.
    """
    names, shares = torch.cat([t.labels for t in targets]).long(), torch.cat([t.shares for t in targets]).float()
    covered, filled = (torch.bincount(names.flatten(), x.flatten(), labels) + 1e-6 for x in (shares, shares**2))
    return names, F.normalize(shares * (covered / filled)[names] ** 2, 1, dim=1) * shares.sum(1, keepdim=True)


def fit_committee(
    bank: Bank,
    targets: tuple[Tensor, Tensor],
    weights: Tensor,
    posterior: Tensor,
    folds: Tensor,
    *,
    labels: int,
    hidden: int,
    steps: int,
    balance: float,
) -> Committee:
    """Learn `patch_targets` in proportion to their photos' (photos,) `weights`.

    `posterior` is (photos, classes) presence. A label is drawn in proportion to its area to the power 1 − `balance`.
    """
    names, shares = targets
    photo = torch.repeat_interleave(bank.starts.diff())
    chances = shares * weights[photo, None]
    areas = torch.bincount(names.flatten(), chances.flatten(), labels)
    chances = (chances * (areas + 1e-3)[names] ** -balance).sum(1).double().add(1e-30).cumsum(0)
    shares = F.normalize(shares, 1, dim=1)
    # Nothing is excused in a photo with no class: whatever it shows is the background.
    offsets = posterior.log().clamp(min=-ABSENCE) * posterior.amax(1, keepdim=True)
    offsets = F.pad(offsets, (labels - posterior.shape[1], 0))
    committee, taught = Committee(bank.width, hidden, labels), folds != torch.arange(FOLDS)[:, None]
    device = bank.runtime.device
    names, shares, photo, offsets, taught = (x.to(device) for x in (names, shares, photo, offsets, taught))
    # One large mask, read from a random row, costs far less than drawing a new one for each step.
    keep = ((torch.rand(2 * BATCH, bank.width) > DROPOUT) / (1 - DROPOUT)).to(device, bank.runtime.precision)

    def misfit(draws: Tensor, kept: Tensor, power: float) -> Tensor:
        patches = torch.searchsorted(chances, draws).clamp(max=len(chances) - 1).to(device)
        x, own = bank.take(patches).mul_(kept), photo[patches]
        chosen = (committee(x).float() + offsets[own]).log_softmax(2).gather(2, names[patches].expand(FOLDS, -1, -1))
        return -(shares[patches] * taught[:, own, None] * (power * chosen).expm1()).sum() / (FOLDS * BATCH * power)

    def loss(step: int) -> Divisible:
        draws = (torch.arange(BATCH) + torch.rand(BATCH, dtype=torch.double)) / BATCH * chances[-1]
        # Plain cross-entropy at first: the robust loss would never pick up a rare class that starts out unlikely.
        start, power = int(torch.randint(BATCH, ())), ROBUSTNESS * min(4 * (step + 1) / steps, 1)
        return Divisible(lambda rows: misfit(draws[rows], keep[start:][rows], power), BATCH)

    train(committee, loss, runtime=bank.runtime, steps=steps, what="Learning masks")
    return committee
