"""`tagseg collect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

REASONS = {
    "licence": "under other licences",
    "duplicate": "duplicates",
    "unavailable": "that could not be fetched",
    "throttled": "that the service held back for now",
}


def command(
    service: Annotated[str, Argument(metavar="flickr|commons", help="Flickr needs your key in FLICKR_API_KEY.")],
    keywords: Annotated[list[str], Argument(metavar="KEYWORD...", help="Each is a search, and becomes a tag.")],
    out: Annotated[Path, Option("-o", "--out", metavar="DIR", help="The folder to fill, or to go on with.")],
    limit: Annotated[int, Option(metavar="N", help="Photos for each keyword.")] = 200,
    licences: Annotated[
        str, Option(metavar="reusable|cc|any", help="cc adds non-commercial and no-derivatives licences.")
    ] = "reusable",
    contact: Annotated[
        str | None, Option(metavar="EMAIL|URL", help="How Wikimedia can reach you; or set TAGSEG_CONTACT.")
    ] = None,
) -> None:
    """Download photos by keyword, with a table that `fit` reads."""
    from tagseg.collect import collect
    from tagseg.io.paths import command_line

    done = collect(service, keywords, out, limit=limit, licences=licences, contact=contact)
    print(f"{out} holds {done.photos} photos: {', '.join(f'{n} of {word}' for word, n in done.keywords.items())}.")
    if done.passed_over:
        print(f"Passed over {', '.join(f'{n} {REASONS[reason]}' for reason, n in done.passed_over.items())}.")
    print(f"  Tags, authors, licences  {done.table}")
    print(f"  Learn from them          {command_line(['tagseg', 'fit', str(done.table), '-o', 'RUN'])}")
