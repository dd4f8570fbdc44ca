"""Prediction: one small encoder, the head, and refinement."""

from collections.abc import Sequence
from copy import deepcopy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tagseg.backbones import portable
from tagseg.backbones.dino import PATCH, Dino, DinoNetwork, from_tiles, patch_features, to_tiles
from tagseg.backbones.scene import Scene, encode
from tagseg.methods.fused.bank import pool
from tagseg.methods.fused.detail import Detail, prepare
from tagseg.methods.fused.head import PEAKS, Head, peak_scores
from tagseg.ops.pamr import SCALE, pamr
from tagseg.types import Arrays, Prediction
from tagseg.weak.label_noise import weigh_tags
from tagseg.weak.prediction import constrain, expected_iou, to_prediction

QUALITY_POWER = 0.7
"""Three doubts multiplied together overlap, and run lower than the true IoU. This brings them near it."""
LIVE = 0.1
"""Only labels that reach this probability somewhere are refined."""


class Decoder(nn.Module):
    """Everything that a fit learned: from a photo's patch features and pixels to its labels' probabilities."""

    mean: Tensor
    std: Tensor
    centre: Tensor
    ridge: Tensor
    slopes: Tensor
    intercepts: Tensor
    keep: Tensor
    add: Tensor
    small: Tensor
    """The labels that `detail` draws."""
    reliability: Tensor
    """Each label's IoU between a head and the labels of photos that it had not seen."""

    def __init__(self, head: Head, classes: int, detail: Detail | None) -> None:
        super().__init__()
        width, labels = head.get_parameter("0.weight").shape[1], len(head.get_parameter("2.bias"))
        self.head, self.detail = head, detail
        self.mean, self.std = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(width))
        self.centre, self.ridge = nn.Buffer(torch.zeros(2, width)), nn.Buffer(torch.zeros(2 * width, classes))
        self.slopes, self.intercepts = nn.Buffer(torch.zeros(len(PEAKS) + 1)), nn.Buffer(torch.zeros(classes))
        self.keep, self.add = nn.Buffer(torch.ones(classes)), nn.Buffer(torch.zeros(classes))
        self.small = nn.Buffer(torch.zeros(detail.draw.out_channels if detail else 0, dtype=torch.long))
        self.reliability = nn.Buffer(torch.ones(labels))

    def weights(self) -> Arrays:
        return {name: tensor.numpy() for name, tensor in self.state_dict().items()}

    @classmethod
    def from_weights(cls, weights: Arrays) -> "Decoder":
        (hidden, width), labels = weights["head.0.weight"].shape, len(weights["head.2.bias"])
        with torch.device("meta"):
            detail = Detail(len(weights["small"])) if len(weights["small"]) else None
            decoder = cls(Head(width, hidden, labels), len(weights["keep"]), detail)
        decoder.load_state_dict({name: torch.tensor(array) for name, array in weights.items()}, assign=True)
        return decoder.requires_grad_(False).eval()

    def read(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (rows, columns, labels) and log-odds of presence (classes,), from (rows, columns, width) features."""
        x = (patches - self.mean) / self.std
        logits = self.head(x)
        ridge = F.normalize(pool(x.flatten(0, 1)).view(2, -1) - self.centre, dim=1).flatten() @ self.ridge
        scores = torch.cat([peak_scores(logits.flatten(0, 1), len(self.keep)), ridge[:, None]], 1)
        return logits, scores @ self.slopes + self.intercepts

    def draw(self, logits: Tensor, presence: Tensor, guide: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Probabilities (live, 8 rows, 8 columns) and the live labels, from pixels at 8 and 14 a patch."""
        coarse = constrain(logits, presence).softmax(2).permute(2, 0, 1)
        peaks = coarse.flatten(1).amax(1)
        if self.detail is None:
            live = (peaks >= peaks.max().clamp(max=LIVE)).nonzero()[:, 0]
            return pamr(coarse[live], guide), live
        # Small things are drawn over the rest, which shares out what they leave.
        others = peaks.index_fill(0, self.small, -1)
        live = (others >= others.max().clamp(max=LIVE)).nonzero()[:, 0]
        rest = pamr(F.normalize(coarse[live] + 1e-12, 1, dim=0), guide)
        contrast, heard = prepare(pixels, coarse[self.small])
        drawn = self.detail(contrast[None], heard[None]).sigmoid() * (heard / LIVE).clamp(max=1)
        drawn = F.interpolate(drawn, guide.shape[:2], mode="bilinear")[0]
        return torch.cat([rest * (1 - drawn.amax(0)), drawn]), torch.cat([live, self.small])


class PortableFused(nn.Module):
    """See `Segmenter.portable`."""

    def __init__(self, encoder: Dino, decoder: Decoder) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, deepcopy(decoder).cpu()
        self.network, self.positions = DinoNetwork(encoder.size), portable.PositionEmbedding(encoder.size)

    def forward(self, photo: Tensor) -> tuple[Tensor, Tensor]:
        zoom, tile = self.encoder.zoom, portable.grid(photo, self.encoder.patches)
        picture = portable.pixels(photo, tile * zoom * PATCH)
        patches, *_ = self.network(to_tiles(picture, zoom), self.positions(tile))
        logits, odds = self.decoder.read(
            from_tiles(patches, zoom, *(side // PATCH // zoom for side in picture.shape[:2]))
        )
        return self.decoder.draw(logits, odds.sigmoid(), portable.pixels(photo, tile * zoom * SCALE), picture)


class FusedSegmenter:
    def __init__(self, encoder: Dino, decoder: Decoder, labels: tuple[str, ...]) -> None:
        self.encoder, self.decoder, self.labels = encoder, decoder, labels

    @torch.inference_mode()
    def infer(self, scenes: Sequence[Scene]) -> list[Prediction]:
        return [self._one(*pair) for pair in zip(scenes, encode(scenes, self.encoder), strict=True)]

    def portable(self) -> nn.Module:
        return PortableFused(self.encoder, self.decoder)

    def _one(self, scene: Scene, features: Arrays) -> Prediction:
        decoder, device = self.decoder, self.decoder.mean.device
        logits, odds = decoder.read(patch_features(features).to(device))
        if scene.posterior is not None:
            presence = torch.tensor(scene.posterior, device=device)
        elif scene.tags is not None:
            presence = weigh_tags(odds, torch.tensor(scene.tags, device=device), decoder.keep, decoder.add)
        else:
            presence = odds.sigmoid()
        rows, columns, _ = logits.shape
        guide, pixels = (
            torch.from_numpy(scene.pixels(columns * side, rows * side)).to(device)
            for side in (SCALE, PATCH if decoder.detail else 1)
        )
        probabilities, live = decoder.draw(logits, presence, guide, pixels)
        there = F.pad(presence, (len(self.labels) - len(presence), 0), value=1)
        return to_prediction(
            scene,
            probabilities,
            live.tolist(),
            labels=self.labels,
            scores=presence.cpu().numpy(),
            evidence=logits.softmax(2)[..., -len(presence) :].permute(2, 0, 1).cpu().numpy(),
            iou=(expected_iou(probabilities) * (there * decoder.reliability.sqrt())[live]) ** QUALITY_POWER,
        )
