"""A model as one ONNX file, from a photo's pixels to its mask."""

import json
from importlib.metadata import version
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from tagseg.backbones.graph import to_onnx
from tagseg.backbones.portable import enlarged, rounded, sides
from tagseg.model import Model
from tagseg.weak.prediction import DECIDED_AREA

USE = (
    "Input `photo`: (height, width, 3) uint8 RGB, upright, of any size. Output `mask`: (height, width) int32 indices "
    "into the JSON list in the metadata's `labels`."
)


class _Masker(nn.Module):
    """Decides the mask as `to_prediction` does."""

    def __init__(self, segmenter: nn.Module) -> None:
        super().__init__()
        self.segmenter = segmenter

    def forward(self, photo: Tensor) -> Tensor:
        probabilities, live = self.segmenter(photo)
        size = sides(photo)
        shrink = (sides(probabilities[0]).prod().clamp(min=DECIDED_AREA) / size.prod()).sqrt().clamp(max=1)
        decided = rounded(size * shrink)
        mask = live.int()[enlarged(probabilities, decided).argmax(0)]
        # Each pixel takes the label under its centre.
        for axis, length in enumerate(sides(mask)):
            centres = torch.arange(photo.shape[axis]).double() + 0.5
            mask = mask.index_select(axis, (centres * length / size[axis]).long())
        return mask


def write_onnx(model: Model, path: Path, *, stage: str | None = None) -> None:
    """Write a stage, by default the last, as a file that needs only an ONNX runtime."""
    masker, example = _Masker(model.segmenter(stage).portable()), torch.zeros(48, 64, 3, dtype=torch.uint8)
    to_onnx(masker, path, {"photo": example}, {"photo": (0, 1)}, opset_version=18, output_names=["mask"])
    saved = onnx.load(path, "protobuf")
    for value in (*saved.graph.input, *saved.graph.output):
        for axis, name in zip(value.type.tensor_type.shape.dim, ("height", "width"), strict=False):
            axis.dim_param = name
    saved.producer_name, saved.producer_version, saved.doc_string = "tagseg", version("tagseg"), USE
    facts = {"labels": json.dumps(model.labels), "method": model.method, "stage": model.stage(stage).name}
    if model.bands:
        facts["bands"] = json.dumps(model.bands)
    onnx.helper.set_model_props(saved, facts)
    onnx.save(saved, path, "protobuf")
