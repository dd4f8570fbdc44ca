"""`tagseg inspect`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tagseg.cli.fit import Bands, Classes
from tagseg.cli.reading import Columns, Format, Separator, Splits
from tagseg.io.paths import command_line

if TYPE_CHECKING:
    from tagseg.inspection import Inspection

SHOWN = 30


def command(
    tags: Annotated[Path, Argument(metavar="TAGS", help="A table of photos and tags, or a folder.")],
    classes: Classes = None,
    format: Format = None,
    columns: Columns = "",
    separator: Separator = None,
    splits: Splits = "",
    write_classes: Annotated[Path | None, Option(metavar="FILE", help="Draft a classes file to edit.")] = None,
    bands: Bands = None,
    as_json: Annotated[bool, Option("--json", help="Print everything, as JSON.")] = False,
) -> None:
    """Show what a fit would read, in seconds and with no model."""
    from tagseg.inspection import inspect
    from tagseg.io.tags.reading import Reading

    reading = Reading(format=format, columns=columns, separator=separator, splits=splits)
    found = inspect(tags, classes=classes, write_classes=write_classes, reading=reading, bands=bands)
    if as_json:
        print(json.dumps(asdict(found), indent=1))
        return
    lines = list(_describe(found))
    if write_classes:
        lines.append(f"Drafted {write_classes}. Read it and change what is wrong.")
    chosen = write_classes or classes
    options = ["--classes", str(chosen)] * bool(chosen) + reading.words() + ["--bands", str(bands)] * bool(bands)
    lines.append(f"Next: {command_line(['tagseg', 'fit', str(tags), *options])} -o run")
    encoding = sys.stdout.encoding or "utf-8"
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding))


def _describe(found: Inspection) -> Iterator[str]:
    yield f"Format: {found.format}"
    yield from (f"  {note}" for note in found.notes)
    yield f"Photos: {found.photos} in {found.folder}"
    if found.untagged:
        yield f"  {found.untagged} have no class" + f', of which {found.empty} are "nothing here"' * bool(found.empty)
    yield from _section("Classes, with their photos", found.classes, len(found.classes))
    yield from _section("Tags left out", found.left_out)
    reasons = {name: why.partition(f"{name}: ")[2] or why for name, why in found.skipped.items()}
    yield from _section("Photos skipped", reasons)
    yield from _section("Hard to learn", found.hard)
    synonyms = {group[0]: ", ".join(group[1:]) for group in found.synonyms}
    yield from _section("Perhaps one class, which a classes file can merge", synonyms)
    times = ", ".join(f"{_duration(seconds)} with the {preset} preset" for preset, seconds in found.seconds.items())
    yield f"\nA fit on two cores will take about {times}."


def _section(title: str, rows: Mapping[str, object], most: int = SHOWN) -> Iterator[str]:
    from tagseg.io.tags.listing import clean

    if rows:
        shown = [(clean(name), clean(str(value))) for name, value in list(rows.items())[:most]]
        width = min(max(len(name) for name, _ in shown), 32)
        yield f"\n{title} ({len(rows)}):"
        yield from (f"  {name:<{width}}  {value}" for name, value in shown)
    if len(rows) > most:
        yield f"  and {len(rows) - most} more, which --json lists"


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{round(seconds, -1):.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.0f} hours"
