"""The algebra and calculus of mixtures, against SciPy, closed forms and differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from truth import assert_same_law, differences, plain_sum, random_mixture

import kdesample as ks


@pytest.fixture
def mixture(rng):
    return random_mixture(rng, [7, 1, 4], 3, rtol=0)


@pytest.fixture
def x():
    return np.random.default_rng(1).normal(size=(20, 3))


def components(mixture):
    covariances = np.repeat(mixture.covariances, mixture.sizes, axis=0)
    return list(map(stats.multivariate_normal, mixture.centres, covariances, strict=True))


def test_density_is_scipys(mixture, x):
    assert_allclose(mixture.pdf(x), mixture.weights @ [normal.pdf(x) for normal in components(mixture)])


def test_score_is_the_gradient(mixture, x):
    assert_allclose(mixture.grad_logpdf(x), differences(mixture.logpdf, x), atol=1e-6)


def test_noise_adds_variance(mixture, x):
    for sigma in (0.5, 2.0, 0.5):
        logp, score = plain_sum(mixture, x, sigma)
        assert_allclose(mixture.logpdf(x, sigma=sigma), logp)
        assert_allclose(mixture.grad_logpdf(x, sigma=sigma), score)


def test_denoising_gives_the_posterior_mean():
    assert_allclose(ks.Mixture([1.0], 4.0).denoise([6.0], sigma=1), [[5.0]])
    assert_allclose(ks.Mixture([-1.0, 1.0], 0.0).denoise([0.3], sigma=0.5), [[np.tanh(0.3 / 0.25)]])


def test_a_numeric_floor_is_obeyed_literally(mixture, x):
    density = mixture.pdf(x)[:, None]
    eps = float(np.median(density))
    expected = differences(mixture.pdf, x) / np.maximum(density, eps)
    assert_allclose(mixture.regularized_score(x, eps=eps), expected, atol=1e-6)
    assert_array_equal(mixture.regularized_score(x, eps=0), mixture.grad_logpdf(x))


@pytest.mark.parametrize(("d", "unit", "sigma"), [(2, 1, 0), (16, 1, 0), (2, 1000, 0), (8, 1, 10)])
def test_the_automatic_floor_spares_the_models_mass_and_damps_the_rest(rng, d, unit, sigma):
    mixture = ks.Mixture(unit * rng.normal(size=(1000, d)), (0.4 * unit) ** 2)
    x = mixture.noised(sigma).sample(2000, rng=rng)
    assert_array_equal(mixture.regularized_score(x, sigma=sigma), mixture.grad_logpdf(x, sigma=sigma))
    assert np.abs(mixture.regularized_score(x + 100 * unit, sigma=sigma)).max() < 1e-20


def test_the_automatic_floor_is_a_chi_square_quantile_under_the_lowest_peak(mixture):
    peaks = mixture.weights * [normal.pdf(normal.mean) for normal in components(mixture)]
    assert_allclose(mixture.log_floor(), np.log(peaks.min()) - stats.chi2(3).isf(1e-8) / 2)


def test_the_automatic_floor_sinks_with_the_square_of_n():
    expected = stats.norm.logpdf(stats.norm.isf(1e-10 / 2)) - np.log(1e5)
    assert_allclose(ks.Mixture(np.arange(100_000), 1.0).log_floor(), expected)


def test_draws_and_moments(mixture, rng):
    counts = rng.multinomial(200_000, mixture.weights)
    exact = np.vstack([n.rvs(count, rng) for n, count in zip(components(mixture), counts, strict=True)])
    assert_same_law(mixture.sample(100_000, rng=rng), exact)
    assert_allclose(mixture.mean(), exact.mean(axis=0), atol=0.01)
    assert_allclose(mixture.cov(), np.cov(exact.T), atol=0.02)


def test_marginal(mixture, x):
    margins = [stats.multivariate_normal(n.mean[::-2], n.cov[::-2, ::-2]) for n in components(mixture)]
    assert_allclose(
        mixture.marginal([-1, 0]).pdf(x[:, :2]), mixture.weights @ [n.pdf(x[:, :2]) for n in margins]
    )


@pytest.mark.parametrize("given", [{1: 0.7}, {2: -1.0, 0: 0.5}, {0: 40.0}])
def test_conditional_is_joint_over_marginal(mixture, x, given):
    x[:, list(given)] = list(given.values())
    expected = mixture.logpdf(x) - mixture.marginal(list(given)).logpdf(x[:, list(given)])
    assert_allclose(mixture.conditional(given).logpdf(np.delete(x, list(given), axis=1)), expected)


def test_hessian(rng, x):
    kde = ks.KDE(covariance="local", rtol=0).fit(rng.normal(size=(60, 3)) ** 2)
    expected = differences(lambda x: kde.grad_logpdf(x, sigma=0.2), x)
    assert_allclose(kde.hessian_logpdf(x, sigma=0.2), expected, atol=1e-5)


def test_leave_one_out_even_for_an_outlier(rng):
    rows, weights = rng.normal(size=(300, 2)), rng.uniform(1, 2, 300)
    rows[7] = 50
    kde = ks.KDE([0.2, 0.6], aggregator="exponential").fit(rows, sample_weight=weights)
    others = weights * (1 - np.eye(300))
    terms = [stats.norm(rows, b).logpdf(rows[:, None]).sum(axis=2) for b in kde.bandwidths_]
    shares = kde.weights_[:, None, None] * others / others.sum(axis=1, keepdims=True)
    assert kde.weights_.all()
    assert_allclose(kde.loo_logpdf(), special.logsumexp(terms, axis=(0, 2), b=shares))


def test_it_cannot_be_edited(rng):
    centres = rng.normal(size=(5, 2))
    mixture = ks.Mixture(centres, 1.0)
    before = mixture.logpdf([0, 0])
    centres[:] = 9
    assert_array_equal(mixture.marginal([0, 1]).logpdf([0, 0]), before)
    with pytest.raises(ValueError, match="read-only"):
        mixture.centres[0] = 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ks.Mixture([], 1.0), "at least one centre"),
        (lambda: ks.Mixture([[0, 0]], [[1, 2], [2, 1]]), "positive definite"),
        (lambda: ks.Mixture([[0, 0]], [[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: ks.Mixture([[0, 0]], -1.0), "positive definite"),
        (lambda: ks.Mixture([0, 1, 2], np.ones((2, 1, 1))), "sizes must share the 3 centres"),
        (lambda: ks.Mixture([0, 1], np.ones((2, 1, 1)), sizes=[3, -1]), "each size"),
        (lambda: ks.Mixture([0], 1.0).logpdf(0, sigma=-1), "sigma"),
        (lambda: ks.Mixture([0], 1.0).logpdf(0, sigma=1e200), "sigma"),
        (lambda: ks.Mixture([0], 1.0).regularized_score(0, eps="paper"), "eps"),
        (lambda: ks.Mixture([[0, 0]], 1.0).marginal([0, 0]), "distinct"),
        (lambda: ks.Mixture([[0, 0]], 1.0).marginal([2]), "no column 2"),
        (lambda: ks.Mixture([[0, 0]], 1.0).conditional({0: 0, 1: 0}), "every column"),
        (lambda: ks.Mixture([[0, 0]], 1.0).conditional({1: np.nan}), "column 1 must be a finite number"),
        (lambda: ks.Mixture([[0, 0]], 1.0).conditional({1: 1e200}), "too far"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()
