"""The corner plot: each column's density, and each pair's highest-density regions."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from kdesample._base import checks as check
from kdesample._base.types import Array, Data
from kdesample._folding.folded import Folded
from kdesample._frames import Header
from kdesample._mixture import Mixture
from kdesample._probability import levels
from kdesample.plot._axes import CYCLE, label, law_of, names_of, square_axes
from kdesample.plot._grid import DensityGrid

type Law = Mixture | Folded

_MOST_COLUMNS = 20
_DRAWS = 20_000  # place the limits and the contours; a region's mass is then good to about 0.003
_TAIL = 0.002  # the share of the draws that may lie past each end of an axis, before its margin


def corner(
    *models: Any, columns: Any = None, mass: Data = (0.68, 0.95), labels: Sequence[str] | None = None
) -> Array:
    """Draw each column's density, and for each pair the smallest regions that hold given shares of the mass.

    Axes end at a model's bounds. The result is the grid of axes, with None above the diagonal.

    Parameters
    ----------
    *models
        A fitted `KDE` or a `Mixture`, or a list of them, which are overlaid. Columns are matched by name.
    columns : names or numbers, optional
        At most 20. By default, all of the first model's that are not constant.
    mass : float or sequence of floats
        The share inside each contour.
    labels : sequence of str, optional
        A name for each model, in a legend.

    Examples
    --------
    >>> corner(ks.Mixture([[0.0, 0.0, 0.0], [2.0, 3.0, 1.0]], 0.5)).shape
    (3, 3)
    """
    if len(models) == 1 and isinstance(models[0], list | tuple):
        models = tuple(models[0])
    masses = np.unique(check.probabilities(mass, "mass"))
    if not len(masses) or masses[0] == 0 or masses[-1] == 1:
        raise ValueError(f"mass must be strictly between 0 and 1, not {mass!r}")
    if labels is not None and (isinstance(labels, str) or len(labels) != len(models)):
        raise ValueError(f"labels must be a list with a name for each of the {len(models)} models")
    laws, names = _matched(models, columns)
    draws = [law.sample(_DRAWS, rng=0) for law in laws]
    for rows in draws:
        if not (spans := np.ptp(rows, axis=0)).all():
            raise ValueError(f"a model is constant in {names[np.argmin(spans)]}; choose others with columns=")
    axes = _framed(_limits(laws, draws), names)
    colours = list(itertools.islice(itertools.cycle(CYCLE), len(laws)))
    for law, rows, colour in zip(laws, draws, colours, strict=True):
        for k in range(len(names)):
            _curve(axes[k, k], law.marginal([k]), colour)
        for left, right in itertools.combinations(range(len(names)), 2):
            pair = law.marginal([left, right])
            _regions(axes[right, left], pair, levels(pair, masses, rows[:, [left, right]]), colour)
    for ax in axes.diagonal():
        ax.set_ylim(bottom=0)
    if labels is not None:
        _legend(axes[0, 0], colours, labels)
    return axes


def _matched(models: Sequence[Any], columns: Any) -> tuple[list[Law], list[str]]:
    """Each model's law of the chosen columns, and their names."""
    if not models:
        raise TypeError("corner needs at least one model")
    header, first = law_of(models[0])
    if columns is None:
        mixture = first.mixture if isinstance(first, Folded) else first
        positions = np.flatnonzero(mixture.varying).tolist()
    else:
        positions = header.positions(columns)
    if len(positions) > _MOST_COLUMNS:
        raise ValueError(f"a corner plot shows at most {_MOST_COLUMNS} columns; choose some with columns=")
    laws: list[Law] = []
    for own, law in map(law_of, models):
        laws.append(law.marginal(_positions_in(own, header, positions)))
    return laws, names_of(header, positions)


def _positions_in(own: Header, first: Header, positions: list[int]) -> list[int]:
    if own.names and first.names:
        return own.positions(first.select(positions).names)
    if own.width != first.width:
        raise ValueError(f"the models have {first.width} and {own.width} columns, and no names to match")
    return positions


def _limits(laws: Sequence[Law], draws: Sequence[Array]) -> Array:
    """(d, 2): around nearly all of each model's mass, but not past its bounds."""
    each = []
    for law, rows in zip(laws, draws, strict=True):
        low, high = np.quantile(rows, [_TAIL, 1 - _TAIL], axis=0)
        limits = np.c_[low - 0.12 * (high - low), high + 0.12 * (high - low)]
        each.append(limits.clip(*_ends(law).T[:, :, None]))
    return np.c_[np.min(each, axis=0)[:, 0], np.max(each, axis=0)[:, 1]]


def _ends(law: Law) -> Array:
    return law.fold.ends if isinstance(law, Folded) else np.tile([-np.inf, np.inf], (law.d, 1))


def _framed(limits: Array, names: Sequence[str]) -> Array:
    ticks = [_ticks(low, high) for low, high in limits]
    longest = max(len(text) for _, texts in ticks for text in texts)
    axes = square_axes(len(names), 0.5 + 0.075 * longest)
    for column, row in itertools.combinations_with_replacement(range(len(names)), 2):
        ax = axes[row, column]
        is_bottom = row == len(names) - 1
        is_left = column == 0 and row > 0
        ax.set_xticks(*ticks[column], rotation=45, ha="right", rotation_mode="anchor")
        ax.set_xlim(*limits[column])
        if row == column:
            ax.set_yticks([])
            ax.spines[["top", "left", "right"]].set_visible(False)
        else:
            ax.set_yticks(*ticks[row])
            ax.set_ylim(*limits[row])
        ax.tick_params(labelsize="small", labelbottom=is_bottom, labelleft=is_left)
        label(ax, names[column] if is_bottom else "", names[row] if is_left else "")
    axes[0, 0].figure.align_labels()
    return axes


def _ticks(low: float, high: float) -> tuple[Array, list[str]]:
    """Written in full, as a shared offset or power of ten would run into the next axes."""
    values = np.array(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
    values = values[(values >= low) & (values <= high)]
    return values, [f"{value + 0:.12g}" for value in values]


def _curve(ax: Axes, law: Law, colour: str) -> None:
    grid = DensityGrid.of(law, ax, _ends(law))
    (x,) = grid.axes
    ax.fill_between(x, np.exp(grid.logp), color=colour, alpha=0.15, lw=0)
    ax.plot(x, np.exp(grid.logp), color=colour, lw=1.5)


def _regions(ax: Axes, law: Law, log_levels: Array, colour: str) -> None:
    grid = DensityGrid.of(law, ax, _ends(law))
    rising = np.unique(np.exp(log_levels - grid.logp.max()))
    shades = [to_rgba(colour, alpha) for alpha in np.linspace(0, 0.5, len(rising) + 1)[1:]]
    ax.contourf(*grid.axes, grid.heights, np.r_[rising, rising[-1] + 2], colors=shades)
    ax.contour(*grid.axes, grid.heights, rising, colors=[colour], linewidths=1)


def _legend(ax: Axes, colours: Sequence[str], labels: Sequence[str]) -> None:
    handles = [Line2D([], [], color=colour, lw=2) for colour in colours]
    legend = ax.figure.legend(handles, map(str, labels), loc="upper right", frameon=False)
    for text in legend.get_texts():
        text.set(parse_math=False, usetex=False)
