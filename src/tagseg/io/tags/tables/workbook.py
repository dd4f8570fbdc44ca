"""Spreadsheets: Excel's, old and new, and LibreOffice's."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, CellError, MergedCellsNotSupported, SheetVisibleEnum

from tagseg.errors import TagsegError
from tagseg.io.tags.files import check_size
from tagseg.io.tags.tables.cells import cell_text

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_sheets(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    """The name and the rows of each visible sheet that has any."""
    check_size(path)
    try:
        with CalamineWorkbook.from_path(path) as book:
            for about in book.sheets_metadata:
                if about.visible == SheetVisibleEnum.Visible and (rows := _rows(book, about.name)):
                    yield about.name, rows
    except CalamineError as error:
        raise TagsegError(f"{path} cannot be read as a workbook: {error}. Save it again, with no password.") from None


def _rows(book: CalamineWorkbook, name: str) -> list[list[str]]:
    """A cell that is merged down over several rows belongs to each of them."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    rows = [
        [cell.value if isinstance(cell, CellError) else cell_text(cell) for cell in row]
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]
    with suppress(MergedCellsNotSupported):
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
    return rows
