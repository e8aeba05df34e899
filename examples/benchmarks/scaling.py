"""Draw the time to fit n rows and evaluate n points, on one core, beside the peers.

python examples/benchmarks/scaling.py
"""

from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import peers
from scipy.stats import gaussian_kde
from sklearn.neighbors import KernelDensity
from timing import rows, seconds, use_cores

import kdesample as ks

SIZES = [2**power for power in range(7, 21)]
JOBS = {
    "kdesample": ("#0072B2", "o", lambda data, h, x: ks.KDE(h).fit(data).logpdf(x)),
    "KDEpy (approximate)": ("#009E73", "v", lambda data, h, x: peers.kdepy_logpdf(data, h, x, 1024)),
    "JAX (score)": ("#CC79A7", "D", None),
    "SciPy": ("#E69F00", "s", lambda data, h, x: gaussian_kde(data.T).logpdf(x.T)),
    "scikit-learn": (
        "#D55E00",
        "^",
        lambda data, h, x: KernelDensity(bandwidth=h).fit(data).score_samples(x),
    ),
}


def times(job, kind, d):
    """Up to the first size that takes most of a second."""
    for n in SIZES:
        data, x, bandwidth = rows(kind, n, d), rows(kind, n, d, seed=1), n ** (-1 / (d + 4))
        call = partial(job, data, bandwidth, x) if job else partial(peers.jax_score(data, bandwidth**2), x)
        yield (time := seconds(call, budget=0.1)[0])
        if time > 0.7:
            return


def main():
    figure, panels = plt.subplots(1, 3, figsize=(12, 4.2), sharey=True, layout="constrained")
    for axes, (kind, d) in zip(panels, (("normal", 1), ("normal", 2), ("clustered", 10)), strict=True):
        for name, (colour, marker, job) in JOBS.items():
            if d <= 3 or not name.startswith("KDEpy"):
                found = list(times(job, kind, d))
                axes.loglog(SIZES[: len(found)], found, color=colour, marker=marker, ms=4, label=name)
        axes.set(title=f"{kind.capitalize()} data, d = {d}", xlabel="rows, and queries")
        axes.grid(alpha=0.25)
    panels[0].set_ylabel("seconds on one core")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(Path(__file__).parents[2] / "docs/figures/scaling.png", dpi=110)


if __name__ == "__main__":
    use_cores(1)
    main()
