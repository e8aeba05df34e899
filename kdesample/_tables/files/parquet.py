"""Parquet files, through Arrow, which knows their zones, categories and decimals."""

import contextlib
import decimal
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import IO, Any

import numpy as np
lazy import pyarrow
lazy from pyarrow import compute, parquet, types

from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.from_native import from_numpy
from kdesample._tables.cells.source import Categories, SourceType
from kdesample._tables.cells.to_native import as_objects
from kdesample._tables.files.options import Fillings, Opened, Options, nested, read_columns
from kdesample._tables.text.parsing import read_spelled


def read(file: IO[bytes], options: Options) -> Opened:
    """An index that pandas saved is left out, unless it has a name."""
    try:
        source = parquet.ParquetFile(file)
    except pyarrow.ArrowException as error:
        raise ValueError(str(error)) from None
    names = [name for name in source.schema_arrow.names if not name.startswith("__index_level_")]
    reading = options.reading(lambda row: f"row {row + 1}")

    def column(j: int, stays_text: bool) -> Cells:
        cells = _from_arrow(names[j], source.read([names[j]]).column(names[j]).combine_chunks())
        if cells.labels is None or stays_text or cells.source.categories:
            return cells
        return read_spelled(cells.with_source(dtype="String"), reading)

    return read_columns(names, column, options, partial(_patch, source))


def _from_arrow(name: str, array: Any) -> Cells:
    kind = array.type
    missing = array.is_null().to_numpy(zero_copy_only=False)
    if types.is_dictionary(kind):
        cells = _from_arrow(name, array.dictionary_decode())
        if cells.labels is None:
            return cells
        return cells.with_source(
            dtype="category", categories=Categories(array.dictionary.to_pylist(), kind.ordered)
        )
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        coded = array.cast(pyarrow.large_string()).dictionary_encode()
        codes = coded.indices.fill_null(0).to_numpy().astype(np.int64)
        return Cells(name, codes, missing, coded.dictionary.to_pylist())
    if types.is_time(kind) or types.is_null(kind) or kind == pyarrow.uuid():
        return Cells.of_objects(name, array.to_pylist())
    source = SourceType(zone=getattr(kind, "tz", None))
    if types.is_decimal(kind):
        source = SourceType("Decimal", (kind.precision, kind.scale))
        array = array.cast(pyarrow.string()).cast(pyarrow.float64())  # a direct cast is off in the last digit
    elif not types.is_primitive(kind):
        raise nested(name, kind)
    present = array.drop_null().to_numpy(zero_copy_only=False)
    values = np.zeros(len(array), "M8[D]" if types.is_date(kind) else present.dtype)
    values[~missing] = present
    return replace(from_numpy(name, np.ma.masked_array(values, missing)), source=source)


def _to_arrow(drawn: Cells) -> Any:
    cells = drawn.stored()
    source = cells.source
    if cells.labels is not None:
        array = pyarrow.array(cells.labels, pyarrow.string()).take(
            pyarrow.array(cells.values, mask=cells.missing)
        )
        if not source.categories:
            return array
        levels = pyarrow.array(source.categories.levels, pyarrow.string())
        return pyarrow.DictionaryArray.from_arrays(
            compute.index_in(array, levels), levels, ordered=source.categories.ordered
        )
    if source.clock:
        return pyarrow.array(as_objects(cells), pyarrow.time64("us"))
    if source.decimal:
        precision, scale = source.decimal
        numbers = [None if x is None else round(decimal.Decimal(str(x)), scale) for x in cells.objects()]
        kind = pyarrow.decimal256 if (precision or 0) > 38 else pyarrow.decimal128
        return pyarrow.array(numbers, kind(precision or 38, scale))
    array = pyarrow.array(cells.values, mask=cells.missing)
    if source.zone:
        return array.cast(pyarrow.timestamp(array.type.unit, source.zone.removeprefix("dateutil/")))
    return array


def write(file: IO[bytes], pieces: Iterable[Sequence[Cells]], n: int) -> None:
    with contextlib.ExitStack() as stack:
        writer = None
        for piece in pieces:
            table = pyarrow.table(list(map(_to_arrow, piece)), [str(cells.name) for cells in piece])
            writer = writer or stack.enter_context(parquet.ParquetWriter(file, table.schema))
            writer.write_table(table)


def _patch(source: Any, fillings: Fillings, target: IO[bytes]) -> None:
    table = source.read()
    for name, cells in fillings.items():
        field = table.schema.field(name)
        plain = getattr(field.type, "value_type", field.type)  # of a dictionary
        filled = compute.if_else(~cells.missing, _to_arrow(cells).cast(plain), table[name].cast(plain))
        if plain != field.type:
            levels = table[name].combine_chunks().dictionary
            codes = compute.index_in(filled, levels).combine_chunks().cast(field.type.index_type)
            filled = type(table[name].chunk(0)).from_arrays(codes, levels, ordered=field.type.ordered)
        table = table.set_column(table.schema.get_field_index(name), field, filled)
    parquet.write_table(table, target)
