"""Resolving a preset and `--set` changes into a method's settings, and reading its own inputs."""

from collections.abc import Mapping
from dataclasses import fields, replace
from math import isfinite
from typing import Any

from tagseg.errors import TagsegError
from tagseg.methods import METHODS, method_class
from tagseg.methods.base import Extra, Method
from tagseg.types import Dataset, PathLike

TRUTH = {"true": True, "on": True, "yes": True, "1": True, "false": False, "off": False, "no": False, "0": False}
KINDS = {bool: "true or false", int: "a whole number, 0 or more", float: "a number, 0 or more"}


def resolve(method: str, preset: str, changes: Mapping[str, object]) -> Method:
    """The preset with `changes`, whose values may be typed or text."""
    presets = method_class(method).presets()
    if preset not in presets:
        raise TagsegError(f"The {method} method has no preset {preset!r}. Choose from {', '.join(presets)}.")
    kinds: dict[str, Any] = {field.name: field.type for field in fields(presets[preset])}
    if unknown := sorted(changes.keys() - kinds.keys()):
        raise TagsegError(f"The {method} method has no setting {unknown[0]!r}. It has {', '.join(kinds)}.")
    return replace(presets[preset], **{key: _parse(key, value, kinds[key]) for key, value in changes.items()})


def read_extras(
    method: str, paths: Mapping[str, PathLike], dataset: Dataset, classes: PathLike | None
) -> dict[str, Extra]:
    """The inputs at `paths`, each read as the method declares."""
    readers = method_class(method).extras
    for name in sorted(paths.keys() - readers.keys()):
        for other in METHODS:
            if name in method_class(other).extras:
                raise TagsegError(f"--{name} belongs to --method {other}. Add that, or drop it.")
        raise TagsegError(f"`tagseg.fit` has no argument {name!r}. A method's settings go in `settings`.")
    return {name: readers[name](path, dataset, classes) for name, path in paths.items()}


def _parse(key: str, value: object, kind: type) -> Any:
    text = str(value).strip()
    try:
        parsed = TRUTH[text.lower()] if kind is bool else kind(text)
        if kind is str or (isfinite(parsed) and parsed >= 0):
            return parsed
    except (KeyError, ValueError, OverflowError):
        pass
    raise TagsegError(f"The setting {key} is {text!r}, and must be {KINDS[kind]}.")
