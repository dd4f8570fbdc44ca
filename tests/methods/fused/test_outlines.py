"""What SAM is asked in one photo."""

from types import SimpleNamespace

import numpy as np
import torch

from tagseg.methods.fused.outlines import PROMPTS, outline_objects


def test_a_crowded_photo_gets_few_prompts_and_each_class_its_turn():
    """Five classes have a row of four squares each, which shrink from left to right. SAM finds nothing."""
    guess = torch.zeros(6, 112, 112)
    for row, column in np.ndindex(5, 4):
        guess[1 + row, 20 * row :, 25 * column :][: 16 - row - column, : 16 - row - column] = 1
    guess[0], corners = 1 - guess.sum(0), []

    def outlines(_, prompts):
        corners.extend(tuple(np.rint(prompt[0, :2] * 112 / (25, 20))) for prompt in prompts)
        return np.full((len(prompts), 3, 112, 112), -20, np.float32), np.ones((len(prompts), 3), np.float32)

    found = outline_objects(SimpleNamespace(side=448, outlines=outlines), None, guess, torch.arange(6) > 0)
    assert len(corners) == PROMPTS
    assert set(corners) == {(0, row) for row in range(5)} | {(1, row) for row in range(3)}
    for row, column in np.ndindex(5, 4):
        assert (found[1 + row, 20 * row + 2, 25 * column + 2] > 0.5) == ((column, row) not in corners)
