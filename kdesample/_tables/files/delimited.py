"""Read CSV and its kin: find the separator, hand the rows to DuckDB, and read each column's text."""

import csv
import itertools
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.from_native import from_numpy
from kdesample._tables.files.options import Fillings, Opened, Options, read_columns, unnamed
from kdesample._tables.files.outline import (
    HEAD,
    TOTAL,
    Outline,
    Row,
    find_outline,
    has_own_header,
    is_total,
    usual_width,
)
from kdesample._tables.files.records import Record, as_output, as_text, records, split_cells
from kdesample._tables.text.column import Text, connect
from kdesample._tables.text.numbers import decimal_evidence, is_number
from kdesample._tables.text.parsing import tidied, typed

_SEPARATORS = (",", ";", "\t", "|", " ")
_EMPTY = re.compile(r'[\s,;|"]*')
_COMMENT = re.compile(r'"?(#+|//|%+|!|\*{2,}|--)(?![\d,;\t|"]) ?')
_MOST_COMMENTS = 10_000


def read(file: IO[bytes], options: Options) -> Opened:
    connection = connect()
    with tempfile.TemporaryDirectory() as folder, as_text(file, options.encoding) as source:
        rows = Path(folder, "rows.csv")
        with rows.open("w", encoding="utf-8", newline="") as target:
            outline, separator, lines = _copy_rows(source, target, options)
        _load(connection, rows, separator, outline.width, lines)
    texts = _texts(connection, outline, separator, lines, options)

    def column(j: int, stays_text: bool) -> Cells:
        text = texts[j]
        cells = None if stays_text else typed(text)
        cells = cells or tidied(from_numpy(text.name, text.untouched()), options.gaps)
        return cells if outline.names else unnamed(cells, j)

    places = {text.name: text.index for text in texts}
    return read_columns(
        [text.name for text in texts],
        column,
        options,
        partial(_patch, file, options, separator, lines, places),
    )


def _copy_rows(source: IO[str], target: IO[str], options: Options) -> tuple[Outline, str, list[int]]:
    """Copy the table's rows alone. Return its outline, its separator, and each row's first line."""
    lines = itertools.islice(enumerate(source, 1), options.skip, None)
    rest = (record for record in records(lines, options.separator) if not _EMPTY.fullmatch(record[1]))
    head, stated = _head(rest)
    comments = _count_comments(head)
    separator = options.separator or stated or _separator([text for _, text in head[comments:]])
    head = _without_comments(head, comments, separator, options)
    rows = _parse([text for _, text in head], separator)
    outline = find_outline(rows, [number for number, _ in head], options)
    body = itertools.chain(head[outline.start :], rest)
    return outline, separator, _copy(body, target, separator, rows[outline.start : -1])


def _head(rest: Iterator[Record]) -> tuple[list[Record], str | None]:
    """The first records, and the separator if a line such as `sep=;` states it."""
    head = list(itertools.islice(rest, HEAD))
    while len(head) in range(HEAD, _MOST_COMMENTS, HEAD) and _COMMENT.match(head[-HEAD // 2][1]):
        if not (more := list(itertools.islice(rest, HEAD))):
            break
        head += more
    if any("\0" in text for _, text in head):
        raise UnicodeError("text has no null characters")
    stated = re.fullmatch(r'"?sep=(.)"?\n?', head[0][1], re.IGNORECASE) if head else None
    if not (head := head[bool(stated) :]):
        raise ValueError("it is empty")
    return head, stated[1] if stated else None


def _count_comments(head: list[Record]) -> int:
    """At the top. If every line looks like one, as a column of colours does, none is."""
    return next((place for place, (_, text) in enumerate(head) if not _COMMENT.match(text)), 0)


def _without_comments(head: list[Record], count: int, separator: str, options: Options) -> list[Record]:
    """The last comment is kept if it is the header, as NumPy writes it, or a row that only looks like one."""
    if not count:
        return head
    number, text = head[count - 1]
    bare = re.sub(r"^#+ (?!of )|^% (?!of )", "", text)
    last, *rows = _parse([bare, *(text for _, text in head[count:])], separator)
    is_row = len(last) == usual_width(rows) > 1
    if is_row and options.header_rows != 0 and not has_own_header(rows):
        return [(number, bare), *head[count:]]
    is_data = any(_COMMENT.match(text) for _, text in head[count:])
    return head[count - (is_row and is_data) :]


def _copy(rows: Iterable[Record], target: IO[str], separator: str, some: list[Row]) -> list[int]:
    """Each row is held back until the next, as the last is left out if it is the only total."""
    numbers = []
    held = ""
    totals = 0
    for number, text in rows:
        target.write(held)
        held = (" ".join(text.split()) if separator == " " else text.rstrip("\n")) + "\n"
        numbers.append(number)
        totals += bool(TOTAL.match(text))
    if not (totals == 1 and TOTAL.match(held) and is_total(_parse([held], separator)[0], some, numbers[-1])):
        target.write(held)
    return numbers


# Separators


def _parse(texts: list[str], separator: str) -> list[Row]:
    """Each record's cells."""
    rows = []
    for text in texts:
        try:
            cells = next(
                csv.reader(
                    [text.strip() if separator == " " else text], delimiter=separator, skipinitialspace=True
                )
            )
        except csv.Error:  # a line break outside quotes, under this separator
            cells = [text]
        rows.append([" ".join(cell.split()) for cell in cells])
    return rows


def _separator(texts: list[str]) -> str:
    """The one that cuts the most lines into as many cells. A comma loses ties, as it may be decimal."""
    regularity = {separator: _regularity(texts, separator) for separator in _SEPARATORS}
    best = max(_SEPARATORS, key=lambda separator: (regularity[separator], separator not in ", "))
    # In a file of one column, a comma is part of its cell. A semicolon keeps it there.
    if not regularity[best]:
        return ";" if any("," in text and text[0] != '"' for text in texts[1:]) else ","
    decimal_commas = "," not in texts[0] and all(
        re.fullmatch(r"\s*-?\d+(,\d+)?\s*", text) for text in texts[1:]
    )
    return ";" if best == "," and decimal_commas else best


def _regularity(texts: list[str], separator: str) -> float:
    """The share of the later rows that have the usual number of cells, if that is more than one."""
    rows = _parse(texts, separator)
    width = usual_width(rows)
    later = rows[len(rows) // 2 :]
    numbers_only = all(is_number(cell) and "," not in cell for row in later for cell in row)
    if width < 2 or (separator == " " and not numbers_only):
        return 0
    return round(sum(len(row) == width for row in later) / len(later), 1)


# Cells


def _texts(
    connection: Any, outline: Outline, separator: str, lines: Sequence[int], options: Options
) -> list[Text]:
    """The columns, apart from the empty one that a closing separator leaves. They share a decimal mark."""
    reading = options.reading(lambda row: f"line {lines[row]}")
    reading = replace(reading, usual_decimal=None if separator == ";" else ".")
    filled = connection.execute("SELECT count(nullif(trim(COLUMNS(*)), '')) FROM cells").fetchone()
    texts = [Text(connection, j, name, reading) for j, name in outline.columns(filled).items()]
    if len(marks := {decimal_evidence(text.sample) for text in texts} - {None}) == 1:
        reading = replace(reading, usual_decimal=marks.pop(), settled=True)
    return [replace(text, reading=reading) for text in texts]


def _load(connection: Any, rows: Path, separator: str, width: int, lines: Sequence[int]) -> None:
    """Fill the table `cells` with text, and refuse a row with too many cells or too few."""
    connection.execute(
        """CREATE TABLE cells AS FROM read_csv($path, delim = $separator, columns = $columns, quote = '"',
        escape = '"', new_line = '\\n', header = false, auto_detect = false, store_rejects = true)""",
        {
            "path": re.sub(r"([*?\[])", r"[\1]", str(rows)),  # in which DuckDB then sees no pattern
            "separator": separator,
            "columns": {f"c{j}": "VARCHAR" for j in range(width)},
        },
    )
    if rejected := connection.execute(
        "SELECT line, error_type FROM reject_errors ORDER BY line LIMIT 1"
    ).fetchone():
        line = lines[min(rejected[0], len(lines)) - 1]
        kind = rejected[1]
        problems = {
            "MISSING COLUMNS": "has fewer than the table's {} cells",
            "TOO MANY COLUMNS": "has more than the table's {} cells",
        }
        problem = problems.get(
            kind, "has a stray quote" if "QUOTE" in kind else f"is malformed ({kind.lower()})"
        ).format(width)
        raise ValueError(f"line {line} {problem}; correct it, or check --separator and --skip")


def _patch(
    file: IO[bytes],
    options: Options,
    separator: str,
    lines: Sequence[int],
    places: dict[Any, int],
    fillings: Fillings,
    target: IO[bytes],
) -> None:
    """New cells are spelled as their column is. Every other character stays."""
    changes: dict[int, dict[int, str]] = {}
    for name, cells in fillings.items():
        rows = np.flatnonzero(~cells.missing)
        for row, value in zip(rows.tolist(), cells.take(rows).spelled().objects(), strict=True):
            changes.setdefault(lines[row], {})[places[name]] = _quoted(str(value), separator)
    with as_text(file, options.encoding, verbatim=True) as source, as_output(target, options.encoding) as out:
        numbered = enumerate(source, 1)
        out.writelines(text for _, text in itertools.islice(numbered, options.skip or 0))
        for number, text in records(numbered, options.separator):
            if number not in changes:
                out.write(text)
                continue
            body = text.rstrip("\r\n")
            new = [changes[number].get(j, cell) for j, cell in enumerate(split_cells(body, separator))]
            out.write(separator.join(new) + text[len(body) :])


def _quoted(text: str, separator: str) -> str:
    return '"' + text.replace('"', '""') + '"' if set(text) & {separator, '"', "\n"} else text
