"""Read text cells as the numbers, dates or booleans that they spell, and spell them again."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kdesample._tables.cells import Cells
from kdesample._tables.moments import read_moments
from kdesample._tables.numerals import read_numbers
from kdesample._tables.text import GAP_LABELS, Reading, Text, connect

_LOOKS_TYPED = re.compile(r"\W{0,3}\d.{0,40}|[^\W\d]{3,9}\.? \d.{0,30}\d\w*|true|false", re.IGNORECASE)


def _could_be_typed(labels: Sequence[str]) -> bool:
    return any(_LOOKS_TYPED.fullmatch(label.strip()) for label in labels[:200])


def typed(text: Text) -> Cells | None:
    """The column as what it spells, or None if it is plain text."""
    if not _could_be_typed(text.sample):
        return None
    return _read_booleans(text) or read_numbers(text) or read_moments(text)


def _read_booleans(text: Text) -> Cells | None:
    if not {cell.lower() for cell in text.sample} <= {"true", "false"}:
        return None
    missing, true, false = text.fetch(
        "t IS NULL", *(f"coalesce(lower(t) = '{word}', false)" for word in ("true", "false"))
    )
    if not text.all_read(true | false, missing, "booleans"):
        return None
    seen = {cell.lower(): cell for cell in text.sample}
    words = [seen.get(word, word) for word in ("false", "true")]
    return Cells(text.name, true, missing, storage={"spelling": {"words": words}})


def read_spelled(cells: Cells, reading: Reading) -> Cells:
    """A column of labels as what they spell, if they spell anything."""
    if cells.labels is None or not _could_be_typed(cells.labels):
        return cells
    connection = connect()
    connection.execute("CREATE TABLE cells AS SELECT unnest($1::VARCHAR[]) AS c0", [[*cells.labels, ""]])
    found = typed(Text(connection, 0, cells.name, reading, np.where(cells.missing, -1, cells.values)))
    return cells if found is None else replace(found, storage=found.storage | cells.storage)


def spelled(cells: Cells) -> Cells:
    """Cells that were read from text, as text again."""
    spelling = cells.storage.get("spelling")
    if spelling is None or cells.labels is not None:
        return cells
    distinct, which = np.unique(cells.values, return_inverse=True)
    if "words" in spelling:
        labels = [spelling["words"][value] for value in distinct.tolist()]
    elif "format" in spelling:
        moments = distinct + np.datetime64(0, "us") if distinct.dtype.kind == "m" else distinct
        labels = [moment.strftime(spelling["format"]) for moment in moments.astype("M8[us]").tolist()]
    else:
        labels = [_number(value, **spelling) for value in distinct.tolist()]
    storage = {key: cells.storage[key] for key in cells.storage.keys() & {"dtype", "categories", "ordered"}}
    return Cells(cells.name, which, cells.missing, labels, storage)


def _number(value: float, prefix: str, suffix: str, mark: str, places: int | None) -> str:
    digits = np.format_float_positional(float(value), min_digits=places) if places else str(value)
    return prefix + digits.replace(".", mark) + suffix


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
