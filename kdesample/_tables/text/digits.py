"""Dates that are written as digits alone, such as 20240131. As numbers, they would give 13th months."""

import re
from dataclasses import replace

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.spelling import DateSpelling

_SELF_EVIDENT = ("%Y%m%d", "%Y%m%d%H%M%S", "%Y%m%d%H%M", "%Y%m%d%H", "%Y%m")
_ON_REQUEST = ("%d%m%Y", "%m%d%Y", "%y%m%d", "%d%m%y", "%m%d%y", "%Y")
_FEWEST = 6  # distinct values; fewer could all be dates by chance
_NEARLY_ALL = 0.9
_CODES = re.compile(r"(?i:(?<![a-z])(id|no|nr|ref|key|pin|zip|sku)|code|num(ber)?|phone)$|[a-z](Id|ID|No)$")
_TIMES = re.compile(r"date|datum|day|time|month|period", re.IGNORECASE)


def found_dates(cells: Cells) -> Cells:
    """A column of whole numbers as dates, if nearly all of them are dates of the 1900s or 2000s."""
    if cells.labels is not None or cells.values.dtype.kind not in "iuf" or cells.source.is_category:
        return cells
    some = np.unique(cells.present[:: len(cells) // 1000 + 1])
    if len(some) < _FEWEST or not np.median(some) >= 190_001:
        return cells
    if _CODES.search(str(cells.name)) and not _TIMES.search(str(cells.name)):
        return cells
    form = next((form for form in _SELF_EVIDENT if _are_dates(some, form)), None)
    return as_dates(cells, form) if form else cells


def _are_dates(distinct: Array, form: str) -> bool:
    dates, is_date = _parsed(distinct, form)
    is_date &= (dates >= np.datetime64("1900")) & (dates < np.datetime64("2100"))
    if form == "%Y%m":  # years with weeks or quarters, and postcodes, can look much like this
        return bool(is_date.all() and (distinct % 100).max() > 4)
    if is_date.mean() < _NEARLY_ALL:
        return False
    # After the date, an order's number counts from 1 each day, as no time of day does.
    endings = np.unique(distinct % 100 ** (form.count("%") - 3))
    return not np.array_equal(endings, np.arange(len(endings)) + 1)


def requested_dates(cells: Cells) -> Cells:
    """For a column that the user says holds dates. Of the forms that fit, one with the year first wins."""
    if cells.values.dtype.kind in "mM" or cells.missing.all():
        return cells
    numbers = _numbers(cells)[~cells.missing]
    forms = (*_SELF_EVIDENT, *_ON_REQUEST)
    return as_dates(cells, max(forms, key=lambda form: _parsed(numbers, form)[1].sum()))


def as_dates(cells: Cells, form: str) -> Cells:
    dates, is_date = _parsed(_numbers(cells), form)
    strays = ~is_date & ~cells.missing
    if strays.any():
        row = int(np.argmax(strays))
        raise ValueError(
            f"column {cells.name!r} is taken for dates, but {cells.objects()[row]!r} at row {row} is none; "
            "correct it, mark it as a gap (--na, on the command line), or give the column another kind"
        )
    is_number = cells.labels is None and cells.source.spelling is None
    spelling = DateSpelling(form, cells.values.dtype.name if is_number else None)
    dates = dates.astype("M8[us]" if "%H" in form else "M8[D]")
    source = replace(cells.source, spelling=spelling, categories=None)
    return Cells(
        cells.name, np.where(cells.missing, np.zeros(1, dates.dtype), dates), cells.missing, None, source
    )


def _numbers(cells: Cells) -> Array:
    """Leading zeros keep digits as text. Any other label is no date."""
    if cells.labels is None:
        return cells.values.astype(float)
    numbers = [
        float(label) if re.fullmatch(r"\d{4,14}", label.strip(), re.ASCII) else -1 for label in cells.labels
    ]
    return np.array([*numbers, -1])[np.where(cells.missing, -1, cells.values)]


def _parsed(numbers: Array, form: str) -> tuple[Array, Array]:
    """To the second, and which of the numbers are dates of that form."""
    is_whole = (numbers > 0) & (numbers < 1e14) & (np.floor(numbers) == numbers)
    rest = np.where(is_whole, numbers, 0).astype(np.int64)
    ones = np.ones_like(rest)
    fields = {"m": ones, "d": ones, "H": 0 * ones, "M": 0 * ones, "S": 0 * ones}
    for letter in form[::-2]:
        rest, fields[letter] = np.divmod(rest, 10_000 if letter == "Y" else 100)
    year = fields["Y"] if "Y" in fields else 1940 + (fields["y"] - 40) % 100
    month = (12 * (year - 1970) + fields["m"] - 1).astype("M8[M]")
    day = month.astype("M8[D]") + (fields["d"] - 1)
    is_day = (
        (year >= 1500)
        & ((year < 2300) | (year == 9999))  # which stands for no end
        & (fields["m"] >= 1)
        & (fields["m"] <= 12)
        & (day.astype("M8[M]") == month)
    )
    is_time = (fields["H"] < 24) & (fields["M"] < 60) & (fields["S"] < 60)
    seconds = 3600 * fields["H"] + 60 * fields["M"] + fields["S"]
    return day.astype("M8[s]") + seconds, is_whole & (rest == 0) & is_day & is_time
