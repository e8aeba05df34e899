"""The picture of a report."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from kdesample._base.types import Array
from kdesample._tables.report.pairing import Paired, histogram_edges
from kdesample._tables.report.report import Report

_REAL, _SYNTHETIC = "#56B4E9", "#D55E00"
_MOST_COLUMNS = 24


def save_picture(report: Report, path: Any, file_format: str) -> None:
    """The columns (those that differ most, if there are many), the pairs, and copying."""
    shown = np.sort(np.argsort(-report.margins.excess)[:_MOST_COLUMNS])
    rows = -(-len(shown) // 4)
    with matplotlib.rc_context(
        {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    ):
        figure = Figure(figsize=(12, 2.3 * rows + 4.6), layout="constrained")
        top, bottom = figure.subfigures(2, 1, height_ratios=[2.3 * rows + 0.4, 4.2])  # type: ignore[misc]
        panels = top.subplots(rows, min(len(shown), 4), squeeze=False).ravel()
        for axes, j in zip(panels, shown, strict=False):
            _column(axes, report.columns[j])
        for axes in panels[len(shown) :]:
            axes.remove()
        top.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
        left, right = bottom.subplots(1, 2)
        names = [_short(report.columns[j].name) for j in shown]
        excess = report.pairs.excess
        image = left.imshow(
            excess[np.ix_(shown, shown)],
            cmap="Oranges",
            vmin=0,
            vmax=np.nanmax(excess, initial=0.1),
            aspect="auto",
        )
        left.set(title="Pairs of columns", yticks=range(len(names)), yticklabels=names)
        left.set_xticks(range(len(names)), names, rotation=40, ha="right")
        bottom.colorbar(image, ax=left, label="distance beyond chance")
        _histograms(right, report.copying.usual, report.copying.nearest)
        right.set(
            title=f"Copying: closeness {report.copying.closeness:.2f} (0.5 is ideal)",
            xlabel="distance to the nearest real row",
        )
        figure.savefig(path, format=file_format, dpi=110)


def _short(text: str) -> str:
    return text if len(text) <= 22 else text[:21] + "…"


def _column(axes: Any, column: Paired) -> None:
    axes.set_title(_short(column.name))
    if column.levels is None:
        _histograms(axes, column.real, column.synthetic)
        axes.locator_params(nbins=4)
        if column.is_date:
            axes.xaxis_date()
            axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
        return
    labels = list(map(_short, column.levels[:7]))
    for x, shift, colour, label in (
        (column.real, -0.2, _REAL, "real"),
        (column.synthetic, 0.2, _SYNTHETIC, "synthetic"),
    ):
        axes.barh(
            np.arange(len(labels)) + shift,
            [np.mean(x == k) for k in range(len(labels))],
            0.4,
            color=colour,
            label=label,
        )
    axes.set(
        yticks=range(len(labels)), yticklabels=labels, ylim=(len(labels) - 0.4, -0.6), xlabel="share of rows"
    )


def _histograms(axes: Any, real: Array, synthetic: Array) -> None:
    edges = histogram_edges(real, synthetic)
    if edges is None:
        return
    axes.hist(real, edges, weights=np.full(len(real), 1 / len(real)), color=_REAL, label="real")
    axes.hist(
        synthetic,
        edges,
        weights=np.full(len(synthetic), 1 / len(synthetic)),
        histtype="step",
        color=_SYNTHETIC,
        lw=2,
        label="synthetic",
    )
    axes.set_ylabel("share of rows")
