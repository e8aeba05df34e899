"""Make the README's animation, docs/figures/flow.gif: noise flows into three data sets."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from PIL import Image

import kdesample as ks

GIF = Path(__file__).parents[1] / "docs" / "figures" / "flow.gif"
PARTICLES, FRAMES = 2400, 34
NIGHT, TEXT = "#0D1424", "#DCE3EE"
COLOURS = colormaps["plasma"](np.linspace(0.4, 1, 10))


def flow(rows, z):
    """The states (frames, particles, 2) on the way from z to new rows, in standard deviations."""
    kde = ks.KDE().fit((rows - rows.mean(axis=0)) / rows.std(axis=0))
    path = ks.probability_flow(kde, z, solver="multistep", n_steps=250, save_every=1).path
    # Space the frames by distance moved rather than by noise level, and slow down as detail appears.
    moved = np.r_[0, np.linalg.norm(np.diff(path, axis=1), axis=2).mean(axis=0).cumsum()]
    eased = np.sin(np.linspace(0, np.pi / 2, FRAMES))
    return path[:, np.searchsorted(moved / moved[-1], eased)].swapaxes(0, 1)


def frames(tables):
    """One image for each state. A particle keeps the colour of its start."""
    z = np.random.default_rng(0).normal(size=(PARTICLES, 2))
    ranks = z.sum(axis=1).argsort().argsort()
    colours = COLOURS[ranks * len(COLOURS) // PARTICLES]
    canvas = FigureCanvasAgg(Figure(figsize=(9, 3.2), dpi=100, facecolor=NIGHT))
    clouds = []
    for k, name in enumerate(tables):
        ax = canvas.figure.add_axes((k / 3, 0.0625, 1 / 3, 0.9375), xlim=(-2.6, 2.6), ylim=(-2.6, 2.6))
        ax.set_axis_off()
        canvas.figure.text((k + 0.5) / 3, 0.03, name, color=TEXT, ha="center", size=11)
        clouds.append(ax.scatter(*z.T, c=colours, s=3.5, linewidths=0))
    for states in zip(*(flow(rows, z) for rows in tables.values()), strict=True):
        for cloud, state in zip(clouds, states, strict=True):
            cloud.set_offsets(state)
        canvas.draw()
        yield Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def main():
    tables = {
        "spiral": ks.datasets.spiral(4000, noise=0.05, rng=0),
        "checkerboard": ks.datasets.checkerboard(8000, rng=0),
        "moons": ks.datasets.moons(4000, noise=0.06, rng=0),
    }
    images = list(frames(tables))
    # A few flat colours, shared by all frames, keep the file under 1 MB.
    palette = Image.new("P", (1, 1))
    swatches = to_rgba_array([NIGHT, TEXT, "#757C89", *COLOURS])[:, :3]
    palette.putpalette((255 * swatches).round().astype(np.uint8).tobytes())
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    milliseconds = [500, *[60] * (FRAMES - 2), 2000]
    first.save(GIF, save_all=True, append_images=rest, duration=milliseconds, loop=0, optimize=False)
    print(f"{GIF}: {GIF.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
