"""Keeping a little of each of many photos."""

from collections.abc import Iterable, Sequence

from torch import Tensor


def stack_rows(rows: Iterable[Sequence[Tensor]], count: int) -> list[Tensor]:
    """Each column of `count` rows as one tensor.

    A row is dropped once it is copied. Small tensors that stayed between the work's large ones would split the heap,
    and cost about a large one each.
    """
    columns: list[Tensor] = []
    for index, row in zip(range(count), rows, strict=True):
        columns = columns or [value.new_empty(count, *value.shape) for value in row]
        for column, value in zip(columns, row, strict=True):
            column[index] = value
    return columns
