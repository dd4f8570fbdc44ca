import pytest
import torch
from torch import nn

from tagseg.backbones.graph import to_onnx
from tagseg.errors import TagsegError


def test_a_graph_that_cannot_be_written_says_where_and_why(tmp_path):
    with pytest.raises(TagsegError, match=r"(?s)could not write an ONNX graph in .*absent.*No such file"):
        to_onnx(nn.ReLU(), tmp_path / "absent" / "relu.onnx", {"x": torch.ones(2)}, {})
