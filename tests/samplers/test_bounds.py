"""Bounded targets against SciPy's laws."""

import numba
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import kdesample as ks


def assert_follows(values, law):
    assert stats.kstest(values, law.cdf).pvalue > 1e-3


def beta(a, b):
    def target(x):
        assert ((x > 0) & (x < 1)).all()
        return (a - 1) * np.log(x) + (b - 1) * np.log1p(-x), (a - 1) / x - (b - 1) / (1 - x)

    return target


@pytest.mark.parametrize("method", ["mala", "malt"])
@pytest.mark.parametrize(("a", "b"), [(0.5, 0.5), (1, 1), (2, 5), (0.05, 3)])
def test_a_density_that_is_infinite_at_an_edge_or_not(method, a, b):
    run = ks.langevin(beta(a, b), np.full(4000, 0.5), method=method, bounds={0: (0, 1)}, n_steps=150, rng=0)
    assert_follows(run.samples[:, 0], stats.beta(a, b))


def test_mass_that_is_nearer_to_an_edge_than_rounding_can_tell():
    run = ks.langevin(beta(1, 0.03), np.full(4000, 0.5), bounds={0: (0, 1)}, n_steps=300, rng=0)
    assert_allclose(np.mean(run.samples > 1 - 1e-15), 1e-15**0.03, atol=0.025)


@pytest.mark.parametrize("method", ["mala", "ula", "underdamped"])
def test_each_kind_of_bound_on_a_model_by_name(method):
    kde = ks.KDE(1).fit(pd.DataFrame({"low": [0.0], "free": [0.0], "high": [0.0], "both": [0.0]}))
    bounds = {"low": (1, None), "high": (-np.inf, 0.5), 3: (-1, 2)}
    start = np.tile([2, 0, 0, 0], (2000, 1))
    run = ks.langevin(kde, start, method=method, bounds=bounds, n_steps=600, save_every=300, rng=0)
    ends = [(1, np.inf), (-np.inf, np.inf), (-np.inf, 0.5), (-1, 2)]
    for column, pair in zip(run.path[:, -1].T, ends, strict=True):
        assert_follows(column, stats.truncnorm(*pair))


@pytest.mark.parametrize("temperature", [4, np.repeat([0.5, 4], 200)], ids=["constant", "changing"])
def test_temperature_flattens_the_target_in_the_users_coordinates(temperature):
    gamma = numba.njit(lambda x: (2 * np.log(x[0]) - x[0], (2 / x[0] - 1,)))
    run = ks.langevin(
        gamma, np.ones(4000), temperature=temperature, bounds={0: (0, None)}, n_steps=400, rng=0
    )
    assert_follows(run.samples[:, 0], stats.gamma(1.5, scale=4))
