"""`KDE(bounds=, periodic=)`: every method describes one law, that of the mixture's draws after folding."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from truth import assert_same_law, differences, plain_sum

import kdesample as ks

OPTIONS = {"bounds": {0: (0, 1), 1: (None, 2)}, "periodic": {2: (0, 360)}}
SHAPES = ["diag", "full", "shrunk"]


def crowded_rows(rng, n=150):
    """Correlated, piled against three bounds and over the seam, and with one free column."""
    z = rng.normal(size=(n, 4)) + rng.normal(size=(n, 1))
    u = stats.norm.cdf(z / 2**0.5)
    return np.c_[u[:, 0] ** 2, 2 + np.log(u[:, 1]), (50 * z[:, 2]) % 360, z[:, 3]]


def fitted(rng, covariance):
    return ks.KDE([0.3, 0.9], covariance=covariance, aggregator="exponential", beta=1e3, **OPTIONS).fit(
        crowded_rows(rng)
    )


def by_hand(kde, x):
    """The plain sum over a generous list of images."""
    signs, turns, flips, laps = np.array(
        list(itertools.product((1, -1), range(-10, 11, 2), (0, 1), range(-6, 7)))
    ).T
    offsets = np.c_[turns, 4 * flips, 360 * laps, 0 * laps]
    mirrors = np.c_[signs, 1 - 2 * flips, np.ones((len(laps), 2))]
    return [special.logsumexp(plain_sum(kde.mixture_, mirrors * row + offsets)[0]) for row in x]


def folded_by_hand(rows):
    first = np.abs((rows[:, 0] + 1) % 2 - 1)
    return np.c_[first, 2 - np.abs(2 - rows[:, 1]), rows[:, 2] % 360, rows[:, 3]]


@pytest.mark.parametrize("covariance", SHAPES)
def test_densities_and_their_derivatives(rng, covariance):
    kde = fitted(rng, covariance)
    x = np.r_[crowded_rows(rng, 6), [[0.5, -30, 180, 0], [0.01, 1.99, 0.01, -40]]]
    x[:, 0] = x[:, 0].clip(1e-3, 0.999)
    assert kde.weights_.min() > 0.1
    assert_allclose(kde.logpdf(x), by_hand(kde, x), atol=1e-7, rtol=0)
    assert_allclose(kde.grad_logpdf(x), differences(kde.logpdf, x), atol=1e-4)
    assert_allclose(kde.hessian_logpdf(x), differences(kde.grad_logpdf, x), atol=1e-3)
    assert_allclose(kde.logpdf(x + np.array([0, 0, -720, 0])), kde.logpdf(x), rtol=1e-9)
    outside = [[-0.01, 0, 0, 0], [0.5, 2.01, 0, 0]]
    assert_array_equal(kde.pdf(outside), 0)
    assert_array_equal(kde.regularized_score(outside, eps=0), 0)
    assert kde.logpdf(np.empty((0, 4))).shape == (0,)


@pytest.mark.parametrize("d", [1, 2])
def test_many_rows_and_queries_go_through_grids(rng, d):
    kde = ks.KDE(0.03, bounds=dict.fromkeys(range(d), (0, 1))).fit(rng.random((20_000, d)) ** 2)
    x = rng.random((20_000, d))
    x[:20] **= 4
    mirrors = [np.stack([x[:20, k], -x[:20, k], 2 - x[:20, k]]) for k in range(d)]
    terms = [plain_sum(kde.mixture_, np.column_stack(image))[0] for image in itertools.product(*mirrors)]
    assert_allclose(kde.logpdf(x)[:20], special.logsumexp(terms, axis=0), atol=3e-8)


def test_a_sample_of_the_images_stands_in_for_thousands(rng):
    d = 13
    rows = np.abs(rng.normal(size=(20, d)))
    kde = ks.KDE(1, covariance=np.eye(d) + 0.3, bounds=dict.fromkeys(range(d), (0, None))).fit(rows)
    signs = np.array(list(itertools.product((1, -1), repeat=d)))
    expected = [special.logsumexp(plain_sum(kde.mixture_, signs * x)[0]) for x in rows[:3]]
    assert_allclose(kde.logpdf(rows[:3]), expected, atol=0.02)


@pytest.mark.parametrize("covariance", SHAPES)
def test_probabilities_moments_and_marginals_match_draws(rng, covariance):
    kde = fitted(rng, covariance)
    draws = folded_by_hand(kde.mixture_.sample(400_000, rng=0))
    assert_allclose(kde.sample(400_000, rng=0), draws, atol=1e-9)
    spread = draws.std(axis=0)
    assert_allclose(kde.mean() / spread, draws.mean(axis=0) / spread, atol=0.01)
    assert_allclose(kde.cov() / np.outer(spread, spread), np.corrcoef(draws.T), atol=0.015)
    x = np.array([[0.3, 1.5, 300, 1], [5, 5, 90, np.inf], [-1, 5, 400, 0], [1, 2, 360, np.inf]])
    assert_allclose(kde.cdf(x), [(draws <= row).all(axis=1).mean() for row in x], atol=3e-3)
    shares = np.array([0.01, 0.3, 0.95])
    assert_allclose((draws[:, None] <= kde.quantile(shares)).mean(axis=0).T, [shares] * 4, atol=3e-3)
    assert_array_equal(kde.quantile([0, 1]), [[0, -np.inf, 0, -np.inf], [1, 2, 360, np.inf]])

    pair = kde.marginal([2, 0])
    assert (pair.bounds, pair.periodic) == ({1: (0, 1)}, {0: (0, 360)})
    counts, *edges = np.histogram2d(draws[:, 2], draws[:, 0], 3, [(0, 360), (0, 1)])
    middles = [(np.arange(60) + 0.5) / 60 * edge[-1] for edge in edges]
    heights = pair.pdf(list(itertools.product(*middles))).reshape(3, 20, 3, 20)
    assert_allclose(heights.mean(axis=(1, 3)) * 360 / 9, counts / len(draws), atol=3e-3)


@pytest.mark.parametrize("covariance", SHAPES)
@pytest.mark.parametrize("fixed", [[0], [3], [2, 1], [0, 1, 2]])
def test_a_conditional_is_the_joint_over_the_marginal(rng, covariance, fixed):
    kde = fitted(rng, covariance)
    values = np.array([0.02, 1.9, 358, 0.5])[fixed]
    x = crowded_rows(rng, 10)
    x[:, fixed] = values
    rest = pickle.loads(pickle.dumps(kde.conditional(dict(zip(fixed, values, strict=True)))))
    expected = kde.logpdf(x) - kde.marginal(fixed).logpdf([values])
    assert_allclose(rest.logpdf(np.delete(x, fixed, axis=1)), expected, atol=1e-6)


@pytest.mark.parametrize("covariance", ["identity", np.eye(4) + 0.5])
def test_leave_one_out(rng, covariance):
    rows = crowded_rows(rng, 80)
    kde = ks.KDE(0.4, covariance=covariance, **OPTIONS)
    expected = [kde.fit(np.delete(rows, i, axis=0)).logpdf(rows[i])[0] for i in range(5)]
    assert_allclose(kde.fit(rows).loo_logpdf()[:5], expected, atol=1e-6)


SAMPLERS = {
    **{
        method: lambda kde, z, method=method: kde.sample(len(z), method=method, rng=1)
        for method in ("langevin", "flow", "sde", "sobol")
    },
    "decode": lambda kde, z: kde.decode(z),
    "probability_flow": lambda kde, z: ks.probability_flow(kde, z, save_every=99).path[:, -1],
    "reverse_sde": lambda kde, z: ks.reverse_sde(kde, z, rng=1).samples,
    "chains": lambda kde, z: ks.langevin(kde, np.tile([0, 10], (len(z), 1)), n_steps=100, rng=1).samples,
}


@pytest.fixture(scope="module")
def pair():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(60, 2)) @ [[1, 0.6], [0, 0.8]]
    rows = np.c_[stats.norm.cdf(z[:, 0]) ** 2, 40 * z[:, 1]]
    return ks.KDE(0.6, covariance="full", bounds={0: (0, 1)}, periodic={1: (0, 360)}).fit(rows)


@pytest.mark.parametrize("name", SAMPLERS)
def test_every_sampler_draws_from_the_folded_law(rng, pair, name):
    samples = SAMPLERS[name](pair, rng.normal(size=(1500, 2)))
    assert (samples >= 0).all() and (samples <= [1, 360]).all()
    assert_same_law(samples, pair.sample(50_000, rng=2))


@pytest.mark.parametrize("sampler", ["sample", "smc"])
def test_a_likelihood_sees_only_points_in_the_box(pair, sampler):
    def likelihood(x):
        assert (x >= 0).all() and (x <= [1, 360]).all()
        return 2 * np.cos(np.radians(x[:, 1] - 40)) - 2 - x[:, 0]

    draws = pair.sample(50_000, rng=2)
    exact = draws[np.log(np.random.default_rng(3).random(len(draws))) < likelihood(draws)]
    if sampler == "smc":
        assert_same_law(ks.smc(pair, likelihood, 1000, rng=0).samples, exact)
    else:
        assert_same_law(pair.sample(1000, likelihood=likelihood, rng=0), exact)


def test_what_cannot_honour_the_fold_says_so(pair):
    x = pair.sample(3, rng=0)
    for call in (
        lambda: pair.logpdf(x, sigma=0.1),
        lambda: pair.denoise(x, sigma=0.1),
        lambda: pair.encode(x),
        lambda: ks.metrics.kernel_stein_discrepancy(x, pair),
        lambda: ks.walk_jump(pair, x, sigma=0.1),
        lambda: ks.probability_flow(pair, x, sigma=0.1),
    ):
        with pytest.raises(ValueError, match="bounds or periods"):
            call()


def test_an_aggregate_keeps_a_member_s_bounds(pair):
    mixed = ks.aggregate([pair], pair.sample(50, rng=0))
    assert mixed.sample(1000, rng=0).min() >= 0
    assert_allclose(mixed.logpdf([[0.01, 1]]), pair.logpdf([[0.01, 1]]))
    assert_allclose(
        ks.probability_flow(mixed, np.eye(2)).samples, ks.probability_flow(pair, np.eye(2)).samples
    )


def test_chains_go_round_a_period_even_where_the_fit_cut_it(rng):
    kde = ks.KDE(200, periodic={0: (0, 360)}).fit(rng.uniform(100, 260, 50))  # which is cut near 0

    def likelihood(x):
        angle = np.radians(x)
        return 10 * np.cos(angle[:, 0]), -10 * np.sin(angle) * np.pi / 180

    run = ks.langevin(kde, np.full(50, 20.0), likelihood=likelihood, n_steps=300, save_every=1, rng=0)
    assert 0 <= run.path.min() < run.path.max() < 360
    assert (run.path < 180).mean() == pytest.approx(0.5, abs=0.03)


def test_moments_are_exact_far_from_a_bound(rng):
    x = rng.exponential(size=100)
    kde = ks.KDE("scott", bounds={0: (0, None)}).fit(np.c_[x + 50, x + 1e-3 * rng.normal(size=100)])
    assert_allclose(np.linalg.eigvalsh(kde.cov()), np.linalg.eigvalsh(kde.mixture_.cov()), rtol=1e-6)


def test_the_default_fit_is_right_up_to_an_edge_and_over_a_seam(rng):
    kde = ks.KDE(bounds={0: (0, None)}).fit(rng.exponential(size=5000))
    assert 0.85 < kde.pdf(0)[0] < 1.1
    cube = ks.KDE(bounds=dict.fromkeys(range(8), (0, 1))).fit(rng.random((400, 8)))
    assert_allclose(cube.logpdf([np.zeros(8), np.full(8, 0.5)]), 0, atol=0.3)

    angles = np.degrees(rng.vonmises(0, 4, 1000))
    split, whole = (ks.KDE(periodic={0: ends}).fit(angles) for ends in [(0, 360), (-180, 180)])
    x = np.linspace(-180, 180, 21)
    assert_allclose(split.logpdf(x), whole.logpdf(x), atol=1e-3)
    assert_allclose(split.pdf(0), stats.vonmises(4).pdf(0) * np.pi / 180, rtol=0.1)


@pytest.mark.parametrize(
    ("law", "options"),
    [
        (stats.uniform(), {"bounds": {0: (0, 1)}}),
        (stats.uniform(), {"periodic": {0: (0, 1)}}),
        (stats.halfnorm(), {"bounds": {0: (0, None)}}),
        (stats.halfnorm(), {"bounds": {0: (0, None)}, "covariance": "local"}),
    ],
)
def test_rows_are_not_pulled_off_an_edge_by_normal_columns_beside_them(rng, law, options):
    rows = np.c_[law.rvs(3000, random_state=rng), rng.normal(size=(3000, 4))]
    kde = ks.KDE(**options).fit(rows)
    x = np.linspace(0, 1, 9)
    assert kde.covariance_ in ("shrunk", "local")
    assert_allclose(kde.marginal([0]).pdf(x), law.pdf(x), rtol=0.13)


@pytest.mark.parametrize(
    "options",
    [{"bandwidth": "score"}, {"covariance": "local"}, {"risk": "l2"}, {"folds": 1}, {"bandwidth": 1e9}],
)
def test_other_options_keep_all_the_mass_inside(rng, options):
    kde = ks.KDE(bounds={0: (0, 1)}, **options).fit(rng.beta(1, 3, 200))
    assert_allclose(kde.pdf((np.arange(2000) + 0.5) / 2000).mean(), 1, atol=1e-4)


def test_a_constant_on_its_bound(rng):
    kde = ks.KDE(bounds={0: (0, 1), 1: (0, 1)}).fit(np.c_[np.zeros(100), rng.random(100)])
    assert_array_equal(kde.sample(10, rng=0)[:, 0], 0)
    assert_allclose(kde.pdf([0, 0.5]), kde.marginal(1).pdf(0.5))
    assert_allclose(kde.cdf([[0, 1], [-1, 1]]), [1, 0])
    assert_array_equal(kde.quantile([0.1, 0.9])[:, 0], 0)


def test_files_and_pickles_keep_the_fold(rng, tmp_path):
    frame = pd.DataFrame(crowded_rows(rng), columns=list("abcd"))
    options = {"bounds": {"a": (0, 1), 1: (-np.inf, 2)}, "periodic": {"c": np.array([0, 360])}}
    kde = ks.KDE("scott", **options).fit(frame)
    kde.save(tmp_path / "model.npz")
    loaded = ks.load(tmp_path / "model.npz")
    for copy in (loaded, pickle.loads(pickle.dumps(kde)), ks.KDE(**loaded.get_params()).fit(frame)):
        assert_array_equal(copy.logpdf(frame), kde.logpdf(frame))
        assert_array_equal(copy.sample(50, rng=0), kde.sample(50, rng=0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": {1: (0, 2.5)}}, r"3.0 at row 2, column 1, which is outside its bounds \(0, 2.5\)"),
        ({"bounds": {0: (0, 9)}, "periodic": {0: (0, 9)}}, "both bounded and periodic"),
        ({"periodic": {0: (0, None)}}, "must rise"),
        ({"bounds": {5: (0, 1)}}, "no column 5"),
        ({"bandwidth": 0, "bounds": {0: (0, 9)}}, "no effect"),
        ({"bandwidth": 1e3, "covariance": "full", "bounds": {0: (0, 9)}}, "times as wide"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        ks.KDE(**options).fit([[1, 1], [3, 2], [2, 3]])
