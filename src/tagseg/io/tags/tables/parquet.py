"""Parquet tables, as pandas and Hugging Face write them."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tagseg.errors import TagsegError
from tagseg.io.tags import files


def parquet_records(path: Path) -> Iterator[dict[str, Any]]:
    """Each row by column, with names for Hugging Face's class numbers. Of a photo's bytes and path, only the path."""
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            files.check_count(path, file.metadata.num_rows)
            schema = file.schema_arrow
            described = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {})
            names = {column: _class_names(kind) for column, kind in (described.get("features") or {}).items()}
            inside = [f for f in schema if pyarrow.types.is_struct(f.type) and f.type.get_field_index("bytes") >= 0]
            photos = [field.name for field in inside]
            wanted = [f"{name}.path" for name in photos] + [f.name for f in schema if "binary" not in str(f.type)]
            for batch in file.iter_batches(4096, columns=wanted):
                for record in batch.to_pylist():
                    yield {
                        column: (value or {}).get("path") if column in photos else _named(value, names.get(column, ()))
                        for column, value in record.items()
                    }
    except (pyarrow.ArrowException, ValueError) as error:
        raise TagsegError(f"{path} cannot be read as Parquet: {error} Save it again.") from None


def _class_names(feature: Any) -> Sequence[str]:
    """Those of a `ClassLabel`, or of the first one inside a list or an object."""
    if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
        return feature.get("names") or ()
    inside = feature.values() if isinstance(feature, dict) else feature if isinstance(feature, list) else ()
    return next(filter(None, map(_class_names, inside)), ())


def _named(value: Any, names: Sequence[str]) -> Any:
    """-1 stands for no label."""
    if names and isinstance(value, list):
        return [_named(inner, names) for inner in value]
    if names and isinstance(value, dict):
        return {field: _named(inner, names) for field, inner in value.items()}
    if names and isinstance(value, int):
        return names[value] if 0 <= value < len(names) else None
    return value
