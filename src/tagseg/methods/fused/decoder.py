"""Everything that a fit learned: from a photo's patch features and pixels to its labels' probabilities."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from tagseg.methods.fused.bank import Standardiser
from tagseg.methods.fused.detail import Detail
from tagseg.methods.fused.head import Head
from tagseg.methods.fused.painter import Painter
from tagseg.methods.fused.presence import Presence
from tagseg.methods.fused.quality import Judge
from tagseg.types import Arrays


class Reading(NamedTuple):
    patches: Tensor
    """(rows, columns, width), standardised."""
    logits: Tensor
    """(rows, columns, labels)."""
    odds: Tensor
    """(classes,) log-odds of presence."""


class Drawing(NamedTuple):
    probabilities: Tensor
    """(live, 8 rows, 8 columns)."""
    live: Tensor
    """The labels that they are for."""
    painted: Tensor
    """The same before faint classes were raised, which tells how far to trust them."""


class Decoder(nn.Module):
    def __init__(
        self, standardiser: Standardiser, head: Head, presence: Presence, painter: Painter | Detail, judge: Judge
    ) -> None:
        super().__init__()
        self.standardiser, self.head, self.presence = standardiser, head, presence
        self.painter, self.judge = painter, judge

    def weights(self) -> Arrays:
        return {name: tensor.numpy() for name, tensor in self.state_dict().items()}

    @classmethod
    def from_weights(cls, weights: Arrays) -> "Decoder":
        def part(name: str) -> dict[str, Tensor]:
            return {key.split(".", 1)[1]: torch.tensor(x) for key, x in weights.items() if key.startswith(f"{name}.")}

        head = Head.of(
            *(torch.tensor(weights[f"head.{name}"]) for name in ("0.weight", "0.bias", "2.weight", "2.bias"))
        )
        labels = len(weights["head.2.bias"])
        with torch.device("meta"):
            painter = Detail(len(weights["painter.small"])) if "painter.small" in weights else Painter(labels)
        painter.load_state_dict(part("painter"), assign=True)
        decoder = cls(
            Standardiser(**part("standardiser")), head, Presence(**part("presence")), painter, Judge(**part("judge"))
        )
        return decoder.requires_grad_(False).eval()

    def read(self, last: Tensor, middle: Tensor, precision: torch.dtype = torch.float32) -> Reading:
        """From both layers' (rows, columns, width) features. The head computes in `precision`."""
        patches = self.standardiser(last, middle)
        logits = self.head.logits(patches.to(precision))
        return Reading(patches, logits, self.presence(patches.flatten(0, 1), logits.flatten(0, 1)))

    def draw(self, logits: Tensor, presence: Tensor, guide: Tensor, pixels: Tensor) -> Drawing:
        """From the photo at 8 pixels a patch, and at the painter's."""
        painted, live = self.painter(self.presence.coarse(logits, presence), guide, pixels)
        return Drawing(self.presence.show_pixels(painted, presence, live, logits.shape[2]), live, painted)
