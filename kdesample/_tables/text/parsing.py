"""Read text cells as the numbers, dates or booleans that they spell."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.source import SourceType
from kdesample._tables.cells.spelling import BooleanSpelling
from kdesample._tables.text.column import GAP_LABELS, Reading, Text, connect
from kdesample._tables.text.dates import read_dates
from kdesample._tables.text.numbers import read_numbers

_LOOKS_TYPED = re.compile(r"\W{0,3}\d.{0,40}|[^\W\d]{3,9}\.? \d.{0,30}\d\w*|true|false", re.IGNORECASE)


def _could_be_typed(labels: Sequence[str]) -> bool:
    return any(_LOOKS_TYPED.fullmatch(label.strip()) for label in labels[:: len(labels) // 200 + 1])


def typed(text: Text) -> Cells | None:
    """The column as what it spells, or None if it is plain text."""
    if not _could_be_typed(text.sample):
        return None
    return _read_booleans(text) or read_numbers(text) or read_dates(text)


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


def spelled_columns(columns: Sequence[Cells], kinds: Mapping[Any, str]) -> list[Cells]:
    """Text as the numbers or dates that it spells, unless its type or its kind says that it is labels."""
    are_labels = [
        c.source.is_category or kinds.get(c.name) in ("categorical", "placeholder") for c in columns
    ]
    return [c if own else read_spelled(c, Reading()) for c, own in zip(columns, are_labels, strict=True)]


def tidied(cells: Cells, gaps: Sequence[str]) -> Cells:
    """A file's labels, without stray spaces or differences of letter case, and with its gap words as gaps."""
    assert cells.labels is not None
    labels = [unicodedata.normalize("NFC", " ".join(label.split())) for label in cells.labels]
    # Among two-letter codes NA is Namibia or North America, and in so short a label case can carry meaning.
    codes = all(re.fullmatch("[A-Z]{2}|", label) for label in labels) and len(set(labels) - {"", "NA"}) > 2
    words = {word.strip().lower() for word in (*GAP_LABELS, *gaps) if not (codes and word == "na")}
    counts = np.bincount(cells.values[~cells.missing], minlength=len(labels))
    usual: dict[str, int] = {}
    merged = np.zeros(max(len(labels), 1), np.int64)
    for code in np.argsort(-counts, kind="stable").tolist():
        label = labels[code]
        merged[code] = usual.setdefault(
            label.casefold() if len(label) > 2 or label.casefold() == "no" else label, code
        )
    gap = np.array([label.lower() in words for label in labels] or [True])
    return replace(
        cells, values=merged[cells.values], missing=cells.missing | gap[cells.values], labels=labels
    )
