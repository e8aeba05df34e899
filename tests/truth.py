"""Independent answers to hold the package to: plain NumPy and SciPy, with no shortcuts."""

import numpy as np
from scipy import special, stats
from scipy.spatial import distance

import kdesample as ks


def plain_sum(mixture, x, sigma=0.0):
    """The kernel's twin: the log-density and its gradient, from every pair's difference."""
    terms, pulls = [], []
    for rows, covariance in mixture.blocks():
        covariance = covariance + sigma**2 * np.eye(mixture.d)
        gaps = mixture.centres[rows] - x[:, None]
        pull = gaps @ np.linalg.inv(covariance)
        log_peak = -np.linalg.slogdet(2 * np.pi * covariance)[1] / 2
        terms.append(np.log(mixture.weights[rows]) + log_peak - np.einsum("mnd,mnd->mn", gaps, pull) / 2)
        pulls.append(pull)
    terms = np.hstack(terms)
    score = np.einsum("mn,mnd->md", special.softmax(terms, axis=1), np.hstack(pulls))
    return special.logsumexp(terms, axis=1), score


def assert_within_rtol(mixture, x, logp, score, rounding=1e-13):
    """The bounds that docs/density.md states, plus rounding."""
    true_logp, true_score = plain_sum(mixture, x)
    rtol = mixture.rtol + rounding * (10 + np.abs(true_logp))
    assert (np.abs(logp - true_logp) <= rtol).all()
    narrowest = np.sqrt(np.linalg.eigvalsh(mixture.covariances).min())
    log_peak = -np.linalg.slogdet(2 * np.pi * mixture.covariances)[1].min() / 2
    bound = 2 * rtol * np.sqrt(2 * (log_peak - true_logp - np.log(np.minimum(rtol, 0.1)))) / narrowest
    assert (np.linalg.norm(score - true_score, axis=1) <= bound).all()


def random_mixture(rng, sizes, d, **options):
    """Weighted blocks, each with a full covariance of its own."""
    factors = rng.normal(size=(len(sizes), d, d + 3)) * rng.uniform(0.2, 0.6, (len(sizes), 1, 1))
    centres, weights = rng.normal(size=(sum(sizes), d)), rng.uniform(0.1, 1, sum(sizes))
    return ks.Mixture(centres, factors @ factors.mT / d, weights, sizes=sizes, **options)


def differences(function, x, step=1e-5):
    """Central differences along each column, which becomes the last axis."""
    return np.stack([(function(x + h) - function(x - h)) / (2 * step) for h in step * np.eye(x.shape[1])], -1)


def assert_same_law(samples, exact, centres=None):
    """Kolmogorov-Smirnov tests on the columns, on whitened projections and on the distance to a centre."""
    d, mean = exact.shape[1], exact.mean(axis=0)
    whitening = np.linalg.inv(np.linalg.cholesky(np.atleast_2d(np.cov(exact.T)))).T
    directions = np.random.default_rng(0).normal(size=(d, 8))

    def features(rows):
        white = (rows - mean) @ whitening
        columns = [rows, white @ directions, np.square(white).sum(axis=1)]
        if centres is not None:
            columns.append(distance.cdist(white, (centres - mean) @ whitening).min(axis=1))
        return np.column_stack(columns)

    p_values = stats.ks_2samp(features(samples), features(exact), method="asymp").pvalue
    assert p_values.min() > 1e-3 / len(p_values), f"feature {p_values.argmin()} tells the samples apart"


def penguins():
    """The four measurements, in their own very different units."""
    rows = np.genfromtxt(
        ks.__path__[0] + "/data/penguins.csv", delimiter=",", skip_header=1, usecols=range(2, 6)
    )
    return rows[np.isfinite(rows).all(axis=1)]
