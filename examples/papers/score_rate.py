"""The regularized score's loss against n, and what its floor does.

After Wibisono, Wu and Yang, "Optimal score estimation via empirical Bayes smoothing". The data is standard
normal, so the true score is -x. Writes docs/figures/score_rate.png.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import kdesample as ks

FIGURE = Path(__file__).parents[2] / "docs" / "figures" / "score_rate.png"
COLOURS = "#0072B2", "#D55E00", "#009E73"
rng = np.random.default_rng(0)


def fitted(n, d, constant=1):
    """The paper's estimator, whose kernel variance is `constant * n ** (-2 / (d + 4))`."""
    return ks.KDE(np.sqrt(constant * n ** (-2 / (d + 4))), rtol=1e-4).fit(rng.normal(size=(n, d)))


def loss(kde, x, eps):
    return np.square(kde.regularized_score(x, eps=eps) + x).sum(axis=1).mean()


def floor_options(n):
    return [(n**-2.0, "$\\varepsilon = n^{-2}$", "o--", COLOURS[1]), ("auto", 'eps="auto"', "s-", COLOURS[2])]


def draw_rates(axes):
    sizes = np.array([100, 300, 1000, 3000, 10_000, 30_000])
    for d, colour in zip((1, 2, 4), COLOURS, strict=True):
        for constant, style in ((1, "o:"), (3, "o-")):
            losses = [
                np.mean(
                    [loss(fitted(n, d, constant), rng.normal(size=(30_000, d)), n**-2.0) for _ in range(20)]
                )
                for n in sizes
            ]
            slope, rate = np.polyfit(np.log(sizes), np.log(losses), 1)[0], -2 / (d + 4)
            print(f"d={d}, constant {constant}: slope {slope:.2f}, rate {rate:.2f}")
            axes.loglog(sizes, losses, style, color=colour, markersize=4)
        axes.loglog(sizes, 0.8 * losses[0] * (sizes / sizes[0]) ** rate, color="0.6", linewidth=1)
        axes.annotate(f"  d = {d}", (sizes[-1], losses[-1]), color=colour, va="center")
    axes.plot([], "k:", label="$h = n^{-2/(d+4)}$")
    axes.plot([], "k-", label="three times that")
    axes.plot([], color="0.6", linewidth=1, label="slope $-2/(d+4)$")
    axes.set(xlabel="rows n", ylabel="mean squared error of the score", xlim=(80, 1.2e5), ylim=(0.004, None))
    axes.set_title("The loss against n")
    axes.legend(loc="lower left")


def draw_floors(axes, n=1000, d=2):
    floors, x = np.geomspace(1e-16, 0.1, 31), rng.normal(size=(30_000, d))
    models = [fitted(n, d) for _ in range(10)]
    axes.semilogx(
        floors, [np.mean([loss(kde, x, eps) for kde in models]) for eps in floors], color=COLOURS[0]
    )
    for eps, label, style, colour in floor_options(n):
        axes.axvline(np.exp(models[0].mixture_.log_floor(eps)), 0, 0.6, ls=style[1:], c=colour, label=label)
    axes.set(xlabel="floor $\\varepsilon$", ylabel="mean squared error of the score", ylim=(0, None))
    axes.set_title(f"The floor, at n = {n} and d = {d}")
    axes.legend(loc="upper left")


def draw_damping(axes, n=1000):
    models = [fitted(n, d) for d in range(1, 21)]
    for eps, label, style, colour in floor_options(n):
        shares = [
            100 * np.mean(k.logpdf(k.sample(5000, rng=rng)) < k.mixture_.log_floor(eps)) for k in models
        ]
        print(f"eps={eps}: percent of draws damped at d = 1 to 20:", np.round(shares).astype(int).tolist())
        axes.plot(range(1, 21), shares, style, color=colour, label=label, markersize=4)
    axes.set(xlabel="dimension d", ylabel="% of the model's draws under the floor", xticks=[1, 5, 10, 15, 20])
    axes.set_title(f"The floor against d, at n = {n}")
    axes.legend(loc="center right")


if __name__ == "__main__":
    plt.rcParams.update({"font.size": 12, "axes.spines.top": False, "axes.spines.right": False})
    plt.rcParams["legend.frameon"] = False
    figure, panels = plt.subplots(1, 3, figsize=(14, 4.8), layout="constrained")
    for draw, panel in zip((draw_rates, draw_floors, draw_damping), panels, strict=True):
        draw(panel)
    figure.savefig(FIGURE, dpi=110)
