"""From the command's arguments to a table, and to a model of it."""

import datetime
import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

import numpy as np

from kdesample import datasets
from kdesample._base.progress import say_compiling
from kdesample._base.types import Array
from kdesample._synthesizer import Synthesizer
from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.table import Table
from kdesample._tables.files.formats import (
    read_table,
)
from kdesample._tables.files.options import Options, position
from kdesample._tables.text.column import Reading
from kdesample._tables.text.parsing import read_spelled


def reading_options(arguments: Namespace) -> Options:
    decimal = {"point": ".", "comma": ","}.get(arguments.decimal)
    as_text = [name for name, kind in arguments.kind if kind in ("categorical", "placeholder")]
    columns = arguments.columns
    if columns and getattr(arguments, "weight", None):
        columns = [*without_weight(arguments), arguments.weight]
    return Options(
        separator=arguments.separator,
        header_rows=arguments.header if arguments.header_rows is None else arguments.header_rows,
        skip=arguments.skip,
        decimal=decimal,
        dates=arguments.dates,
        gaps=arguments.na,
        encoding=arguments.encoding,
        sheet=arguments.sheet,
        columns=columns,
        as_text=as_text,
    )


def without_weight(arguments: Namespace) -> list[str]:
    weight = (arguments.weight or "").casefold()
    return [name for name in arguments.columns or () if name.casefold() != weight]


def table_path(arguments: Namespace) -> str:
    is_shipped = arguments.table == "penguins" and not os.path.isfile("penguins")
    return str(datasets.penguins_path()) if is_shipped else arguments.table


def read_input(arguments: Namespace) -> Table:
    return read_table(table_path(arguments), reading_options(arguments))


def fitted_model(table: Table, arguments: Namespace) -> Synthesizer:
    weights = None
    if arguments.weight:
        columns = list(table.columns)
        weights = _weights(columns.pop(position(arguments.weight, table.names)))
        table = Table(columns)
    model = Synthesizer(
        kinds=_by_column(arguments.kind, table, "--kind"),
        bounds=_by_column(map(_ends, arguments.bounds), table, "--bounds"),
        periodic=_by_column(map(_ends, arguments.periodic), table, "--periodic"),
        rules=arguments.rule or None,
    )
    if arguments.is_first_run and not arguments.quiet:
        say_compiling(to_anyone=True)
    model.fit(table, sample_weight=weights)
    if not arguments.quiet:
        print(f"read {len(table):,} rows\n{model.summary()}", file=sys.stderr)
    return model


def _weights(cells: Cells) -> Array:
    if cells.labels is not None or cells.values.dtype.kind not in "iuf":
        raise ValueError(f"column {cells.name!r} holds no numbers, so it cannot be the --weight")
    is_wrong = cells.missing | (cells.values < 0)
    if is_wrong.any():
        raise ValueError(
            f"the --weight, {cells.name!r}, is missing or negative in row {np.argmax(is_wrong) + 1}"
        )
    return cells.values


def _by_column(pairs: Iterable[tuple[str, Any]], table: Table, option: str) -> dict[str, Any] | None:
    values: dict[str, Any] = {}
    for name, value in pairs:
        if values.setdefault(table.names[position(name, table.names)], value) != value:
            raise ValueError(f"{option} is given twice for column {name!r}")
    return values or None


def _ends(pair: tuple[str, list[str | None]]) -> tuple[str, tuple[Any, ...]]:
    name, ends = pair
    return name, tuple(_end(name, end) for end in ends)


def _end(name: str, text: str | None) -> Any:
    """One end of a range, as the number, date or time that it spells."""
    if text in ("24:00", "24:00:00"):
        return datetime.timedelta(days=1)
    return read_spelled(Cells.of_objects(name, [text]), Reading()).objects()[0]
