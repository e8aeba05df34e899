"""The trace plot, by which Markov chains are judged at a glance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kdesample._base import checks as check
from kdesample._base.types import Array
from kdesample._frames import Header
from kdesample._kernels.space import spaced
from kdesample._samplers.mcmc.diagnostics import MOST_RHAT
from kdesample._samplers.run import Run
from kdesample.plot._axes import CYCLE, INK, RED, axes_or_new, histogram, label, names_of, stacked_axes
from kdesample.plot._runs import saved_path

_MOST_COLUMNS = 8
_MOST_STATES = 4000  # of one chain; more would only fill the same pixels


def traces(
    run: Run, *, n_chains: int = 6, columns: Any = None, ax: Sequence[Axes] | None = None
) -> list[Axes]:
    """Draw each column's chains against time, with their histograms, R-hat and effective sample size.

    Chains that have mixed look like one band of noise, and their histograms agree.

    Parameters
    ----------
    run : Run
        With `save_every`.
    n_chains : int
    columns : names or numbers, optional
        By default all of them, or the eight of highest R-hat.
    ax : sequence of Axes, optional
        One for each column.

    Returns
    -------
    list of Axes
    """
    path = saved_path(run)[: check.count(n_chains, "n_chains", 1)]
    header = Header(path.shape[2], run.names)
    positions = _worst_columns(run) if columns is None else header.positions(columns)
    rows = stacked_axes(len(positions)) if ax is None else list(np.ravel(np.array(ax, object)))
    if len(rows) != len(positions):
        raise ValueError(f"ax must hold one Axes for each of the {len(positions)} columns, not {len(rows)}")
    times = np.arange(path.shape[1]) if run.times is None else run.times
    for row, position, name in zip(rows, positions, names_of(header, positions), strict=True):
        _trace(axes_or_new(row), times, path[:, :, position])
        label(row, "", name)
        if run.rhat is not None and run.ess is not None:
            verdict = f"R-hat {run.rhat[position]:.2f}, {run.ess[position]:,.0f} effective samples"
            colour = INK if run.converged or run.rhat[position] < MOST_RHAT else RED
            row.set_title(verdict, loc="right", fontsize="small", color=colour, pad=2)
    label(rows[-1], "saved state" if run.times is None else "time")
    return rows


def _worst_columns(run: Run) -> list[int]:
    rhat = np.zeros(run.samples.shape[1]) if run.rhat is None else run.rhat
    return sorted(np.argsort(-rhat, kind="stable")[:_MOST_COLUMNS].tolist())


def _trace(ax: Axes, times: Array, chains: Array) -> None:
    shown = spaced(len(times), _MOST_STATES)
    edges = np.histogram_bin_edges(chains, 30)
    margin = ax.inset_axes((1.01, 0, 0.14, 1), sharey=ax)
    margin.set_axis_off()
    for number, chain in enumerate(chains):
        colour = CYCLE[number % len(CYCLE)]
        ax.plot(times[shown], chain[shown], color=colour, lw=0.6, alpha=0.7)
        margin.stairs(histogram(chain, edges), edges, orientation="horizontal", baseline=None, color=colour)
    ax.margins(x=0)
