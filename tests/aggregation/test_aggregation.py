"""Each aggregator meets the optimality conditions of its objective, which is rebuilt here by quadrature."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity
from truth import assert_same_law

import kdesample as ks
from kdesample._aggregation.simplex import minimise_quadratic

NORMALS = [(-1, 0.7), (1.5, 0.5), (0, 1.2), (0.5, 2.5), (6, 1)]
MEMBERS = [ks.Mixture([mean], spread**2, rtol=0) for mean, spread in NORMALS]
TRUTH = ks.Mixture([-1, 1.5], [[[0.5]], [[0.25]]], [0.6, 0.4])
ROWS = TRUTH.sample(300, rng=0).ravel()
GRID, WIDTH = np.linspace(-20, 20, 8001, retstep=True)


def densities(x):
    return np.array([stats.norm(*normal).pdf(x) for normal in NORMALS])


def risk(weights, w=np.ones_like):
    """The empirical risk of a mixture of the members."""
    integral = np.square(weights @ densities(GRID)) @ w(GRID) * WIDTH
    return integral - 2 * np.mean(weights @ densities(ROWS) * w(ROWS))


def q_objective(weights, w=np.ones_like):
    """The risk, plus half of the members' mean squared distance from their mixture."""
    distances = np.square(densities(GRID) - weights @ densities(GRID)) @ w(GRID) * WIDTH
    return risk(weights, w) + weights @ distances / 2


def assert_optimal(objective, weights, tolerance=1e-6):
    """A convex function is least on the simplex where it rises toward every vertex."""
    assert weights.min() >= 0
    assert_allclose(weights.sum(), 1)
    slopes = [(objective(weights + 1e-6 * (v - weights)) - objective(weights)) / 1e-6 for v in np.eye(5)]
    assert min(slopes) > -tolerance


def weights_of(**options):
    return ks.aggregate(MEMBERS, ROWS, **{"risk": "l2"} | options).weights


def test_q():
    assert np.count_nonzero(weights_of()) > 1
    assert_optimal(q_objective, weights_of())


def test_q_with_a_prior():
    prior = np.array([0.01, 0.1, 0.6, 0.2, 0.09])
    weights = weights_of(prior=prior, beta=3)
    assert np.abs(weights - weights_of()).max() > 0.05
    assert_optimal(lambda w: q_objective(w) - 3 / len(ROWS) * w @ np.log(prior), weights)


def test_the_default_beta_is_bernsteins():
    prior, values = [0.01, 0.1, 0.6, 0.2, 0.09], densities(ROWS)
    beta = 4 * (weights_of() @ values).max() + 8 / 3 * values.max()
    assert_allclose(weights_of(prior=prior), weights_of(prior=prior, beta=beta))


def test_a_prior_of_zero_excludes_a_member():
    assert weights_of()[2] > 0 == weights_of(prior=[1, 1, 0, 1, 1])[2]


@pytest.mark.parametrize(
    ("name", "w"),
    [("weighted", lambda x: 1 / densities(x).mean(axis=0)), (None, lambda x: 1 + 3.0 * (x > 0))],
    ids=["default", "custom"],
)
def test_q_under_a_weight_function(name, w):
    assert_optimal(lambda weights: q_objective(weights, w), weights_of(risk=name or w), tolerance=0.02)


def test_select():
    assert_array_equal(weights_of(aggregator="select"), min(np.eye(5), key=risk))
    assert weights_of(aggregator="select", prior=[1e-9, 1e-9, 1e-9, 1e-9, 1], beta=10)[4] == 1


def test_convex():
    assert_optimal(risk, weights_of(aggregator="convex"))


def test_exponential():
    prior, risks = np.arange(1, 6), np.array([risk(vertex) for vertex in np.eye(5)])
    expected = special.softmax(np.log(prior) - len(ROWS) / 20 * risks)
    assert_allclose(weights_of(aggregator="exponential", prior=prior, beta=20), expected)


def test_stacking():
    assert_optimal(lambda w: -np.log(w @ densities(ROWS)).mean(), weights_of(aggregator="stacking"), 1e-4)


@pytest.mark.parametrize("aggregator", ["q", "convex", "stacking"])
def test_integer_weights_repeat_rows(rng, aggregator):
    counts = rng.integers(3, size=len(ROWS))
    repeated = ks.aggregate(MEMBERS, ROWS.repeat(counts), risk="l2", aggregator=aggregator).weights
    assert_allclose(weights_of(sample_weight=counts, aggregator=aggregator), repeated, atol=1e-4)


@given(d=st.integers(1, 40), count=st.integers(2, 40), truth=st.floats(0.05, 2))
def test_the_solver_copes_with_a_ladders_gram_matrix(d, count, truth):
    variances = np.geomspace(1e-4, 10, count)
    gram, fit = (variances + variances[:, None]) ** (-d / 2), (variances + truth) ** (-d / 2)
    for linear in (gram.diagonal() / 2 - 2 * fit, -fit):
        weights = minimise_quadratic(gram, linear)
        slope = gram @ weights + linear
        assert weights.min() >= 0
        assert_allclose(weights.sum(), 1)
        assert (slope - weights @ slope >= -1e-7 * (np.abs(linear) + weights @ np.abs(linear))).all()


@pytest.mark.parametrize(
    "fit",
    [
        lambda rows: stats.gaussian_kde(rows.T),
        lambda rows: stats.multivariate_normal(rows.mean(axis=0)),
        lambda rows: KernelDensity(bandwidth=0.4).fit(rows),
        lambda rows: GaussianMixture(2, random_state=0).fit(rows),
        lambda rows: ks.KDE().fit(rows),
        lambda rows: (stats.multivariate_normal([9, 9]).logpdf, lambda n, rng: rng.normal(9, 1, (n, 2))),
    ],
    ids=["gaussian_kde", "frozen", "KernelDensity", "GaussianMixture", "KDE", "functions"],
)
def test_other_libraries_densities(rng, fit):
    rows = np.r_[rng.normal(9, 1, (140, 2)), rng.normal(0, 1, (60, 2))]
    members = [fit(rng.normal(9, 1, (200, 2))), ks.Mixture([[0, 0]], 1.0)]
    mixed = ks.aggregate(members, rows, aggregator="convex")
    assert_allclose(mixed.weights, [0.7, 0.3], atol=0.05)
    assert_allclose(mixed.pdf([0, 0]), mixed.weights[1] / (2 * np.pi))
    assert_array_equal(mixed.sample(50, rng=1), mixed.sample(50, rng=1))
    assert mixed.sample(0).shape == (0, 2)


def test_draws_follow_the_weights():
    mixed = ks.aggregate([stats.norm(*normal) for normal in NORMALS], ROWS)
    means, spreads = np.transpose(NORMALS)
    exact = ks.Mixture(means, spreads[:, None, None] ** 2, mixed.weights)
    assert_same_law(mixed.sample(20_000, rng=0)[:10_000], exact.sample(10_000, rng=1))


@pytest.mark.parametrize("aggregator", ["q", "convex", "stacking"])
def test_rows_outside_every_support_are_harmless(rng, aggregator):
    rows = np.r_[rng.random(200), 9]
    assert ks.aggregate([stats.uniform(), stats.uniform(0, 3)], rows, aggregator=aggregator).weights[0] > 0.9


@pytest.mark.parametrize(
    ("members", "options", "error", "message"),
    [
        ([], {}, ValueError, "at least one density"),
        ([len], {}, TypeError, "needs a log-density and draws"),
        ([ks.Mixture([[0, 0]], 1.0)], {}, ValueError, "X has 1 columns"),
        ([(lambda x: x * np.nan, lambda n, rng: np.zeros(n))], {}, ValueError, "density 0 returned NaN"),
        ([stats.uniform(50)], {}, ValueError, "zero at every row"),
        (MEMBERS, {"risk": np.sin}, ValueError, "none negative"),
        (MEMBERS, {"aggregator": "convex", "prior": [1] * 5}, ValueError, "takes no prior"),
    ],
)
def test_errors(members, options, error, message):
    with pytest.raises(error, match=message):
        ks.aggregate(members, ROWS, **options)
