"""The parts of a model that are worked out, not trained."""

from torch import Tensor, nn


class Tensors(nn.Module):
    """A module of named buffers. A subclass lists them as annotations."""

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__()
        for name in type(self).__annotations__:
            self.register_buffer(name, tensors[name])
