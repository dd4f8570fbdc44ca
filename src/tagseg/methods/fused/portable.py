"""The default method's prediction as one module, for export."""

from copy import deepcopy
from functools import partial

from torch import Tensor, nn

from tagseg.backbones import portable
from tagseg.backbones.dino import PATCH, Dino, DinoNetwork, from_tiles, mirrored, stored_positions, to_tiles
from tagseg.methods.fused.decoder import Decoder
from tagseg.ops.pamr import SCALE


class PortableFused(nn.Module):
    """See `Segmenter.portable`."""

    def __init__(self, encoder: Dino, decoder: Decoder) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, deepcopy(decoder).cpu()
        self.network, self.stored = DinoNetwork(encoder.size), nn.Buffer(stored_positions(encoder.size).contiguous())

    def forward(self, photo: Tensor) -> tuple[Tensor, Tensor]:
        zoom, tile = self.encoder.zoom, portable.grid(photo, self.encoder.patches)
        picture = portable.pixels(photo, tile, zoom * PATCH)
        network = partial(self.network, position_embedding=portable.positions(self.stored, tile))
        tiles = to_tiles(picture, zoom)
        last, _, _, middle = mirrored(network, tiles) if self.encoder.mirror else network(tiles)
        reading = self.decoder.read(from_tiles(last, zoom, *tile), from_tiles(middle, zoom, *tile))
        guide, pixels = (portable.pixels(photo, tile, zoom * k) for k in (SCALE, self.decoder.painter.pixels_a_patch))
        return self.decoder.draw(reading.logits, reading.odds.sigmoid(), guide, pixels)[:2]
