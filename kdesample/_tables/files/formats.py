"""Read and write tables, in the format that a file's name says."""

import contextlib
import gzip
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, cast

lazy import duckdb

from kdesample._base.atomic import replacing
from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.table import Table
from kdesample._tables.files import arrays, delimited, json_lines, parquet, sheets
from kdesample._tables.files.options import Opened, Options
from kdesample._tables.files.text_writing import write_delimited

type Pieces = Iterable[Sequence[Cells]]


class Format(NamedTuple):
    read: Callable[[IO[bytes], Options], Opened]
    write: Callable[[IO[bytes], Pieces, int], None] | None  # given the number of rows
    is_text: bool = False


_CSV = Format(delimited.read, partial(write_delimited, ","), True)
_JSON_LINES = Format(json_lines.read, json_lines.write, True)
_PARQUET = Format(parquet.read, parquet.write)
_OTHER_SHEETS = Format(sheets.read, None)
_FORMATS = {
    "": _CSV,
    ".csv": _CSV,
    ".txt": _CSV,
    ".tsv": Format(delimited.read, partial(write_delimited, "\t"), True),
    ".jsonl": _JSON_LINES,
    ".ndjson": _JSON_LINES,
    ".parquet": _PARQUET,
    ".pq": _PARQUET,
    ".xlsx": Format(sheets.read, sheets.write),
    **dict.fromkeys((".xls", ".xlsm", ".xlsb", ".ods"), _OTHER_SHEETS),
    ".npy": Format(arrays.read, arrays.write),
}
_NOT_TABLES = {
    ".npz": "it is a model, and a table is needed; only `sample` takes a model",
    ".json": ".json files are not supported; save it as .jsonl, with an object on each line",
    **dict.fromkeys((".zip", ".bz2", ".xz", ".zst"), "unpack it first; only .gz is read as it is"),
}


def _is_gzipped(path: str) -> bool:
    return path.lower().endswith(".gz")


def _suffix(path: str) -> str:
    return Path(path.lower().removesuffix(".gz")).suffix


def input_format(path: str) -> Format:
    """Text may have any name."""
    return _FORMATS.get(_suffix(path), _CSV)


def output_format(path: str, n: int = 0) -> Format:
    form = _FORMATS.get(_suffix(path), _OTHER_SHEETS)
    if form.write is None or (_is_gzipped(path) and not form.is_text):
        raise ValueError(
            f"cannot write {path}: its name must end in .csv, .tsv or .jsonl, perhaps with .gz after it, "
            "or in .parquet, .xlsx or .npy"
        )
    if form.write is sheets.write and n > sheets.MOST_ROWS:
        raise ValueError(f"cannot write {path}: a sheet holds at most {sheets.MOST_ROWS:,} rows")
    return form


def read_table(path: str, options: Options) -> Table:
    """Without a header, columns are numbered from 1."""
    with opened(path, options) as table:
        return Table(table.columns)


@contextlib.contextmanager
def opened(path: str, options: Options) -> Iterator[Opened]:
    """A file's columns, or those of standard input for "-". It can be patched until the block ends."""
    with contextlib.ExitStack() as stack:
        with _naming(path, options):
            file = _seekable(path, stack)
            form = input_format(path)
            if _suffix(path) in _NOT_TABLES:
                raise ValueError(_NOT_TABLES[_suffix(path)])
            if options.sheet is not None and form.read is not sheets.read:
                raise ValueError("--sheet is only for spreadsheets")
            if _is_gzipped(path):
                file = cast(IO[bytes], stack.enter_context(gzip.open(file)))
            table = form.read(file, options)
        yield table


def _seekable(path: str, stack: contextlib.ExitStack) -> IO[bytes]:
    file = stack.enter_context(open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-"))  # noqa: SIM115
    if file.seekable() and not file.tell():
        return file
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(file, copy)
    copy.seek(0)
    return copy


@contextlib.contextmanager
def _naming(path: str, options: Options) -> Iterator[None]:
    """Turn whatever is wrong with a file into one line that names it."""
    try:
        yield
        return
    except UnicodeError:
        problem = (
            f"it is not {options.encoding.upper()} text; pass its --encoding, such as cp1252 or utf-16, "
            "or save it as CSV UTF-8"
        )
    except OSError as error:
        problem = error.strerror or str(error)
    except (ValueError, EOFError, zlib.error, duckdb.Error) as error:
        problem = str(error).splitlines()[0]
    raise ValueError(f"cannot read {'standard input' if path == '-' else path}: {problem}")


def write_table(path: str, pieces: Pieces, n: int) -> None:
    """Write `n` rows. "-" is standard output, as CSV."""
    write = output_format(path, n).write
    assert write is not None
    with created(path) as file:
        write(file, pieces, n)


@contextlib.contextmanager
def created(path: str) -> Iterator[IO[bytes]]:
    """A file that appears only when it is whole, or standard output for "-"."""
    if path == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with replacing(path) as draft, draft.open("wb") as file:
        if not _is_gzipped(path):
            yield file
            return
        # With no name or time in it, the same seed gives the same bytes.
        with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed:
            yield cast(IO[bytes], packed)
