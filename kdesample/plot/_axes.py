"""What all pictures share: colours, the choice of columns, the window and the labels."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from kdesample._aggregation.foreign import Aggregate
from kdesample._base.types import Array
from kdesample._folding.folded import Folded
from kdesample._frames import Header
from kdesample._kde import KDE
from kdesample._mixture import Mixture
from kdesample.plot._figures import new_figure, subplots

# From Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, RED = "#0072B2", "#E69F00", "#D55E00"
INK, GREY = "#22303C", "#8C97A1"
CYCLE = (BLUE, ORANGE, "#009E73", "#CC79A7", "#56B4E9", RED)
BLUES = LinearSegmentedColormap.from_list("kdesample", ["#FFFFFF", "#A9D6F2", "#3A97CF"])


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (5.5, 3.8)) -> Axes:
    if ax is None:
        ax = subplots(figsize=size)[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def stacked_axes(count: int) -> list[Axes]:
    """A new figure of wide axes, one under another."""
    size = (7.5, 0.6 + 1.3 * count)
    return list(subplots(count, figsize=size, sharex=True, squeeze=False)[1][:, 0])


def square_axes(count: int, margin: float) -> Array:
    """A new figure of square axes on and under a diagonal, with None above it.

    `margin` is the inches that the labels need. A layout engine would measure them all at each drawing.
    """
    side = max(margin + 1.5 * count, 4)
    figure = new_figure(figsize=(side, side))
    edges = {"left": margin / side, "bottom": margin / side, "right": 1 - 0.2 / side, "top": 1 - 0.2 / side}
    cells = figure.add_gridspec(count, count, wspace=0.1, hspace=0.1, **edges)
    axes = np.full((count, count), None)
    for column, row in itertools.combinations_with_replacement(range(count), 2):
        axes[row, column] = figure.add_subplot(cells[row, column])
    return axes


def law_of(model: Any) -> tuple[Header, Mixture | Folded]:
    """A model's columns and its density."""
    if isinstance(model, KDE) or (isinstance(model, Aggregate) and hasattr(model, "_law")):
        return model._header, model._law
    if isinstance(model, Mixture):
        return Header(model.d), model
    raise TypeError(
        f"model must be a fitted KDE or a Mixture, not {type(model).__name__}; try ks.KDE().fit(rows)"
    )


def names_of(header: Header, positions: Sequence[int]) -> list[str]:
    return [str(header.names[k]) if header.names else f"x{k}" for k in positions]


def choose(header: Header, columns: Any) -> tuple[list[int], list[str]]:
    """The positions and labels of the columns to draw."""
    positions = list(range(min(header.width, 2))) if columns is None else header.positions(columns)
    if len(positions) > 2:
        raise ValueError(f"a picture shows one or two columns, not {len(positions)}; choose a pair")
    return positions, names_of(header, positions)


def window(points: Array) -> Array:
    """Limits (d, 2) around all but the farthest points. Columns of like range get the same scale."""
    low, high = np.quantile(points, [0.001, 0.999], axis=0)
    spans = np.where(high > low, high - low, np.maximum(np.abs(high), 1))
    if spans.max() < 3 * spans.min() and low.max() < high.min():
        spans[:] = spans.max()
    return ((low + high) / 2)[:, None] + 0.6 * np.outer(spans, [-1, 1])


def framed(ax: Axes | None, limits: Array, labels: Sequence[str]) -> Axes:
    """Axes with these limits (d, 2) and labels, unless they have their own."""
    ax = axes_or_new(ax, (5, 5)) if len(labels) == 2 else axes_or_new(ax)
    if ax.get_autoscalex_on():
        ax.set_xlim(*limits[0])
    if len(labels) == 2:
        ax.set_box_aspect(1)
        if ax.get_autoscaley_on():
            ax.set_ylim(*limits[1])
    label(ax, *labels)
    return ax


def label(ax: Axes, x: str, y: str = "") -> None:
    """Name the axes that have no name yet. A column's name is text, never TeX."""
    for axis, text in ((ax.xaxis, x), (ax.yaxis, y)):
        if text and not axis.get_label_text():
            axis.set_label_text(text, parse_math=False, usetex=False)


def legend(ax: Axes) -> None:
    """One row, in the margin that `window` leaves at the top."""
    spacing = {"borderaxespad": 0.2, "columnspacing": 1.0, "handlelength": 1.4, "handletextpad": 0.4}
    ax.legend(loc="upper center", ncols=4, fontsize="small", framealpha=0.95, edgecolor="none", **spacing)
    ax.margins(y=0.14)


def dots(ax: Axes, points: Array, colour: str, name: str | None = None) -> Any:
    """A scatter whose dots shrink as they grow in number."""
    size = float(np.clip(130 / len(points) ** 0.5, 1, 6))
    return ax.plot(*points.T, "o", color=colour, ms=size, mew=0, alpha=0.75, label=name, zorder=3)[0]


def histogram(values: Array, edges: Array) -> Array:
    """The density in each bin, with values beyond the edges still counted in the total."""
    return np.histogram(values, edges)[0] / np.diff(edges) / len(values)


def bins(ax: Axes, n: int) -> Array:
    """Edges across the axes, to suit n values."""
    low, high = sorted(ax.get_xlim())
    return np.linspace(low, high, int(np.clip(2 * n**0.45, 12, 100)))
