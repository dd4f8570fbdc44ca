from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from torch import nn
from transformers import ResNetConfig, ResNetModel

from tagseg.backbones import vgg
from tagseg.backbones.graph import to_onnx
from tagseg.backbones.resnet import resnet_layers
from tagseg.backbones.scene import Scene
from tagseg.backbones.weights import RESNET
from tagseg.errors import TagsegError
from tagseg.learning.trainer import seeded
from tagseg.methods.base import Job
from tagseg.methods.settings import resolve
from tagseg.methods.stc import Stc
from tagseg.methods.stc.networks import LargeFov
from tagseg.methods.stc.segmenter import StcSegmenter, hold_to_tags
from tagseg.methods.stc.simple import choose_simple
from tagseg.methods.stc.targets import SHIFTS, PseudoMask, best_shifts
from tagseg.methods.stc.training import TrainingSet, cross_entropy
from tagseg.types import Dataset, Photo


def test_the_loss_is_equation_3_and_skips_ignored_cells():
    p, salient = torch.tensor([[0.2, 0.5, 0.1], [0.1, 0.1, 0.1], [0.7, 0.4, 0.8]]), torch.tensor([0.9, 0.3])
    shares = torch.zeros(3, 3)
    shares[0, :2], shares[2, :2] = 1 - salient, salient
    expected = -(salient * p[2, :2].log() + (1 - salient) * p[0, :2].log()).sum() / 3
    assert cross_entropy(p.log()[None], shares[None]) == pytest.approx(float(expected))


def test_masks_are_held_to_the_tags_however_sure_the_network_is():
    posteriors = torch.tensor([[-3.0, -1.0, -500.0], [-0.1, -0.5, 0.0], [-2.0, -4.0, -600.0]])[:, None]
    assert hold_to_tags(posteriors, np.array([0, 1])).argmax(0).tolist() == [[2, 0, 0]]
    assert hold_to_tags(posteriors, np.array([-1, 0])).argmax(0).tolist() == [[0, 0, 0]]


@pytest.mark.parametrize(
    ("least", "preferred", "rows"),
    [(1, slice(None), [0, 1, 5]), (3, slice(None), [0, 1, 3, 4, 5]), (1, slice(2, 3), [2, 5])],
)
def test_the_filter_relaxes_class_by_class(least, preferred, rows):
    tags = np.array([[1, 0, 0]] * 4 + [[1, 1, 1], [0, 1, 1], [0, 0, 0]])
    source = np.zeros(7, bool)
    source[preferred] = True
    shares = np.array([0.35, 0.45, 0.05, 0.55, 0, 0, 0])
    chosen = choose_simple(tags, shares, source, Stc(least_photos=least), 0)
    assert chosen.tolist() == rows


def test_without_evidence_a_photo_with_several_tags_serves_only_a_class_that_is_never_alone():
    tags, settings = np.array([[1, 0, 0], [1, 1, 0], [0, 1, 0], [1, 0, 1]]), Stc(evidence=False)
    assert choose_simple(tags, np.full(4, 0.4), np.ones(4, bool), settings, 0).tolist() == [0, 2, 3]


def test_true_masks_shift_only_the_classes_that_they_show():
    counts = np.zeros((2, len(SHIFTS), 2))
    counts[0, :, 0], counts[1, :, 0] = np.arange(len(SHIFTS)), 10
    assert best_shifts([counts] * 3).tolist() == pytest.approx([SHIFTS[-1] / 2, 0])


@pytest.fixture
def training(tmp_path):
    """Photos with a red block on black, whose target is that block."""
    mask = np.zeros((48, 72), int)
    mask[8:32, 8:32] = 1
    Image.fromarray((mask[..., None] * [255, 0, 0]).astype(np.uint8)).save(tmp_path / "a.png")
    job = Job(Dataset([Photo("a", tmp_path / "a.png")], ("red",), np.ones((1, 1), np.int8)), True, 0, tmp_path)
    settings = resolve("stc", "paper", {"side": 48, "crop": 41, "batch": 2, "epochs": 60})
    training = TrainingSet(job, settings, np.zeros(1, int), tmp_path)
    PseudoMask.from_mask(mask, np.arange(2)).write(training.path(0))
    return training


def test_crops_and_flips_move_pixels_and_targets_together(training):
    crops = [training.crop(0, *draws) for draws in ((0, 0, 0), (0, 0, 0.9), (0.5, 0.999, 0), (0.999, 0.4, 0.9))]
    assert len({pixels.tobytes() for pixels, *_ in crops}) == 4
    for pixels, _, shares in crops:
        assert pixels.shape == (41, 41, 3)
        assert ((pixels[..., 0] > 127) == (shares[1] > 0.5).numpy()).all()


def narrow_vgg():
    layers = []
    for depth in vgg.BLOCKS:
        for _ in range(depth):
            layers += [nn.Conv2d(8 if layers else 3, 8, 3, padding=1), nn.ReLU()]
            nn.init.kaiming_normal_(layers[-2].weight)
        layers.append(nn.MaxPool2d(2))
    return vgg.VggLayers(nn.Sequential(*layers), nn.Conv2d(8, 64, 7), nn.Conv2d(64, 64, 1))


def test_largefov_leaves_no_tensor_on_the_cpu(monkeypatch):
    monkeypatch.setattr(vgg, "vgg_layers", narrow_vgg)
    assert LargeFov(2, 48).to("meta")(torch.zeros(1, 48, 48, 3, device="meta"), (48, 48)).is_meta


def test_the_resnet_is_the_pretrained_one_at_twice_the_resolution():
    config = ResNetConfig(depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], layer_type="basic")
    oracle, weights = ResNetModel(config).eval(), load_file(RESNET.file())
    names = {"embedder.embedder.convolution": "conv1", "embedder.embedder.normalization": "bn1"}
    for group, block in np.ndindex(4, 2):
        theirs, ours = f"encoder.stages.{group}.layers.{block}", f"layer{group + 1}.{block}"
        for k, (part, short) in enumerate((("convolution", "conv"), ("normalization", "bn"))):
            names |= {f"{theirs}.layer.{n}.{part}": f"{ours}.{short}{n + 1}" for n in range(2)}
            names[f"{theirs}.shortcut.{part}"] = f"{ours}.downsample.{k}"
    parts = {key: key.rsplit(".", 1) for key in oracle.state_dict()}
    oracle.load_state_dict({key: weights[f"{names[layer]}.{kind}"] for key, (layer, kind) in parts.items()})
    x = torch.randn(1, 3, 65, 97)
    assert torch.allclose(resnet_layers()(x)[..., ::2, ::2], oracle(x).last_hidden_state, atol=1e-3)


def test_largefov_learns_on_the_resnet(training):
    with seeded(0):
        losses = training.teach(LargeFov(2, 48, light=True), "Testing")
    assert losses[-5:].mean() < 0.7 * losses[0]


def test_largefov_has_stride_8_and_every_layer_trains(training, monkeypatch):
    monkeypatch.setattr(vgg, "vgg_layers", narrow_vgg)
    with seeded(0):
        network = LargeFov(2, 48)
        before = [p.clone() for p in network.parameters()]
        losses = training.teach(network, "Testing")
    assert len(losses) == 30 and losses[-5:].mean() < losses[:5].mean()
    assert not any(map(torch.equal, before, network.cpu().parameters()))
    assert network(torch.zeros(1, 321, 321, 3), (321, 321)).shape == (1, 2, 41, 41)
    settings, job = replace(training.settings, crf_iterations=1), training.job
    segmenter = StcSegmenter(network.to(job.runtime.device), settings, job.labels, torch.ones(1), torch.zeros(1))
    assert segmenter.infer([training.job.scene(0)])[0].mask.shape == (48, 72)
    photo, file = torch.from_numpy(training.job.scene(0).pixels(50, 80)), training.job.work / "fov.onnx"
    file.parent.mkdir(exist_ok=True)
    to_onnx(segmenter.portable(), file, {"photo": photo[:30]}, {"photo": (0, 1)})
    probabilities, live = onnxruntime.InferenceSession(file).run(None, {"photo": photo.numpy()})
    assert (live[probabilities.argmax(0)] == segmenter.infer([Scene(photo.numpy())])[0].mask).mean() > 0.98


@pytest.mark.parametrize(
    "change", [{"network": "vgg"}, {"crop": 225}, {"crop": 448}, {"frozen_blocks": 12}, {"batch": 0}, {"stages": 4}]
)
def test_impossible_settings_are_named(change):
    with pytest.raises(TagsegError, match=f"The setting {next(iter(change))} is"):
        resolve("stc", "default", change)


def test_a_setting_takes_its_own_kind_of_value_whatever_the_preset_gave_it():
    assert resolve("stc", "paper", {"balance": "0.5", "epochs": "1.5"}).balance == 0.5


def test_it_says_that_it_needs_a_background(training):
    with pytest.raises(TagsegError, match="needs a background"):
        Stc().fit(Job(training.job.dataset, False, 0, training.folder))
