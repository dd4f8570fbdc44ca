"""Segmentation masks, a model and a tag audit from photo tags alone."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tagseg.api import fit, predict
    from tagseg.errors import PhotoError, TagsegError
    from tagseg.evaluation import evaluate
    from tagseg.inspection import inspect
    from tagseg.io.tags.reading import Reading
    from tagseg.model import Model, load
    from tagseg.types import Prediction

__all__ = [
    "Model",
    "PhotoError",
    "Prediction",
    "Reading",
    "TagsegError",
    "evaluate",
    "fit",
    "inspect",
    "load",
    "predict",
]

_HOMES = {
    "fit": "api",
    "predict": "api",
    "evaluate": "evaluation",
    "inspect": "inspection",
    "Reading": "io.tags.reading",
    "load": "model",
    "Model": "model",
    "Prediction": "types",
    "PhotoError": "errors",
    "TagsegError": "errors",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import tagseg` loads nothing heavy."""
    if name not in _HOMES:
        raise AttributeError(f"module 'tagseg' has no attribute {name!r}")
    return getattr(import_module(f"tagseg.{_HOMES[name]}"), name)
