"""What the fit's options mean, against SciPy, scikit-learn and known densities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.neighbors import KernelDensity
from truth import assert_same_law, penguins

import kdesample as ks


@pytest.mark.parametrize("rule", ["scott", "silverman"])
@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_named_rules_are_scipys(rng, rule, d, weighted):
    rows, x = rng.normal(size=(2, 100, d)) @ rng.normal(size=(d, d))
    weights = rng.random(100) if weighted else None
    expected = stats.gaussian_kde(rows.T, rule, weights).logpdf(x.T)
    assert_allclose(ks.KDE(rule).fit(rows, sample_weight=weights).logpdf(x), expected, rtol=0, atol=1e-8)


def test_a_number_is_scikit_learns_bandwidth(rng):
    (rows, x), weights = rng.normal(size=(2, 100, 3)), rng.random(100)
    ours, theirs = (
        kde.fit(rows, sample_weight=weights) for kde in (ks.KDE(0.7), KernelDensity(bandwidth=0.7))
    )
    assert_allclose(ours.score_samples(x), theirs.score_samples(x))
    assert_allclose(ours.score(x), theirs.score(x))


def test_a_kernel_is_the_bandwidth_squared_times_the_shape(rng):
    rows, matrix = rng.normal(size=(50, 2)) @ [[1, 2], [0, 3]], np.array([[2, 1], [1, 3]])
    shapes = [(matrix, matrix), ("full", np.cov(rows.T)), ("diag", np.diag(rows.var(axis=0, ddof=1)))]
    for covariance, shape in shapes:
        assert_allclose(ks.KDE(0.5, covariance=covariance).fit(rows).mixture_.covariances, [shape / 4])


def test_a_list_gains_no_members_and_its_weights_are_the_model(rng):
    rows, bandwidths = np.r_[rng.normal(0, 0.1, 200), rng.normal(0, 2, 200)], [0.03, 0.1, 0.6, 30]
    kde, x = ks.KDE(bandwidths).fit(rows), np.linspace(-3, 3, 20)
    assert_array_equal(kde.bandwidths_, bandwidths)
    assert kde.weights_[-1] == 0
    assert_allclose(kde.pdf(x), kde.weights_ @ [ks.KDE(b).fit(rows).pdf(x) for b in bandwidths])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"risk": "l2"},
        {"folds": 1},
        {"dtype": "float32"},
        *({"aggregator": name} for name in ("select", "convex", "exponential", "stacking")),
        *({"covariance": name} for name in ("identity", "diag", "full", "shrunk", "local")),
    ],
    ids=str,
)
def test_every_option_comes_near_the_truth_and_beats_scotts_rule(options):
    truth = ks.Mixture([[-3, 0], [2, 1], [2, -2]], 0.2, [0.5, 0.3, 0.2])
    rows, x = truth.sample(800, rng=0), truth.sample(3000, rng=1)
    kde = ks.KDE(**options).fit(rows)
    divergence = np.mean(truth.logpdf(x) - kde.logpdf(x))
    assert 0 < divergence < 0.15 < np.mean(truth.logpdf(x) - ks.KDE("scott").fit(rows).logpdf(x))
    assert_allclose([kde.weights_.sum(), kde.mixture_.weights.sum()], 1)


def test_local_kernels_follow_each_clusters_shape():
    truth = ks.Mixture([[0, 0], [3, 0]], [[[1, 0.99], [0.99, 1]], [[1, -0.99], [-0.99, 1]]])
    rows, x = truth.sample(400, rng=0), truth.sample(2000, rng=1)
    assert ks.KDE(covariance="local").fit(rows).score(x) > ks.KDE().fit(rows).score(x) + 0.1 * len(x)


def test_safety_weight_covers_a_row_unlike_any_seen(rng):
    assert ks.KDE().fit(rng.uniform(size=1000)).logpdf(3.0) > -15


def test_the_score_bandwidth_is_near_the_best_for_the_score(rng):
    rows, x = rng.normal(size=(2, 2000, 2))
    kde = ks.KDE("score").fit(rows)

    def loss(model):
        return np.square(model.grad_logpdf(x) + x).sum(axis=1).mean()

    assert np.count_nonzero(kde.weights_) == 1
    assert loss(kde) < 1.3 * min(loss(ks.KDE(b).fit(rows)) for b in np.geomspace(0.2, 1, 9))
    assert loss(kde) < 0.7 * loss(ks.KDE("scott").fit(rows))


def test_a_large_fit_is_close_to_the_truth(rng):
    truth = ks.targets.Banana()
    kde, x = ks.KDE().fit(truth.sample(60_000, rng=rng)), truth.sample(5000, rng=rng)
    assert np.mean(truth.logpdf(x) - kde.logpdf(x)) < 0.02


def test_a_fit_is_repeatable_and_a_seed_changes_it():
    seeds = [{}, {}, {"rng": 1}]
    first, second, other = (ks.KDE(covariance="local", **seed).fit(penguins()).weights_ for seed in seeds)
    assert_array_equal(first, second)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("method", ["flow", "langevin", "sde"])
def test_marginals_and_conditionals_are_models_too(method):
    kde = ks.KDE().fit(penguins())
    for model in (kde.marginal([3, 0]), kde.conditional({2: 215.0, 1: 15.0})):
        assert_allclose(model.weights_.sum(), 1)
        assert_same_law(model.sample(2000, method=method, rng=0), model.sample(10_000, rng=1))


def test_repr_shows_the_bandwidths_in_use(rng):
    kde = ks.KDE([0.4, 50])
    assert repr(kde) == "KDE(bandwidth=[0.4, 50])"
    assert repr(kde.fit(rng.normal(size=99))).endswith(
        "1 column, identity covariance; bandwidth (weight): 0.4 (1)>"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bandwidth": -1}, "bandwidth must be a finite number"),
        ({"bandwidth": "cv"}, "bandwidth must be one of"),
        ({"bandwidth": []}, "bandwidth must be a name"),
        ({"bandwidth": [0, 1]}, "bandwidth 0 has no density"),
        ({"bandwidth": "score", "covariance": "local"}, "one shape"),
        ({"covariance": "tied"}, "covariance must be one of"),
        ({"covariance": np.eye(3)}, r"needs \(2, 2\)"),
        ({"aggregator": "mean"}, "aggregator must be one of"),
        ({"risk": "kl"}, "risk must be one of"),
        ({"bandwidth": [1, 2], "prior": [1, 2, 3]}, r"prior has shape \(3,\), but needs \(2,\)"),
        ({"folds": 0}, "folds"),
        ({"dtype": "float16"}, "dtype"),
        ({"rtol": 1}, "rtol"),
    ],
    ids=str,
)
def test_a_bad_option_is_named(rng, options, message):
    with pytest.raises(ValueError, match=message):
        ks.KDE(**options).fit(rng.normal(size=(30, 2)))


def test_probabilities_keep_their_digits_far_into_the_tails():
    kde = ks.KDE(2).fit([1.0])
    z = np.linspace(-36, 6, 2001)
    assert_allclose(kde.cdf(1 + 2 * z), stats.norm.cdf(z), rtol=1e-12)
    assert_allclose(
        kde.probability(1 - 2 * z, 3 - 2 * z), stats.norm.cdf(z) - stats.norm.cdf(z - 1), rtol=1e-7
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_scotts_rule_on_many_sorted_rows_is_scipys(rng, weighted):
    rows = np.sort(rng.normal(size=(50_000, 2)), axis=0) * [1, 1e3] + rng.normal(1e6, 1, (50_000, 2))
    weights = rng.random(len(rows)) if weighted else None
    kde = ks.KDE("scott").fit(rows, sample_weight=weights)
    assert_allclose(
        kde.mixture_.covariances[0], stats.gaussian_kde(rows.T, weights=weights).covariance, rtol=1e-9
    )


def test_the_score_bandwidth_of_many_rows_is_near_the_best(rng):
    rows = rng.normal(size=(45_000, 4))
    x = rng.normal(size=(2000, 4))
    chosen = ks.KDE("score").fit(rows)
    errors = [
        np.square(kde.grad_logpdf(x) + x).mean()
        for kde in (chosen, *(ks.KDE(h).fit(rows) for h in (0.35, 0.42, 0.5)))
    ]
    assert errors[0] < 1.3 * min(errors)
