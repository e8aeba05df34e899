"""The excess risk of Q-aggregation and its rivals, where choosing one density cannot beat 1 / sqrt(n).

After Bellec, "Optimal exponential bounds for aggregation of density estimators". The truth mixes two
densities so nearly evenly that n rows often favour the worse one. The excess risk is an estimate's
integrated squared error, less that of the better density. Writes docs/figures/aggregation_risk.png.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import kdesample as ks

FIGURE = Path(__file__).parents[2] / "docs" / "figures" / "aggregation_risk.png"
DICTIONARY = [ks.Mixture([-1.0], 1.0), ks.Mixture([1.0], 1.0)]
DISTANCE = (1 - np.exp(-1)) / np.sqrt(np.pi)  # the integral of their squared difference
SIZES = np.array([30, 100, 300, 1000, 3000, 10_000, 30_000])
REPEATS = 1000
AGGREGATORS = {
    "select": ("selection", "#D55E00", "o-"),
    "exponential": ("exponential weights", "#CC79A7", "^--"),
    "convex": ("convex risk minimiser", "#009E73", "x:"),
    "q": ("Q-aggregation", "#0072B2", "s-"),
}


def excess_risks(n, rng):
    """One for each aggregator, on the same n rows."""
    share = 0.5 + 0.4 / np.sqrt(n)
    rows = ks.Mixture([-1.0, 1.0], 1.0, [share, 1 - share]).sample(n, rng=rng)
    found = [ks.aggregate(DICTIONARY, rows, aggregator=name, risk="l2").weights[0] for name in AGGREGATORS]
    return DISTANCE * (np.square(np.array(found) - share) - (1 - share) ** 2)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    risks = np.array([[excess_risks(n, rng) for _ in range(REPEATS)] for n in SIZES])
    summaries = {"Mean": risks.mean(axis=1), "95th percentile": np.quantile(risks, 0.95, axis=1)}

    plt.rcParams.update({"font.size": 12, "axes.spines.top": False, "axes.spines.right": False})
    figure, panels = plt.subplots(1, 2, figsize=(11, 5), sharey=True, layout="constrained")
    for axes, (title, summary) in zip(panels, summaries.items(), strict=True):
        axes.axhspan(-1, 0, color="0.94")
        axes.plot(SIZES, 0.6 / np.sqrt(SIZES), color="0.5", linewidth=1, label="slope of $1/\\sqrt{n}$")
        for values, (label, colour, style) in zip(summary.T, AGGREGATORS.values(), strict=True):
            axes.plot(SIZES, values, style, color=colour, label=label)
            print(f"{title}, {label}:", values.round(4).tolist())
        axes.set(xscale="log", xlabel="held-out rows n", title=f"{title} of {REPEATS} trials")
    panels[0].set_yscale("symlog", linthresh=1e-4, linscale=0.5)
    panels[0].set(ylabel="excess risk", ylim=(-0.2, 0.2), yticks=[-0.1, -0.01, -0.001, 0, 0.001, 0.01, 0.1])
    panels[1].text(0.5, 0.4, "better than either density", transform=panels[1].transAxes, ha="center")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(FIGURE, dpi=110)
