"""The default method's losses, on the `meta` device, which refuses to mix with the CPU as a GPU does."""

from types import SimpleNamespace

import pytest
import torch

from tagseg.backbones.runtime import Runtime
from tagseg.learning.trainer import Divisible
from tagseg.methods.fused import head, painter
from tagseg.methods.fused.bank import Bank
from tagseg.weak import mil

META = Runtime(torch.device("meta"))


def classifiers():
    mil.fit_mil(lambda rows: torch.rand(len(rows), 9, 4), torch.eye(3), [1, 2], runtime=META, steps=1)


def committee():
    values = torch.zeros(8, 5, dtype=torch.int8, device="meta")
    bank = SimpleNamespace(runtime=META, starts=torch.tensor([0, 4, 8]), width=5, _on_device=values)
    bank.take = lambda patches: Bank.take(bank, patches)
    targets, photos = (torch.ones(8, 3).long(), torch.ones(8, 3)), (torch.ones(2), torch.ones(2, 1), torch.arange(2))
    head.fit_committee(bank, targets, *photos, labels=2, hidden=8, steps=1, balance=0)


def borders():
    photo = torch.full((2, 4, 4), 0.5), torch.zeros(32, 32, 3), torch.zeros(64, 64, 3), torch.zeros(32, 32).short()
    painter.fit_painter(
        [painter.cut_crops(*photo, 2, torch.Generator())], torch.ones(1), labels=2, steps=1, runtime=META
    )


@pytest.mark.parametrize(("module", "learn"), [(mil, classifiers), (head, committee), (painter, borders)])
def test_a_step_of_learning_stays_on_the_device(monkeypatch, module, learn):
    def one_step(model, loss, *, runtime, **_):
        model.to(runtime.device)
        value = loss(0)
        (value.over(slice(value.examples)) if isinstance(value, Divisible) else value).backward()
        trained.extend(parameter.grad.is_meta for parameter in model.parameters())

    trained = []
    monkeypatch.setattr(module, "train", one_step)
    torch.__future__.set_swap_module_params_on_conversion(True)  # As on a GPU, moving keeps each parameter's identity.
    try:
        learn()
    finally:
        torch.__future__.set_swap_module_params_on_conversion(False)
    assert set(trained) == {True}
