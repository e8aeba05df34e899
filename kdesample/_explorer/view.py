"""The explorer's pictures and numbers as HTML. Whatever comes from the user's table is escaped."""

import base64
import io
from html import escape

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from PIL import Image

import kdesample as ks
from kdesample._base.types import Array, Eps
from kdesample._explorer.race import BUDGET, CHAINS, Lane
from kdesample._explorer.tables import Split
from kdesample.plot._axes import BLUES, INK, RED, label, window

_TRAILS = 12
_PIXELS = 1000


class Stage:
    """A fixed window on the data. It keeps its figure, since making axes costs more than drawing on them."""

    def __init__(self, data: Split) -> None:
        self.limits = window(data.train)
        self.canvas = FigureCanvasAgg(Figure(figsize=(5, 5), dpi=150))
        self.ax = self.canvas.figure.add_axes((0.145, 0.12, 0.84, 0.84))
        label(self.ax, *(f"{name} (standardized)" for name in data.names))
        self.ax.set_xlim(*self.limits[0])
        if len(data.names) == 2:
            self.ax.set_ylim(*self.limits[1])
        self.rows = _dots(self._pixels(data.train), to_hex(BLUES(0.65)), 12)

    def field(self, model: ks.KDE, sigma: float, eps: Eps) -> str:
        """The density and the score."""
        for artist in [*self.ax.collections, *self.ax.lines]:
            artist.remove()
        self.ax.relim()
        ks.plot.score(model, sigma=sigma, eps=eps, ax=self.ax)
        title = self.ax.get_title()
        file = io.BytesIO()
        self.ax.set_title("")
        self.canvas.draw()
        Image.fromarray(np.asarray(self.canvas.buffer_rgba())).convert("RGB").save(file, "jpeg", quality=92)
        source = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
        return (
            f'<figure id="field"><figcaption>{title}</figcaption><img alt="{title}" src="{source}"></figure>'
        )

    def lane(self, lane: Lane, step: int, measures: dict[str, float]) -> str:
        """One sampler's chains over the rows. This is SVG, which the browser draws far faster than Agg."""
        if lane.path is None:
            marks = '<text x="500" y="90">Blew up: lower the step size</text>'
        else:
            path = self._pixels(lane.path[:, : step + 1])
            trails = "".join(
                "M" + "L".join(f"{x} {y}" for x, y in chain) for chain in path[:_TRAILS].tolist()
            )
            marks = f'<path d="{trails}" stroke="{INK}" stroke-width="2.5"/>{_dots(path[:, -1], RED, 15)}'
        return (
            f'<figure class="lane"><figcaption>{lane.name}</figcaption>'
            f'<svg viewBox="0 0 {_PIXELS} {_PIXELS}" role="img" aria-label="{lane.name}">'
            f"{self.rows}{marks}</svg>{numbers(measures)}</figure>"
        )

    def _pixels(self, points: Array) -> Array:
        """Rows or paths as places in a lane. With one column, each row gets a height of its own."""
        shares = np.clip((points - self.limits[:, 0]) / np.ptp(self.limits, axis=1), -9, 9)
        across = shares[..., 0]
        heights = np.random.default_rng(0).uniform(0.1, 0.9, len(points))
        up = shares[..., 1] if len(self.limits) == 2 else np.broadcast_to(heights, across.T.shape).T
        return (_PIXELS * np.stack([across, 1 - up], axis=-1)).round().astype(int)


def _dots(pixels: Array, colour: str, size: int) -> str:
    """One path of round line ends, rather than an element for each dot."""
    moves = "".join(f"M{x} {y}h0" for x, y in pixels.tolist())
    return f'<path d="{moves}" stroke="{colour}" stroke-width="{size}"/>'


def numbers(values: dict[str, float]) -> str:
    entries = "".join(f"<div><dt>{name}</dt><dd>{value:.3f}</dd></div>" for name, value in values.items())
    return f"<dl>{entries}</dl>"


def notice(text: str) -> str:
    return f'<p id="notice" role="alert">{escape(text)}</p>'


def page(data: Split, field: str, likelihoods: str, lanes: list[str]) -> str:
    return f"""
<div id="explorer">
  <section>
    {field}
    <figure id="likelihood"><figcaption>Held-out log-likelihood per row</figcaption>{likelihoods}</figure>
    <p>{len(data.train):,} rows (blue) make the model, and {len(data.held_out):,} are held out.
    Each sampler moves {CHAINS} chains (orange) from the same start, for {BUDGET} score evaluations.
    Under the floor they feel no pull.
    Wasserstein sees misplaced mass and MMD sees fine detail, both against exact draws: the last panel
    shows what chance alone gives. Copying is 0.5 for new rows and 1 for memorised ones.</p>
  </section>
  <section id="race">{"".join(lanes)}</section>
</div>"""
