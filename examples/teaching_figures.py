"""The figures of teaching.md and density.md. The explorer's is by benchmarks/explorer.py --screenshot."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import kdesample as ks

FIGURES = Path(__file__).parents[1] / "docs" / "figures"


def gallery():
    figure, axes = plt.subplots(2, 3, figsize=(12, 8), layout="compressed")
    kde = ks.KDE().fit(ks.datasets.moons(rng=0))
    z = np.random.default_rng(0).normal(size=(60, 2))
    ks.plot.score(kde, sigma=0.15, eps=1e-4, ax=axes[0, 0])
    run = ks.probability_flow(kde, z, n_steps=60, save_every=1)
    ks.plot.trajectories(run, n_chains=60, ax=ks.plot.density(kde, ax=axes[0, 1]))
    ks.plot.weights(kde, ax=axes[0, 2])

    penguins = ks.datasets.penguins()
    kde, names = ks.KDE().fit(penguins), ks.datasets.PENGUIN_COLUMNS
    ks.plot.density(kde, columns=(0, 2), ax=axes[1, 0]).set(xlabel=names[0], ylabel=names[2])
    ks.plot.compare(penguins, kde.sample(342, rng=0), columns=(0, 2), ax=axes[1, 1])
    axes[1, 1].set(xlabel=names[0], ylabel=names[2])
    ks.plot.score(kde, columns=2, eps=1e-3, ax=axes[1, 2]).set(xlabel=names[2])
    for ax in axes.flat:
        ax.set_box_aspect(1)
    return figure


def datasets():
    names = ["moons", "spiral", "ring", "checkerboard", "unequal_modes", "penguins"]
    figure, axes = plt.subplots(1, len(names), figsize=(12, 2.3), layout="constrained")
    for ax, name in zip(axes, names, strict=True):
        real = name == "penguins"
        rows = ks.datasets.penguins()[:, [0, 2]] if real else getattr(ks.datasets, name)(1500, rng=0)
        ax.scatter(*rows.T, s=8 if real else 3, color="#0072B2", linewidths=0)
        ax.set(title=name, xticks=[], yticks=[], box_aspect=1)
        ax.set_aspect("auto" if real else "equal", "datalim")
        ax.spines[:].set_color("#D5DBE0")
    return figure


def main(folder=FIGURES):
    for draw in (gallery, datasets):
        draw().savefig(folder / f"{draw.__name__}.png", dpi=100)


def corner():
    rng = np.random.default_rng(0)
    options = {"bounds": {"fraction": (0, 1), "mass": (0, None)}, "periodic": {"angle": (0, 360)}}
    models = []
    for shift in (0, 1):
        z = rng.normal(size=(4, 5000)) + rng.normal(size=5000)
        u = stats.norm.cdf(z / np.sqrt(2))
        rows = {
            "fraction": u[0] ** (2 - shift),
            "mass": -np.log(u[1]),
            "angle": 30 * z[2] + 120 * shift,
            "height": 3 * shift + z[3] + 0.3 * z[0] ** 2,
        }
        models.append(ks.KDE(**options).fit(pd.DataFrame(rows)))
    ks.plot.corner(models, labels=["before", "after"])[0, 0].figure.savefig(FIGURES / "corner.png", dpi=90)


if __name__ == "__main__":
    main()
    corner()
