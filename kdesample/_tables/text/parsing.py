"""Read text cells as the numbers, dates or booleans that they spell."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.source import SourceType
from kdesample._tables.cells.spelling import BooleanSpelling
from kdesample._tables.cells.table import Table
from kdesample._tables.text.column import GAP_LABELS, Reading, Text, connect
from kdesample._tables.text.dates import read_dates
from kdesample._tables.text.digits import found_dates, requested_dates
from kdesample._tables.text.durations import read_durations
from kdesample._tables.text.numbers import read_numbers

_LOOKS_TYPED = re.compile(r"\W{0,3}\d.{0,40}|[^\W\d]{3,9}\.? \d.{0,30}\d\w*|true|false", re.IGNORECASE)
_PLACES = re.compile(r"region|continent|countr|territor|market|geo|iso|land\b|pays|zone", re.IGNORECASE)
_REGIONS = {"eu", "emea", "apac", "apj", "latam", "europe", "asia", "africa", "oceania"}
_NOT_CODES = {"YES", "NO", "TRUE", "FALSE", "LOW", "HIGH", "MID", "MALE", "PASS", "FAIL", "OK", "POS", "NEG"}


def _could_be_typed(labels: Sequence[str]) -> bool:
    return any(_LOOKS_TYPED.fullmatch(label.strip()) for label in labels[:: len(labels) // 200 + 1])


def typed(text: Text) -> Cells | None:
    """The column as what it spells, or None if it is plain text."""
    if not _could_be_typed(text.sample):
        return None
    return _read_booleans(text) or read_numbers(text) or read_durations(text) or read_dates(text)


def _read_booleans(text: Text) -> Cells | None:
    if not {cell.lower() for cell in text.sample} <= {"true", "false"}:
        return None
    missing, true, false = text.fetch(
        "t IS NULL", *(f"coalesce(lower(t) = '{word}', false)" for word in ("true", "false"))
    )
    if not text.all_read(true | false, missing, "booleans"):
        return None
    seen = {cell.lower(): cell for cell in text.sample}
    spelling = BooleanSpelling(seen.get("false", "false"), seen.get("true", "true"))
    return Cells(text.name, true, missing, source=SourceType(spelling=spelling))


def read_spelled(cells: Cells, reading: Reading) -> Cells:
    """A column of labels as what they spell, if they spell anything."""
    if cells.labels is None or not _could_be_typed(cells.labels):
        return cells
    connection = connect()
    connection.execute("CREATE TABLE cells AS SELECT unnest($1::VARCHAR[]) AS c0", [[*cells.labels, ""]])
    found = typed(Text(connection, 0, cells.name, reading, np.where(cells.missing, -1, cells.values)))
    if found is None:
        return cells
    read = found.source
    return replace(
        found, source=replace(cells.source, zone=read.zone, clock=read.clock, spelling=read.spelling)
    )


def spelled_columns(table: Table, kind_of: Callable[[Any], str | None]) -> list[Cells]:
    """Text and digits as the numbers or dates that they spell, unless a type or a kind says otherwise."""
    columns = []
    for cells in table.columns:
        kind = kind_of(cells.name)
        is_labels = (cells.source.is_category and kind != "date") or kind in ("categorical", "placeholder")
        if table.library is not None and not is_labels:  # a file's text has been read already
            cells = read_spelled(cells, Reading())
        if kind in (None, "auto"):
            cells = found_dates(cells)
        columns.append(requested_dates(cells) if kind == "date" else cells)
    return columns


def tidied(cells: Cells, gaps: Sequence[str]) -> Cells:
    """A file's labels, without stray spaces or differences of letter case, and with its gap words as gaps."""
    assert cells.labels is not None
    labels = [unicodedata.normalize("NFC", " ".join(label.split())) for label in cells.labels]
    words = {word.strip().lower() for word in gaps}
    levels = _gap_like_levels(cells.name, labels)
    counts = np.bincount(cells.values[~cells.missing], minlength=len(labels))
    usual: dict[str, int] = {}
    merged = np.zeros(max(len(labels), 1), np.int64)
    for code in np.argsort(-counts, kind="stable").tolist():
        label = labels[code]
        # In a very short label, letter case can carry meaning.
        merged[code] = usual.setdefault(
            label.casefold() if len(label) > 2 or label.casefold() == "no" else label, code
        )
    gap = np.array(
        [x.lower() in words or (x.lower() in GAP_LABELS and x not in levels) for x in labels] or [True]
    )
    return replace(
        cells, values=merged[cells.values], missing=cells.missing | gap[cells.values], labels=labels
    )


def _gap_like_levels(name: Any, labels: Sequence[str]) -> set[str]:
    """NA is North America or Namibia among places and codes. Na is sodium, and Nan is a name."""
    others = {label for label in labels if label.lower() not in GAP_LABELS}
    codes = {label for label in others if re.fullmatch("[A-Z]{2,5}", label)} - _NOT_CODES
    is_place = _PLACES.search(str(name)) and (codes or "region" in str(name).lower())
    is_level = is_place or _REGIONS & {label.lower() for label in others} or len(codes) >= max(len(others), 2)
    return {"Na", "Nan", "NA"} if is_level else {"Na", "Nan"}
