"""A report as one HTML page, with its pictures drawn in SVG. It has no script, and loads nothing."""

from collections.abc import Iterator
from html import escape

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.report.distances import MOST_ROWS, PAIR_BINS, joint_shares, shares_of
from kdesample._tables.report.pairing import Paired, histogram_edges
from kdesample._tables.report.report import Report
from kdesample._tables.report.writing import DISTANCE, headline, sections

_PAIRS = 12
_LEVELS = 8
_LEGEND = '<b class="real">Real</b> and <b class="synthetic">synthetic</b> rows, the worst first.'
_AXES = "The first column runs to the right and the second upwards: by size or commonness, then gaps."
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em }
.pictures { display: grid; grid-template-columns: repeat(auto-fill, minmax(250px, 1fr)); gap: 1.5em }
figure { margin: 0 } figcaption, li { overflow-wrap: anywhere } small { color: #666; display: block }
svg { width: 100%; font-size: 10px }
.real { fill: #56B4E9; color: #2b7fb0 } .synthetic { fill: #D55E00; color: #D55E00 }
.problems { background: #fdf0e7; padding: 1em 1em 1em 2em } .fine { background: #eaf6ec; padding: 1em }
"""


def as_page(report: Report) -> str:
    measures = report.to_dict()
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Synthetic data report</title>',
        '<meta name="viewport" content="width=device-width">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<style>{_STYLE}</style><h1>Synthetic data report</h1><p>{headline(measures)}</p>",
    ]
    if measures["problems"]:
        parts.append(f'<ul class="problems">{_items(measures["problems"])}</ul>')
    else:
        parts.append('<p class="fine">No problem was found.</p>')
    parts += [f"<h2>{title}</h2><ul>{_items(lines)}</ul>" for title, lines in sections(measures).items()]
    parts += _gallery("Columns", DISTANCE, _column_figures(report, measures["columns"]))
    if measures["pairs"]:
        parts += _gallery("Pairs", _AXES, _pair_figures(report, measures["pairs"]))
    return "\n".join([*parts, "</html>\n"])


def _gallery(title: str, guide: str, figures: Iterator[str]) -> list[str]:
    return [f'<h2>{title}</h2><p>{_LEGEND} {guide}</p><div class="pictures">', *figures, "</div>"]


def _column_figures(report: Report, distances: dict[str, dict[str, float]]) -> Iterator[str]:
    for j in report.worst_columns():
        column = report.columns[j]
        picture = _histogram(column) if column.levels is None else _level_bars(column)
        yield _figure(column.name, distances[column.name], picture)


def _pair_figures(report: Report, distances: dict[str, dict[str, float]]) -> Iterator[str]:
    for pair in report.worst_pairs()[:_PAIRS]:
        name = report.pair_name(pair)
        shares = joint_shares(*(report.columns[j].binned(PAIR_BINS, MOST_ROWS) for j in pair))
        yield _figure(name, distances[name], _grids(shares))


def _items(lines: list[str]) -> str:
    return "".join(f"<li>{escape(line)}</li>" for line in lines)


def _figure(name: str, distances: dict[str, float], picture: str) -> str:
    figures = "distance {distance:.3f}, chance {chance:.3f}".format(**distances)
    caption = f"<figcaption><b>{escape(name)}</b><small>{figures}</small></figcaption>"
    return f'<figure>{caption}<svg viewBox="0 0 250 130" role="img">{picture}</svg></figure>'


def _box(table: int, x: float, y: float, width: float, height: float, opacity: float = 1) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
    return f'<rect class="{("real", "synthetic")[table]}" {place} opacity="{opacity:.2f}"/>'


def _label(text: str, x: float, y: float, anchor: str) -> str:
    short = text if len(text) <= 16 else text[:15] + "…"
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(short)}</text>'


def _level_bars(column: Paired) -> str:
    labels = (column.levels or [])[:_LEVELS]
    shares = np.array([[np.mean(x == k) for k in range(len(labels))] for x in column.tables[:2]])
    parts = [_label(label, 92, 16 * k + 11, "end") for k, label in enumerate(labels)]
    for (table, k), share in np.ndenumerate(shares):
        parts.append(_box(table, 96, 16 * k + 6.5 * table + 1, 150 * share / (shares.max() or 1), 6))
    return "".join(parts)


def _histogram(column: Paired) -> str:
    edges = histogram_edges(*column.tables[:2])
    if edges is None:
        return ""
    count = len(edges) - 1
    shares = shares_of([np.searchsorted(edges, x, "right") for x in column.tables[:2]], count + 2)[:, 1:-1]
    heights = 112 * shares / (shares.max() or 1)
    step = 250 / count
    parts = [_box(t, step * (k + 0.45 * t), 115 - h, 0.45 * step, h) for (t, k), h in np.ndenumerate(heights)]
    for x, anchor, middle in ((0, "start", edges[:2].mean()), (250, "end", edges[-2:].mean())):
        text = str(np.datetime64(int(np.floor(middle)), "D")) if column.is_date else f"{middle:.4g}"
        parts.append(_label(text, x, 128, anchor))
    return "".join(parts)


def _grids(shares: Array) -> str:
    count = PAIR_BINS + 1
    grids = shares.reshape(2, count, count)
    grids = grids[:, grids.any(axis=(0, 2))][:, :, grids.any(axis=(0, 1))]
    width, height = 118 / np.array(grids.shape[1:])
    boxes = []
    for (table, across, up), share in np.ndenumerate(grids):
        x = 132 * table + width * across
        y = 122 - height * (up + 1)
        opacity = 0.03 + 0.97 * (share / grids.max()) ** 0.6
        boxes.append(_box(table, x, y, width - 1, height - 1, opacity))
    return "".join(boxes)
