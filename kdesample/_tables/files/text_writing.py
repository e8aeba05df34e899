"""Write CSV and TSV. DuckDB spells the cells."""

import csv
import errno
import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
lazy import duckdb

from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.source import SourceType
from kdesample._tables.cells.spelling import NumberSpelling
from kdesample._tables.files.options import has_names
from kdesample._tables.text.column import connect
from kdesample._tables.text.numbers import is_number


def write_delimited(separator: str, file: IO[bytes], pieces: Iterable[Sequence[Cells]], n: int) -> None:
    connection = connect()
    with tempfile.TemporaryDirectory() as folder:
        part = Path(folder, "part.csv")
        for number, piece in enumerate(pieces):
            if not number:
                file.write(_header(piece, separator).encode())
            gap = "NA" if len(piece) == 1 else ""  # readers skip an empty line
            relation = _relation(connection, list(map(_for_text, piece)))
            try:
                relation.write_csv(str(part), sep=separator, header=False, na_rep=gap)
            except duckdb.IOException as error:
                reasons = (why for why in map(os.strerror, errno.errorcode) if why in str(error))
                raise OSError(next(reasons, error)) from error
            with part.open("rb") as written:
                shutil.copyfileobj(written, file)


def _inert(text: str) -> str:
    """Text that no spreadsheet takes for a formula. A signed number is none, unless it is a phone's."""
    if not text.lstrip().startswith(("=", "+", "-", "@")) or text in ("+", "-"):
        return text
    is_phone = text.lstrip().startswith("+") and len(text) > 7
    return text if is_number(text.removesuffix("%")) and not is_phone else f"'{text}"


def _header(piece: Sequence[Cells], separator: str) -> str:
    """Nothing, if the table came without one."""
    line = io.StringIO()
    if has_names(piece):
        csv.writer(line, delimiter=separator, lineterminator="\n").writerow(
            _inert(str(c.name)) for c in piece
        )
    return line.getvalue()


def _for_text(cells: Cells) -> Cells:
    """Numbers and dates have one spelling in every file that we write, but keep units and bare digits."""
    spelling = cells.source.spelling
    if cells.source.has_digit_dates:
        return cells.spelled()
    if isinstance(spelling, NumberSpelling) and (spelling.prefix or spelling.suffix):
        return replace(cells, source=SourceType(spelling=replace(spelling, mark="."))).spelled()
    return cells if cells.labels is None else replace(cells, labels=list(map(_inert, cells.labels)))


def _relation(connection: Any, piece: Sequence[Cells]) -> Any:
    """A piece as a DuckDB table with columns c0, c1 and so on."""
    arrays = {}
    labels = {}
    selected = []
    for j, cells in enumerate(piece):
        values = cells.values
        if values.dtype.kind in "mM":
            values = (
                values if values.dtype == "M8[ns]" else values.astype(f"{values.dtype.kind}8[us]")
            ).view(np.int64)
        if cells.labels is not None:
            labels[f"l{j}"] = list(cells.labels)
        arrays[f"v{j}"] = np.ascontiguousarray(values)
        arrays[f"m{j}"] = np.ascontiguousarray(cells.missing)
        selected.append(f"CASE WHEN NOT m{j} THEN {_expression(cells, j)} END AS c{j}")
    connection.register("arrays", arrays)
    connection.execute(f"CREATE OR REPLACE TABLE piece AS SELECT {', '.join(selected)} FROM arrays", labels)
    return connection.table("piece")


def _expression(cells: Cells, j: int) -> str:
    """SQL for a cell in its own type, from the number vj and the list of labels lj."""
    dtype = cells.values.dtype
    source = cells.source
    if cells.labels is not None:
        return f"($l{j}::VARCHAR[])[v{j} + 1]"
    if source.decimal:
        precision, scale = source.decimal
        return f"v{j}::DECIMAL({precision or 38:d}, {scale:d})"
    if dtype.kind == "m":
        return f"make_timestamp(v{j})::TIME" if source.clock else f"to_microseconds(v{j})"
    if dtype.kind != "M":
        return f"v{j}"
    moment = f"make_timestamp_ns(v{j})" if dtype == "M8[ns]" else f"make_timestamp(v{j})"
    if source.zone:
        return f"{moment} || '+00:00'"
    return f"{moment}::DATE" if dtype == "M8[D]" else moment
