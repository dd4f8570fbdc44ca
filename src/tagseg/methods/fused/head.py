"""The small network that labels patches, and its training."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tagseg.learning.trainer import train
from tagseg.methods.fused.bank import Bank

LABELS_A_PATCH = 3
BATCH = 2048
DROPOUT = 0.3
BALANCE = 0.3
"""A label is drawn in proportion to its area to the power 1 − this."""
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


class Head(nn.Sequential):
    def __init__(self, width: int, hidden: int, labels: int) -> None:
        super().__init__(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, labels))

    def logits(self, patches: Tensor) -> Tensor:
        """(patches, labels) float32, computed in the precision of `patches`."""
        with torch.no_grad(), torch.autocast("cpu", enabled=patches.dtype == torch.bfloat16):
            return self(patches).float()


def peak_scores(logits: Tensor, classes: int) -> Tensor:
    """(classes, 3) log-odds of each class on its few, its one and its many best patches."""
    best = F.pad(logits.softmax(1)[:, -classes:].T, (0, max(PEAKS))).topk(max(PEAKS)).values
    means = torch.stack([best[:, :count].mean(1) for count in PEAKS], 1).clamp(1e-6, 1 - 1e-4)
    return (means / (1 - means)).log()


def fit_head(
    bank: Bank,
    targets: Sequence[PseudoLabel],
    weights: Tensor,
    posterior: Tensor,
    *,
    labels: int,
    hidden: int,
    steps: int,
) -> Head:
    """Learn from the photos in proportion to their (photos,) `weights`. `posterior` is (photos, classes) presence."""
    names, shares = torch.cat([t.labels for t in targets]).long(), torch.cat([t.shares for t in targets]).float()
    photo = torch.repeat_interleave(bank.starts.diff())
    # A thin thing fills no patch. Its shares are raised until the patches that it runs through are its own.
    covered, filled = (torch.bincount(names.flatten(), x.flatten(), labels) + 1e-6 for x in (shares, shares**2))
    shares = F.normalize(shares * (covered / filled)[names] ** 2, 1, dim=1) * shares.sum(1, keepdim=True)
    chances = shares * weights[photo, None]
    areas = torch.bincount(names.flatten(), chances.flatten(), labels)
    chances = (chances * (areas + 1e-3)[names] ** -BALANCE).sum(1).double().add(1e-30).cumsum(0)
    shares = F.normalize(shares, 1, dim=1)
    # Nothing is excused in a photo with no class: whatever it shows is the background.
    offsets = posterior.log().clamp(min=-ABSENCE) * posterior.amax(1, keepdim=True)
    offsets = F.pad(offsets, (labels - posterior.shape[1], 0))
    head = Head(bank.width, hidden, labels)
    # One large mask, read from a random row, costs far less than drawing a new one for each step.
    keep = ((torch.rand(2 * BATCH, bank.width) > DROPOUT) / (1 - DROPOUT)).to(bank.photo(0).dtype)
    done = 0

    def loss() -> Tensor:
        nonlocal done
        draws = (torch.arange(BATCH) + torch.rand(BATCH, dtype=torch.double)) / BATCH * chances[-1]
        patches, start = torch.searchsorted(chances, draws).clamp(max=len(chances) - 1), torch.randint(BATCH, ())
        logits = head(bank.take(patches).mul_(keep[start : start + BATCH])).float() + offsets[photo[patches]]
        chosen = logits.log_softmax(1).gather(1, names[patches])
        # Plain cross-entropy at first: the robust loss would never pick up a rare class that starts out unlikely.
        done += 1
        power = ROBUSTNESS * min(4 * done / steps, 1)
        return -(shares[patches] * (power * chosen).expm1()).sum(1).mean() / power

    train(head, loss, runtime=bank.runtime, steps=steps, what="Learning masks")
    return head.requires_grad_(False)
