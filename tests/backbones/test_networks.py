"""The pretrained networks: against `transformers`, and away from the CPU."""

from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from tokenizers import Tokenizer
from transformers import Dinov2WithRegistersModel, SiglipTextModel, SiglipVisionModel

from tagseg.backbones import dino, sam, siglip
from tagseg.backbones.runtime import Runtime
from tagseg.backbones.scene import Scene
from tagseg.backbones.weights import DINO, SIGLIP
from tagseg.methods.crf.backbones import FcLayers, LastMap
from tagseg.methods.stc.networks import DinoDcnn, EarlyBlocks

CPU = Runtime(torch.device("cpu"))


@pytest.fixture
def scene():
    with Image.open(files("skimage") / "data" / "astronaut.png") as image:
        return Scene(np.array(image.resize((300, 200))), runtime=CPU)


def theirs(kind, weights):
    weights.file("config.json")
    return kind.from_pretrained(weights.file().parent).eval().requires_grad_(False)


def cosine(ours, other):
    return F.cosine_similarity(torch.as_tensor(ours), other, dim=-1).min()


def test_dino_agrees_with_transformers(scene):
    features, (rows, columns) = scene.features(dino.Dino(patches=96)), scene.grid(96)
    pixels = (scene.pixels(14 * columns, 14 * rows) - np.float32(dino.IMAGENET_MEAN)) / np.float32(dino.IMAGENET_STD)
    tokens = theirs(Dinov2WithRegistersModel, DINO["small"])(torch.tensor(pixels).permute(2, 0, 1)[None])[0][0]
    assert cosine(features["token"], tokens[0]) > 0.9999
    assert cosine(dino.patch_features(features).flatten(0, 1), tokens[5:]) > 0.999


@pytest.mark.parametrize(
    ("encoder", "name"), [(dino.Dino(patches=96), "patches"), (siglip.Siglip(), "patches"), (sam.Sam(), "coarse")]
)
def test_integers_give_nearly_the_features_that_floats_do(scene, encoder, name):
    found = scene.features(encoder), Scene(scene.source, runtime=replace(CPU, int8=True)).features(encoder)
    floats, integers = (own[name] * own.get("step", own.get(f"{name}_step")) for own in found)
    assert 0 < np.linalg.norm(integers - floats) < 0.08 * np.linalg.norm(floats)


def test_mirrored_features_are_the_mean_of_a_photos_and_its_mirror_images(scene):
    pixels, encoder = scene.pixels(168, 112), dino.Dino(patches=24, zoom=2, middle=True)
    plain, turned = (Scene(x.copy(), runtime=scene.runtime).features(encoder) for x in (pixels, pixels[:, ::-1]))
    both = Scene(pixels, runtime=scene.runtime).features(replace(encoder, mirror=True))
    for read in (dino.patch_features, dino.middle_features, lambda found: torch.tensor(found["attention"])):
        wanted = (read(plain) + read(turned).flip(1)) / 2
        assert (read(both) - wanted).norm() < 0.2 * (read(plain) - wanted).norm()


def test_siglip_agrees_with_transformers(scene):
    pixels = torch.tensor(scene.pixels(224, 224)).permute(2, 0, 1)[None] / 127.5 - 1
    whole = theirs(SiglipVisionModel, SIGLIP)(pixels).pooler_output[0]
    assert cosine(scene.features(siglip.Siglip())["whole"], whole) > 0.9999
    tokenizer = Tokenizer.from_file(str(SIGLIP.file("tokenizer.json")))
    tokenizer.enable_padding(length=64)
    ids = torch.tensor([tokenizer.encode(text).ids for text in ("a photo of a space suit.", "space suit")])
    texts = F.normalize(theirs(SiglipTextModel, SIGLIP)(ids).pooler_output, dim=1)
    assert cosine(siglip.embed_names(["Space_suit"], CPU)[0], texts.mean(0)) > 0.9999


def pixels(side):
    return torch.zeros(1, side, side, 3, dtype=torch.uint8)


def sam_prompt():
    maps = [torch.zeros(1, 224 // step, 224 // step, width) for step, width in sam.LEVELS.values()]
    return *maps, torch.zeros(1, 1, 3, 2), torch.zeros(1, 1, 3, dtype=torch.int64)


NETWORKS = {
    "dino": lambda: (dino.DinoNetwork("small"), pixels(28), dino.positions("small", 2, 2)),
    "dino's early blocks": lambda: (EarlyBlocks(2), pixels(28), dino.positions("small", 2, 2)),
    "dino's late blocks": lambda: (DinoDcnn(3, 11), torch.zeros(1, 9, 384), (28, 28)),
    "siglip": lambda: (siglip._Vision(), pixels(224)),
    "sam's encoder": lambda: (sam._Encoder(224), pixels(224)),
    "sam's decoder": lambda: (sam._Decoder(224), *sam_prompt()),
    "a classifier's last map": lambda: (LastMap(torch.nn.Conv2d(3, 4, 3), np.ones(3), np.ones(3)), pixels(8)),
    "a classifier's fc layers": lambda: (FcLayers(torch.float32, torch.nn.Conv2d(4, 2, 7)), torch.zeros(1, 4, 7, 7)),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_leaves_no_tensor_on_the_cpu(name):
    """As on a GPU, an operation on the `meta` device fails if it meets one."""
    network, *inputs = NETWORKS[name]()
    outputs = network.to("meta")(*(x.to("meta") if torch.is_tensor(x) else x for x in inputs))
    assert all(y.is_meta for y in outputs)
