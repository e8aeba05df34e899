"""Sequential Monte Carlo against conjugate posteriors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from truth import assert_same_law

import kdesample as ks

NORMAL = ks.Mixture([0.0], 1.0)


@pytest.mark.parametrize("with_gradient", [True, False])
def test_the_evidence_and_the_posterior_of_a_regression(rng, with_gradient):
    design = np.c_[np.ones(30), np.linspace(10, 12, 30), rng.normal(size=30)]
    y = design @ [1, 2, 3] + rng.normal(size=30)

    def likelihood(b):
        residuals = y - b @ design.T
        values = -np.square(residuals).sum(axis=1) / 2 - 15 * np.log(2 * np.pi)
        return (values, residuals @ design) if with_gradient else values

    run = ks.smc(ks.Mixture(np.zeros((1, 3)), 100.0), likelihood, rng=0)
    covariance = np.linalg.inv(design.T @ design + np.eye(3) / 100)
    assert_same_law(run.samples, rng.multivariate_normal(covariance @ design.T @ y, covariance, 20_000))
    marginal = stats.multivariate_normal(cov=100 * design @ design.T + np.eye(30))
    assert_allclose(run.log_evidence, marginal.logpdf(y), atol=0.15)
    assert run.converged
    assert f"log_evidence {run.log_evidence:.2f}" in repr(run)


def test_separate_modes_get_their_weights():
    modes = ks.Mixture(np.outer([-3, 3], np.ones(5)), 0.04, [0.8, 0.2])
    run = ks.smc(ks.Mixture(np.zeros((1, 5)), 16.0), modes.evaluate, rng=0)
    assert_allclose(np.mean(run.samples[:, 0] > 0), 0.2, atol=0.04)


def test_a_rare_constraint():
    run = ks.smc(NORMAL, lambda x: x > 3.5, n=500, rng=0)
    assert_allclose(run.log_evidence, stats.norm.logsf(3.5), atol=0.15)
    assert_same_law(run.samples, stats.truncnorm(3.5, np.inf).rvs((20_000, 1), 1))


def test_too_few_ancestors_warn():
    with pytest.warns(ks.ConvergenceWarning, match="descend from only"):
        assert not ks.smc(NORMAL, lambda x: x > 4.7, rng=0).converged


def test_a_prior_of_ones_own_with_a_support():
    class Uniform:
        def sample(self, n, rng):
            return rng.random((n, 1))

        def logpdf(self, x):
            return np.where((x > 0) & (x < 1), 0.0, -np.inf)

        def grad_logpdf(self, x):
            return 0 * x

    def likelihood(x):
        assert ((x > 0) & (x < 1)).all()
        return stats.binom.logpmf(2, 100, x)

    run = ks.smc(Uniform(), likelihood, rng=0)
    assert_allclose(run.log_evidence, -np.log(101), atol=0.1)
    assert_same_law(run.samples, stats.beta(3, 99).rvs((20_000, 1), 1))


def test_a_fitted_prior_keeps_its_names_and_constants_and_gives_states(rng):
    kde = ks.KDE().fit(pd.DataFrame({"x": rng.normal(size=100), "seven": 7.0}))
    arguments = kde, lambda x: -100 * x[:, 0] ** 2, 200
    run = ks.smc(*arguments, save_every=2, rng=0)
    assert run.names == ("x", "seven")
    assert (run.path[..., 1] == 7).all()
    assert_array_equal(run.path[:, -1], ks.smc(*arguments, rng=0).samples)
    assert_array_equal(np.stack(list(ks.smc.states(*arguments, save_every=2, rng=0)), 1), run.path)


def test_sample_turns_to_it_where_few_draws_are_likely(rng):
    kde = ks.KDE(1).fit(np.zeros((1, 3)))
    rows = kde.sample(1000, likelihood=lambda x: -np.square(x - 8).sum(axis=1) * 50, rng=0)
    assert_same_law(rows, rng.normal(800 / 101, 101**-0.5, (20_000, 3)))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((lambda x: (0, x), np.sin), TypeError, "prior must be"),
        ((NORMAL, 3), TypeError, "likelihood must be"),
        ((ks.KDE(), np.sin), ValueError, "not fitted"),
        ((NORMAL, np.sin, 1), ValueError, "n must be"),
        ((NORMAL, np.sin, 10**12), MemoryError, "smaller"),
        ((NORMAL, lambda x: x * np.nan), ValueError, "NaN"),
        ((NORMAL, lambda x: 0.0), ValueError, "must have shape"),
    ],
)
def test_errors(arguments, error, message):
    with pytest.raises(error, match=message):
        ks.smc(*arguments)
