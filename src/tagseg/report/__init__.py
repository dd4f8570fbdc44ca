"""`report.html`."""

from pathlib import Path

from tagseg.types import Dataset


def write_report(run: Path, dataset: Dataset) -> None:
    """Write `report.html` into a run that holds everything else."""
