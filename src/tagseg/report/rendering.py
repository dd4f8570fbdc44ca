"""Filling a page's template."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined


def render(template: str, path: Path, **values: object) -> None:
    pages = Environment(loader=PackageLoader("tagseg.report", "page"), autoescape=True, undefined=StrictUndefined)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    pages.get_template(template).stream(**values).dump(str(path), encoding="utf-8", errors="replace")
