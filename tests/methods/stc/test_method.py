"""Whole fits, with the real DINOv2 on a few drawn photos."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from PIL import Image, ImageDraw

import tagseg
from tagseg.backbones.cache import Cache
from tagseg.backbones.dino import DinoNetwork
from tagseg.backbones.runtime import Runtime
from tagseg.backbones.scene import Scene
from tagseg.export.onnx import write_onnx
from tagseg.io.tags import read_tags
from tagseg.learning import trainer
from tagseg.learning.trainer import seeded
from tagseg.methods.base import Job
from tagseg.methods.stc import Stc
from tagseg.methods.stc.networks import DinoDcnn
from tagseg.methods.stc.targets import PseudoMask
from tagseg.methods.stc.training import TrainingSet
from tagseg.model import Model

QUICK = {"evidence_steps": 60, "warm_steps": 40, "side": 84, "crop": 56, "batch": 4, "frozen_blocks": 11}
LABELS = ("background", "ball", "box", "cone")
COLOURS = {"ball": "red", "box": "blue", "cone": "yellow"}
TAGS = ["ball", "ball", "box", "box", "ball;cone", "box;cone", ""]


def draw(path, tags, seed):
    random = np.random.default_rng(seed)
    photo, mask = Image.fromarray(random.normal(150, 3, (90, 120, 3)).astype(np.uint8)), Image.new("L", (120, 90))
    for place, tag in enumerate(tags):
        x, y = random.integers(8, 16) + 54 * place + 24 * (len(tags) == 1), random.integers(15, 30)
        for pen, ink in ((ImageDraw.Draw(photo), COLOURS[tag]), (ImageDraw.Draw(mask), LABELS.index(tag))):
            if tag == "cone":
                pen.polygon([(x + 22, y), (x, y + 44), (x + 44, y + 44)], ink)
            else:
                (pen.ellipse if tag == "ball" else pen.rectangle)((x, y, x + 44, y + 44), ink)
    photo.save(path)
    return np.asarray(mask)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("stc")
    for row, tags in enumerate(TAGS):
        np.save(home / f"{row}.npy", draw(home / f"{row}.png", tags.split(";") if tags else [], row))
    (home / "tags.csv").write_text("file,tags\n" + "".join(f"{row}.png,{tags}\n" for row, tags in enumerate(TAGS)))
    return home


def job_in(home, work, **extras):
    return replace(Job(read_tags(home / "tags.csv"), True, 0, work, Cache(home / "cache", 10**9)), **extras)


@pytest.fixture(scope="module")
def fitted(home):
    return Stc(**QUICK).fit(job_in(home, home / "work"))


@pytest.fixture(scope="module")
def stages(fitted):
    return fitted.stages


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def test_it_learns_every_class_even_one_that_is_never_alone(home, fitted, stages):
    assert [stage.name for stage in stages] == ["initial", "enhanced", "powerful"]
    assert [stage.facts["photos"] for stage in stages] == [6, 6, 7]
    assert "only cone" in fitted.warnings[0]
    truth = draw(home / "new.png", ["ball", "cone"], 99)
    said = Stc(**QUICK).load(stages[-1], LABELS[1:], True, Runtime.choose()).infer([Scene(home / "new.png")])[0]
    assert min(iou(said.mask == label, truth == label) for label in (0, 1, 3)) > 0.7
    assert said.scores["box"] < 0.5 < min(said.scores["ball"], said.scores["cone"])


def test_the_blocks_alone_can_learn_a_mask(home, tmp_path):
    """The classifier stays random and nothing decays, so only their gradients can lower the loss."""
    job, truth = job_in(home, tmp_path), np.load(home / "0.npy")
    training = TrainingSet(job, Stc(**QUICK, epochs=160, rate=3e-3, decay=0.0), np.zeros(1, int), tmp_path)
    PseudoMask.from_mask(truth, np.arange(2)).write(training.path(0))
    with seeded(0):
        network = DinoDcnn(len(LABELS), QUICK["frozen_blocks"]).requires_grad_(False)
        network.blocks.requires_grad_()
        losses = training.teach(network, "Testing")
    assert losses[-5:].mean() < losses[0] / 3


def test_every_stage_trains_the_blocks_and_the_tags_are_believed(fitted, stages):
    pretrained = DinoNetwork("small").state_dict()["blocks.11.qkv.weight"].numpy()
    for stage in stages:  # Weight decay could only shrink them.
        assert np.mean(np.abs(stage.weights["blocks.0.qkv.weight"]) > np.abs(pretrained)) > 0.3
    for row, tags in enumerate(TAGS):
        assert (fitted.posteriors[row] > 0.5).tolist() == [name in tags for name in LABELS[1:]]


def test_a_mask_holds_only_the_tags_that_are_passed(home, stages):
    scene = Scene(home / "4.png", tags=np.array([0, 0, 1], np.int8), cache=Cache(home / "cache", 10**9))
    assert np.unique(
        Stc(**QUICK).load(stages[-1], LABELS[1:], True, Runtime.choose()).infer([scene])[0].mask
    ).tolist() == [0, 3]


def test_the_onnx_file_agrees_with_the_segmenter(home, stages, tmp_path):
    model = Model("stc", Stc(**QUICK, crf_iterations=2), LABELS[1:], True, {stage.name: stage for stage in stages})
    write_onnx(model, tmp_path / "model.onnx", stage="enhanced")
    photo = np.rot90(Scene(home / "5.png").pixels(120, 90)).copy()
    (mask,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"photo": photo})
    wanted = model.predict(photo, stage="enhanced").mask
    assert min(iou(mask == label, wanted == label) for label in (0, 2, 3)) > 0.95


def test_a_fit_killed_in_training_resumes_to_the_same_model(home, stages, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "SAVE_SECONDS", 0)
    forward, steps = DinoDcnn.forward, []

    def counted(network, *inputs):
        if network.training:
            steps.append((tmp_path / "initial.safetensors").exists())
            if len(steps) == 4:
                raise KeyboardInterrupt
        return forward(network, *inputs)

    monkeypatch.setattr(DinoDcnn, "forward", counted)
    method = Stc(**QUICK, stages=2)
    with pytest.raises(KeyboardInterrupt):
        method.fit(job_in(home, tmp_path))
    resumed = method.fit(job_in(home, tmp_path)).stages[-1]
    assert steps == [False] * 2 + [True] * 3  # Only the step that was cut short comes twice.
    assert all(np.array_equal(value, stages[1].weights[key]) for key, value in resumed.weights.items())


def test_the_users_simple_photos_saliency_and_masks_become_the_targets(home, tmp_path):
    (tmp_path / "maps").mkdir()
    Image.fromarray(np.tile(np.uint8(np.arange(120) < 48) * 255, (90, 1))).save(tmp_path / "maps" / "0.png")
    truth = np.load(home / "4.npy").astype(np.int16)
    truth[:9] = -1
    job = job_in(home, tmp_path / "work")
    extras = {"simple": job.dataset.take([0, 2]), "saliency": tmp_path / "maps"}
    job = replace(job, dataset=job.dataset.take([1, 2, 4]), extras=extras, masks={2: lambda: truth})
    fitted = Stc(**QUICK, stages=2, least_photos=1).fit(job)
    targets = {int(path.stem): PseudoMask.read(path) for path in (job.work / "initial").glob("*.target")}
    assert sorted(targets) == [1, 2, 3]  # The ball comes from the separate source, and the box is in both.
    assert targets[3].shares[1, :, :50].min() == 1 and targets[3].shares[1, :, 53:].max() == 0
    assert "2.png" in fitted.warnings[-1]
    for shares in (targets[2].shares, PseudoMask.read(job.work / "enhanced" / "2.target").shares):
        assert shares.mean((1, 2)).tolist() == pytest.approx([np.mean(truth == k) for k in (0, 1, 3)], abs=0.01)


@pytest.mark.parametrize("evidence", [True, False])
def test_one_photo_of_one_class_is_enough(home, tmp_path, evidence):
    job = job_in(home, tmp_path)
    job = replace(job, dataset=replace(job.dataset.take([0]), classes=("ball",), tags=np.ones((1, 1), np.int8)))
    method = Stc(**QUICK, evidence=evidence)
    fitted = method.fit(job)
    last = fitted.stages[-1]
    assert fitted.posteriors[0] > 0.9
    [said] = method.load(last, ("ball",), True, job.runtime).infer([job.scene(0)])
    assert iou(said.mask == 1, np.load(home / "0.npy") == 1) > 0.65


def test_two_processes_under_torchrun_learn_what_one_does(home, stages, tmp_path):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    fit = ["-m", "tagseg", "fit", home / "tags.csv", "-o", tmp_path / "run", "--method=stc"]
    environment = os.environ | {"TAGSEG_CACHE": str(home / "cache"), "OMP_NUM_THREADS": "1"}
    subprocess.run([*launch, *fit, *(f"--set={k}={v}" for k, v in QUICK.items())], env=environment, check=True)
    assert len(list((tmp_path / "run" / "masks").glob("*.png"))) == len(TAGS)
    model, name = tagseg.load(tmp_path / "run"), "blocks.0.qkv.weight"
    start = DinoNetwork("small").state_dict()["blocks.11.qkv.weight"].numpy()
    together, alone = ((stage.weights[name] - start).ravel() for stage in (model.stage("initial"), stages[0]))
    assert np.corrcoef(together, alone)[0, 1] > 0.97
    assert model.stage("powerful").facts["loss"] == pytest.approx(stages[-1].facts["loss"], rel=0.2)
