"""The tables that the explorer offers, and the rows that it takes from one."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.spatial import KDTree

from kdesample import datasets
from kdesample._base import checks as check
from kdesample._base.types import Array

MOST_ROWS = 1500  # a fifth of them are held out
LEAST_ROWS = 10
_MOST_NAMED = 8  # of the columns that are left out for one reason


class Offer(NamedTuple):
    columns: dict[str, Array]
    remark: str = ""


class Split(NamedTuple):
    """Standardized rows of one or two columns."""

    names: list[str]
    train: Array
    held_out: Array
    gap: float  # the median distance from a training row to the nearest other


DRAWN = Offer({"x": np.zeros(0), "y": np.zeros(0)})

# The app runs in the server's process, which is how it sees what `launch` adds here.
_own: dict[str, Offer] = {}


def offer(name: str, columns: Mapping[Any, Array], left_out: Mapping[str, Sequence[Any]]) -> str:
    """List the user's table first, and say which columns it lacks. `left_out` has some already, by reason."""
    table = {str(key): check.floats(values, f"column {key!r}") for key, values in columns.items()}
    if len({values.shape for values in table.values()}) > 1 or any(v.ndim != 1 for v in table.values()):
        raise ValueError("the columns must be flat arrays of one length")
    usable = {key: values for key, values in table.items() if _varies(values[np.isfinite(values)])}
    reasons = {**left_out, "constant or nearly empty": [key for key in table if key not in usable]}
    remark = " ".join(f"Left out as {why}: {_listed(names)}." for why, names in reasons.items() if names)
    if not usable:
        raise ValueError(
            f"{name} has no numeric column with {LEAST_ROWS} or more values that are not all equal. {remark}"
        )
    _own.clear()
    _own[name] = Offer(usable, remark)
    return remark


def _varies(values: Array) -> bool:
    return len(values) >= LEAST_ROWS and values.min() < values.max()


def _listed(names: Sequence[Any]) -> str:
    text = ", ".join(map(str, names[:_MOST_NAMED]))
    return f"{text} and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else text


def offered() -> dict[str, Offer]:
    shapes = {
        "Moons": datasets.moons,
        "Spiral": datasets.spiral,
        "Ring": datasets.ring,
        "Checkerboard": datasets.checkerboard,
        "Unequal modes": datasets.unequal_modes,
    }
    built_in = {name: _by_column("xy", make(MOST_ROWS, rng=0)) for name, make in shapes.items()}
    built_in["Penguins"] = _by_column(datasets.PENGUIN_COLUMNS, datasets.penguins())
    built_in["Draw your own"] = DRAWN
    return _own | {name: table for name, table in built_in.items() if name not in _own}


def _by_column(names: Sequence[str], rows: Array) -> Offer:
    return Offer(dict(zip(names, rows.T, strict=True)))


def split(columns: Mapping[str, Array], *chosen: str) -> Split:
    """The complete rows of the chosen columns, each on a scale of its own."""
    names = list(dict.fromkeys(chosen))
    rows = np.column_stack([columns[name] for name in names])
    rows = _shuffled(rows[np.isfinite(rows).all(axis=1)])
    if len(rows) < LEAST_ROWS or not np.ptp(rows[len(rows) // 5 :], axis=0).all():
        raise ValueError(
            f"The {len(rows)} complete rows of {' and '.join(names)} are too few or too alike. "
            "Choose other columns."
        )
    rows = rows / np.abs(rows).max(axis=0)  # so that no square overflows
    return _held_out(names, (rows - rows.mean(axis=0)) / rows.std(axis=0))


def split_drawing(dots: Sequence[Mapping[str, Any]]) -> Split:
    """The dots on the pad, on one scale, which keeps their shape."""
    if len(dots) < LEAST_ROWS:
        raise ValueError("Drag on the pad to draw some rows.")
    rows = _shuffled(np.array([[dot["x"], dot["y"]] for dot in dots], float))
    return _held_out(["x", "y"], (rows - rows.mean(axis=0)) / rows.std(axis=0).max())


def _shuffled(rows: Array) -> Array:
    """All of them, or a random part if there are many."""
    return rows[np.random.default_rng(0).choice(len(rows), min(len(rows), MOST_ROWS), replace=False)]


def _held_out(names: list[str], rows: Array) -> Split:
    held_out, train = np.split(rows, [len(rows) // 5])
    gaps = KDTree(train).query(train, k=[2])[0]
    return Split(names, train, held_out, float(np.median(gaps)))
