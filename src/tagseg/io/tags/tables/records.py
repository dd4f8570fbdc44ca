"""Records in JSON, as in a Hugging Face imagefolder's `metadata.jsonl`. Its `metadata.csv` is an ordinary table."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tagseg.errors import TagsegError
from tagseg.io.tags.files import check_rows, head, open_text, parse_json, read_json
from tagseg.io.tags.listing import Listing
from tagseg.io.tags.reading import Reading
from tagseg.io.tags.tables.cells import cell_text
from tagseg.io.tags.tables.reader import SAMPLE, read_rows


def read_json_lines(path: Path, reading: Reading) -> Listing:
    check_rows(path)
    with open_text(path) as file:
        if head(path).lstrip().startswith("["):  # One array, under the name of a file of lines.
            return read_records(path, [(1, read_json(path))], reading)
        lines = ((number, line.strip()) for number, line in enumerate(file, 1) if line.strip())
        return read_records(path, ((number, parse_json(line, path, number)) for number, line in lines), reading)


def read_records(path: Path, records: Iterable[tuple[int, Any]], reading: Reading) -> Listing:
    """Read numbered objects as the rows of a table, whose columns are their fields."""
    objects = _objects(path, records)
    if not (first := list(islice(objects, SAMPLE))):
        raise TagsegError(f'{path} is empty. It needs a line such as {{"file_name": "a.jpg", "tags": ["cat"]}}.')
    header = list(dict.fromkeys(field for _, record in first for field in record))
    rows = ((number, [cell_text(record.get(field)) for field in header]) for number, record in chain(first, objects))
    return read_rows(path, header, rows, reading)


def _objects(path: Path, records: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, value in records:
        for record in value if isinstance(value, list) else [value]:
            if not isinstance(record, dict):
                raise TagsegError(f"{path}: record {number} is not an object with a photo's file and tags. Fix it.")
            yield number, record
