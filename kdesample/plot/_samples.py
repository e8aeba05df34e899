"""Real rows against generated ones."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
lazy import narwhals

from kdesample._base import checks as check
from kdesample._base.types import Array, Data
from kdesample._frames import Header, is_frame
from kdesample.plot._axes import BLUE, RED, bins, choose, dots, framed, histogram, label, legend, window


def compare(real: Data, generated: Data, *, columns: Any = None, ax: Axes | None = None) -> Axes:
    """Draw two samples together: histograms of one column, or a scatter of two.

    Parameters
    ----------
    real, generated : array or frame
        Rows with a gap in a chosen column are left out, and so are a frame's columns that are not numbers.
    columns : name, number or a pair of them, optional
    ax : Axes, optional

    Examples
    --------
    >>> real, generated = np.random.default_rng(0).normal(size=(2, 300, 5))
    >>> compare(real, generated, columns=(0, 3)).get_ylabel()
    'x3'
    """
    header, first = _numbers(real, "real")
    other, second = _numbers(generated, "generated")
    positions, labels = choose(header, columns)
    if header.names and other.names:
        header.select(positions).require(other.names, "generated")
        matching = other.positions(header.select(positions).names)
    elif header.width == other.width:
        matching = positions
    else:
        raise ValueError(f"real has {header.width} columns, but generated has {other.width}")
    first = _complete(first[:, positions], "real")
    second = _complete(second[:, matching], "generated")
    ax = framed(ax, window(np.concatenate([first, second])), labels)
    if len(positions) == 1:
        edges = bins(ax, min(len(first), len(second)))
        ax.stairs(histogram(first[:, 0], edges), edges, fill=True, color=BLUE, alpha=0.4, label="real")
        ax.stairs(histogram(second[:, 0], edges), edges, color=RED, lw=2, label="generated")
        label(ax, "", "density")
    else:
        dots(ax, first, BLUE, "real")
        crosses = dots(ax, second, RED, "generated")
        crosses.set(marker="x", markeredgewidth=crosses.get_markersize() / 4)
    ax.set_title("Real and generated rows")
    legend(ax)
    return ax


def _numbers(data: Data, name: str) -> tuple[Header, Array]:
    """The numeric columns, with NaN for gaps."""
    if is_frame(data):
        frame = narwhals.from_native(data, eager_only=True)
        names = tuple(column for column, dtype in frame.schema.items() if dtype.is_numeric())
        if not names:
            raise ValueError(f"{name} has no numeric column")
        values = [frame.get_column(column).cast(narwhals.Float64).to_numpy() for column in names]
        return Header(len(names), names), np.column_stack(values)
    rows = check.floats(data, name)
    if rows.ndim not in (1, 2):
        raise ValueError(f"{name} must have shape (rows, columns), not {rows.shape}")
    rows = rows[:, None] if rows.ndim == 1 else rows
    return Header(rows.shape[1]), rows


def _complete(rows: Array, name: str) -> Array:
    rows = rows[np.isfinite(rows).all(axis=1)]
    if not rows.size:
        raise ValueError(f"{name} has no complete row to draw")
    return rows
