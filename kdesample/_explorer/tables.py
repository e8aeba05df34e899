"""The tables that the explorer offers, and the rows that it takes from one."""

from typing import NamedTuple

import numpy as np

from kdesample import datasets
from kdesample._base import checks as check
from kdesample._base.types import Array

Table = dict[str, Array]
MOST_ROWS, LEAST_ROWS = 2500, 10  # a fifth of them are held out

# The app runs in the server's process, which is how it sees what `launch` adds here.
_own: dict[str, Table] = {}


def offer(name: str, columns: Table) -> None:
    """List the user's table first, without the columns that have nothing to show."""
    table = {str(key): check.floats(values, f"column {key!r}") for key, values in columns.items()}
    if len({values.shape for values in table.values()}) > 1 or any(v.ndim != 1 for v in table.values()):
        raise ValueError("the columns must be flat arrays of one length")
    usable = {key: values for key, values in table.items() if _varies(values[np.isfinite(values)])}
    if not usable:
        raise ValueError(
            f"{name} has no numeric column with {LEAST_ROWS} or more values that are not all equal"
        )
    _own.clear()
    _own[name] = usable


def _varies(values: Array) -> bool:
    return len(values) >= LEAST_ROWS and values.min() < values.max()


def offered() -> dict[str, Table]:
    shapes = {
        "Moons": datasets.moons,
        "Spiral": datasets.spiral,
        "Ring": datasets.ring,
        "Checkerboard": datasets.checkerboard,
        "Unequal modes": datasets.unequal_modes,
    }
    built_in = {name: dict(zip("xy", make(MOST_ROWS, rng=0).T, strict=True)) for name, make in shapes.items()}
    built_in["Penguins"] = dict(zip(datasets.PENGUIN_COLUMNS, datasets.penguins().T, strict=True))
    return _own | {name: table for name, table in built_in.items() if name not in _own}


class Split(NamedTuple):
    """Standardized rows of one or two columns."""

    names: list[str]
    train: Array
    held_out: Array


def split(table: Table, *chosen: str) -> Split:
    """The complete rows of the chosen columns, or a random part of them if there are many."""
    names = list(dict.fromkeys(chosen))
    rows = np.column_stack([table[name] for name in names])
    complete = np.flatnonzero(np.isfinite(rows).all(axis=1))
    rows = rows[np.random.default_rng(0).choice(complete, min(len(complete), MOST_ROWS), replace=False)]
    held = len(rows) // 5
    if len(rows) < LEAST_ROWS or not np.ptp(rows[held:], axis=0).all():
        raise ValueError(
            f"The {len(rows)} complete rows of {' and '.join(names)} are too few or too alike. "
            "Choose other columns."
        )
    rows = rows / np.abs(rows).max(axis=0)  # so that no square overflows
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    return Split(names, rows[held:], rows[:held])
