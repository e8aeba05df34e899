"""Kinds of input that have broken other density estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer

import kdesample as ks

METHODS = ["direct", "flow", "langevin", "sde", "sobol"]
FITS = [{}, {"bandwidth": "scott"}, {"bandwidth": "score"}, {"covariance": "local"}, {"risk": "l2"}]


@pytest.fixture
def x():
    return np.random.default_rng(1).normal(size=200)


@pytest.fixture
def rows():
    return np.random.default_rng(2).normal(size=(200, 2))


@pytest.mark.parametrize("options", FITS, ids=str)
def test_collinear_columns_keep_their_relation(x, options):
    kde = ks.KDE(**options).fit(np.c_[x, 2 * x])
    assert np.isfinite(kde.logpdf(np.c_[x, 2 * x])).all()
    for method in ("direct", "flow"):
        draws = kde.sample(200, method=method, rng=0)
        assert np.abs(draws[:, 1] - 2 * draws[:, 0]).max() < 0.01
        assert 0.7 < draws[:, 0].std() < 1.4


def test_more_columns_than_rows_keep_their_relation(rng):
    basis = rng.normal(size=(3, 40))
    rows = rng.normal(size=(20, 3)) @ basis
    kde = ks.KDE().fit(rows)
    draws = kde.sample(500, rng=0)
    assert np.isfinite(kde.logpdf(rows)).all()
    assert (draws - draws @ np.linalg.pinv(basis) @ basis).std() < 0.02 * rows.std()


@pytest.mark.parametrize("options", [*FITS, {"covariance": "identity"}], ids=str)
def test_a_constant_column_is_repeated_exactly(rows, options):
    kde = ks.KDE(**options).fit(np.insert(rows, 1, 0.1, axis=1))
    for method in METHODS:
        draws = kde.sample(20, method=method, rng=0)
        assert_array_equal(draws[:, 1], 0.1)
        assert_allclose(kde.logpdf(draws), kde.marginal([0, 2]).logpdf(draws[:, ::2]))
    assert abs(kde.score(np.insert(rows, 1, 0.1, axis=1)) - ks.KDE(**options).fit(rows).score(rows)) < 20


def test_a_constant_column_changes_no_other_answer(rows):
    padded = np.insert(rows, 1, 0.1, axis=1)
    kde, plain = ks.KDE("scott").fit(padded), ks.KDE("scott").fit(rows)
    assert_allclose(kde.logpdf(padded, sigma=0.5), plain.logpdf(rows, sigma=0.5))
    assert_allclose(
        kde.regularized_score(5 * padded), np.insert(plain.regularized_score(5 * rows), 1, 0, axis=1)
    )
    assert_allclose(kde.denoise(padded, sigma=1), np.insert(plain.denoise(rows, sigma=1), 1, 0.1, axis=1))
    assert_allclose(kde.hessian_logpdf(padded)[:, ::2, ::2], plain.hessian_logpdf(rows))
    assert_allclose(kde.loo_logpdf(), plain.loo_logpdf())
    assert_allclose(kde.cdf([[0, 0.1, 0], [0, 0, 0]]), [*plain.cdf([0, 0]), 0], atol=1e-4)
    assert_allclose(kde.conditional({1: 0.1}).logpdf(rows), plain.logpdf(rows))
    assert_allclose(kde.encode(padded)[:, ::2], plain.encode(rows), atol=1e-6)
    assert_array_equal(kde.marginal(1).sample(3, method="flow"), 0.1)
    stein = ks.metrics.kernel_stein_discrepancy
    assert_allclose(stein(padded + 1, kde), stein(rows + 1, plain))


@pytest.mark.filterwarnings("ignore::kdesample.ConvergenceWarning")
def test_samplers_leave_a_constant_column_alone(rows):
    padded = np.insert(rows, 1, 0.1, axis=1)
    kde, start = ks.KDE().fit(padded), padded[:9] + 1
    runs = [ks.langevin(kde, start, method=name, n_steps=5) for name in ("mala", "ula", "underdamped")]
    runs += [ks.walk_jump(kde, start, sigma=1, n_steps=5), ks.annealed_langevin(kde, start)]
    runs += [
        ks.reverse_sde(kde, start, schedule=[5, 1, 0]),
        ks.probability_flow(kde, start, schedule="karras"),
    ]
    assert_array_equal([run.samples[:, 1] for run in runs], 0.1)


@pytest.mark.parametrize(("n", "message"), [(1, "only 1 sample"), (5, "all rows are equal")])
def test_one_distinct_row_needs_a_number(n, message):
    rows = np.tile([1.0, 2.0], (n, 1))
    assert_allclose(ks.KDE(0.5).fit(rows).pdf([1, 2]), 1 / (2 * np.pi * 0.25))
    assert_allclose(ks.KDE(0.5).fit(rows).decode([1, -1]), [[1.5, 1.5]])
    for options in [*FITS, {"bandwidth": "scott", "covariance": "identity"}]:
        with pytest.raises(ValueError, match=message):
            ks.KDE(**options).fit(rows)


def test_rounded_values_get_neither_spikes_nor_a_blur(x, rng):
    for values, inflation in [
        ([1, 1, 1, 1, 2], 2.5),
        (x.round(), 1.3),
        (rng.poisson(2, 1000), 1.2),
        (x > 0, 2),
    ]:
        kde = ks.KDE().fit(values)
        assert kde.mixture_.covariances[np.argmax(kde.mixture_.block_weights)] > 0.1**2
        assert kde.cov() < inflation * np.var(values)


def test_every_row_twice_is_as_good_as_once(rows, rng):
    fresh = rng.normal(size=(1000, 2))
    for columns in (slice(1), slice(2)):
        once, twice = (ks.KDE().fit(np.repeat(rows[:, columns], k, axis=0)) for k in (1, 2))
        assert twice.logpdf(fresh[:, columns]).mean() > once.logpdf(fresh[:, columns]).mean() - 0.05


@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")])
def test_the_first_value_that_is_not_finite_is_named(rows, value, name):
    bad, kde = rows.copy(), ks.KDE(1).fit(rows)
    bad[3, 1] = bad[9, 0] = value
    for call in (ks.KDE().fit, kde.logpdf, kde.regularized_score, kde.decode, lambda x: ks.langevin(kde, x)):
        with pytest.raises(ValueError, match=f"{name} at row 3, column 1"):
            call(bad)
    with pytest.raises(ValueError, match=f"sample_weight has {name} at row 3"):
        ks.KDE().fit(rows, sample_weight=np.abs(bad[:, 1]))


def test_a_masked_value_is_missing():
    with pytest.raises(ValueError, match="NaN at row 2"):
        ks.KDE().fit(np.ma.masked_equal([1, 2, -999, 4], -999))


def read_only(array):
    return np.frombuffer(array.tobytes()).reshape(array.shape)


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.int32,
        lambda a: a > 0,
        np.float32,
        np.asfortranarray,
        lambda a: a[::-2],
        read_only,
    ],
    ids=["list", "integers", "booleans", "float32", "fortran", "strided", "read-only"],
)
def test_any_array_gives_the_result_for_float64(rows, convert):
    given = convert(10 * rows)
    plain = np.array(given, np.float64, order="C")
    assert_array_equal(ks.KDE().fit(given).grad_logpdf(given), ks.KDE().fit(plain).grad_logpdf(plain))


def test_flat_arrays(x, rows):
    assert ks.KDE(1).fit(x).grad_logpdf(x).shape == ks.KDE(1).fit(x).sample(200).shape == (200, 1)
    assert_array_equal(ks.KDE(1).fit(rows).logpdf([1, 2]), ks.KDE(1).fit(rows).logpdf([[1, 2]]))


def test_the_wrong_width(rows):
    kde = ks.KDE(1).fit(rows)
    with pytest.raises(ValueError, match=r"shape \(4, 3\), but the model needs \(m, 2\)$"):
        kde.logpdf(np.zeros((4, 3)))
    with pytest.raises(ValueError, match=r"shape \(2, 200\).*transpose would fit$"):
        kde.logpdf(rows.T)
    with pytest.raises(ValueError, match="lower has 3 rows and upper has 2"):
        kde.probability(rows[:3], rows[:2])


@pytest.mark.parametrize("empty", [[], np.empty((0, 2))], ids=["list", "array"])
def test_nothing_in_gives_nothing_out(rows, empty):
    kde = ks.KDE().fit(rows)
    assert {f(empty).shape for f in (kde.logpdf, kde.pdf, kde.cdf)} == {(0,)}
    assert {f(empty).shape for f in (kde.grad_logpdf, kde.regularized_score, kde.encode, kde.decode)} == {
        (0, 2)
    }
    assert {kde.sample(0, method=method).shape for method in METHODS} == {kde.denoise(empty, sigma=1).shape}
    assert kde.hessian_logpdf(empty).shape == (0, 2, 2)
    assert ks.langevin(kde, empty, n_steps=4, save_every=2).path.shape == (0, 2, 2)
    assert {f(kde, empty).samples.shape for f in (ks.reverse_sde, ks.annealed_langevin)} == {(0, 2)}
    with pytest.raises(ValueError, match="no rows"):
        ks.KDE().fit(empty)


@pytest.mark.parametrize("bandwidth", [0.3, "auto"])
def test_the_callers_arrays_and_the_model_are_independent(rows, bandwidth):
    data, weights, queries = rows.copy(), np.arange(1.0, 201), rows.copy()
    kde = ks.KDE(bandwidth).fit(data, sample_weight=weights)
    kde.denoise(queries, sigma=0)[:] = kde.decode(queries)[:] = ks.langevin(kde, queries, n_steps=0).samples
    assert_array_equal([data, queries], [rows, rows])
    assert_array_equal(weights, np.arange(1.0, 201))
    data[:], weights[:] = 0, 1
    untouched = ks.KDE(bandwidth).fit(rows, sample_weight=np.arange(1.0, 201))
    assert_array_equal(kde.loo_logpdf(), untouched.loo_logpdf())
    assert_array_equal(kde.sample(5, rng=0), untouched.sample(5, rng=0))


@pytest.mark.parametrize("options", FITS, ids=str)
def test_zero_weights_leave_rows_out(rows, options):
    kept = np.arange(200) % 3 > 0
    weighted = ks.KDE(**options).fit(np.where(kept[:, None], rows, 1e6), sample_weight=kept)
    assert_allclose(weighted.logpdf(rows), ks.KDE(**options).fit(rows[kept]).logpdf(rows))


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1, 1], "negative at row 1"), ([0, 0, 0], "all zero"), ([1, 1], r"needs \(3,\)")],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        ks.KDE(1).fit([0, 1, 2], sample_weight=weights)


def test_integer_weights_repeat_rows(rows, rng):
    counts = rng.integers(4, size=200)
    repeated = ks.KDE(0.3).fit(rows.repeat(counts, axis=0))
    assert_allclose(ks.KDE(0.3).fit(rows, sample_weight=counts).logpdf(rows), repeated.logpdf(rows))


@pytest.mark.parametrize("options", FITS, ids=str)
@pytest.mark.parametrize(
    ("scale", "shift"), [([1, 1], [1e9, -1e7]), ([1e-100, 1e100], [0, 0]), ([1e-9, 1], [0, 5])]
)
def test_units_do_not_matter(options, scale, shift):
    rows = ks.targets.Banana().sample(200, rng=0)
    plain, moved = ks.KDE(**options).fit(rows), ks.KDE(**options).fit(rows * scale + shift)
    assert_allclose(moved.logpdf(rows * scale + shift) + np.log(scale).sum(), plain.logpdf(rows), atol=0.01)
    z = np.random.default_rng(0).normal(size=(9, 2))
    assert_allclose((moved.decode(z) - shift) / scale, plain.decode(z), atol=0.01)


@pytest.mark.parametrize("covariance", ["auto", "local"])
@pytest.mark.parametrize("strays", [1, 300], ids=["outlier", "far mode"])
@pytest.mark.parametrize("distance", [1e3, 1e8])
def test_far_rows_cost_the_bulk_nothing(covariance, strays, distance):
    bulk, far, fresh = (ks.targets.Banana().sample(n, rng=n) for n in (400, strays, 2000))
    alone, together = (ks.KDE(covariance=covariance).fit(r) for r in (bulk, np.r_[bulk, far + distance]))
    assert together.logpdf(fresh).mean() - np.log(400 / (400 + strays)) > alone.logpdf(fresh).mean() - 0.1


def test_heavy_tails_do_not_blur_the_bulk(rng):
    kde, x = ks.KDE().fit(rng.standard_cauchy(2000)), np.linspace(-3, 3, 50)
    assert np.abs(kde.logpdf(x) + np.log(np.pi * (1 + x**2))).mean() < 0.15


def test_many_correlated_columns_keep_their_variance():
    rows = load_breast_cancer().data[:, :24]
    assert_allclose(ks.KDE().fit(rows).sample(20_000, rng=0).var(axis=0), rows.var(axis=0), rtol=0.2)


def test_bandwidth_zero_is_the_rows_themselves(rows):
    kde = ks.KDE(0).fit(rows)
    for method in METHODS:
        gaps = np.abs(kde.sample(100, method=method, rng=0)[:, None] - rows).max(axis=2)
        assert gaps.min(axis=1).max() < 1e-9
        assert len(set(gaps.argmin(axis=1))) > 60
    assert_allclose(kde.logpdf(rows, sigma=0.3), ks.KDE(0.3).fit(rows).logpdf(rows))
    assert_allclose(kde.cdf(rows[0]), (rows <= rows[0]).all(axis=1).mean())
    for call in (kde.logpdf, kde.encode, lambda x: ks.langevin(kde, x), lambda x: kde.conditional({0: 0})):
        with pytest.raises(ValueError, match="bandwidth 0"):
            call(rows)


def test_numpys_global_state_is_untouched(rows):
    before = np.random.get_state(legacy=False)["state"]  # noqa: NPY002
    kde = ks.KDE(covariance="full").fit(rows)
    for method in METHODS:
        kde.sample(5, method=method)
    kde.marginal([0, 1]).cdf([0, 0])
    np.testing.assert_equal(np.random.get_state(legacy=False)["state"], before)  # noqa: NPY002


@pytest.mark.parametrize("bandwidth", ["auto", "scott", "score"])
def test_scipys_layout_and_one_dominant_weight_are_named(rng, bandwidth):
    rows = rng.normal(size=(300, 2))
    with pytest.raises(ValueError, match="transpose"):
        ks.KDE(bandwidth).fit(rows.T)
    assert ks.KDE(0.3).fit(rows.T).n_features_in_ == 300
    for rest in (0, 1e-30, 1e-14):
        weights = np.r_[1, np.full(299, rest)]
        with pytest.raises(ValueError, match="sample_weight"):
            ks.KDE(bandwidth).fit(rows, sample_weight=weights)
        assert_allclose(ks.KDE(0.3).fit(rows, sample_weight=weights).mean(), rows[0])
