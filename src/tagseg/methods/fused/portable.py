"""`FusedSegmenter` as one module that can be traced."""

from copy import deepcopy
from typing import TYPE_CHECKING

from torch import Tensor, nn

from tagseg.backbones.dino import PATCH, Dino, DinoNetwork, from_tiles, to_tiles
from tagseg.backbones.portable import Places, grid, pixels
from tagseg.ops.pamr import SCALE

if TYPE_CHECKING:
    from tagseg.methods.fused.segmenter import Decoder


class PortableFused(nn.Module):
    """See `Segmenter.portable`."""

    def __init__(self, encoder: Dino, decoder: "Decoder") -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, deepcopy(decoder).cpu()
        self.network, self.places = DinoNetwork(encoder.size), Places(encoder.size)

    def forward(self, photo: Tensor) -> tuple[Tensor, Tensor]:
        zoom, tile = self.encoder.zoom, grid(photo, self.encoder.patches)
        picture = pixels(photo, tile * zoom * PATCH)
        patches, *_ = self.network(to_tiles(picture, zoom), self.places(tile))
        logits, odds = self.decoder.read(
            from_tiles(patches, zoom, *(side // PATCH // zoom for side in picture.shape[:2]))
        )
        return self.decoder.draw(logits, odds.sigmoid(), pixels(photo, tile * zoom * SCALE), picture)
