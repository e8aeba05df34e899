"""Numbers as people write them: either decimal mark, grouped thousands, brackets, currencies and units."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.cells import LARGEST_INTEGER, Cells
from kdesample._tables.cells.source import SourceType
from kdesample._tables.cells.spelling import NumberSpelling
from kdesample._tables.text.column import Text

_NUMBER = {
    ".": r"[+-]?((\d+|[1-9]\d{0,2}([,' ]\d{3})+)(\.\d*)?|\.\d+)([eE][+-]?\d+)?",
    ",": r"[+-]?((\d+|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?|,\d+)([eE][+-]?\d+)?",
}
_ACCOUNTING = r"^\((.+)\)$|^(.*\d)-$"  # (12) and 12- are negative
_AFFIXES = re.compile(r"[-(]?([$€£¥] ?)?[-+]?[\d.,' ]*\d( ?[%€$£°]\w?| [^\W\d]{1,5})?\)?")


def is_number(cell: str) -> bool:
    return any(
        re.fullmatch(pattern, cell.strip().replace("\N{MINUS SIGN}", "-")) for pattern in _NUMBER.values()
    )


def decimal_evidence(sample: Sequence[str]) -> str | None:
    """The decimal mark, if these cells show it."""
    numbers = list(filter(is_number, sample))
    fitting = [mark for mark, pattern in _NUMBER.items() if all(re.fullmatch(pattern, n) for n in numbers)]
    return fitting[0] if len(fitting) == 1 and any(fitting[0] in number for number in numbers) else None


def read_numbers(text: Text) -> Cells | None:
    prefix, suffix = _affixes(text.sample)
    bare = [
        re.sub(_ACCOUNTING, r"-\1\2", cell.replace(prefix, "").removesuffix(suffix)) for cell in text.sample
    ]
    numbers = list(filter(is_number, bare))
    if 4 * len(numbers) < len(bare) or _are_codes(numbers, text) or _are_phones(bare):
        return None
    cell = "t"
    affixes = {}
    if prefix or suffix:
        cell = "replace(replace(t, $prefix, ''), $suffix, '')"
        affixes = {"prefix": prefix, "suffix": suffix}
    if any(example.endswith((")", "-")) for example in text.sample):
        cell = rf"regexp_replace({cell}, '{_ACCOUNTING}', '-\1\2')"
    missing, point, comma, marked = text.fetch(
        "t IS NULL",
        *(f"coalesce(regexp_full_match({cell}, ${mark}), false)" for mark in ("point", "comma")),
        "coalesce(contains(t, '.') OR contains(t, ','), false)",
        point=_NUMBER["."],
        comma=_NUMBER[","],
        **affixes,
    )
    mark = text.reading.decimal or _decimal_mark(text, point, comma, marked)
    if not text.all_read(comma if mark == "," else point, missing, "numbers"):
        return None
    if not text.reading.decimal:
        _require_one_spelling(text)
    digits = f"replace(replace(replace(replace({cell}, $grouping, ''), ' ', ''), '''', ''), ',', '.')"
    whole, values = text.fetch(
        f"t IS NULL OR NOT regexp_matches({digits}, '[.eE]')",
        f"coalesce(try_cast({digits} AS DOUBLE), 0)",
        grouping=",."[mark == ","],
        **affixes,
    )
    if np.isinf(values).any():
        raise text.doubt("has {}, which is too large", np.isinf(values), "correct it", "correct it")
    if whole.all() and np.abs(values).max() < LARGEST_INTEGER:
        (values,) = text.fetch(f"coalesce({digits}::BIGINT, 0)", grouping=",."[mark == ","], **affixes)
    spelling = NumberSpelling(prefix, suffix, mark, _places(numbers, mark))
    return Cells(text.name, values, missing, source=SourceType(spelling=spelling))


def _are_codes(numbers: Sequence[str], text: Text) -> bool:
    """Whether they are digits that no one would add up: postcodes, phone numbers or long ids."""
    if not all(number.removeprefix("+").isdigit() for number in numbers):
        return False
    is_code = (
        f"regexp_full_match(t, $code) OR (strlen(t) > 18 AND try_cast(t AS HUGEINT) >= {LARGEST_INTEGER})"
    )
    (codes,) = text.fetch(f"coalesce({is_code}, false)", code=r"0\d+|\+\d{8,}|\d{30,}")
    return bool(codes.any())


def _require_one_spelling(text: Text) -> None:
    """Versions and sections count on from 3.9 to 3.10, which is not 3.1. They never have a 3.05."""
    labels = set(text.sample)
    tenths = [label for label in labels if label.endswith(".10") and label[:-1] in labels]
    if tenths and all(re.fullmatch(r"\d+(\.(0|[1-9]\d?))?", label) for label in labels):
        (is_tenth,) = text.fetch("coalesce(t = $tenth, false)", tenth=min(tenths))
        raise text.doubt(
            f"has {{}} and also {min(tenths)[:-1]!r}, which may be one number or two labels",
            is_tenth,
            "pass --decimal point or --kind COLUMN=categorical",
            "convert it to numbers, or name the column in kinds as 'categorical'",
        )


def _are_phones(cells: Sequence[str]) -> bool:
    """Whether they are all long, and some are grouped as no number is, or end in a check letter."""
    is_long = all(re.fullmatch(r"[+(]?\d([() -]{0,2}\d){6,}[A-Z]?", cell) for cell in cells)
    return is_long and not all(map(is_number, cells))


def _places(numbers: Sequence[str], mark: str) -> int | None:
    """The decimal places, if all the numbers are written with as many."""
    tails = [number.partition(mark)[2] for number in numbers]
    return len(tails[0]) if all(tail.isdigit() and len(tail) == len(tails[0]) for tail in tails) else None


def _affixes(sample: Sequence[str]) -> tuple[str, str]:
    """The currency or unit that nearly every cell has."""
    found = Counter(match.groups("") for match in map(_AFFIXES.fullmatch, sample) if match)
    return next(((before, after) for (before, after), n in found.items() if n > 0.9 * len(sample)), ("", ""))


def _decimal_mark(text: Text, point: Array, comma: Array, marked: Array) -> str:
    """The mark that reads more cells. For a tie, the usual one, but a comma that groups needs evidence."""
    if point.sum() != comma.sum() or not (marked & point).any():
        return "," if comma.sum() > point.sum() else "."
    reading = text.reading
    if reading.usual_decimal and (reading.settled or not any("," in cell for cell in text.sample)):
        return reading.usual_decimal
    raise text.doubt(
        "has {}, whose mark may be decimal or may group thousands",
        marked & point,
        "pass --decimal point or --decimal comma",
        "convert it to numbers first",
    )
