"""Time the calls that SciPy or scikit-learn also have, over many shapes, and list the closest ones.

    python examples/benchmarks/wide.py

A peer that would take over a second is timed on fewer queries, and its time is scaled up.
"""

import itertools

import numpy as np
from scipy.stats import gaussian_kde
from sklearn.neighbors import KernelDensity
from timing import duration, header, line, rows, seconds, use_cores

import kdesample as ks


def jobs(kind, n, d):
    """Yield each call's name, its number of queries, our job, the peer's name, its job and its scale."""
    data, bandwidth = rows(kind, n, d), n ** (-1 / (d + 4))
    pairs = [
        (
            "scikit-learn",
            lambda: ks.KDE(bandwidth).fit(data),
            lambda: KernelDensity(bandwidth=bandwidth).fit(data),
        )
    ]
    if n > 2 * d:
        pairs += [("SciPy", lambda: ks.KDE("scott").fit(data), lambda: gaussian_kde(data.T))]
    for name, fit, fit_peer in pairs:
        if name == "scikit-learn" and n * d > 10**7:
            continue  # its tree takes minutes to build
        yield "fit", 0, fit, name, fit_peer, 1
        kde, peer = fit(), fit_peer()
        for m in (1, 30, 100_000):
            x = rows(kind, m, d, seed=1)
            few = x[: max(10**8 // (n * (d + 20)), 1)]
            theirs = (lambda: peer.logpdf(few.T)) if name == "SciPy" else (lambda: peer.score_samples(few))  # noqa: B023
            if d <= 3 or n * m * d <= 10**11:
                yield "logpdf", m, lambda: kde.logpdf(x), name, theirs, m / len(few)  # noqa: B023
            draw = peer.resample if name == "SciPy" else peer.sample
            yield "sample", m, lambda: kde.sample(m), name, lambda: draw(m), 1  # noqa: B023
        if name == "SciPy" and d == 1:
            yield (
                "probability",
                1,
                lambda: kde.probability(0, 1),
                name,
                lambda: peer.integrate_box_1d(0, 1),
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
    print(f"{len(results)} comparisons; median {np.median([result[0] for result in results]):.1f}x")
    header("Call", "Data", "n", "d", "Queries", "kdesample", "Peer", "Times faster")
    for ratio, *shape, own, name in sorted(results)[:10]:
        line(*shape, duration(own), name, f"{ratio:.2f}")


if __name__ == "__main__":
    use_cores(1)
    main()
