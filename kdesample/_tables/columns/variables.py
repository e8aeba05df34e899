"""A table as the variables that its model draws, one at a time.

Rows are an array (variables, rows) of floats, with NaN for what is absent or not known.
"""

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.cells import Cells
from kdesample._tables.columns.column import UNKNOWN, UNSEEN, Column
from kdesample._tables.columns.groups import Group
from kdesample._tables.columns.levels import Levels
from kdesample._tables.columns.numbers import Numbers

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class Role(enum.Enum):
    STATE = "gap in"  # 0 for an ordinary cell, and otherwise its sentinel or, last, a gap
    LEVEL = "level of"
    NUMBER = "number in"  # its position
    # These three are read off a timestamp, for later variables to depend on.
    WEEKDAY = "weekday of"
    MONTH = "month of"
    HOUR = "hour of"


class Variable(NamedTuple):
    column: int
    role: Role
    n_levels: int = 0  # none for a number


def _variables_of(j: int, column: Column) -> list[Variable]:
    if isinstance(column, Levels):
        states = 2 if column.gaps and len(column.values) else 0
        listed = [Variable(j, Role.STATE, states), Variable(j, Role.LEVEL, len(column.values))]
        return [variable for variable in listed if variable.n_levels > 1]
    variables = [Variable(j, Role.STATE, column.n_codes)] if column.n_codes > 1 else []
    if isinstance(column, Numbers):
        variables.append(Variable(j, Role.NUMBER))
        if column.calendar:
            variables += [Variable(j, Role.WEEKDAY, 7), Variable(j, Role.MONTH, 12)]
            variables += [Variable(j, Role.HOUR)] if column.calendar.per_day > 1 else []
    return variables


class Variables(list[Variable]):
    """A column has a state unless every cell is ordinary, and a value unless it is constant or replaced.

    After the table's own columns comes a counter for each group, which holds each person's number of rows.
    Variables are drawn in stages: each group's, then those that vary from row to row, and then the counters.
    """

    def __init__(self, columns: Sequence[Any], groups: Sequence[Group] = ()) -> None:
        super().__init__(
            variable for j, column in enumerate(columns) for variable in _variables_of(j, column)
        )
        self.columns = columns
        self.groups = groups
        self.n_shown = len(columns) - len(groups)
        self.state_of = {self[v].column: v for v in self.with_role(Role.STATE)}
        self.value_of = {self[v].column: v for v in self.with_role(Role.LEVEL, Role.NUMBER)}
        self.derived = self.with_role(Role.WEEKDAY, Role.MONTH, Role.HOUR)
        self.owners = {j: g for g, group in enumerate(groups) for j in group.columns}
        stages = [self.owners.get(j, len(groups) + (j >= self.n_shown)) for j, _, _ in self]
        self.stages = np.array(stages, np.int64)
        self.owners |= {self.n_shown + g: g for g in range(len(groups))}

    def counter(self, g: int) -> int:
        return self.value_of[self.n_shown + g]

    def owner(self, v: int) -> int | None:
        """The group for whose people a variable is constant."""
        return self.owners.get(self[v].column)

    def visible(self, g: int | None) -> Array:
        """Which variables those of a group may depend on. None stands for single rows."""
        if g is None:
            return self.stages <= len(self.groups)
        return np.isin(self.stages, [g, *self.groups[g].ancestors])

    def with_role(self, *roles: Role) -> list[int]:
        return [v for v, variable in enumerate(self) if variable.role in roles]

    def column(self, v: int) -> Any:
        return self.columns[self[v].column]

    def state(self, v: int) -> int | None:
        """The variable that must be 0 for this one to be there."""
        return None if self[v].role == Role.STATE else self.state_of.get(self[v].column)

    def is_continuous(self, v: int) -> bool:
        return self[v].role == Role.NUMBER and not self.column(v).step

    def present(self, v: int, rows: Array) -> Array:
        """Which rows have this variable, or will have."""
        state = self.state(v)
        return np.ones(rows.shape[1], bool) if state is None else rows[state] == 0

    def unknown(self, v: int, rows: Array) -> Array:
        """Which rows may have this variable, but do not say what it is."""
        state = self.state(v)
        return np.isnan(rows[v]) & (True if state is None else ~(rows[state] > 0))

    # Cells

    def read(self, table: Sequence[Cells]) -> tuple[Array, Array]:
        """The rows, and which of them no model of these columns could give.

        A gap is a state in a column that had gaps, and is otherwise not known.
        """
        rows = np.full((len(self), len(table[0])), np.nan)
        impossible = np.zeros(rows.shape[1], bool)
        for j, cells in enumerate(table):
            impossible |= self.read_column(j, cells, rows)
        return rows, impossible

    def read_column(self, j: int, cells: Cells, rows: Array) -> Array:
        """Set one column's variables, and return which cells are impossible."""
        column = self.columns[j]
        codes = column.codes(cells)
        impossible = codes == UNSEEN
        self.set_codes(j, codes, rows)
        if isinstance(column, Levels) and j in self.state_of:  # even an unknown label is not a gap
            rows[self.state_of[j]] = cells.missing
        if isinstance(column, Numbers):
            x = column.positions(cells)
            x[codes > 0] = np.nan
            rows[self.value_of[j]] = x
            impossible |= column.impossible(cells, x)
        for v in self.derived:
            if self[v].column == j:
                rows[v] = self.derive(v, rows)
        return impossible

    def cells(self, rows: Array, start: int) -> list[Cells]:
        """`start` is how many rows came before these."""
        table = []
        for j, column in enumerate(self.columns[: self.n_shown]):
            positions = rows[self.value_of[j]] if isinstance(column, Numbers) else None
            table.append(column.cells(self.codes(j, rows).clip(0), positions, start))
        return table

    def codes(self, j: int, rows: Array) -> Array:
        """A column's codes, in which a gap is one more level."""
        column = self.columns[j]
        codes = rows[self.state_of[j]] if j in self.state_of else np.zeros(rows.shape[1])
        if isinstance(column, Levels):
            level = rows[self.value_of[j]] if j in self.value_of else codes * 0
            codes = np.where(codes == 1, column.n_codes - 1, level)
        return np.nan_to_num(codes, nan=UNKNOWN).astype(np.int64)

    def set_codes(self, j: int, codes: Array, rows: Array) -> None:
        column = self.columns[j]
        state = np.where(codes < 0, np.nan, codes)
        if isinstance(column, Levels):
            gap = codes == len(column.values)
            if j in self.value_of:
                rows[self.value_of[j]] = np.where(gap, np.nan, state)
            state = np.where(codes < 0, np.nan, gap)
        if j in self.state_of:
            rows[self.state_of[j]] = state

    def derive(self, v: int, rows: Array) -> Array:
        """A timestamp's local weekday, month or hour."""
        calendar = self.column(v).calendar
        x = rows[self.value_of[self[v].column]]
        if self[v].role == Role.MONTH:
            days = np.floor(np.nan_to_num(calendar.local_days(x + 0.25)))
            return days.astype("M8[D]").astype("M8[M]").astype(np.int64) % 12 + x * 0
        day, hour = np.divmod(24 * calendar.time_of_week(x), 24)
        return day if self[v].role == Role.WEEKDAY else hour.round(6)

    def amounts(self, v: int, x: Array) -> Array:
        """What a rule computes with. A level's amount is its number."""
        column = self.column(v)
        if self[v].role == Role.NUMBER:
            return column.amounts(x)
        return np.r_[column.values.astype(float), np.nan][np.nan_to_num(x, nan=-1).astype(np.int64)]

    def log_vague(self, v: int, x: Array) -> Array:
        """A log-density that is nowhere zero, for the cells that the model never gives."""
        return np.full(len(x), -np.log(self[v].n_levels)) if self[v].n_levels else self.column(v).log_vague(x)

    # Words

    def name(self, v: int) -> str:
        """As a rule writes it."""
        name = str(self.column(v).name)
        name = name if name.isidentifier() else f"`{name}`"
        role = self[v].role
        if role == Role.STATE and self.column(v).is_numeric and self.column(v).sentinels:
            return f"code in {name}"
        return name if role in (Role.LEVEL, Role.NUMBER) else f"{role.value} {name}"

    def condition(self, v: int, level: int) -> str:
        """The words for a variable having a level."""
        column = self.column(v)
        name = self.name(self.value_of.get(self[v].column, v)).removeprefix("gap in ")
        role = self[v].role
        if role == Role.WEEKDAY:
            return f"{name} on a {_WEEKDAYS[level]}"
        if role == Role.MONTH:
            return f"{name} in month {level + 1}"
        if role == Role.STATE and level == 0:
            return f"a filled {name}"
        if role == Role.STATE and column.gaps and level == self[v].n_levels - 1:
            return f"a gap in {name}"
        return f"{name} = {column.cells(np.array([level]), np.zeros(1), 0).objects()[0]!r}"
