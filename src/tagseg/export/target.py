"""Where an export goes: a folder, a zip of that folder, or one JSON file."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from tagseg.io.output import WORK_SUFFIX, new_folder
from tagseg.io.sealed import BLANK_SEAL, sealed_file


@contextmanager
def export_folder(out: Path, inputs: Iterable[Path]) -> Iterator[Path]:
    """Yield a folder to fill. If the block ends well, it becomes `out` in the form that the suffix asks for."""
    if out.suffix.lower() not in (".zip", ".json"):
        with new_folder(out, "folder of exported masks", inputs=inputs) as output:
            yield output.draft
        return
    with sealed_file(out) as draft, TemporaryDirectory(WORK_SUFFIX, ".", out.parent) as folder:
        yield Path(folder)
        if out.suffix.lower() == ".zip":
            write_zip(draft, Path(folder), Path(folder).rglob("*"))
        else:
            next(Path(folder).rglob("*.json")).replace(draft)


def write_zip(path: Path, folder: Path, files: Iterable[Path]) -> None:
    listed = sorted(file for file in files if file.is_file())
    with ZipFile(path, "w") as archive:
        for file in listed:
            archive.write(file, file.relative_to(folder), ZIP_STORED if file.suffix == ".jpg" else ZIP_DEFLATED, 1)
        archive.comment = BLANK_SEAL.encode()
