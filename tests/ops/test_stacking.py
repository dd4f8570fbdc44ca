import weakref

import pytest
import torch

from tagseg.ops.stacking import stack_rows


def test_rows_are_stacked_and_not_held():
    def rows():
        for k in range(6):
            assert sum(earlier() is not None for earlier in made) <= 2
            made.append(weakref.ref(first := torch.tensor([k, -k])))
            yield first, torch.tensor(k / 2)

    made = []
    first, second = stack_rows(rows(), 6)
    assert first.tolist() == [[k, -k] for k in range(6)] and first.dtype == torch.int64
    assert second.tolist() == [k / 2 for k in range(6)]


@pytest.mark.parametrize("count", [1, 3])
def test_no_row_is_left_out_or_left_empty(count):
    with pytest.raises(ValueError, match="zip"):
        stack_rows([[torch.ones(1)]] * 2, count)
