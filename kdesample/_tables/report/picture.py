"""The picture of a report."""

import math
from typing import Any

import matplotlib
import numpy as np
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from kdesample._base.types import Array
from kdesample._tables.report.copying import Copying
from kdesample._tables.report.pairing import Paired, histogram_edges
from kdesample._tables.report.report import Report

_REAL = {"color": "#56B4E9", "label": "real"}
_SYNTHETIC = {"color": "#D55E00", "label": "synthetic"}
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
_MOST_COLUMNS = 24
_ACROSS = 4  # columns in a row of the picture
_MOST_LEVELS = 7


def save_picture(report: Report, path: Any, file_format: str) -> None:
    """The columns (those that differ most, if there are many), the pairs, and copying."""
    shown = np.sort(np.argsort(-report.margins.excess)[:_MOST_COLUMNS])
    rows = math.ceil(len(shown) / _ACROSS)
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(12, 2.3 * rows + 4.6), layout="constrained")
        top, bottom = figure.subfigures(2, 1, height_ratios=[2.3 * rows + 0.4, 4.2])  # type: ignore[misc]
        panels = top.subplots(rows, min(len(shown), _ACROSS), squeeze=False).ravel()
        for axes, j in zip(panels, shown, strict=False):
            _column(axes, report.columns[j])
        for axes in panels[len(shown) :]:
            axes.remove()
        top.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
        left, right = bottom.subplots(1, 2)
        _pairs(left, report, shown)
        _copying(right, report.copying)
        figure.savefig(path, format=file_format, dpi=110)


def _short(text: str) -> str:
    return text if len(text) <= 22 else text[:21] + "…"


def _column(axes: Any, column: Paired) -> None:
    axes.set_title(_short(column.name))
    if column.levels is not None:
        _level_bars(axes, column, column.levels[:_MOST_LEVELS])
        return
    _histograms(axes, column.real, column.synthetic)
    axes.locator_params(nbins=4)
    if column.is_date:
        axes.xaxis_date()
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))


def _level_bars(axes: Any, column: Paired, levels: list[str]) -> None:
    places = np.arange(len(levels))
    axes.barh(places - 0.2, [np.mean(column.real == k) for k in places], 0.4, **_REAL)
    axes.barh(places + 0.2, [np.mean(column.synthetic == k) for k in places], 0.4, **_SYNTHETIC)
    axes.set_yticks(places, list(map(_short, levels)))
    axes.set(ylim=(len(levels) - 0.4, -0.6), xlabel="share of rows")


def _pairs(axes: Any, report: Report, shown: Array) -> None:
    names = [_short(report.columns[j].name) for j in shown]
    excess = report.pairs.excess
    darkest = np.nanmax(excess, initial=0.1)
    image = axes.imshow(excess[np.ix_(shown, shown)], cmap="Oranges", vmin=0, vmax=darkest, aspect="auto")
    axes.set(title="Pairs of columns", yticks=range(len(names)), yticklabels=names)
    axes.set_xticks(range(len(names)), names, rotation=40, ha="right")
    axes.figure.colorbar(image, ax=axes, label="distance beyond chance")


def _copying(axes: Any, copying: Copying) -> None:
    _histograms(axes, copying.usual, copying.nearest)
    axes.set_title(f"Copying: closeness {copying.closeness:.2f} (0.5 is ideal)")
    axes.set_xlabel("distance to the nearest real row")


def _histograms(axes: Any, real: Array, synthetic: Array) -> None:
    edges = histogram_edges(real, synthetic)
    if edges is None:
        return
    axes.hist(real, edges, weights=_equal_shares(real), **_REAL)
    axes.hist(synthetic, edges, weights=_equal_shares(synthetic), histtype="step", lw=2, **_SYNTHETIC)
    axes.set_ylabel("share of rows")


def _equal_shares(x: Array) -> Array:
    return np.full(len(x), 1 / len(x))
