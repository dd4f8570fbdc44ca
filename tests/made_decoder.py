"""A decoder of the default method with random weights, in which every part has an effect."""

import torch

from tagseg.methods.fused.bank import MIDDLE_WIDTH, Standardiser
from tagseg.methods.fused.decoder import Decoder
from tagseg.methods.fused.detail import Detail
from tagseg.methods.fused.head import Head
from tagseg.methods.fused.painter import Painter
from tagseg.methods.fused.presence import Presence
from tagseg.methods.fused.quality import POWERS, Judge

WIDTH = 384 + MIDDLE_WIDTH


def random_decoder(classes, *, background=True, detail=False):
    torch.manual_seed(0)
    labels, zeros = background + classes, torch.zeros(384)
    standardiser = Standardiser(mean=zeros, std=zeros + 1, middle_mean=zeros, projection=torch.randn(384, 160) / 40)
    presence = Presence(
        centre=torch.zeros(2, WIDTH),
        ridge=torch.randn(4 * WIDTH, classes) / 3,
        slopes=torch.full((4,), 0.1),
        intercepts=torch.tensor([1.0, -1, 0])[:classes],  # Rivals that tie would be parted by rounding.
        keep=torch.ones(classes),
        add=torch.zeros(classes),
        lift=torch.tensor(0.5),
        strictness=torch.tensor(1.5),
        rivals=(torch.arange(classes)[:, None] + torch.arange(classes) == 1)[: classes * background],
    )
    judge = Judge(
        powers=torch.tensor(POWERS),
        reliability=torch.ones(labels),
        witnesses=torch.randn(classes, WIDTH),
        examples=torch.zeros(1, WIDTH),
        radius=torch.tensor(1e3),
    )
    painter = Detail(1) if detail else Painter(labels)
    decoder = Decoder(standardiser, Head(WIDTH, 16, labels), presence, painter, judge).requires_grad_(False)
    decoder.head[2].weight *= 12
    painter.small.fill_(labels - 1) if detail else painter.own.normal_(0, 0.1)
    return decoder
