"""The warm-up, on posteriors whose shape it is not told."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

import kdesample as ks


def normal_with(precision, mean=0.0):
    def target(x):
        score = (mean - x) @ precision
        return ((x - mean) * score).sum(axis=1) / 2, score

    return target


def rotated(rng, spreads):
    axes = np.linalg.qr(rng.normal(size=(len(spreads), len(spreads))))[0]
    return (axes / spreads**2) @ axes.T


@pytest.mark.parametrize("chains", [1, 4, 500])
def test_it_learns_a_normal_targets_covariance(rng, chains):
    units = np.geomspace(1e-6, 1e6, 12)
    precision = rotated(rng, np.geomspace(0.01, 100, 12)) / np.outer(units, units)
    run = ks.langevin(normal_with(precision, 5 * units), rng.uniform(-2, 2, (chains, 12)), n_steps=0, rng=0)
    unitless = run.preconditioner / np.outer(units, units)
    ratios = linalg.eigvalsh(precision * np.outer(units, units), np.linalg.inv(unitless))
    assert_allclose(ratios, 1, rtol=0.15)


@pytest.mark.parametrize(("method", "least"), [("mala", 0.05), ("malt", 0.08)])
def test_effective_samples_for_each_gradient(rng, method, least):
    target = normal_with(rotated(rng, np.geomspace(0.1, 10, 60)))
    run = ks.langevin(target, rng.uniform(-2, 2, (4, 60)), method=method, n_steps=2000, rng=0)
    assert run.ess.min() / (4 * run.n_evals) > least


def test_a_regression_on_years():
    design = np.c_[np.ones(60), np.linspace(1990, 2020, 60)]
    precision = design.T @ design
    run = ks.langevin(normal_with(precision), np.zeros((2000, 2)), n_steps=50, rng=0)
    assert_allclose(np.cov(run.samples.T), np.linalg.inv(precision), rtol=0.1)


@pytest.mark.parametrize("mean", [4, 4000])
@pytest.mark.parametrize("chains", [1, 500])
def test_no_chain_is_stranded(rng, mean, chains):
    def posterior(p):  # of a mean and a log spread, from 200 rows of spread 0.5
        squares = 200 * (0.25 + (p[:, 0] - mean) ** 2) * np.exp(-2 * p[:, 1])
        by_mean = 200 * (mean - p[:, 0]) * np.exp(-2 * p[:, 1])
        return -200 * p[:, 1] - squares / 2, np.c_[by_mean, squares - 200]

    run = ks.langevin(posterior, rng.uniform(-2, 2, (chains, 2)), n_steps=400, rng=0)
    assert np.abs(run.samples[:, 0] - mean).max() < 0.2


def test_chains_in_a_lesser_mode_stay_to_be_seen():
    model = ks.Mixture([-50.0, 50.0], 1.0, [0.999, 0.001])
    with pytest.warns(ks.ConvergenceWarning):
        run = ks.langevin(model, [-400, -400, -400, 900], rng=0)
    assert (run.samples.ravel() > 0).tolist() == [False, False, False, True]


def test_many_dimensions_get_a_diagonal_and_a_few_axes(rng):
    d = 1000
    units = np.exp(rng.normal(size=d))
    stiff = np.linalg.qr(rng.normal(size=(d, 2)))[0]

    def target(x):
        z = x / units
        score = -z - (z @ stiff * [1e5, 1e2]) @ stiff.T
        return (z * score).sum(axis=1) / 2, score / units

    run = ks.langevin(target, rng.uniform(-2, 2, (4, d)), n_steps=0, warmup=500, rng=0)
    assert run.step_size > 0.06  # a standard normal target allows 0.14
    assert len(run.factor.axes) < 30
    assert_allclose((run.samples / units).std(), 1, rtol=0.05)


def test_many_columns_that_start_far_out_in_straight_tails(rng):
    units = np.geomspace(0.01, 100, 120)

    def logistic(x):
        z = x / units / 2
        return -2 * np.logaddexp(z, -z).sum(axis=1), -np.tanh(z) / units

    run = ks.langevin(logistic, rng.uniform(-2, 2, (4, 120)), method="malt", rng=0)
    assert np.abs(run.samples / units).max() < 12


def test_a_column_that_only_its_edges_confine():
    def target(x):
        return np.where(np.abs(x[:, 0]) < 1000, -(x[:, 1] ** 2) / 2, -np.inf), -x * [0, 1]

    run = ks.langevin(target, np.zeros((1000, 2)), n_steps=200, rng=0)
    assert_allclose(run.samples.std(axis=0), [1000 / 3**0.5, 1], rtol=0.08)


@pytest.mark.parametrize("method", ["ula", "underdamped"])
@pytest.mark.parametrize(("noise", "has_density"), [(3, True), (3, False), (0, False)])
def test_a_noisy_or_lone_gradient_does_not_collapse_the_step(rng, method, noise, has_density):
    def target(x):
        score = 5 - x + noise * rng.normal(size=x.shape)
        return -(score[:, 0] ** 2) / 2 * has_density, score

    run = ks.langevin(target, np.zeros(1000), method=method, rng=0)
    assert run.step_size > 0.005
    assert_allclose([run.samples.mean(), run.samples.std()], [5, 1], atol=0.12)


def test_a_given_preconditioner_is_kept():
    matrix = np.array([[2, 1], [1, 3.0]])
    run = ks.langevin(normal_with(np.eye(2)), np.zeros((50, 2)), preconditioner=matrix, rng=0)
    assert_allclose(run.preconditioner, matrix)
