"""Pictures of a run: its trajectories, and an animation."""

import base64
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
lazy import matplotlib.pyplot as plt

from kdesample._base import checks as check
from kdesample._base.types import Array
from kdesample._frames import Header
from kdesample._samplers.run import Run
from kdesample.plot._axes import GREY, INK, RED, bins, choose, dots, framed, histogram, label, legend, window

_MOST_FRAMES = 60
_SECONDS = 4


def trajectories(run: Run, *, n_chains: int = 40, columns: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the paths of a run's first chains: in the plane, or one column against time.

    Parameters
    ----------
    run : Run
        Of any sampler, with `save_every`.
    n_chains : int
    columns : name, number or a pair of them, optional
    ax : Axes, optional
        Pass the result of `density` to draw over it.
    """
    path, labels = _path(run, columns)
    path = path[: check.count(n_chains, "n_chains", 1)]
    ax = framed(ax, window(np.concatenate(path)), labels)
    ax.set_title("Trajectories")
    if len(labels) == 1:  # time runs upwards, so the column stays where `density` and `compare` put it
        if ax.has_data():
            ax = ax.twinx()
        path = np.dstack([path, np.broadcast_to(np.arange(path.shape[1]), path.shape[:2])])
        label(ax, "", "saved state")
    ax.add_collection(LineCollection(list(path), color=INK, lw=0.8, alpha=0.45))
    ax.plot(*path[:, 0].T, "o", color=GREY, markerfacecolor="white", ms=4, label="start")
    ax.plot(*path[:, -1].T, "o", color=RED, ms=4.5, mew=0, label="end")
    legend(ax)
    return ax


class Animation(FuncAnimation):
    """Matplotlib's `FuncAnimation`, which also plays as the last value of a Jupyter or marimo cell.

    Write it to a file with `save("run.gif")`.
    """

    def save(self, filename: Any, writer: Any = None, *args: Any, **kwargs: Any) -> None:
        """As in Matplotlib, but a GIF needs no FFmpeg."""
        gif = Path(filename).suffix.lower() == ".gif"
        super().save(filename, writer or ("pillow" if gif else None), *args, **kwargs)

    def _repr_html_(self) -> str:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "run.gif")
            self.save(file)
            content = base64.b64encode(file.read_bytes()).decode()
        figure = self._fig  # type: ignore[attr-defined]
        if figure.canvas.manager is not None:  # it is pyplot's, so Jupyter would show the last frame as well
            plt.close(figure)
        return f'<img alt="An animation of a run" src="data:image/gif;base64,{content}">'


def animate(run: Run, *, columns: Any = None, ax: Axes | None = None) -> Animation:
    """Animate all of a run's chains: as dots in the plane, or as a histogram of one column.

    It lasts about four seconds, in at most 60 evenly spaced states, and rests on the last.

    Parameters
    ----------
    run : Run
        Of any sampler, with `save_every`.
    columns : name, number or a pair of them, optional
    ax : Axes, optional
        Pass the result of `density` to animate over it.
    """
    path, labels = _path(run, columns)
    states = np.linspace(0, path.shape[1] - 1, min(path.shape[1], _MOST_FRAMES)).round().astype(int)
    ax = framed(ax, window(np.concatenate(path[:, states])), labels)
    moving = _moving_histogram if len(labels) == 1 else _moving_dots
    show = moving(ax, path[:, -1])

    def draw(state: int) -> list[Any]:
        show(path[:, state])
        ax.set_title(_caption(run, state, path.shape[1]))
        return []

    frames = [*states, *[states[-1]] * (len(states) // 4)]
    return Animation(ax.figure, draw, frames, interval=1000 * _SECONDS / len(frames))  # type: ignore[arg-type]


def _caption(run: Run, state: int, count: int) -> str:
    if run.levels is None:
        return f"State {state + 1} of {count}"
    return "Pure noise" if np.isinf(run.levels[state]) else f"Noise level {run.levels[state]:.3g}"


def _moving_dots(ax: Axes, last: Array) -> Callable[[Array], None]:
    cloud = dots(ax, last, RED)
    return lambda state: cloud.set_data(*state.T)


def _moving_histogram(ax: Axes, last: Array) -> Callable[[Array], None]:
    edges = bins(ax, len(last))
    steps = ax.stairs(histogram(last[:, 0], edges), edges, color=RED, lw=2)
    label(ax, "", "density")
    return lambda state: steps.set_data(histogram(state[:, 0], edges))


def _path(run: Run, columns: Any) -> tuple[Array, list[str]]:
    """The saved states of the chosen columns, and their labels."""
    path = saved_path(run)
    positions, labels = choose(Header(path.shape[2], run.names), columns)
    return path[:, :, positions], labels


def saved_path(run: Run) -> Array:
    if not isinstance(run, Run):
        raise TypeError(f"run must be what a sampler returned, not {type(run).__name__}")
    if run.path is None or not run.path.size:
        raise ValueError("the run saved no states to draw; run the sampler with save_every=1")
    return run.path
