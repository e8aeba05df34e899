"""Read `given`: for each column a value, a range or a list of those; or else a frame of values."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kdesample._base import checks as check
from kdesample._base.types import Array
from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.from_native import place_of
from kdesample._tables.columns.column import Column
from kdesample._tables.columns.levels import Levels
from kdesample._tables.columns.limits import is_nines
from kdesample._tables.columns.numbers import DAY, Numbers
from kdesample._tables.joint.choices import Among, Choice, Choices, Within
from kdesample._tables.joint.model import TableModel
from kdesample._tables.rules.constraints import Constraint
from kdesample._tables.rules.formulas import Formula

_MOST_LISTED = 10_000
_MOST_RANGES = 100  # of one column, after joining neighbours

type Range = tuple[float, float]  # of positions


@dataclass(frozen=True)
class Condition:
    """What new rows must have. One row serves them all, or else there is one for each."""

    rows: Array  # (variables, rows), with NaN for what is to be drawn
    cells: Mapping[int, Cells] = field(default_factory=dict)  # the values, by column
    choices: Choices = field(default_factory=dict)
    names: Sequence[Any] = ()  # of all the columns that it concerns

    @classmethod
    def none(cls, model: TableModel) -> Condition:
        return cls(np.full((len(model.variables), 1), np.nan))

    def take(self, which: Array) -> Condition:
        cells = {j: own.take(which) for j, own in self.cells.items()}
        return replace(self, rows=self.rows.take(which, axis=1), cells=cells)

    def describe(self) -> str:
        return "the values given for " + ", ".join(map(repr, self.names))

    def too_rare(self, where: str = "") -> ValueError:
        if not self.names:
            return ValueError("almost no new row keeps all the rules; leave out the strictest")
        return ValueError(
            f"{self.describe()}{where} contradict the rules, or are too rare in the model to draw rows for"
        )


def for_all_rows(model: TableModel, given: Mapping[Any, Any]) -> Condition:
    names = [column.name for column in model.columns]
    rows = Condition.none(model).rows
    cells = {}
    choices: dict[int, Choice] = {}
    for name, wanted in given.items():
        j = place_of(name, names)
        column = model.columns[j]
        options = _options(name, wanted)
        if len(options) == 1 and not isinstance(options[0], slice):
            cells[j] = _cell(column, options[0])
            column.require_givable(cells[j])
            model.variables.read_column(j, cells[j], rows)
        else:
            choices |= _choices(model, j, options)
    return _checked(model, Condition(rows, cells, choices, list(given.keys())))


def for_each_row(model: TableModel, table: Sequence[Cells]) -> Condition:
    """A gap asks for a gap in a column that had some, and otherwise leaves its cell open."""
    if not table:
        raise ValueError("given has no columns")
    names = [column.name for column in model.columns]
    rows = np.full((len(model.variables), len(table[0])), np.nan)
    cells = {}
    for found in table:
        j = place_of(found.name, names)
        column = model.columns[j]
        cells[j] = column.parsed(found)
        column.require_givable(cells[j].take(np.flatnonzero(~cells[j].missing)))
        model.variables.read_column(j, cells[j], rows)
    return _checked(model, Condition(rows, cells, {}, [found.name for found in table]))


def _checked(model: TableModel, condition: Condition) -> Condition:
    rows = condition.rows
    exact = [formula for formula in model.rules.formulas.values() if not formula.rate]
    strict: list[Formula | Constraint] = [*exact, *model.rules.constraints]
    for rule in strict:
        broken = rule.broken(model.variables, rows)
        if isinstance(rule, Formula):
            broken &= ~np.isnan(rows[rule.sources]).any(axis=0)
        if broken.any():
            where = f" at row {np.argmax(broken)}" if len(broken) > 1 else ""
            raise ValueError(
                f"{condition.describe()}{where} contradict a rule: {rule.describe(model.variables)}"
            )
    return condition


def _options(name: Any, wanted: Any) -> list[Any]:
    is_one = isinstance(wanted, str) or not isinstance(wanted, Collection) or getattr(wanted, "ndim", 1) == 0
    if not is_one:
        check.at_most(len(wanted), _MOST_LISTED, "given", f"values for column {name!r}")
    options = [wanted[()] if isinstance(wanted, np.ndarray) else wanted] if is_one else list(wanted)
    if not options:
        raise ValueError(f"given allows nothing for column {name!r}")
    if isinstance(wanted, Mapping) or any(
        isinstance(option, list | tuple | np.ndarray) for option in options
    ):
        raise ValueError(
            f"given takes a value, a slice or a list of those for column {name!r}, not {wanted!r}"
        )
    if len(set(map(repr, options))) < len(options):
        raise ValueError(
            f"given repeats a value for column {name!r}; to allow any of them, list each once, "
            "and for one new row with each, pass a frame"
        )
    return options


def _cell(column: Column, value: Any) -> Cells:
    return column.parsed(Cells.of_objects(column.name, [value]))


def _choices(model: TableModel, j: int, options: Sequence[Any]) -> dict[int, Choice]:
    """For the column's state, and for its level or number."""
    variables = model.variables
    column = model.columns[j]
    codes = np.zeros(column.n_codes, bool)
    ranges: list[Range] = []
    for option in options:
        if isinstance(option, slice):
            own, more = _slice(column, option)
        else:
            own, more = _value(column, _cell(column, option))
        codes[own] = True
        ranges += more
    allowed = np.full((len(variables), int(codes.sum())), np.nan)
    variables.set_codes(j, np.flatnonzero(codes), allowed)
    choices: dict[int, Choice] = {}
    for v in (variables.state_of.get(j), variables.value_of.get(j)):
        if v is not None and variables[v].n_levels:
            choices[v] = Among(np.isin(np.arange(variables[v].n_levels), allowed[v]))
    if ranges:
        low, high = np.array(ranges).T
        within = Within.of(low, high, gap=2 * column.half)
        if len(within.low) > _MOST_RANGES:
            raise ValueError(
                f"given lists over {_MOST_RANGES} separate values for column {column.name!r}; "
                "for one row with each, pass a frame"
            )
        choices[variables.value_of[j]] = within
    return choices


def _value(column: Column, cell: Cells) -> tuple[Array, list[Range]]:
    """The code that it allows, and any positions."""
    column.require_givable(cell)
    code = column.codes(cell)
    if not isinstance(column, Numbers) or code[0]:
        return code, []
    x = float(column.positions(cell)[0])
    if column.step and x % 1:
        raise ValueError(
            f"column {column.name!r} is {column.describe()}, so it never has {cell.objects()[0]}"
        )
    return code, [(x, x)]


def _slice(column: Column, option: slice) -> tuple[Array, list[Range]]:
    """The codes that it allows, and any positions."""
    if option.step is not None:
        raise ValueError(f"a slice for column {column.name!r} takes no step; list the values instead")
    low, high = (_cell(column, end) for end in (option.start, option.stop))
    ranges = []
    if isinstance(column, Numbers):
        ranges = _ranges(column, low, high)
        codes = np.array([0] * len(ranges) + _sentinels_between(column, low, high, bool(ranges)), np.int64)
    elif isinstance(column, Levels):
        codes = _levels_between(column, low, high)
    else:
        column.require_givable(low)  # which refuses
    if not len(codes):
        ends = ["" if end is None else end for end in (option.start, option.stop)]
        raise ValueError(f"column {column.name!r} never has a value in {ends[0]}..{ends[1]}")
    return codes, ranges


def _sentinels_between(column: Numbers, low: Cells, high: Cells, has_others: bool) -> list[int]:
    """Their codes. An open end does not reach one that means "unknown": 65 and over is not 999."""
    start = _position(column, low, -np.inf)
    stop = _position(column, high, np.inf)
    codes = []
    for code, x in enumerate(column.sentinels, 1):
        amount = column.amounts(np.array([x]))[0]
        means_unknown = not column.is_temporal and (amount < 0 or is_nines(amount))
        is_by_open_end = has_others and np.isinf(start if x < column.bounds[0] else stop)
        if start <= x <= stop and not (means_unknown and is_by_open_end):
            codes.append(code)
    return codes


def _levels_between(column: Levels, low: Cells, high: Cells) -> Array:
    levels = column.cells(np.arange(len(column.values)), None, 0)
    categories = column.source.categories
    if levels.labels is None:
        if low.labels or high.labels:
            raise ValueError(f"column {column.name!r} holds no text, so a range of it cannot end in any")
        ranks = levels.values
        ends = [end.values[0] for end in (low, high)]
    elif categories and categories.is_scale:
        order = list(categories.levels)
        ranks = np.array([order.index(label) for label in levels.objects()])
        ends = [0 if end.missing[0] else _rank(column, order, str(end.objects()[0])) for end in (low, high)]
    else:
        raise ValueError(f"the levels of column {column.name!r} have no order; list those that you want")
    is_in = np.ones(len(ranks), bool)
    if not low.missing[0]:
        is_in &= ranks >= ends[0]
    if not high.missing[0]:
        is_in &= ranks <= ends[1]
    return np.flatnonzero(is_in)


def _rank(column: Levels, order: list[str], label: str) -> int:
    if label not in order:
        raise ValueError(f"column {column.name!r} has no level {label!r}; they are {order}")
    return order.index(label)


def _ranges(column: Numbers, low: Cells, high: Cells) -> list[Range]:
    """Within the column's bounds. A range of a periodic column may pass the seam, or the cut."""
    start = _position(column, low, -np.inf)
    stop = _position(column, high, np.inf)
    if high.values.dtype == "M8[D]" and column.ticks_per_amount > 1:  # a date ends when its day does
        stop = _position(column, replace(high, values=high.values + DAY), np.inf)
        stop = np.ceil(stop) - 1 if stop < 2**52 else np.nextafter(stop, 0)
    ranges = [(start, stop)]
    if column.period:
        first, length, cut = column.period
        start = first if start == -np.inf else start
        stop = first + length - 2 * column.half if stop == np.inf else stop
        span = stop - start if stop >= start else (stop - start) % length
        start = (start - cut) % length + cut
        ranges = [(start, start + span), (start - length, start + span - length)]
    ends = np.array(ranges)
    lows = np.maximum(ends[:, 0], column.bounds[0])
    highs = np.minimum(ends[:, 1], column.bounds[1])
    if column.step:
        lows = np.ceil(lows)
        highs = np.floor(highs)
    return list(zip(lows[lows <= highs].tolist(), highs[lows <= highs].tolist(), strict=True))


def _position(column: Numbers, end: Cells, endless: float) -> float:
    """Not moved onto the column's grid, nor round its period."""
    if end.missing[0]:
        return endless
    if end.values.dtype.kind == "f" and np.isinf(end.values[0]):
        return float(end.values[0])
    straight = replace(column, period=None)
    x = straight.positions(end)
    if column.monthly:
        x = straight.from_amounts((end.values - np.datetime64(0, "D")) / DAY)
    elif column.step and column.unit.kind == "f":
        x = straight.from_amounts(end.values.astype(float)).round(3)
    return float(x[0])
