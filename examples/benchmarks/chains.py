"""Densities of bounded and of correlated samples, beside GetDist.

python examples/benchmarks/chains.py
"""

import logging
from functools import partial
from typing import Any, NamedTuple

import getdist
import numpy as np
from scipy import signal, stats
from timing import duration, header, line, seconds, use_cores

import kdesample as ks

ROWS = 10_000
SEEDS = 5
MOST_LOSS = 5  # nats for one row; GetDist's density is 0 off its grid


class Case(NamedTuple):
    """Margins that a normal copula joins."""

    margins: list[Any]
    correlation: float = 0.0
    lag_one: float = 0.0  # the correlation between successive rows of the chain

    def draw(self, n, rng, lag_one=0.0):
        d = len(self.margins)
        z = signal.lfilter([np.sqrt(1 - lag_one**2)], [1, -lag_one], rng.normal(size=(n + 1000, d)), axis=0)
        z = z[1000:] @ np.linalg.cholesky(self.copula.cov).T
        return np.column_stack([law.ppf(stats.norm.cdf(v)) for law, v in zip(self.margins, z.T, strict=True)])

    @property
    def copula(self):
        d = len(self.margins)
        return stats.multivariate_normal(cov=self.correlation + (1 - self.correlation) * np.eye(d))

    def logpdf(self, x):
        columns = list(zip(self.margins, x.T, strict=True))
        z = np.column_stack([stats.norm.ppf(law.cdf(v)) for law, v in columns])
        own = sum(law.logpdf(v) for law, v in columns)
        return own + self.copula.logpdf(z) - stats.norm.logpdf(z).sum(axis=1)

    @property
    def bounds(self):
        supports = [law.support() for law in self.margins]
        return {k: [end if np.isfinite(end) else None for end in ends] for k, ends in enumerate(supports)}


CASES = {
    "Exponential": Case([stats.expon()]),
    "Half-normal": Case([stats.halfnorm()]),
    "Beta(1, 3) and half-normal": Case([stats.beta(1, 3), stats.halfnorm()]),
    "The same, correlated by 0.7": Case([stats.beta(1, 3), stats.halfnorm()], 0.7),
    "Chain: normal": Case([stats.norm()], lag_one=0.95),
    "Chain: two normals, correlated by 0.9": Case([stats.norm(), stats.norm()], 0.9, 0.95),
    "Chain: exponential and normal, by 0.7": Case([stats.expon(), stats.norm()], 0.7, 0.95),
}


def ours(case, rows, x):
    return ks.KDE(bounds=case.bounds).fit(rows).pdf(x)


def theirs(case, rows, x):
    names = ["a", "b"][: rows.shape[1]]
    samples = getdist.MCSamples(
        samples=rows, names=names, ranges=dict(zip(names, case.bounds.values(), strict=True))
    )
    if len(names) == 1:
        return samples.get1DDensity("a").normalize()(x[:, 0])
    return samples.get2DDensity("a", "b", normalized=True)(x[:, 0], x[:, 1], grid=False)


def loss(estimator, case, seed):
    """How far the held-out log-likelihood falls short of the true density's, in nats per row."""
    rng = np.random.default_rng(seed)
    rows = case.draw(ROWS, rng, case.lag_one)
    x = case.draw(50_000, rng)
    estimate = np.log(np.maximum(estimator(case, rows, x), 1e-300))
    return np.minimum(case.logpdf(x) - estimate, MOST_LOSS).mean()


if __name__ == "__main__":
    use_cores(1)
    getdist.chains.print_load_details = False
    logging.disable(logging.WARNING)
    header("Samples", "Loss", "GetDist's", "Time", "GetDist's")
    for name, case in CASES.items():
        losses = [np.mean([loss(each, case, seed) for seed in range(SEEDS)]) for each in (ours, theirs)]
        rows = case.draw(ROWS, np.random.default_rng(0), case.lag_one)
        times = seconds(partial(ours, case, rows, rows), partial(theirs, case, rows, rows), budget=1)
        line(name, *(f"{value:.4f}" for value in losses), *map(duration, times))
