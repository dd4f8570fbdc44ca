"""Filling a page's template."""

from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def templates(*packages: str) -> Environment:
    """Those in the folder `page` of these packages, and the report's."""
    loader = ChoiceLoader([PackageLoader(package, "page") for package in (*packages, "tagseg.report")])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return pages


def render(template: str, path: Path, **values: object) -> None:
    templates().get_template(template).stream(**values).dump(str(path), encoding="utf-8", errors="replace")
