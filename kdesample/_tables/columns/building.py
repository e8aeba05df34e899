"""Build a column's model from its cells: its levels, or its rounding and bounds."""

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np

from kdesample._base import checks as check
from kdesample._base.types import Array
from kdesample._tables.cells.cells import LARGEST_INTEGER, Cells
from kdesample._tables.cells.source import SourceType
from kdesample._tables.columns.calendar import fit_calendar
from kdesample._tables.columns.column import Column
from kdesample._tables.columns.identifiers import Identifiers
from kdesample._tables.columns.kinds import MOST_LEVELS
from kdesample._tables.columns.levels import Levels
from kdesample._tables.columns.limits import limits, sentinels
from kdesample._tables.columns.numbers import DAY, Numbers
from kdesample._tables.identities.forms import Form
from kdesample._tables.identities.lexicon import is_filler
from kdesample._tables.identities.replacements import Replacement

_CALENDAR = ("0001-01-02", "9999-12-30")  # what Python's dates can hold, in any time zone
_NANOSECOND_CALENDAR = ("1677-09-23", "2262-04-10")


def fit_column(cells: Cells, kind: str, bounds: Any, period: Any) -> Column:
    """`kind` is one that `infer_kind` gives, and `bounds` and `period` are the user's."""
    if (infinite := np.isinf(cells.values) & ~cells.missing).any():
        raise ValueError(f"column {cells.name!r} has infinity at row {np.argmax(infinite)}")
    source = replace(_source_to_keep(cells, kind), nullable=bool(cells.missing.any()))
    if kind == "categorical" or cells.missing.all():
        return _levels(cells, source)
    numbers = _numbers(cells, source, kind)
    if period is not None:
        return _periodic(numbers, cells, period)
    return with_calendar(_bounded(numbers, cells, bounds), cells)


def fit_identifiers(cells: Cells, form: Form, repeats: bool, rng: np.random.Generator) -> Identifiers:
    source = replace(_source_to_keep(cells, "placeholder"), nullable=bool(cells.missing.any()))
    fillers = {}
    if cells.labels is not None:
        fillers = {
            code: cells.labels[code]
            for code in np.unique(cells.present).tolist()
            if is_filler(cells.labels[code])
        }
    others = replace(cells, missing=cells.missing | np.isin(cells.values, list(fillers)))
    return Identifiers(
        cells.name, source, Replacement.of(form, others, rng), tuple(fillers.values()), repeats
    )


def _source_to_keep(cells: Cells, kind: str) -> SourceType:
    """The column's type, without the categories that it must not show: a type can list people too."""
    source = cells.source
    categories = source.categories
    if kind == "placeholder" or (categories and kind != "categorical"):  # new cells are not its levels
        if kind != "placeholder":
            return replace(source, categories=None)
        arguments = () if source.is_category else source.arguments
        return SourceType(source.dtype, arguments, unnamed=source.unnamed)
    if categories is None or categories.is_scale:
        return source
    if cells.labels is None:
        used: Any = np.asarray(categories.levels)[np.isin(categories.levels, cells.present)]
    else:
        used = list(filter(set(cells.labels).__contains__, categories.levels))
    return replace(source, categories=replace(categories, levels=used))


# Levels


def _levels(cells: Cells, source: SourceType) -> Levels:
    """In order of appearance."""
    values, firsts = np.unique(cells.present, return_index=True)
    check.at_most(len(values), MOST_LEVELS, f"column {cells.name!r}", "levels")
    values = values[np.argsort(firsts)]
    labels = None
    if cells.labels is not None:
        labels = [cells.labels[code] for code in values.tolist()]
        values = np.arange(len(values))
    return Levels(cells.name, source, values, labels)


# Rounding


def _numbers(cells: Cells, source: SourceType, kind: str) -> Numbers:
    """A column with its grid, if its values lie on one, and no bounds."""
    present = cells.present
    _require_numbers(cells)
    numbers = Numbers(cells.name, source, dtype=present.dtype.str)
    if present.dtype.kind == "f":
        decimals = _decimals(present) if kind == "auto" else {"integer": 0}.get(kind)
        if decimals is None:
            return numbers
        numbers = replace(numbers, decimals=decimals)
        ticks = np.rint(present.astype(float) * 10.0**decimals).astype(np.int64)
    else:
        if present.dtype.kind == "M":
            firsts, lasts = (bool((day == day.astype("M8[M]")).all()) for day in (present, present + DAY))
            numbers = replace(numbers, monthly=firsts or lasts, month_ends=lasts and not firsts)
        ticks = present.astype(numbers.unit).astype(np.int64)
    # A few numbers can share a factor by chance.
    trusted = present.dtype.kind in "mM" or len(np.unique(ticks)) > 5
    step = int(np.gcd.reduce(ticks - ticks[0])) * trusted or 1
    # The origin is on the grid and near the data, to keep precision, but is not any row's value.
    origin = int(ticks[0]) % step + int(np.median(ticks)) // (step * 2**20) * (step * 2**20)
    return replace(numbers, step=step, origin=origin)


def _require_numbers(cells: Cells) -> None:
    present = cells.present
    if cells.labels is not None or present.dtype == bool:
        held = "text" if cells.labels else "booleans"
        raise ValueError(f"column {cells.name!r} holds {held}, so it cannot be numeric")
    if present.dtype.kind in "iuf":
        low = float(present.min())
        high = float(present.max())
        largest = 1e140 if present.dtype.kind == "f" else LARGEST_INTEGER
        if max(-low, high) >= largest:
            raise ValueError(f"column {cells.name!r} has values beyond {largest:.2g}; rescale it")
        if 0 < high - low < 1e-120:
            raise ValueError(f"column {cells.name!r} varies by less than 1e-120; rescale it")


def _decimals(values: Array) -> int | None:
    """The fewest decimal places that write every value, if that is fewer than the type could hold."""

    def suffice(decimals: int, some: Array) -> bool:
        rounded = np.rint(some.astype(float) * 10.0**decimals) / 10.0**decimals
        noise = 1e-14 * largest if largest * 10.0**decimals < 1e10 else 0.0  # as in 14.06 + 2.5
        return bool((np.abs(rounded.astype(some.dtype) - some) <= noise).all())

    largest = float(np.abs(values).max())
    whole_digits = int(math.log10(largest or 1e-300)) + 1
    room = min(np.finfo(values.dtype).precision - whole_digits, 22)
    return next((k for k in range(room + 1) if suffice(k, values[:50]) and suffice(k, values)), None)


# Bounds


def _bounded(column: Numbers, cells: Cells, bounds: Any) -> Numbers:
    """Within the user's bounds and the type's, and within its habits at an end that is left alone."""
    lower, upper = (-np.inf, np.inf) if bounds is None else _ends(column, bounds, "bounds")
    x = column.positions(cells)
    distinct, counts = np.unique(x[~cells.missing], return_counts=True)
    codes = [] if column.kind == "time" else sentinels(column.amounts(distinct), counts, column.is_temporal)
    if column.is_temporal:  # a date must come back to the tick
        codes = [code for code in codes if abs(distinct[code]) < 2**53]
    if (outside := ((x < lower) | (x > upper)) & ~np.isin(x, distinct[codes])).any():
        row = int(np.argmax(outside))
        value = cells.objects()[row]
        raise ValueError(f"column {cells.name!r} has {value} at row {row}, outside its bounds {bounds}")
    floor, ceiling = _habits(column, np.delete(distinct, codes), np.delete(counts, codes))
    declared = (False, False) if bounds is None else (bounds[0] is not None, bounds[1] is not None)
    lower = lower if declared[0] else floor
    upper = upper if declared[1] else ceiling
    column = replace(column, declared=declared, sentinels=tuple(distinct[codes].tolist()))
    least, most = ((end - column.origin) / (column.step or 1) for end in _type_range(column, cells))
    return _within(column, max(lower, least), min(upper, most))


def _habits(column: Numbers, distinct: Array, counts: Array) -> tuple[float, float]:
    """The positions that the data keep within: their own limits, and one side of zero."""
    floor, ceiling = limits(distinct, counts, column.step > 0)
    zero = -column.origin / (column.step or 1)
    if column.kind != "date" and distinct[0] >= zero:
        floor = max(floor, zero)
    elif column.kind != "date" and distinct[-1] <= zero:
        ceiling = min(ceiling, zero)
    return floor, ceiling


def with_calendar(column: Numbers, cells: Cells, weights: Array | None = None) -> Numbers:
    """Dates and timestamps get one if their step divides a day."""
    if column.kind != "date" or column.monthly or column.ticks_per_amount % column.step:
        return column
    per_day = column.ticks_per_amount / column.step
    is_ordinary = ~cells.missing & (column.codes(cells) == 0)
    x = column.positions(cells)[is_ordinary]
    shares = None if weights is None else weights[is_ordinary]
    calendar = fit_calendar(x, shares, per_day, -column.origin / column.step, column.source.zone)
    return replace(column, calendar=calendar)


def _periodic(column: Numbers, cells: Cells, period: Any) -> Numbers:
    """The circle is cut open where it is emptiest."""
    start, stop = _ends(column, period, "periodic")
    if column.step:  # the circle has the points of the grid from its start up to, but not at, its end
        start = np.ceil(start)
        stop = np.ceil(stop)
    length = stop - start
    x = column.positions(cells)[~cells.missing]
    if column.kind == "integer" and period[0] == 1 and start in x and stop in x:
        raise ValueError(
            f"column {column.name!r} has both 1 and {period[1]}, which periodic={period!r} makes one value; "
            f"end the period at {period[1] + 1:g}"
        )
    ordered = np.unique((x - start) % length + start)
    spaces = np.diff(ordered, append=ordered[0] + length)
    cut = ordered[np.argmax(spaces)] + spaces.max() / 2
    half = 0.5 if column.step else 0.0
    cut = np.floor(cut) + half if column.step else cut
    return _within(
        replace(column, period=(start, length, cut), declared=(True, True)), cut + half, cut + length - half
    )


def _within(column: Numbers, lower: float, upper: float) -> Numbers:
    """A point of a grid owns the half step on each side of it."""
    if column.step:
        lower = np.ceil(lower) - 0.5
        upper = np.floor(upper) + 0.5
    return replace(column, bounds=(float(lower), float(upper)))


def _ends(column: Numbers, pair: Any, option: str) -> tuple[float, float]:
    """A pair of values as positions. For bounds, None is no bound."""

    def position(end: Any) -> float:
        if column.kind == "date" and isinstance(end, str) and not re.fullmatch(r"\d{5,}", end):
            end = np.datetime64(end)  # which takes a bare year or month, but 20240131 for a year too
        try:
            return float(column.positions(column.parsed(Cells.of_objects(column.name, [end])))[0])
        except ValueError:
            raise ValueError(
                f"column {column.name!r} is {column.kind}, so {option} cannot be {end!r}"
            ) from None

    return check.interval(pair, option, f"column {column.name!r}", position)


def _type_range(column: Numbers, cells: Cells) -> tuple[float, float]:
    """The least and the greatest ticks that the column's type can hold."""
    unit = column.unit
    precision, scale = cells.source.decimal or (None, 0)
    if precision:
        most = 10.0 ** (precision - scale + column.decimals) - 1
        return -most, most
    if cells.source.clock:
        return 0, int(np.timedelta64(1, "D").astype(unit).astype(np.int64)) - 1
    if unit.kind == "M":
        calendar = np.array(_NANOSECOND_CALENDAR if column.dtype.endswith("[ns]") else _CALENDAR, unit)
        ticks = np.r_[calendar, cells.present.astype(unit)].astype(np.int64)
        return max(int(ticks.min()), column.origin - 9 * 10**18), min(
            int(ticks.max()), column.origin + 9 * 10**18
        )
    if unit.kind in "iu" and unit.itemsize < 8:
        return np.iinfo(unit).min, np.iinfo(unit).max
    if unit.kind in "iu":  # a bound that is out of reach would only cost precision
        most = LARGEST_INTEGER if np.abs(cells.present).max() > 1e15 else np.inf
        return 0 if unit.kind == "u" else -most, most
    return -np.inf, np.inf
