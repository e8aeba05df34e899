"""Time the calls that SciPy or scikit-learn also have, over many shapes, and sum them up.

    python examples/benchmarks/wide.py

A peer that would take over a second is timed on fewer queries, and its time is scaled up.
"""

import itertools
from functools import partial

import numpy as np
from scipy.stats import gaussian_kde
from sklearn.neighbors import KernelDensity
from timing import duration, header, line, rows, seconds, use_cores

import kdesample as ks


def jobs(kind, n, d):
    """Yield each call's name, its number of queries, our job, the peer's name, its job and its scale."""
    data, bandwidth = rows(kind, n, d), n ** (-1 / (d + 4))
    fits = {}
    if n * d <= 10**7:  # beyond that, its tree takes minutes to build
        fits["scikit-learn"] = bandwidth, lambda: KernelDensity(bandwidth=bandwidth).fit(data)
    if n > 2 * d:
        fits["SciPy"] = "scott", lambda: gaussian_kde(data.T)
    for name, (rule, fit_peer) in fits.items():
        yield "fit", "", partial(ks.KDE(rule).fit, data), name, fit_peer, 1
        kde, peer = ks.KDE(rule).fit(data), fit_peer()
        for m in (1, 30, 100_000):
            x = rows(kind, m, d, seed=1)
            few = x[: max(10**8 // (n * (d + 20)), 1)]
            theirs = partial(peer.logpdf, few.T) if name == "SciPy" else partial(peer.score_samples, few)
            if d <= 3 or n * m * d <= 10**11:
                yield "logpdf", m, partial(kde.logpdf, x), name, theirs, m / len(few)
            draw = peer.resample if name == "SciPy" else peer.sample
            yield "sample", m, partial(kde.sample, m), name, partial(draw, m), 1
        if name == "SciPy" and d == 1:
            yield (
                "probability",
                1,
                partial(kde.probability, 0, 1),
                name,
                partial(peer.integrate_box_1d, 0, 1),
                1,
            )


def main():
    results = []
    for kind, n, d in itertools.product(
        ("normal", "clustered", "real"), (100, 10**4, 10**6), (1, 2, 3, 10, 100)
    ):
        for call, m, ours, name, theirs, scale in jobs(kind, n, d):
            own, other = seconds(ours, theirs, budget=0.02)
            results.append((other * scale / own, call, kind, n, d, m, own, name))
    header("Call", "Peer", "Shapes", "Times faster: median", "Least", "Where, and our time")
    for call, name in sorted({(result[1], result[-1]) for result in results}):
        ratios = sorted(result for result in results if (result[1], result[-1]) == (call, name))
        least, _, kind, n, d, m, own, _ = ratios[0]
        where = f"{kind}, n = {n:,}, d = {d}" + (f", m = {m:,}" if m else "") + f": {duration(own)}"
        line(
            f"`{call}`", name, len(ratios), f"{np.median([r[0] for r in ratios]):.1f}", f"{least:.1f}", where
        )


if __name__ == "__main__":
    use_cores(1)
    main()
