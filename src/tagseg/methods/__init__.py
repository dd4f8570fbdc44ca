"""The methods by name. Each is imported when it is asked for."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from tagseg.errors import TagsegError

if TYPE_CHECKING:
    from tagseg.methods.base import Method

METHODS = {"fused": "Fused", "crf": "JointCrf", "stc": "Stc"}


def method_class(name: str) -> type[Method]:
    if name not in METHODS:
        raise TagsegError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    return getattr(import_module(f"tagseg.methods.{name}"), METHODS[name])
