"""The fit that made a run, as it was before any decision was learned."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tagseg.errors import TagsegError
from tagseg.io.tags import read_tags
from tagseg.io.tags.reading import OPTIONS, Reading
from tagseg.methods import method_class
from tagseg.review.home import home_of, write_json
from tagseg.run.record import command_words
from tagseg.types import Dataset

GIVEN = "given.json"
TAGS, POINTS, MASKS = "tags", "--points", "--masks"
SET = "--set "
MEASURE, ZOOM = f"{SET}measure", f"{SET}zoom"
INPUTS = {TAGS: OPTIONS, POINTS: (), MASKS: ("--white", MEASURE)}
"""What decisions are merged with, each with the options that say how it is used."""
MERGED = {TAGS: "tags-corrected", POINTS: "points", MASKS: "masks"}
"""The stems of the results, in the review's folder."""
SWITCHES = "--no-background", "--ray"


@dataclass(frozen=True)
class Recipe:
    """The words of `tagseg fit`, less `-o`."""

    options: Mapping[str, Any]
    """By flag. The tags are under `TAGS`, and a setting is under `SET` and its name."""

    @property
    def settings(self) -> dict[str, str]:
        return {flag.removeprefix(SET): value for flag, value in self.options.items() if flag.startswith(SET)}

    @property
    def _flags(self) -> dict[str, Any]:
        return {flag: value for flag, value in self.options.items() if not flag.startswith(SET)}

    def with_input(self, name: str, options: Mapping[str, Any]) -> "Recipe":
        """With one of `INPUTS`, and how it is used, taken from `options`."""
        own = {name, *INPUTS[name]}
        kept = {flag: value for flag, value in self.options.items() if flag not in own}
        return Recipe(kept | {flag: value for flag, value in options.items() if flag in own})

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
        flags = {flag: value for flag, value in self._flags.items() if flag != TAGS}
        return ["tagseg", "fit", self.options[TAGS], *command_words({"-o": out, **flags}, self.settings)]

    def arguments(self) -> dict[str, Any]:
        """Those of `tagseg.fit` that say the same."""
        named = {flag.removeprefix("--"): value for flag, value in self._flags.items() if flag not in OPTIONS}
        named |= {"background": not named.pop("no-background", False), "seed": int(named.get("seed", 0))}
        return named | {"reading": self.reading, "settings": self.settings}


def first_given(record: Mapping[str, Any], run: Path, home: Path) -> tuple[Recipe, bool]:
    """The run's recipe with the user's own files in place of the review's, and whether it had any of the latter."""
    file, options = home / GIVEN, _recorded(record)
    # By the name that the review had at the fit, so that it and its run can be moved, copied and renamed.
    then = home_of(Path(options.pop("-o", run))).name
    paths = {name: Path(options.get(name, "")) for name in INPUTS}
    merged = [name for name, path in paths.items() if (path.parent.name, path.stem) == (then, MERGED[name])]
    recipe = Recipe(options | _found_zoom(record, run))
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
            f"Copy all that is in that folder into {home}, or fit your own tags again."
        )
    write_json(file, dict(recipe.options))
    return recipe, bool(merged)


def _recorded(record: Mapping[str, Any]) -> dict[str, Any]:
    """What `run.json` says was asked."""
    options: dict[str, Any] = {TAGS: record[TAGS]} if TAGS in record else {}
    if "options" not in record:  # Format 1 has only the resolved settings.
        presets = method_class(record["method"]).presets()
        preset = record["preset"] if record["preset"] in presets else "default"
        usual = asdict(presets[preset])
        options |= {"--method": record["method"], "--preset": preset, "--seed": str(record["seed"])}
        options |= {} if record["background"] else {"--no-background": True}
        return options | {SET + k: str(v) for k, v in record["settings"].items() if usual.get(k, v) != v}
    for flag in (words := iter(record["options"])):
        value = True if flag in SWITCHES else next(words)
        if flag == "--set":
            key, _, options[SET + key] = str(value).partition("=")
        else:
            options[flag] = value
    return options


def _found_zoom(record: Mapping[str, Any], run: Path) -> dict[str, str]:
    """The zoom that the fit found for itself. Finding it again would be slow, and another would encode every photo."""
    if record["settings"].get("zoom") != 0 or not (file := run / "model/model.json").exists():
        return {}
    *_, facts = json.loads(file.read_bytes())["stages"].values()
    return {ZOOM: str(facts["zoom"])}
