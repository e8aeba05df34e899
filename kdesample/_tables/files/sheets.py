"""Spreadsheets. Calamine reads them, as it is ten times as quick, and openpyxl writes them."""

import contextlib
import datetime
from collections.abc import Iterable, Sequence
from functools import partial
from typing import IO, Any

lazy import openpyxl
lazy from openpyxl.cell import MergedCell
lazy from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
lazy from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetVisibleEnum

from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.to_native import as_objects
from kdesample._tables.files.options import Fillings, Opened, Options, has_names, read_columns, unnamed
from kdesample._tables.files.outline import HEAD, TOTAL, find_outline, is_total
from kdesample._tables.text.column import GAP_WORDS
from kdesample._tables.text.parsing import read_spelled, tidied

MOST_ROWS = 2**20 - 1  # under a header
_EXACT = 10**15  # a sheet keeps no more digits of a number


def read(file: IO[bytes], options: Options) -> Opened:
    sheet, merged = _sheet(file, options.sheet)
    top, left = sheet.start or (0, 0)
    by_line = {
        number: row
        for number, row in enumerate(sheet.to_python(), top + 1)
        if number > (options.skip or 0) and any(str(cell).strip() for cell in row)
    }
    if not by_line:
        raise ValueError("it is empty")
    lines = list(by_line)
    head = [_as_text(by_line[number]) for number in lines[:HEAD]]
    outline = find_outline(head, lines, options)
    lines = lines[outline.start :]
    totals = [number for number in lines if TOTAL.match(f"{by_line[number][0]},")]
    if totals == lines[-1:] and is_total(_as_text(by_line[lines[-1]]), head[outline.start : -1], lines[-1]):
        lines.pop()
    _fill_merged({number: by_line[number] for number in lines}, merged, left)
    columns = list(zip(*(by_line[number] for number in lines), strict=True))
    named = outline.columns([column.count("") < len(column) for column in columns])
    places = {name: left + j for j, name in named.items()}
    names = list(named.values())
    reading = options.reading(lambda row: f"line {lines[row]}")

    def column(j: int, stays_text: bool) -> Cells:
        cells = Cells.of_objects(names[j], _values(columns[list(named)[j]], options))
        if cells.labels is not None and not stays_text:
            cells = read_spelled(cells, reading)
        cells = cells if cells.labels is None else tidied(cells, options.gaps)
        return cells if outline.names else unnamed(cells, j)

    return read_columns(names, column, options, partial(_patch, file, sheet.name, lines, places))


def _fill_merged(by_line: dict[int, list[Any]], merged: list[Any], left: int) -> None:
    """A cell that is merged down belongs to each of its rows. `merged` counts from 0, and lines from 1."""
    for (first, column), (last, _) in merged:
        source = by_line.get(first + 1, [])
        j = column - left
        if 0 <= j < len(source):
            for number in by_line.keys() & range(first + 2, last + 2):
                by_line[number][j] = source[j]


def _sheet(file: IO[bytes], wanted: str | None) -> tuple[Any, list[Any]]:
    """The one that is wanted, or else the only visible one with any cells; and its merged cells' corners."""
    try:
        book = CalamineWorkbook.from_filelike(file)
        if wanted is not None:
            return _loaded(book, _named_sheet(book.sheet_names, wanted))
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        loaded = (_loaded(book, name) for name in visible)
        filled = [(sheet, merged) for sheet, merged in loaded if sheet.height]
        if len(filled) > 1:
            names = [sheet.name for sheet, _ in filled]
            raise ValueError(f"it has the sheets {names}; choose one with --sheet")
        return filled[0] if filled else _loaded(book, book.sheet_names[0])
    except CalamineError as error:
        raise ValueError(f"it is damaged, protected or not a spreadsheet ({error})") from None


def _loaded(book: Any, name: str) -> tuple[Any, list[Any]]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # in .ods
        return book.get_sheet_by_name(name, load_merged_cells=False), []
    return sheet, sheet.merged_cell_ranges


def _named_sheet(names: list[str], wanted: str) -> str:
    by_key = {str(number): name for number, name in enumerate(names, 1)}
    by_key |= {name.strip().casefold(): name for name in names}
    if wanted.strip().casefold() not in by_key:
        raise ValueError(f"it has no sheet {wanted!r}; its sheets are {names}")
    return by_key[wanted.strip().casefold()]


def _as_text(row: Sequence[Any]) -> list[str]:
    return [" ".join(str(_whole(cell)).split()) for cell in row]


def _whole(cell: Any) -> Any:
    """A sheet has only floats."""
    return int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < _EXACT else cell


def _values(column: Sequence[Any], options: Options) -> list[Any]:
    """With None for a gap, and for a word or code that marks one among numbers or dates."""
    gaps: set[Any] = {""}
    if set(map(type, column)) != {str}:
        words = {word.strip().lower() for word in (*GAP_WORDS, *options.gaps)}
        candidates = set(column) if options.gaps else {cell for cell in column if type(cell) is str}
        gaps |= {cell for cell in candidates if str(_whole(cell)).strip().lower() in words}
    return [None if cell in gaps else _whole(cell) for cell in column]


def _cell(sheet: Any, value: Any) -> Any:
    """Text stays text, even if it starts with `=`. What a sheet cannot hold becomes text too."""
    if isinstance(value, datetime.date) and (value.year < 1900 or getattr(value, "tzinfo", None)):
        return value.isoformat()
    if isinstance(value, int) and abs(value) >= _EXACT:
        return str(value)
    if not isinstance(value, str):
        return value
    if ILLEGAL_CHARACTERS_RE.search(value):
        raise ValueError(
            f"a sheet cannot hold the control character in {value[:50]!r}; write .csv or .parquet"
        )
    cell = WriteOnlyCell(sheet, value)
    cell.data_type = "s"
    return cell


def write(file: IO[bytes], pieces: Iterable[Sequence[Cells]], n: int) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    with contextlib.closing(sheet):
        for number, piece in enumerate(pieces):
            if not number and has_names(piece):
                sheet.append([_cell(sheet, str(cells.name)) for cells in piece])
            for row in zip(*(as_objects(cells.stored()) for cells in piece), strict=True):
                sheet.append([value if type(value) is float else _cell(sheet, value) for value in row])
    book.save(file)


def _patch(
    file: IO[bytes],
    name: str,
    lines: Sequence[int],
    places: dict[Any, int],
    fillings: Fillings,
    target: IO[bytes],
) -> None:
    """Other sheets, formats and formulas stay. A formula has no value until the file is opened again."""
    file.seek(0)
    book = openpyxl.load_workbook(file, rich_text=True)
    for column, cells in fillings.items():
        for number, value in zip(lines, as_objects(cells.stored()), strict=True):
            cell = book[name].cell(number, places[column] + 1)
            if value is not None and cell.data_type != "f" and not isinstance(cell, MergedCell):
                new = _cell(book[name], value)
                cell.value = getattr(new, "value", new)
                cell.data_type = getattr(new, "data_type", cell.data_type)
    book.save(target)
