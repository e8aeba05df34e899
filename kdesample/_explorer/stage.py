"""A fixed window on the data: the picture of the score in it, and points' places in it."""

import base64
import io
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

import kdesample as ks
from kdesample._base.types import Array
from kdesample._explorer.board import Paths
from kdesample._explorer.race import STEPS, Lane
from kdesample._explorer.tables import Split
from kdesample.plot._axes import window

# With one column, these are the heights between which the rows lie, and the chains at the start and the end.
_ROW_BAND = 0.84, 0.97
_CHAIN_BAND = 0.03, 0.16
_RISE = 0.66


class Stage:
    """It keeps its figure, since making axes costs more than drawing on them."""

    def __init__(self, data: Split) -> None:
        limits = window(data.train)
        self.side = np.ptp(limits, axis=1).max()
        self.corner = limits.mean(axis=1) - self.side / 2
        self.rows = self._places(data.train[:, None], _ROW_BAND, 0.0)

        self.canvas = FigureCanvasAgg(Figure(figsize=(4.2, 4.2), dpi=140))
        self.ax = self.canvas.figure.add_axes((0.1, 0.08, 0.89, 0.89))
        for name, start in zip(("xlim", "ylim"), self.corner, strict=False):
            self.ax.set(**{name: (start, start + self.side)})
        # The browser writes the columns' names, as it has a font for every script.
        self.ax.xaxis.label.set_visible(False)
        self.ax.yaxis.label.set_visible(False)
        self.ax.locator_params(nbins=3)  # each tick takes a millisecond to draw

    def field(self, model: ks.KDE, sigma: float, eps: float) -> tuple[str, str]:
        """The title and the address of a picture of the density and the score."""
        for artist in [*self.ax.collections, *self.ax.lines]:
            artist.remove()
        self.ax.relim()
        title = ks.plot.score(model, sigma=sigma, eps=eps, ax=self.ax).get_title()
        self.ax.set_title("")
        self.canvas.draw()
        file = io.BytesIO()
        Image.fromarray(np.asarray(self.canvas.buffer_rgba())).convert("RGB").save(file, "jpeg", quality=92)
        return title, f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"

    def lane(self, lane: Lane) -> dict[str, Any]:
        """As `Board.lanes` holds it."""
        paths = self.paths(np.zeros((0, 1, len(self.corner))) if lane.path is None else lane.path)
        return {"name": lane.name, "note": lane.note, "paths": paths}

    def paths(self, path: Array) -> Paths:
        """States (chains, steps + 1, d) as places. With one column, time runs upwards."""
        times = np.arange(STEPS + 1)[-path.shape[1] :] / STEPS
        return self._places(path, _CHAIN_BAND, _RISE * times)

    def points(self, places: list[Any]) -> Array:
        """The points (m, d) at some places."""
        return self.corner + self.side * np.reshape(places, (-1, 2))[:, : len(self.corner)]

    def _places(self, path: Array, band: tuple[float, float], rise: Array | float) -> Paths:
        places = np.clip((path - self.corner) / self.side, -9, 9)
        if len(self.corner) == 1:
            heights = np.random.default_rng(0).uniform(*band, (len(path), 1)) + rise
            places = np.dstack([places, heights])
        return {"length": path.shape[1], "places": np.rint(1000 * places).astype("<i2").tobytes()}
