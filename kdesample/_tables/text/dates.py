"""Dates and times as people write them."""

import functools
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.source import SourceType
from kdesample._tables.cells.spelling import DateSpelling
from kdesample._tables.text.column import Text

_YEARS = ("%y", "%Y")
_DAYS = [
    *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
    *(mark.join([*order, y]) for y in _YEARS for mark in "/.-" for order in (("%d", "%m"), ("%m", "%d"))),
    *(
        form.format(month, y)
        for y in _YEARS
        for month in ("%b", "%B")
        for form in ("%d {} {}", "%d-{}-{}", "{} %d, {}", "{} %d {}")
    ),
    "%Y-%m",
]
_CLOCKS = ["%H:%M:%S", "%H:%M:%S.%f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"]
_FORMATS = [
    *_DAYS,
    *(f"{day} {c}" for day in _DAYS for c in _CLOCKS),
    *(f"%Y-%m-%dT{c}" for c in _CLOCKS),
    *_CLOCKS,
]
_FIELDS = {
    "[dmHI]": r"\\d\\d?",
    "[yMS]": r"\\d\\d",
    "Y": r"\\d{4}",
    "f": r"\\d+",
    "b": "[a-z]{3}",
    "B": "[a-z]{4,9}",
    "p": "[ap]m",
}

_WHOLE = r"regexp_replace(t, '(:\d\d)\.\d+', '\1.0')"  # DuckDB would read nanoseconds as microseconds
# A year of two digits is one from 1940 to 2039. C's rule would put a birth in '65 in the future.
_PARSED = rf"""try_strptime({_WHOLE}, $formats) - to_years(
    if(year(try_strptime({_WHOLE}, $formats)) >= 2040 AND NOT regexp_matches(t, '\d{{4}}'), 100, 0)
)"""
_NANOSECONDS = r"coalesce(rpad(regexp_extract(t, ':\d\d\.(\d+)', 1), 9, '0')::BIGINT, 0)"

# ISO 8601 with an offset: the minute, the seconds, and the offset's sign, hours and minutes
_ZONED = r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d)(?:(:\d\d)(?:\.\d+)?)? ?(?:Z|UTC|([+-])(\d\d):?(\d\d)?)"
# A cast to TIMESTAMP would drop the offset, and TIMESTAMPTZ needs an extension.
_TO_UTC = r"""if(
    regexp_full_match(t, $zoned),
    try_cast(
        regexp_extract(t, $zoned, 1) || coalesce(nullif(regexp_extract(t, $zoned, 2), ''), ':00') AS TIMESTAMP
    )
    - to_minutes(if(regexp_extract(t, $zoned, 3) = '-', -1, 1) * (
        60 * ('0' || regexp_extract(t, $zoned, 4))::INTEGER + ('0' || regexp_extract(t, $zoned, 5))::INTEGER
    )),
    NULL
)"""


def read_dates(text: Text) -> Cells | None:
    if 2 * sum(bool(re.fullmatch(_ZONED, cell)) for cell in text.sample) > len(text.sample):
        missing, values = text.fetch("t IS NULL", _TO_UTC, zoned=_ZONED)
        return _cells(text, values, missing, "%Y-%m-%dT%H:%M:%SZ", zone="UTC")
    formats = _formats(text.sample[:100])
    if not formats:
        return None
    orders = {
        "dmy": [form for form in formats if not form.startswith("%m")],
        "mdy": [form for form in formats if not re.match(r"%d\W%m", form)],
    }
    options = [orders[text.reading.dates]] if text.reading.dates else [orders["dmy"], orders["mdy"]]
    options = options[: 1 + (options[0] != options[-1])]
    tried = [text.fetch("t IS NULL", _PARSED, formats=option or formats) for option in options]
    failures = [np.ma.count_masked(values) for _, values in tried]
    if failures[0] == failures[-1] and (differ := np.ma.filled(tried[0][1] != tried[-1][1], False)).any():
        problem = "has {}, which may have the day or the month first"
        raise text.doubt(problem, differ, "pass --dates dmy or --dates mdy", "convert it to dates first")
    best = int(np.argmin(failures))
    return _cells(text, tried[best][1], tried[best][0], (options[best] or formats)[0])


@functools.cache
def _shape(form: str) -> re.Pattern[str]:
    shape = re.escape(form)
    for letters, digits in _FIELDS.items():
        shape = re.sub(f"%{letters}", digits, shape)
    return re.compile(shape, re.IGNORECASE)


def _formats(sample: Sequence[str]) -> list[str]:
    """The formats that have the shape of any of the sample, the most useful first."""
    likely = _FORMATS if any(":" in cell for cell in sample) else _DAYS
    counts = {form: sum(bool(_shape(form).fullmatch(cell)) for cell in sample) for form in likely}
    found = sorted(filter(counts.get, counts), key=lambda form: -counts[form])
    return [form for form in found if (form in _CLOCKS) == (found[0] in _CLOCKS)]


def _cells(text: Text, values: Array, missing: Array, form: str, zone: str | None = None) -> Cells | None:
    if not text.all_read(~np.ma.getmaskarray(values), missing, "times" if form in _CLOCKS else "dates"):
        return None
    values = np.ma.filled(values, np.datetime64(0, "us")).astype("M8[us]")
    if form not in _DAYS:
        (fractions,) = text.fetch(_NANOSECONDS)
        if (fractions % 1000).any() and form not in _CLOCKS:
            values = values.astype("M8[ns]") + fractions
        else:
            values = values + fractions // 1000
    days = values.astype("M8[D]")
    cells = Cells(text.name, values, missing, source=SourceType(zone=zone, spelling=DateSpelling(form)))
    if form in _CLOCKS:
        cells = replace(cells, values=values - days).with_source(clock=True)
    elif form in _DAYS and (values == days).all():
        cells = replace(cells, values=days)
    return cells
