"""Build a column's model from its cells: its levels, or its rounding and bounds."""

from dataclasses import replace
from typing import Any

import numpy as np

from kdesample._tables.cells import Cells
from kdesample._tables.columns import Column, Levels, Numbers, placeholders, tick_of
from kdesample._tables.kinds import MOST_LEVELS
from kdesample._tables.quantiles import QuantileMap
from kdesample._types import Array


def fit_column(cells: Cells, kind: str, bounds: Any, period: Any) -> Column:
    """The column's model. The map of one of numbers has only its bounds so far."""
    name, present = cells.name, cells.values[~cells.missing]
    gaps = bool(cells.missing.any())
    common: dict[str, Any] = {"name": name, "storage": cells.storage | {"gaps": gaps}, "gaps": gaps}
    if kind in ("placeholder", "pseudonym"):
        common["storage"] = {
            key: value for key, value in common["storage"].items() if key not in ("categories", "ordered")
        }
        first = None if cells.labels is not None else _first_placeholder(name, present)
        if kind == "placeholder":
            return Column(kind=kind, first=first, **common)
    if kind in ("categorical", "pseudonym") or not len(present):
        values, firsts = np.unique(present, return_index=True)
        if len(values) > MOST_LEVELS:
            raise ValueError(f"column {name!r} has {len(values):,} levels, over the limit of {MOST_LEVELS:,}")
        values, labels = values[np.argsort(firsts)], None
        if cells.labels is not None:
            values, labels = np.arange(len(values)), [cells.labels[code] for code in values.tolist()]
        kind = "constant" if len(values) <= 1 else "boolean" if values.dtype == bool else kind
        return Levels(kind=kind, values=values, labels=labels, **common)
    if cells.labels is not None or present.dtype == bool:
        raise ValueError(
            f"column {name!r} holds {'text' if cells.labels else 'booleans'}, so it cannot be numeric"
        )
    return _numbers(cells, kind, bounds, period, common)


def disguised(column: Levels, cells: Cells) -> Levels:
    """The same levels under made-up labels."""
    first = None if cells.labels is not None else _first_placeholder(column.name, column.values)
    made = placeholders(column.name, first, 0, len(column.values))
    return replace(column, kind="pseudonym", values=made.values, labels=made.labels)


def _first_placeholder(name: Any, present: Array) -> int:
    """A round number above every real one, if the type has room."""
    if present.dtype.kind not in "iuf":
        raise ValueError(
            f"column {name!r} holds neither text nor numbers, so it cannot be replaced by placeholders"
        )
    first = 10 ** len(str(int(present.max(initial=0)))) + 1
    return first if 2 * first < (2**53 if present.dtype.kind == "f" else np.iinfo(present.dtype).max) else 1


def _numbers(cells: Cells, kind: str, bounds: Any, period: Any, common: dict[str, Any]) -> Numbers:
    present = cells.values[~cells.missing]
    dtype, decimals, origin, step = present.dtype, 0, 0, 0
    ticks = present.astype(np.int64) if dtype.kind != "f" else None
    if dtype.kind == "f" and kind != "continuous" and np.isfinite(present).all():
        found = 0 if kind == "integer" else _decimals(present)
        decimals, ticks = (
            found or 0,
            None if found is None else np.rint(present.astype(float) * 10.0**found).astype(np.int64),
        )
    if ticks is not None:
        # The step divides the differences, and the origin is not any row's value.
        step = (
            int(np.gcd.reduce(ticks - ticks[0]))
            if len(np.unique(ticks[:1000])) > 5 or dtype.kind in "mM"
            else 1
        )
        step = step or 1
        origin = int(ticks[0]) % step + (int(np.median(ticks)) // step >> 20 << 20) * step
    kind = {"M": "date", "m": "time"}.get(dtype.kind) or (
        "continuous" if not step else "rounded" if decimals else "integer"
    )
    unmapped = QuantileMap(np.zeros(0), np.zeros(0), np.array([-np.inf, np.inf]))
    column = Numbers(
        kind=kind, dtype=dtype.str, origin=origin, step=step, decimals=decimals, map=unmapped, **common
    )
    x = column.positions(cells)[~cells.missing]
    lower, upper = _natural_bounds(column, cells)
    if period is not None:
        start, stop = _ends(column, period, "periodic")
        ordered = np.unique((x - start) % (stop - start) + start)
        gaps = np.diff(ordered, append=ordered[0] + stop - start)
        cut = ordered[np.argmax(gaps)] + gaps.max() / 2  # the circle is cut where it is emptiest
        cut = np.floor(cut) + 0.5 if step else cut
        lower, upper = cut + 0.5 * bool(step), cut + stop - start - 0.5 * bool(step)
        column = replace(column, period=(start, stop - start, cut), declared=True)
    elif bounds is not None:
        usual, (lower, upper) = lower, _ends(column, bounds, "bounds")
        if ((x < lower) | (x > upper)).any():
            row = int(np.flatnonzero(~cells.missing)[np.argmax((x < lower) | (x > upper))])
            raise ValueError(
                f"column {cells.name!r} has {cells.objects()[row]} at row {row}, outside its bounds {bounds}"
            )
        floor, ceiling = _natural_bounds(column, cells, habits=False)
        lower, upper, column = (
            max(usual if bounds[0] is None else lower, floor),
            min(upper, ceiling),
            replace(column, declared=True),
        )
    ends = np.array([np.ceil(lower) - 0.5, np.floor(upper) + 0.5] if step else [lower, upper])
    return replace(column, map=replace(unmapped, bounds=ends))


def _decimals(values: Array) -> int | None:
    """The fewest decimal places that write every value, if that is fewer than the type could hold."""
    room = np.finfo(values.dtype).precision - 1 - int(np.log10(max(np.abs(values).max(), 1e-300)))
    for decimals in range(min(room, 22) + 1):
        scale = 10.0**decimals
        if all(
            (np.rint(some.astype(float) * scale) / scale).astype(values.dtype).tolist() == some.tolist()
            for some in (values[:50], values)
        ):
            return decimals
    return None


def _ends(column: Numbers, pair: Any, option: str) -> tuple[float, float]:
    """A pair of values as positions. For bounds, None is no bound."""
    if np.ndim(pair) != 1 or len(pair) != 2:
        raise ValueError(f"{option} of column {column.name!r} must be a pair (lower, upper), not {pair!r}")
    kind = np.dtype(column.dtype).kind
    ends = [
        None if end is None or end in (np.inf, -np.inf) else np.datetime64(end) if kind == "M" else end
        for end in pair
    ]
    lower, upper = np.where(
        [end is None for end in ends],
        [-np.inf, np.inf],
        column.positions(Cells.of_objects(column.name, ends)),
    )
    if not lower < upper or (option == "periodic" and not np.isfinite(upper - lower)):
        raise ValueError(f"{option} of column {column.name!r} must rise from lower to upper, not {pair!r}")
    return float(lower), float(upper)


def _natural_bounds(column: Numbers, cells: Cells, habits: bool = True) -> tuple[float, float]:
    """What the type can hold and, as a habit of the data, no negative values if there are none."""
    dtype, present, scale = np.dtype(column.dtype), cells.values[~cells.missing], column.step or 1
    lower, upper = -np.inf, np.inf
    if dtype.kind in "iu" and (dtype.itemsize < 8 or np.abs(present.astype(float)).max() > 1e17):
        lower, upper = float(np.iinfo(dtype).min), min(float(np.iinfo(dtype).max), 2.0**63 - 2**12)
    if cells.storage.get("dtype") == "Decimal" and (digits := cells.storage["arguments"][0]):
        upper = 10.0 ** (digits - cells.storage["arguments"][1] + column.decimals) - 1
        lower = -upper
    if cells.storage.get("clock"):
        lower, upper = 0.0, float(np.timedelta64(1, "D") / tick_of(dtype)) - 1
    if dtype.kind == "u" or (habits and dtype.kind != "M" and not (present < np.zeros(1, dtype)).any()):
        lower = 0.0
    return (lower - column.origin) / scale, (upper - column.origin) / scale
