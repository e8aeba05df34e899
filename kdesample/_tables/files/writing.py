"""Write a table, piece by piece, as CSV, TSV, Parquet or .npy, or to standard output."""

import csv
import errno
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from kdesample._base.atomic import replacing
from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.source import SourceType
from kdesample._tables.cells.spelling import NumberSpelling
from kdesample._tables.files.reading import literal
from kdesample._tables.text.column import connect

_FORMATS = {
    ".csv": ",",
    ".txt": ",",
    "": ",",
    ".tsv": "\t",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".npy": "npy",
}


def format_of(path: str) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in _FORMATS:
        raise ValueError(f"cannot write {path}: its name must end in .csv, .tsv, .parquet or .npy")
    return _FORMATS[suffix]


def write_table(path: str, pieces: Iterable[Sequence[Cells]], n: int) -> None:
    """Write `n` rows. A file appears only when it is whole; "-" is standard output, as CSV."""
    import duckdb

    if path == "-":
        _write_text(sys.stdout.buffer, pieces, ",")
        sys.stdout.buffer.flush()
        return
    form = format_of(path)
    with replacing(path) as draft:
        try:
            if form == "parquet":
                _write_parquet(draft, pieces)
            else:
                with draft.open("wb") as file:
                    if form == "npy":
                        _write_npy(file, pieces, n)
                    else:
                        _write_text(file, pieces, form)
        except duckdb.IOException as error:
            raise OSError(
                next((why for why in map(os.strerror, errno.errorcode) if why in str(error)), error)
            ) from error


def _inert(text: str) -> str:
    """Text that no spreadsheet takes for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and text not in ("+", "-") else text


def _write_text(file: IO[bytes], pieces: Iterable[Sequence[Cells]], separator: str) -> None:
    connection = connect()
    with tempfile.TemporaryDirectory() as folder:
        part = Path(folder, "part.csv")
        for number, piece in enumerate(pieces):
            if not number:
                file.write(_header(piece, separator).encode())
            gap = "NA" if len(piece) == 1 else ""  # readers skip an empty line
            relation = _relation(connection, list(map(_for_text, piece)), as_text=True)
            relation.write_csv(str(part), sep=separator, header=False, na_rep=gap)
            with part.open("rb") as written:
                shutil.copyfileobj(written, file)


def _header(piece: Sequence[Cells], separator: str) -> str:
    """Nothing, if the table came without one."""
    line = io.StringIO()
    if not all(cells.source.unnamed or isinstance(cells.name, int) for cells in piece):
        csv.writer(line, delimiter=separator, lineterminator="\n").writerow(
            _inert(str(c.name)) for c in piece
        )
    return line.getvalue()


def _for_text(cells: Cells) -> Cells:
    """Numbers and dates have one spelling in every file that we write, but keep their units."""
    spelling = cells.source.spelling
    if isinstance(spelling, NumberSpelling) and (spelling.prefix or spelling.suffix):
        return replace(cells, source=SourceType(spelling=replace(spelling, mark="."))).spelled()
    return cells if cells.labels is None else replace(cells, labels=list(map(_inert, cells.labels)))


def _write_parquet(path: Path, pieces: Iterable[Sequence[Cells]]) -> None:
    import duckdb

    connection = connect()
    parts = []
    names = []
    with tempfile.TemporaryDirectory(dir=path.parent if path.is_file() else None, prefix=".") as folder:
        for number, piece in enumerate(pieces):
            names = [str(cells.name) for cells in piece]
            part = Path(folder, f"{number}.parquet")
            _require_distinct(names)
            typed = [cells.spelled() if cells.source.dtype else cells for cells in piece]
            _relation(connection, typed, as_text=False).write_parquet(str(part))
            parts.append(literal(part))
        named = (duckdb.ColumnExpression(f"c{j}").alias(name) for j, name in enumerate(names))
        connection.read_parquet(parts, hive_partitioning=False).select(*named).write_parquet(
            str(path.absolute()), use_tmp_file=False
        )


def _require_distinct(names: Sequence[str]) -> None:
    """DuckDB would rename one of two columns whose names differ only in the case of ASCII letters."""
    folded = [name.encode().lower() for name in names]
    if len(same := [name for name, key in zip(names, folded, strict=True) if folded.count(key) > 1]) > 1:
        raise ValueError(
            f"columns {same[0]!r} and {same[1]!r} differ only in case; rename one, or write .csv"
        )


def _relation(connection: Any, piece: Sequence[Cells], as_text: bool) -> Any:
    """A piece as a DuckDB table with columns c0, c1 and so on."""
    arrays = {}
    labels = {}
    selected = []
    for j, cells in enumerate(piece):
        values = cells.values
        if values.dtype.kind in "mM":
            values = values.astype(f"{values.dtype.kind}8[us]").astype(np.int64)
        if cells.labels is not None:
            labels[f"l{j}"] = list(cells.labels)
        arrays[f"v{j}"] = np.ascontiguousarray(values)
        arrays[f"m{j}"] = np.ascontiguousarray(cells.missing)
        selected.append(f"CASE WHEN NOT m{j} THEN {_expression(cells, j, as_text)} END AS c{j}")
    connection.register("arrays", arrays)
    connection.execute(f"CREATE OR REPLACE TABLE piece AS SELECT {', '.join(selected)} FROM arrays", labels)
    return connection.table("piece")


def _expression(cells: Cells, j: int, as_text: bool) -> str:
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
    if source.zone:
        return f"make_timestamp(v{j}) || '+00:00'" if as_text else f"make_timestamptz(v{j})"
    return f"make_timestamp(v{j})::DATE" if dtype == "M8[D]" else f"make_timestamp(v{j})"


def _write_npy(file: IO[bytes], pieces: Iterable[Sequence[Cells]], n: int) -> None:
    for number, piece in enumerate(pieces):
        if other := [
            cells.name for cells in piece if cells.labels is not None or cells.values.dtype.kind in "mM"
        ]:
            raise ValueError(
                f".npy holds only numbers, and column {other[0]!r} is not one; write .csv or .parquet"
            )
        dtype = np.result_type(
            *(cells.values.dtype for cells in piece),
            *(np.float32 for cells in piece if cells.source.nullable),
        )
        if not number:
            header = {"descr": dtype.str, "fortran_order": False, "shape": (n, len(piece))}
            np.lib.format.write_array_header_1_0(file, header)
        columns = [
            np.where(cells.missing, np.nan, cells.values) if cells.missing.any() else cells.values
            for cells in piece
        ]
        file.write(np.column_stack(columns).astype(dtype).tobytes())
