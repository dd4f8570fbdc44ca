from itertools import count

import pytest
import torch
from torch import nn

from tagseg.backbones.runtime import Runtime
from tagseg.errors import TagsegError
from tagseg.learning import trainer
from tagseg.learning.trainer import PART, Divisible, seeded, train


def regress(*, stop=None, **options):
    calls = count()

    def loss(_):
        if next(calls) == stop:
            raise KeyboardInterrupt
        x = torch.randn(16, 3)
        return (model(x).float()[:, 0] - x.sum(1)).square().mean()

    with seeded(0):
        model = nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.1), nn.Linear(8, 1))
        losses = train(
            model, loss, runtime=Runtime.choose(), **{"steps": 60, "what": "Testing", "rate": 0.03} | options
        )
    return nn.utils.parameters_to_vector(model.parameters()), losses, next(calls)


@pytest.mark.parametrize("sgd", [False, True])
def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch, sgd):
    monkeypatch.setattr(trainer, "SAVE_SECONDS", 0)
    weights, losses, _ = regress(sgd=sgd)
    assert losses[-10:].mean() < 0.2 * losses[:5].mean()
    with pytest.raises(KeyboardInterrupt):
        regress(sgd=sgd, checkpoint=tmp_path / "checkpoint", stop=25)
    resumed, all_losses, steps = regress(sgd=sgd, checkpoint=tmp_path / "checkpoint")
    assert steps == 35
    assert torch.equal(resumed, weights) and torch.equal(all_losses, losses)


def test_a_damaged_checkpoint_only_costs_time(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "SAVE_SECONDS", 0)
    path = tmp_path / "checkpoint"
    weights, _, _ = regress(checkpoint=path, steps=10)
    path.write_bytes(path.read_bytes()[:500])
    assert torch.equal(regress(checkpoint=path, steps=10)[0], weights)


def test_a_loss_in_parts_teaches_what_their_sum_does():
    def learn(join):
        with seeded(0):
            x, model = torch.randn(2 * PART + 7, 3), nn.ParameterList([torch.randn(2, 4, 3)])
        loss = Divisible(lambda rows: (x[rows] @ model[0].mT).sin().sum() / len(x), len(x))
        losses = train(model, lambda _: join(loss), runtime=Runtime(torch.device("cpu")), steps=20, what="Testing")
        return model[0], losses

    torch.testing.assert_close(learn(lambda loss: loss), learn(lambda loss: loss.over(slice(None))))


def test_sgd_follows_the_papers_schedule_with_a_boosted_layer():
    model = nn.ModuleList(nn.Linear(1, 1, bias=False) for _ in range(2))
    nn.init.zeros_(model[0].weight), nn.init.zeros_(model[1].weight)
    options = {"steps": 6, "what": "Testing", "rate": 1.0, "decay": 0, "sgd": True, "boosts": {model[1]: 10}}
    train(model, lambda _: (model[0].weight + model[1].weight).sum(), runtime=Runtime.choose(), **options)
    moved = sum(rate * (1 - 0.9**step) / 0.1 for step, rate in enumerate([1, 1, 0.1, 0.1, 0.01, 0.01], 1))
    assert [layer.weight.item() for layer in model] == pytest.approx([-moved, -10 * moved])


def test_divergence_is_an_error_and_not_a_model_of_nans():
    with pytest.raises(TagsegError, match="lower rate"):
        regress(sgd=True, rate=1e6)


def test_seeded_leaves_the_callers_random_state():
    state = torch.get_rng_state()
    with seeded(1):
        torch.rand(3)
    assert torch.equal(torch.get_rng_state(), state)
