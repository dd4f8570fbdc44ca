"""SAM 2.1 (tiny): class-free outlines of whatever a few points or a box point at."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from tagseg.backbones.dino import IMAGENET_MEAN, IMAGENET_STD
from tagseg.backbones.engines import Network
from tagseg.backbones.runtime import Runtime, compile_network, loaded_once
from tagseg.backbones.scene import Scene, quantise
from tagseg.backbones.weights import SAM
from tagseg.types import Array, Arrays

LEVELS = {"fine": (4, 32), "middle": (8, 64), "coarse": (16, 256)}
"""Each feature map's stride and width."""
UNUSED, OUTSIDE, INSIDE, TOP_LEFT, BOTTOM_RIGHT = -1, 0, 1, 2, 3
"""The kinds of point in a prompt."""


def _model(side: int) -> Any:
    from transformers import Sam2Config, Sam2Model

    stored = json.loads(SAM.file("config.json").read_text())
    stored["prompt_encoder_config"]["image_size"] = side
    parts = {name: stored[name] for name in ("vision_config", "prompt_encoder_config", "mask_decoder_config")}
    with torch.device("meta"):  # Random weights would draw on the generator of a fit in another thread.
        model = Sam2Model(Sam2Config(**parts))
    weights = load_file(SAM.file())
    model.load_state_dict({name: weights[name] for name in model.state_dict()}, assign=True)
    return model.eval()


class _Encoder(nn.Module):
    def __init__(self, side: int) -> None:
        super().__init__()
        self.sam = _model(side)
        # OpenVINO takes 20 s to fold the resizing of the position embedding, so the graph gets its result.
        backbone = self.sam.vision_encoder.backbone
        self.position_embedding = nn.Buffer(backbone._get_pos_embed((side // 4, side // 4)).detach())
        backbone._get_pos_embed = self._positions
        self.mean, self.std = nn.Buffer(torch.tensor(IMAGENET_MEAN)), nn.Buffer(torch.tensor(IMAGENET_STD))

    def _positions(self, _: tuple[int, int]) -> Tensor:
        return self.position_embedding

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        x = (pixels.float() - self.mean) / self.std
        fine, middle, coarse = self.sam.vision_encoder(x.permute(0, 3, 1, 2)).fpn_hidden_states
        decoder = self.sam.mask_decoder
        maps = decoder.conv_s0(fine), decoder.conv_s1(middle), coarse + self.sam.no_memory_embedding.view(1, -1, 1, 1)
        return tuple(y.permute(0, 2, 3, 1) for y in maps)


class _Decoder(nn.Module):
    def __init__(self, side: int) -> None:
        super().__init__()
        sam = _model(side)
        self.prompts, self.decoder = sam.prompt_encoder, sam.mask_decoder
        self.position_embedding = nn.Parameter(sam.get_image_wide_positional_embeddings())

    def forward(
        self, fine: Tensor, middle: Tensor, coarse: Tensor, points: Tensor, kinds: Tensor
    ) -> tuple[Tensor, ...]:
        sparse, dense = self.prompts(points, kinds, None, None)
        fine, middle, coarse = (x.permute(0, 3, 1, 2) for x in (fine, middle, coarse))
        masks, confidence, _, _ = self.decoder(coarse, self.position_embedding, sparse, dense, True, [fine, middle])
        return masks[0, 0], confidence[0, 0]


@loaded_once
def _encoder(side: int, runtime: Runtime) -> Network:
    example = {"pixels": torch.zeros(1, side, side, 3, dtype=torch.uint8)}
    return compile_network(f"{SAM.key}-{side}-encoder-2", lambda: _Encoder(side), example, {}, runtime, blocks="blocks")


@loaded_once
def _decoder(side: int, runtime: Runtime) -> Network:
    example = {name: torch.zeros(1, side // step, side // step, width) for name, (step, width) in LEVELS.items()}
    example |= {"points": torch.zeros(1, 1, 3, 2), "kinds": torch.zeros(1, 1, 3, dtype=torch.int64)}
    free_axes = {"points": (2,), "kinds": (2,)}
    return compile_network(f"{SAM.key}-{side}-decoder-1", lambda: _Decoder(side), example, free_axes, runtime)


@dataclass(frozen=True)
class Sam:
    """Encodes a photo squeezed to a square. A `side` that is a multiple of 224 fills the attention windows exactly."""

    side: int = 448

    @property
    def key(self) -> str:
        return f"{SAM.key}-{self.side}"

    def encode(self, scenes: Sequence[Scene]) -> list[Arrays]:
        results: list[Arrays] = [{} for _ in scenes]
        maps = _encoder(self.side, scenes[0].runtime)(
            np.stack([scene.pixels(self.side, self.side) for scene in scenes])
        )
        for name, batch in zip(LEVELS, maps, strict=True):
            for features, values in zip(results, batch, strict=True):
                features[name], features[f"{name}_step"] = quantise(values)
        return results

    def outlines(self, scene: Scene, prompts: Sequence[Array]) -> tuple[Array, Array]:
        """Three guesses for each prompt: logits (prompts, 3, side / 4, side / 4), and SAM's confidence (prompts, 3).

        A prompt is (points, 3): x and y from 0 to 1, and the point's kind.
        """
        features = scene.features(self)
        maps = [(features[name] * features[f"{name}_step"])[None] for name in LEVELS]
        guesses = [
            _decoder(self.side, scene.runtime)(
                *maps,
                (prompt[None, None, :, :2] * self.side - 0.5).astype(np.float32),
                prompt[None, None, :, 2].astype(np.int64),
            )
            for prompt in prompts
        ]
        return np.stack([masks for masks, _ in guesses]), np.stack([confidence for _, confidence in guesses])
