"""The decoder's parts, on inputs with known answers."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from made_decoder import WIDTH, random_decoder

from tagseg.backbones.dino import Dino
from tagseg.backbones.runtime import Runtime
from tagseg.backbones.scene import Scene
from tagseg.methods.fused import detail, painter, quality
from tagseg.methods.fused.decoder import Decoder
from tagseg.methods.fused.painter import Painter, cut_crops, fit_painter
from tagseg.methods.fused.presence import LIFT
from tagseg.methods.fused.segmenter import FusedSegmenter
from tagseg.ops.pamr import pamr


def test_one_connected_thing_gets_one_of_two_rival_names():
    labels = torch.tensor([[1, 1, 1, 2, 3, 0, 0, 0, 2, 2, 1]]).expand(3, -1)
    named = random_decoder(3).presence.name_things(F.one_hot(labels).permute(2, 0, 1).float())
    assert named.argmax(0)[1].tolist() == [1, 1, 1, 1, 3, 0, 0, 0, 2, 2, 2]
    assert torch.equal(named.sum(0), torch.ones(3, 11))


@pytest.mark.parametrize(("presence", "painted"), [(0.9, [1]), (0.2, [])])
def test_a_faint_class_shows_on_its_best_patch_if_it_is_there(presence, painted):
    logits = torch.tensor([[[0.0, -12], [0, -4], [0, -12]]])
    scorer = random_decoder(1).presence
    scorer.lift.fill_(LIFT)
    shown = scorer.show(logits, torch.tensor([presence]))
    assert shown.argmax(2)[0].nonzero()[:, 0].tolist() == painted


@pytest.mark.parametrize(("presence", "shows"), [(0.9, True), (0.45, False)])
def test_a_speck_that_the_painter_rubs_out_shows_if_its_class_is_there(presence, shows):
    decoder, logits = random_decoder(1), torch.tensor([0.0, -12]).repeat(5, 5, 1)
    logits[3, 1, 1] = 5
    decoder.presence.lift.fill_(LIFT)
    decoder.painter.own.zero_()[1, -1] = -5
    speck = 255.0 * (logits[..., 1:] > 0).expand(-1, -1, 3)
    pictures = (speck.repeat_interleave(side, 0).repeat_interleave(side, 1) for side in (8, 16))
    drawn = decoder.draw(logits, torch.tensor([presence]), *pictures)
    assert drawn.live.tolist() == [0, 1]
    assert not drawn.painted.argmax(0).any()
    assert bool(drawn.probabilities.argmax(0)[24:32, 8:16].any()) == shows
    assert not drawn.probabilities.argmax(0)[:16].any()


def test_an_untrained_painter_gives_what_pamr_does():
    torch.manual_seed(0)
    coarse, guide = torch.randn(3, 4, 5).softmax(0), torch.randint(256, (32, 40, 3))
    drawn, live = Painter(3)(coarse, guide, torch.randint(256, (64, 80, 3)))
    assert live.tolist() == [0, 1, 2]
    assert torch.allclose(drawn, pamr(coarse, guide), atol=0.005)


def hairline(seed):
    """The patches that a line of two pixels runs through, the photo at both sizes, and the line."""
    random, places = torch.Generator().manual_seed(seed), torch.arange(48)
    slope, offset = torch.rand(2, generator=random)
    line = (places[:, None] - (slope - 0.5) * places - 12 - 24 * offset).abs() < 1
    guide = (150 - 60 * line[..., None] + 12 * torch.randn(48, 48, 1, generator=random)).expand(-1, -1, 3)
    touched = 0.02 + 0.4 * F.max_pool2d(line[None].float(), 8)
    return torch.cat([1 - touched, touched]), guide, guide.repeat_interleave(2, 0).repeat_interleave(2, 1), line


def test_the_painter_learns_a_hairline_at_its_true_width():
    torch.manual_seed(0)
    examples = [cut_crops(*photo, line.short(), 4, torch.Generator()) for *photo, line in map(hairline, range(20))]
    learned = fit_painter(examples, torch.ones(20), labels=2, steps=60, runtime=Runtime(torch.device("cpu")))
    *photo, line = hairline(99)
    before, after = (model(*photo)[0].argmax(0) > 0 for model in (Painter(2), learned))
    assert (before & line).sum() < 0.7 * (before | line).sum()
    assert (after & line).sum() > 0.85 * (after | line).sum()


def test_crops_of_corrections_hold_them_and_teach_nothing_else():
    *photo, line = hairline(0)
    only = torch.zeros_like(line)
    only[44:, :3] = True
    taught = cut_crops(*photo, line.short(), 8, torch.Generator(), only).truth >= 0
    assert taught.sum((1, 2)).min() > 0 and taught.sum((1, 2)).max() <= only.sum()


def test_a_steady_mask_is_poor_where_an_unlike_cue_sees_the_class_elsewhere():
    judge, patches, left = random_decoder(1).judge, torch.zeros(4, 8, WIDTH), (torch.arange(64) < 16).expand(32, -1)
    patches[:, :2] = judge.witnesses[0]
    right, wrong = (
        judge(patches, torch.ones(1), torch.stack([~mask, mask]).float(), torch.arange(2))[1] for mask in (left, ~left)
    )
    assert right > 0.95
    assert wrong < 0.1


def test_an_empty_mask_of_a_new_photo_is_worth_less_from_a_model_that_draws_badly():
    decoder, photo = random_decoder(2), np.zeros((28, 28, 3), np.uint8)
    decoder.presence.intercepts.fill_(-50)
    segmenter = FusedSegmenter(Dino(patches=64, middle=True), decoder.to(Runtime.choose().device), ("", "a", "b"))
    decoder.judge.reliability[1:] = torch.tensor([0.1, 0.4])
    new, tagless = segmenter.infer([Scene(photo), Scene(photo, tags=np.zeros(2, np.int8))])
    assert (new.quality, tagless.quality) == pytest.approx((0.5, 1))


@pytest.mark.parametrize("legacy", [False, True])
def test_a_loaded_decoder_leaves_no_tensor_on_the_cpu(monkeypatch, legacy):
    """The two steps whose shapes depend on values cannot run on the `meta` device, and have stand-ins."""
    for module in (painter, detail):
        monkeypatch.setattr(module, "live_labels", lambda peaks: torch.arange(len(peaks), device=peaks.device))
    monkeypatch.setattr(quality, "expected_iou", lambda probabilities: probabilities.mean((1, 2)))
    decoder = Decoder.from_weights(random_decoder(3, detail=legacy).weights()).to("meta")
    reading = decoder.read(*torch.zeros(2, 3, 4, 384, device="meta"))
    pixels = (torch.zeros(3 * side, 4 * side, 3, device="meta") for side in (8, decoder.painter.pixels_a_patch))
    drawn = decoder.draw(reading.logits, reading.odds, *pixels)
    assert decoder.judge(reading.patches, reading.odds, drawn.probabilities, drawn.live).is_meta
    assert decoder.judge.familiarity(reading.patches).is_meta
