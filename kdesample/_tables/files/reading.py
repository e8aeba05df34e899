"""Read a table from a CSV, TSV, Parquet or .npy file, or from standard input."""

import re
import sys
import tempfile
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from kdesample._base.progress import progress
from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.from_native import from_numpy, place_of, read_cells
from kdesample._tables.cells.source import SourceType
from kdesample._tables.cells.table import Table
from kdesample._tables.files.outline import Outline, copy_rows
from kdesample._tables.text.column import Reading, Text, connect
from kdesample._tables.text.numbers import decimal_evidence
from kdesample._tables.text.parsing import read_spelled, tidied, typed


@dataclass(frozen=True)
class Options:
    """What the user has said about a file. None leaves a thing to be found out."""

    separator: str | None = None
    header: bool | None = None
    skip: int | None = None
    decimal: str | None = None
    dates: str | None = None
    gaps: Sequence[str] = ()
    columns: Sequence[str] | None = None  # the ones to read
    as_text: Collection[str] = ()


def read_table(path: str, options: Options) -> Table:
    """The columns of a file, or of standard input for "-". Without a header, they are numbered from 1."""
    import duckdb

    suffix = Path(path).suffix.lower()
    try:
        if path != "-":
            open(path, "rb").close()
        if suffix in (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".gz", ".zip"):
            raise ValueError(f"{suffix} files are not supported; save it as CSV or Parquet")
        if suffix == ".npz":
            raise ValueError("it is a model, and a table is needed; only `sample` takes a model")
        read = {".npy": _read_npy, ".parquet": _read_parquet, ".pq": _read_parquet}.get(suffix, _read_text)
        return Table(read(path, options))
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text; save it as CSV UTF-8"
    except OSError as error:
        problem = error.strerror or str(error)
    except (ValueError, EOFError, duckdb.Error) as error:
        problem = str(error).splitlines()[0]
    raise ValueError(f"cannot read {'standard input' if path == '-' else path}: {problem}")


def _wanted(names: Sequence[Any], options: Options) -> list[int]:
    """The places of the columns to read."""
    if repeated := [name for name, count in Counter(options.columns or names).items() if count > 1]:
        raise ValueError(f"it has two columns called {repeated[0]!r}")
    return [position(name, names) for name in options.columns] if options.columns else list(range(len(names)))


def position(name: str, names: Sequence[Any]) -> int:
    """The place of a column that was named on the command line, in any letter case if that is unambiguous."""
    for fold in (str, lambda text: str(text).strip().casefold()):
        if len(found := [j for j, other in enumerate(names) if fold(other) == fold(name)]) == 1:
            return found[0]
    return place_of(name, names)


def _unnamed(cells: Cells, place: int) -> Cells:
    return replace(cells, name=str(place + 1)).with_source(unnamed=True)


def _read_npy(path: str, options: Options) -> list[Cells]:
    with open(path, "rb") as file:
        table = [_unnamed(cells, j) for j, cells in enumerate(read_cells(np.lib.format.read_array(file))[1])]
    return [table[j] for j in _wanted([cells.name for cells in table], options)]


def literal(path: str | Path) -> str:
    """A path in which DuckDB sees no pattern, home folder or address."""
    return re.sub(r"([*?\[])", r"[\1]", str(Path(path).absolute()))


def _read_parquet(path: str, options: Options) -> list[Cells]:
    source = connect().read_parquet(literal(path), hive_partitioning=False)
    table = []
    reading = Reading(
        options.decimal, options.dates, options.gaps, place=lambda row: f"row {row + 1}", for_command=True
    )
    as_text = {position(name, source.columns) for name in options.as_text}
    for j in _wanted(source.columns, options):
        cells = _parquet_column(source, j)
        if cells.labels is not None and j not in as_text:
            cells = read_spelled(cells.with_source(dtype="String"), reading)
        table.append(cells)
    return table


def _parquet_column(source: Any, j: int) -> Cells:
    import duckdb

    name, kind, cell, stored = source.columns[j], source.types[j], f"#{j + 1}", SourceType()
    if kind.id in ("list", "array", "struct", "map", "union", "blob"):
        raise ValueError(
            f"column {name!r} holds {kind}, which cannot be modelled; leave it out with --columns"
        )
    if kind.id == "decimal":
        cell = f"{cell}::DOUBLE"
        stored = SourceType("Decimal", tuple(n for _, n in kind.children))
    elif kind.id == "timestamp with time zone":
        cell = f"make_timestamp(epoch_us({cell}))"
        stored = SourceType(zone="UTC")
    elif kind.id == "uuid":
        cell = f"{cell}::VARCHAR"
    (values,) = source.select(duckdb.SQLExpression(cell)).fetchnumpy().values()
    cells = from_numpy(name, values.astype("M8[D]") if kind.id == "date" else values)
    return cells.with_source(dtype=stored.dtype, arguments=stored.arguments, zone=stored.zone)


def _read_text(path: str, options: Options) -> list[Cells]:
    connection = connect()
    file = sys.stdin.fileno() if path == "-" else path
    with (
        tempfile.TemporaryDirectory() as folder,
        open(file, encoding="utf-8-sig", closefd=path != "-") as source,
    ):
        with open(rows := Path(folder, "rows.csv"), "w", encoding="utf-8", newline="") as target:
            outline = copy_rows(source, target, options.separator, options.header, options.skip)
        _load(connection, rows, outline)
    texts = _texts(connection, outline, options)
    names = [text.name for text in texts]
    as_text = {position(name, names) for name in options.as_text}
    table = []
    with progress(len(wanted := _wanted(names, options)), "reading") as tick:
        for j in wanted:
            cells = None if j in as_text else typed(texts[j])
            cells = cells or tidied(from_numpy(names[j], texts[j].untouched()), options.gaps)
            table.append(cells if outline.names else _unnamed(cells, j))
            tick(1)
    return table


def _texts(connection: Any, outline: Outline, options: Options) -> list[Text]:
    """The columns, apart from the empty one that a closing separator leaves. They share a decimal mark."""
    reading = Reading(
        options.decimal,
        options.dates,
        options.gaps,
        usual_decimal=None if outline.separator == ";" else ".",
        place=lambda row: f"line {outline.lines[row]}",
        for_command=True,
    )
    filled = connection.execute("SELECT count(nullif(trim(COLUMNS(*)), '')) FROM cells").fetchone()
    texts: list[Text] = []
    for j, name in enumerate(outline.names or [""] * outline.width):
        if name or filled[j]:
            default = f"column{len(texts) + 1}" if outline.names else str(len(texts) + 1)
            texts.append(Text(connection, j, name or default, reading))
    if len(marks := {decimal_evidence(text.sample) for text in texts} - {None}) == 1:
        reading = replace(reading, usual_decimal=marks.pop(), settled=True)
    return [replace(text, reading=reading) for text in texts]


def _load(connection: Any, rows: Path, outline: Outline) -> None:
    """Fill the table `cells` with text, and refuse a row with too many cells or too few."""
    connection.execute(
        """CREATE TABLE cells AS FROM read_csv($path, delim = $separator, columns = $columns, quote = '"',
        escape = '"', new_line = '\\n', header = false, auto_detect = false, store_rejects = true)""",
        {
            "path": literal(rows),
            "separator": outline.separator,
            "columns": {f"c{j}": "VARCHAR" for j in range(outline.width)},
        },
    )
    if rejected := connection.execute(
        "SELECT line, error_type FROM reject_errors ORDER BY line LIMIT 1"
    ).fetchone():
        line = outline.lines[min(rejected[0], len(outline.lines)) - 1]
        kind = rejected[1]
        problems = {
            "MISSING COLUMNS": "has fewer than the table's {} cells",
            "TOO MANY COLUMNS": "has more than the table's {} cells",
        }
        problem = problems.get(
            kind, "has a stray quote" if "QUOTE" in kind else f"is malformed ({kind.lower()})"
        ).format(outline.width)
        raise ValueError(f"line {line} {problem}; correct it, or check --separator and --skip")
