"""Time kdesample beside its peers, on one core, and print Markdown tables.

python examples/benchmarks/speed.py [score] [fit] [samplers] [flow] [large] [clusters]
"""

import sys
from functools import partial

import numba
import numpy as np
import peers
from scipy.stats import gaussian_kde
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from timing import duration, header, line, rows, seconds, use_cores

import kdesample as ks


def compare(job, ours, peer, theirs):
    own, other = seconds(ours, theirs)
    line(job, duration(own), peer, duration(other), f"{other / own:.1f}")


def score(n=16384, m=2048):
    header("d", "Type", "kdesample", "JAX", "NumPy", "SciPy", "scikit-learn", "Times JAX")
    for d in (2, 8, 32, 128):
        for dtype in ("float64", "float32"):
            data, x = (rows("normal", count, d, seed).astype(dtype) for seed, count in enumerate((n, m)))
            variance = n ** (-2 / (d + 4))
            kde = ks.KDE(variance**0.5, dtype=dtype).fit(data)
            scores = kde.regularized_score, peers.jax_score(data, variance), peers.numpy_score(data, variance)
            rates = n * m / 1e9 / seconds(*(partial(job, x) for job in scores), budget=4)
            densities = ["", ""]
            if dtype == "float64":  # these two have no score and no float32
                scipy, sklearn = gaussian_kde(data.T), KernelDensity(bandwidth=variance**0.5).fit(data)
                times = seconds(
                    partial(scipy.logpdf, x[:128].T), partial(sklearn.score_samples, x[:128]), budget=0
                )
                densities = [f"{n * 128 / 1e9 / time:.3f}" for time in times]
            line(d, dtype, *(f"{rate:.2f}" for rate in rates), *densities, f"{rates[0] / rates[1]:.1f}")


def fit():
    header("Job", "kdesample", "Peer", "Its time", "Times faster")
    data = rows("normal", 3000, 4)
    search = GridSearchCV(KernelDensity(), {"bandwidth": np.geomspace(0.05, 2, 12)})
    compare(
        "Default fit, n = 3,000, d = 4",
        lambda: ks.KDE().fit(data),
        "scikit-learn's search",
        lambda: search.fit(data),
    )
    kde, peer = ks.KDE(0.3).fit(data), KernelDensity(bandwidth=0.3).fit(data)
    compare("1e6 direct draws, d = 4", lambda: kde.sample(10**6), "scikit-learn", lambda: peer.sample(10**6))


def banana(x):
    return -(x[0] ** 2) / 2 - 2 * (x[1] - x[0] ** 2) ** 2


@numba.njit
def compiled_banana(x):
    across = x[1] - x[0] ** 2
    return -(x[0] ** 2) / 2 - 2 * across**2, (x[0] * (8 * across - 1), -4 * across)


def samplers():
    header("Job", "kdesample", "Peer", "Its time", "Times faster")

    def mala(name, target, logpdf, d, chains, n_steps, step_size):
        x0 = rows("normal", chains, d, seed=1)
        ours = partial(ks.langevin, target, x0, n_steps=n_steps, step_size=step_size, rng=0)
        theirs = partial(peers.blackjax_mala(logpdf, step_size, n_steps), x0)
        compare(f"MALA on {name}: {chains:,} x {n_steps:,} steps", ours, "BlackJAX", theirs)

    for n, d, chains, n_steps in ((1000, 2, 1, 20_000), (1000, 2, 1024, 50), (10_000, 8, 512, 10)):
        data, variance = rows("normal", n, d), n ** (-2 / (d + 4))
        kde, logpdf = ks.KDE(variance**0.5).fit(data), peers.jax_kde(data, variance)
        mala(f"a KDE, n = {n:,}, d = {d}", kde, logpdf, d, chains, n_steps, variance / 2)
    for chains, n_steps in ((1, 200_000), (1000, 2000)):
        mala("a Numba function, d = 2", compiled_banana, banana, 2, chains, n_steps, 0.05)

    data, z = rows("clustered", 1000, 2), rows("normal", 2048, 2, seed=1)
    data = (data - data.mean(axis=0)) / data.std(axis=0)
    kde, peer = ks.KDE(0.05).fit(data), peers.diffrax_flow(data, 0.05**2, 80.0, 1e-3)
    exact = peers.diffrax_flow(data, 0.05**2, 1e4, 1e-8)(z[:256])
    errors = [
        np.linalg.norm(x[:256] - exact, axis=1).mean() for x in (ks.probability_flow(kde, z).samples, peer(z))
    ]
    job, name = (
        f"Flow of 2,048 points, n = 1,000, d = 2; error {errors[0]:.0e}",
        f"Diffrax; error {errors[1]:.0e}",
    )
    compare(job, partial(ks.probability_flow, kde, z), name, partial(peer, z))


def flow(n=4096, peer_n=64):
    """Flow samples of a default fit. Diffrax is quickest for each row in small batches, so it gets one."""
    header("Table", "Rows, columns", "kdesample", "Diffrax", "Times faster")
    tables = {
        "Clusters": rows("clustered", 5000, 2),
        "Penguins": np.asarray(ks.datasets.penguins()),
        "Diabetes": load_diabetes(scaled=False).data,
        "Wine": load_wine().data,
        "Breast cancer": load_breast_cancer().data,
    }
    for name, table in tables.items():
        kde = ks.KDE().fit(table)
        z = rows("normal", peer_n, table.shape[1])
        ours = partial(kde.sample, n, method="flow", rng=0)
        own, other = seconds(ours, partial(peers.diffrax_samples(kde.mixture_), z))
        other *= n / peer_n
        line(name, f"{len(table):,}, {table.shape[1]}", duration(own), duration(other), f"{other / own:.0f}")


def large(n=10**6):
    header(
        "d", "KDEpy's grid", "KDEpy", "Its errors", "`rtol=1e-4`", "Its errors", "`rtol=1e-8`", "Its errors"
    )
    for d, side in ((1, 1024), (2, 1024), (3, 256)):
        data, x, bandwidth = rows("normal", n, d), rows("normal", n, d, seed=1), n ** (-1 / (d + 4))
        exact = ks.KDE(bandwidth, rtol=0).fit(data).logpdf(x[:500])

        def ours(rtol, data=data, x=x, bandwidth=bandwidth):
            return ks.KDE(bandwidth, rtol=rtol).fit(data).logpdf(x)

        jobs = partial(peers.kdepy_logpdf, data, bandwidth, x, side), partial(ours, 1e-4), partial(ours, 1e-8)
        cells, times = [], seconds(*jobs, budget=4)
        for job, time in zip(jobs, times, strict=True):
            error = np.abs(job()[:500] - exact)
            cells += [
                duration(time) + f" ({times[0] / time:.1f}x)" * (job is not jobs[0]),
                f"{np.median(error):.0e}, {error.max():.0e}",
            ]
        line(d, side, *cells)


def clusters(n=10**5):
    header("Job", "kdesample", "Peer", "Its time", "Times faster")
    data, x = rows("clustered", n, 10), rows("clustered", n, 10, seed=1)
    ours, plain = (lambda rtol=rtol: ks.KDE(0.7, rtol=rtol).fit(data).grad_logpdf(x) for rtol in (1e-8, 0))
    compare("Score on 20 clusters, n = m = 1e5, d = 10", ours, "our plain sum", plain)


if __name__ == "__main__":
    use_cores(1)
    for name in sys.argv[1:] or ["score", "fit", "samplers", "flow", "large", "clusters"]:
        globals()[name]()
