"""Label Studio's JSON and JSON-MIN exports. Its CSV export is an ordinary table."""

from pathlib import Path
from typing import Any

from tagseg.errors import TagsegError
from tagseg.io.tags.files import shaped_as
from tagseg.io.tags.listing import Entry, Listing
from tagseg.io.tags.locate import is_photo_name, locate
from tagseg.io.tags.tables.cells import tags_in
from tagseg.io.tags.tables.headings import is_file_heading, tag_word
from tagseg.io.tags.uploads import served_path

_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "was_cancelled"}
_UNLABELLED = "its task has no finished annotation."


def is_label_studio(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else content
    return isinstance(first, dict) and (
        isinstance(first.get("data"), dict)
        or (isinstance(content, list) and any(isinstance(task, dict) and "annotation_id" in task for task in content))
    )


def read_label_studio(path: Path, content: Any) -> Listing:
    """The tags of all of a task's annotations, but for the cancelled ones. Predictions are not tags."""
    tasks = content if isinstance(content, list) else [content]
    with shaped_as("Label Studio", path):
        full = isinstance(tasks[0].get("data"), dict)
        entries = [_task(path, task) for task in tasks] if full else _minimal(path, tasks)
    return Listing("Label Studio", locate(entries, path))


def _task(path: Path, task: dict[str, Any]) -> Entry:
    name = task["data"][_photo_field(path, task["data"])]
    notes = task.get("annotations") or task.get("completions") or ()
    done = [note for note in notes if not (note.get("was_cancelled") or note.get("skipped"))]
    values = [result.get("value", {}) for note in done for result in note["result"]]
    leaves = [branch[-1] for value in values for branch in value.get("taxonomy", ())]
    return Entry(name, tags_in(values + leaves), problem="" if done else _UNLABELLED)


def _minimal(path: Path, rows: list[dict[str, Any]]) -> list[Entry]:
    """One choice is text and several are `{"choices": [...]}`, under whatever name the project gave them."""
    photo = _photo_field(path, rows[0])
    fields = sorted({field for row in rows for field in row} - _BOOKKEEPING - {photo})
    chosen = [
        field for field in fields if tag_word(field) or any(isinstance(row.get(field), dict | list) for row in rows)
    ]
    return [
        Entry(
            row[photo],
            tags_in([row.get(field) for field in chosen or fields]),
            problem=_UNLABELLED if row.get("was_cancelled") or not row.get("annotation_id") else "",
        )
        for row in rows
    ]


def _photo_field(path: Path, data: dict[str, Any]) -> str:
    texts = {field: value for field, value in data.items() if isinstance(value, str)}
    photos = [field for field, value in texts.items() if is_photo_name(served_path(value.strip()))]
    if not (
        fields := [field for field in photos if is_file_heading(field)] or photos or [*filter(is_file_heading, texts)]
    ):
        raise TagsegError(f"{path} has a task with no photo among {', '.join(data)}. Export a project of photos.")
    return fields[0]
