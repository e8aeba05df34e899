"""Pictures of a model: its density, its score and its aggregation weights."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from kdesample._aggregation.foreign import Aggregate
from kdesample._base import checks as check
from kdesample._base.types import Array, Eps
from kdesample._folding.folded import Folded
from kdesample._frames import Header
from kdesample._kde import KDE
from kdesample._law import Law
from kdesample.plot._axes import (
    BLUE,
    BLUES,
    INK,
    ORANGE,
    axes_or_new,
    choose,
    framed,
    label,
    law_of,
    legend,
    window,
)
from kdesample.plot._grid import DensityGrid, lattice

_ARROWS = 19  # along each axis
# For the legend. Matplotlib's own would go through its TeX parser, which two threads cannot share.
_ARROW = [(-10, 1), (3, 1), (3, 4), (10, 0), (3, -4), (3, -1), (-10, -1)]


def density(model: Any, *, sigma: float = 0.0, columns: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the density under added noise: a curve in one dimension, shaded contours in two.

    Parameters
    ----------
    model
        A fitted `KDE` or a `Mixture`, whose other columns are integrated out. An `Aggregate` or one of
        `targets` works too, in one or two dimensions and without noise.
    sigma : float
        The standard deviation of the noise, in data units.
    columns : name, number or a pair of them, optional
    ax : Axes, optional

    Examples
    --------
    >>> density(ks.Mixture([-2.0, 2.0], 0.25), sigma=0.5).get_title()
    'Density at noise 0.5'
    """
    shown, ax = _staged(model, sigma, columns, ax)
    grid = DensityGrid.of(shown, ax)
    if shown.d == 1:
        (x,) = grid.axes
        heights = np.exp(grid.logp)
        ax.fill_between(x, heights, color=BLUES(0.5), alpha=0.6, lw=0)
        ax.plot(x, heights, color=BLUE, lw=2)
        label(ax, "", "density")
    else:
        _shade(ax, grid)
    ax.set_title(f"Density at noise {sigma:.3g}" if sigma else "Density")
    return ax


def score(
    model: Any, *, sigma: float = 0.0, eps: Eps = "auto", columns: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw the regularized score over the density, and hatch the region where the floor damps it.

    In one dimension the density is not to scale. In two, the arrows point uphill as drawn, and their length
    levels off at a typical score's.

    Parameters
    ----------
    model, sigma, columns, ax
        As for `density`. With columns left out, this is the score of the marginal.
    eps : "auto" or float
        The floor of a `KDE` or a `Mixture`.
    """
    if not hasattr(model, "grad_logpdf"):
        raise TypeError(f"{type(model).__name__} has no score to draw; pass a KDE, a Mixture or a target")
    shown, ax = _staged(model, sigma, columns, ax)
    if isinstance(shown, Law):
        field = _Field(partial(shown.regularized_score, eps=eps), shown.log_floor(eps))
    elif check.is_auto(eps, "eps"):
        field = _Field(shown.grad_logpdf, -np.inf)
    else:
        raise ValueError("only a KDE or a Mixture has a floor; leave eps out")
    if shown.d == 1:
        _score_curve(ax, DensityGrid.of(shown, ax), field)
    else:
        _score_arrows(ax, DensityGrid.of(shown, ax), field, shown.grad_logpdf(shown.sample(200, rng=0)))
    ax.set_title(f"Score at noise {sigma:.3g}" if sigma else "Score")
    legend(ax)
    return ax


def weights(model: KDE | Aggregate, *, ax: Axes | None = None) -> Axes:
    """Draw the weight of each bandwidth of a fitted `KDE`, or of each member of an `Aggregate`."""
    if isinstance(model, Aggregate):
        names = np.arange(len(model.weights))
        shares = model.weights
        kind = "member"
    elif isinstance(model, KDE):
        names, members = np.unique(model.bandwidths_, return_inverse=True)
        shares = np.bincount(members, model.weights_)
        kind = "bandwidth"
    else:
        raise TypeError(f"only a KDE or an Aggregate has aggregation weights, not {type(model).__name__}")
    ax = axes_or_new(ax)
    bars = ax.barh(range(len(names)), shares, color=BLUE, tick_label=[f"{name:.3g}" for name in names])
    ax.bar_label(bars, list(map(_percentage, shares)), padding=3, fontsize="small")
    ax.set(xlabel="weight", ylabel=kind, xlim=(0, 1.12), title="Aggregation weights")
    return ax


def _percentage(share: float) -> str:
    if share == 0:
        return ""
    return f"{share:.0%}" if share >= 0.01 else "<1%"


def _staged(model: Any, sigma: float, columns: Any, ax: Axes | None) -> tuple[Any, Axes]:
    """The noised model of the chosen columns, and axes that frame it."""
    header = None
    if isinstance(model, KDE):
        header, model = law_of(model)
    if not all(hasattr(model, name) for name in ("d", "logpdf", "sample")):
        raise TypeError(
            f"model must be a fitted KDE, a Mixture, an Aggregate or a target, not {type(model).__name__}; "
            "plot.compare draws rows"
        )
    positions, labels = choose(header or Header(model.d), columns)
    if isinstance(model, Law):
        model = model.marginal(positions).noised(sigma)
    elif sigma or positions != list(range(model.d)):
        raise ValueError("only a KDE or a Mixture can be drawn under noise, or in some of its columns")
    limits = window(model.sample(4000, rng=0))
    if isinstance(model, Folded):
        limits = limits.clip(model.fold.ends[:, :1], model.fold.ends[:, 1:])
    return model, framed(ax, limits, labels)


def _shade(ax: Axes, grid: DensityGrid) -> None:
    """Contours at even steps of the density's root, which keeps light modes visible beside heavy ones."""
    levels = np.linspace(0.1, 1, 10)
    ax.contourf(*grid.axes, np.sqrt(grid.heights), levels, colors=BLUES(levels[1:]), zorder=0)


class _Field(NamedTuple):
    score: Callable[[Array], Array]
    log_floor: float


def _hatch(ax: Axes, x: Any = (), where: Any = None) -> None:
    """Mark these x as under the floor. With none, this only makes the entry in the legend."""
    style: dict[str, Any] = {"facecolor": (ORANGE, 0.12), "edgecolor": (ORANGE, 0.6), "hatch": "//", "lw": 0}
    ax.fill_between(x, 0, 1, where, transform=ax.get_xaxis_transform(), label="under the floor", **style)


def _score_curve(ax: Axes, grid: DensityGrid, field: _Field) -> None:
    (x,) = grid.axes
    across = ax.get_xaxis_transform()
    ax.fill_between(x, 0.4 * grid.heights, transform=across, color=BLUES(0.5), lw=0, label="density")
    ax.axhline(0, color=INK, lw=0.5)
    ax.plot(x, field.score(x[:, None]), color=INK, lw=2, label="score")
    if grid.logp.min() < field.log_floor:
        _hatch(ax, x, grid.logp < field.log_floor)
    label(ax, "", "score")


def _score_arrows(ax: Axes, grid: DensityGrid, field: _Field, typical_scores: Array) -> None:
    _shade(ax, grid)
    ax.fill_between([], [], color=BLUES(0.7), lw=0, label="density")
    spans = np.array([axis[-1] - axis[0] for axis in grid.axes])
    points = lattice([np.linspace(axis[0], axis[-1], 2 * _ARROWS + 1)[1::2] for axis in grid.axes])
    # The gradient with respect to shares of each axis is the one that crosses the drawn contours squarely.
    arrows = field.score(points) * spans
    typical = np.sqrt(np.square(typical_scores * spans).sum(axis=1).mean())
    lengths = np.maximum(np.hypot(*arrows.T), 1e-300)[:, None]
    arrows = arrows / lengths * np.tanh(lengths / typical)
    ax.quiver(
        *points.T,
        *arrows.T,
        color=INK,
        alpha=0.8,
        scale=1.25 * _ARROWS,
        width=0.004,
        pivot="mid",
        minlength=0,
    )
    ax.plot([], [], linestyle="", marker=_ARROW, ms=11, mew=0, color=INK, label="score")
    if grid.logp.min() < field.log_floor:
        depth = np.clip(field.log_floor - grid.logp, -50, 50)
        region = ax.contourf(*grid.axes, depth, [0, 51], colors=[(ORANGE, 0.12)], hatches=["//"], zorder=1)
        region.set(edgecolor=(ORANGE, 0.6), linewidth=0)
        ax.contour(*grid.axes, depth, [0], colors=ORANGE, linewidths=1, zorder=1)
        _hatch(ax)
