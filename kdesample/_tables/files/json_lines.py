"""Files with a JSON object on each line."""

import datetime
import json
from collections.abc import Iterable, Sequence
from functools import partial
from typing import IO, Any

from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.to_native import as_objects
from kdesample._tables.files.options import Fillings, Opened, Options, nested, read_columns
from kdesample._tables.files.records import as_output, as_text
from kdesample._tables.text.parsing import read_spelled


def read(file: IO[bytes], options: Options) -> Opened:
    """A key that a line lacks is a gap."""
    with as_text(file, options.encoding) as source:
        by_line = {number: _parsed(number, text) for number, text in enumerate(source, 1) if text.strip()}
    if not by_line:
        raise ValueError("it is empty")
    lines = list(by_line)
    names = list(dict.fromkeys(key for row in by_line.values() for key in row))
    reading = options.reading(lambda row: f"line {lines[row]}")

    def column(j: int, stays_text: bool) -> Cells:
        values = [row.get(names[j]) for row in by_line.values()]
        if set(map(type, values)) & {list, dict}:
            raise nested(names[j], "lists or objects")
        cells = Cells.of_objects(names[j], values)
        if cells.labels is None or stays_text:
            return cells
        is_text = set(map(type, values)) <= {str, type(None)}  # and so is written back as text
        return read_spelled(cells.with_source(dtype="String" if is_text else None), reading)

    return read_columns(names, column, options, partial(_patch, file, options, lines))


def _parsed(number: int, text: str) -> dict[str, Any]:
    try:
        row = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"line {number} is not JSON ({getattr(error, 'msg', error)})") from None
    if not isinstance(row, dict):
        raise ValueError(f'line {number} is not a JSON object, such as {{"age": 30}}')
    return row


def _spelled(value: Any) -> Any:
    """What JSON has no type for."""
    return value.total_seconds() if isinstance(value, datetime.timedelta) else value.isoformat()


_encode = json.JSONEncoder(ensure_ascii=False, default=_spelled).encode


def write(file: IO[bytes], pieces: Iterable[Sequence[Cells]], n: int) -> None:
    with as_output(file, "utf-8") as out:
        for piece in pieces:
            names = [str(cells.name) for cells in piece]
            rows = zip(*(as_objects(cells.stored()) for cells in piece), strict=True)
            out.writelines(_encode(dict(zip(names, row, strict=True))) + "\n" for row in rows)


def _patch(
    file: IO[bytes], options: Options, lines: Sequence[int], fillings: Fillings, target: IO[bytes]
) -> None:
    changes: dict[int, dict[str, Any]] = {}
    for name, cells in fillings.items():
        for number, value in zip(lines, as_objects(cells.stored()), strict=True):
            if value is not None:
                changes.setdefault(number, {})[name] = value
    with as_text(file, options.encoding) as source, as_output(target, options.encoding) as out:
        for number, text in enumerate(source, 1):
            out.write(_encode(json.loads(text) | changes[number]) + "\n" if number in changes else text)
