"""`doubts.json`."""

from pathlib import Path

import numpy as np

from tagseg.methods.base import Choice, Fitted
from tagseg.run.doubts import read_doubts, write_doubts
from tagseg.types import Dataset, Photo


def test_doubts_are_read_back_by_their_photos_names(tmp_path):
    dataset = Dataset([Photo(name, Path(name)) for name in ("a.jpg", "é.jpg")], ("cat",), np.ones((2, 1), np.int8))
    speckled = np.random.default_rng(0).random((3, 5, 7)) < 0.5
    guesses = [speckled, ~speckled, np.ones((2, 1, 1), bool), np.zeros((1, 2, 3), bool)]
    write_doubts(tmp_path, Fitted([], choices=[Choice("cat", 1, g) for g in guesses], leads={"cat": [1, 0]}), dataset)
    doubts = read_doubts(tmp_path)
    assert [(name, file, masks.tolist()) for name, file, masks in doubts.choices] == [
        ("cat", "é.jpg", masks.tolist()) for masks in guesses
    ]
    assert doubts.leads == {"cat": ["é.jpg", "a.jpg"]}


def test_a_run_without_the_file_has_none(tmp_path):
    doubts = read_doubts(tmp_path)
    assert (doubts.choices, doubts.leads) == ([], {})
