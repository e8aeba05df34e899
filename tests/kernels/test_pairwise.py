"""The pairwise sum against its plain NumPy twin."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from truth import assert_within_rtol, plain_sum, random_mixture

import kdesample as ks
from kdesample._kernels.coded import Codes, coded_sum

SINGLE = 2e-6  # the rounding that float32 sums are allowed


@settings(max_examples=120)
@given(
    sizes=st.lists(st.integers(1, 140), min_size=1, max_size=3),
    m=st.integers(1, 140),
    d=st.integers(1, 13),
    dtype=st.sampled_from(["float64", "float32"]),
    rtol=st.sampled_from([0, 1e-8, 1e-3]),
    reach=st.sampled_from([1, 30]),
)
def test_ragged_sizes(sizes, m, d, dtype, rtol, reach):
    rng = np.random.default_rng([m, d])
    mixture, x = random_mixture(rng, sizes, d, dtype=dtype, rtol=rtol), reach * rng.normal(size=(m, d))
    rounding = 1e-13 if dtype == "float64" else 10 * SINGLE
    assert_within_rtol(mixture, x, mixture.logpdf(x), mixture.grad_logpdf(x), rounding)


@pytest.mark.parametrize("m", [1, 70])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("distance", [1e3, 1e9, 1e19, 1e40, 1e140])
def test_a_far_query_is_accurate_and_spares_its_neighbours(rng, distance, dtype, m):
    mixture, x = ks.Mixture(rng.normal(size=(200, 2)), 0.09, dtype=dtype), rng.normal(size=(m, 2))
    x[0] = distance, -distance / 2
    logp, score = plain_sum(mixture, x)
    tolerance = 1e-8 if dtype == "float64" else 1e-4
    assert_allclose(mixture.logpdf(x), logp, rtol=tolerance)
    assert_allclose(mixture.grad_logpdf(x), score, rtol=tolerance, atol=10 * tolerance)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(("origin", "bandwidth"), [(1e9, 0.3), (0, 1e-2), (0, 1e-5)])
def test_far_origins_and_narrow_kernels(rng, origin, bandwidth, dtype):
    mixture = ks.Mixture(origin + rng.normal(size=(300, 3)), bandwidth**2, dtype=dtype)
    x = mixture.sample(100, rng=rng)
    rounding = 1e-13 if dtype == "float64" else 10 * SINGLE
    assert_within_rtol(mixture, x, mixture.logpdf(x), mixture.grad_logpdf(x), rounding)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("distance", [1e2, 1e3, 1e4, 1e5, 1e8, 1e10, 1e15])
def test_a_far_block_between_near_ones_changes_nothing(rng, distance, dtype):
    mixture = ks.Mixture([[0, 0], [distance, 0], [1, 1]], [np.eye(2)] * 3, dtype=dtype)
    x = rng.normal(size=(500, 2)) * np.geomspace(1, 30, 500)[:, None]
    rounding = 1e-13 if dtype == "float64" else 10 * SINGLE
    assert_within_rtol(mixture, x, mixture.logpdf(x), mixture.grad_logpdf(x), rounding)


@settings(max_examples=150)
@given(seed=st.integers(0, 2**32), dtype=st.sampled_from(["float64", "float32"]))
def test_blocks_of_wildly_different_places_widths_and_weights(seed, dtype):
    rng = np.random.default_rng(seed)
    d, sizes = rng.integers(1, 8), rng.choice([1, 3, 70], 6)
    places = rng.normal(size=(6, d)) * 10 ** rng.uniform(-2, 12, (6, 1)) * (rng.random((6, 1)) < 0.5)
    widths = 10 ** (rng.uniform(-1, 1, 6) * rng.choice([0.3, 6]))
    spreads = (widths * 10 ** rng.uniform(-1, 2, 6)).repeat(sizes)[:, None]
    centres = places.repeat(sizes, axis=0) + spreads * rng.normal(size=(sizes.sum(), d))
    weights = 10 ** (rng.uniform(-1, 0, 6) * rng.choice([1, 200])).repeat(sizes)
    mixture = ks.Mixture(centres, widths[:, None, None] ** 2 * np.eye(d), weights, sizes=sizes, dtype=dtype)
    near = rng.integers(sizes.sum(), size=67)
    x = centres[near] + (widths.repeat(sizes)[near] * np.geomspace(1, 1e5, 67))[:, None] * rng.normal(
        size=(67, d)
    )
    rounding = 1e-13 if dtype == "float64" else 10 * SINGLE
    assert_within_rtol(mixture, x, *mixture.evaluate(x), rounding)


def test_weights_may_span_the_whole_range_of_floats(rng):
    mixture = ks.Mixture(100 * rng.normal(size=(100, 2)), 1.0, 10 ** rng.uniform(-300, 0, 100))
    x = mixture.centres + rng.normal(size=(100, 2))
    assert_within_rtol(mixture, x, mixture.logpdf(x), mixture.grad_logpdf(x))


def test_a_query_agrees_with_itself_in_another_batch(rng):
    mixture, x = random_mixture(rng, [500, 3], 4), rng.normal(size=(100, 4))
    assert_allclose([mixture.logpdf(row)[0] for row in x], mixture.logpdf(x), rtol=0, atol=mixture.rtol)


def test_memory_grows_with_rows_plus_queries(rng):
    rows, x = rng.normal(size=(2, 30_000, 4))
    ks.KDE().fit(rows[:3000]).grad_logpdf(x[:3000])  # compiling takes memory too
    tracemalloc.start()
    ks.KDE().fit(rows).grad_logpdf(x)
    ks.KDE(0.3, rtol=0).fit(rows).grad_logpdf(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # a matrix of all pairs would take 7,200 MB


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-8), ("float32", 1e-4)])
@pytest.mark.parametrize("m", [1, 70])
def test_the_coded_sum_and_its_draws(rng, dtype, tolerance, m):
    mixture, sizes = random_mixture(rng, [3, 70], 2, dtype=dtype), [3, 70]
    own, levels = (rng.integers([0, 2], [2, 5], (n, 2)) for n in (73, m))  # columns of 2 levels and of 3
    bases, bonuses, x = -rng.random((2, 6)), rng.random((2, 6)), rng.normal(size=(m, 2))
    block = np.repeat([0, 1], sizes)
    terms = np.column_stack(
        [
            weight
            * multivariate_normal(centre, mixture.covariances[b]).pdf(x)
            * 2 ** (bases[b, levels] + bonuses[b, levels] * (levels == codes)).sum(axis=1)
            for weight, centre, codes, b in zip(mixture.weights, mixture.centres, own, block, strict=True)
        ]
    )
    uniform, codes = rng.random(m), Codes(own, bases, bonuses.astype(dtype))
    logp, picks = coded_sum(mixture.kernel_sum.layout, codes, x, levels, uniform)
    assert_allclose(logp, np.log(terms.sum(axis=1)), atol=tolerance)
    assert (picks == (terms.cumsum(axis=1) <= (uniform * terms.sum(axis=1))[:, None]).sum(axis=1)).all()
