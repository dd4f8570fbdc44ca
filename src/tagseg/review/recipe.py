"""The fit that made a run, as it was before any decision was learned."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from tagseg.errors import TagsegError
from tagseg.io.tags import read_tags
from tagseg.io.tags.reading import OPTIONS, Reading
from tagseg.methods.settings import resolve
from tagseg.review.home import write_json
from tagseg.run.record import command_words
from tagseg.types import Dataset

GIVEN = "given.json"
TAGS, POINTS, MASKS = "tags", "--points", "--masks"
INPUTS = {TAGS: OPTIONS, POINTS: (), MASKS: ("--white",)}
"""What decisions are merged with, each with the options that say how it is read."""
MERGED = {TAGS: "tags-corrected", POINTS: "points", MASKS: "masks"}
"""The stems of the results, in the review's folder."""
SWITCHES = "--no-background", "--ray"


@dataclass(frozen=True)
class Recipe:
    """The words of `tagseg fit`, less `-o`."""

    options: Mapping[str, Any]
    """By flag. The tags are under `TAGS`."""
    settings: Mapping[str, str]

    def with_input(self, name: str, options: Mapping[str, Any]) -> "Recipe":
        """With one of `INPUTS`, and how it is read, taken from `options`."""
        own = {name, *INPUTS[name]}
        kept = {flag: value for flag, value in self.options.items() if flag not in own}
        return replace(self, options=kept | {flag: value for flag, value in options.items() if flag in own})

    @property
    def reading(self) -> Reading:
        return Reading(**{flag[2:]: value for flag, value in self.options.items() if flag in OPTIONS})

    def read_tags(self) -> Dataset:
        """The data set, as the fit reads it."""
        if TAGS not in self.options:
            raise TagsegError("run.json does not say where the tags are. Make the run again with `tagseg fit`.")
        classes, background = self.options.get("--classes"), "--no-background" not in self.options
        return read_tags(self.options[TAGS], classes=classes, reading=self.reading, background=background)

    def words(self, out: Path) -> list[str]:
        flags = {flag: value for flag, value in self.options.items() if flag != TAGS}
        return ["tagseg", "fit", self.options[TAGS], *command_words({"-o": out, **flags}, self.settings)]

    def arguments(self) -> dict[str, Any]:
        """Those of `tagseg.fit` that say the same."""
        named = {flag.removeprefix("--"): value for flag, value in self.options.items() if flag not in OPTIONS}
        named |= {"background": not named.pop("no-background", False), "seed": int(named.get("seed", 0))}
        return named | {"reading": self.reading, "settings": self.settings}


def recorded(record: Mapping[str, Any]) -> Recipe:
    """What `run.json` says was asked."""
    options: dict[str, Any] = {TAGS: record[TAGS]} if TAGS in record else {}
    if "options" not in record:  # Format 1 has only the resolved settings.
        usual = asdict(resolve(record["method"], record["preset"], {}))
        options |= {f"--{name}": str(record[name]) for name in ("method", "preset", "seed")}
        options |= {} if record["background"] else {"--no-background": True}
        return Recipe(options, {k: str(v) for k, v in record["settings"].items() if usual.get(k, v) != v})
    settings, words = {}, iter(record["options"])
    for flag in words:
        value = True if flag in SWITCHES else next(words)
        if flag == "--set":
            key, _, settings[key] = str(value).partition("=")
        elif flag != "-o":
            options[flag] = value
    return Recipe(options, settings)


def first_given(recipe: Recipe, home: Path) -> tuple[Recipe, bool]:
    """The recipe with the user's own files in place of the review's, and whether it had any of the latter."""
    file = home / GIVEN
    # By name, so that a run and its review can be moved together.
    paths = {name: Path(recipe.options.get(name, "")) for name in INPUTS}
    merged = [name for name, path in paths.items() if (path.parent.name, path.stem) == (home.name, MERGED[name])]
    if merged and file.exists():
        try:
            given = dict(json.loads(file.read_text(encoding="utf-8")))
        except (ValueError, TypeError) as error:
            raise TagsegError(f"{file} is damaged ({error}). Restore it, or fit your own tags again.") from error
        for name in merged:
            recipe = recipe.with_input(name, given)
    elif merged:
        raise TagsegError(
            f"This run learned from the review in {paths[merged[0]].parent}, and {file} is missing. "
            f"Put that folder at {home}, or fit your own tags again."
        )
    write_json(file, dict(recipe.options))
    return recipe, bool(merged)
