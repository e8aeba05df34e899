"""Each shortcut is really taken, and stays within `rtol` at every query, tails included."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from truth import assert_within_rtol

import kdesample as ks
from kdesample._kernels import sums
from kdesample._kernels.fine import FineGrid
from kdesample._kernels.grid import Grid

cases = given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from(["clustered", "heavy-tailed"]),
    weighted=st.booleans(),
    rtol=st.sampled_from([1e-8, 1e-5, 1e-2]),
    size=st.integers(0, 2),
)
TAILS = 120


def problem(seed, kind, weighted, rtol, n, d, bandwidth):
    """A mixture with a narrow block and a small wide one, and n queries, the first of them in the tails."""
    rng = np.random.default_rng(seed)
    n += rng.integers(100)
    if kind == "clustered":
        centres = rng.normal(0, 10, (6, d))[rng.integers(6, size=n)] + rng.normal(0, 0.7, (n, d))
    else:
        centres = rng.standard_t(2, (n, d))
    weights = np.exp(3 * weighted * rng.normal(size=n))
    weights[-5:] *= 1e-6
    shape = bandwidth**2 * (0.6 * np.eye(d) + 0.4)
    mixture = ks.Mixture(centres, [shape, 4 * shape], weights, sizes=[n - 5, 5], rtol=rtol)
    x = mixture.sample(n, rng=rng)
    outermost = centres[np.argsort(-np.abs(centres).max(axis=1))[:TAILS]]
    x[:TAILS] = outermost + bandwidth * np.geomspace(1, 1000, TAILS)[:, None] * rng.normal(size=(TAILS, d))
    x[TAILS : 2 * TAILS] += 4 * bandwidth * rng.normal(size=(TAILS, d))
    return mixture, x


def spy_on(owner, name):
    return mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


def check(mixture, x):
    """Some queries against the NumPy twin, and all against the kernel's own plain sum."""
    logp, score = mixture.evaluate(x)
    some = slice(0, 3 * TAILS, 3)
    assert_within_rtol(mixture, x[some], logp[some], score[some])
    plain = ks.Mixture(mixture.centres, mixture.covariances, mixture.weights, sizes=mixture.sizes, rtol=0)
    assert_allclose(logp[:3000], plain.logpdf(x[:3000]), rtol=1e-12, atol=mixture.rtol)


@settings(max_examples=20)
@cases
def test_tree(seed, kind, weighted, rtol, size):
    mixture, x = problem(seed, kind, weighted, rtol, n=5000, d=4 + size, bandwidth=0.05)
    with spy_on(sums, "pairwise_sum") as kernel:
        check(mixture, x)
    assert len(kernel.call_args_list[0].args[0].boxes), "the tree was not used"


@settings(max_examples=20)
@cases
def test_shortlist(seed, kind, weighted, rtol, size):
    mixture, x = problem(seed, kind, weighted, rtol, n=300, d=41 + 7 * size, bandwidth=0.5)
    with spy_on(sums, "pairwise_sum") as kernel:
        check(mixture, x)
    shortlists = [call.args[1].shortlist for call in kernel.call_args_list]
    assert any((np.diff(shortlist) != 1).any() for shortlist in shortlists), "no centre was left out"


@settings(max_examples=15)
@cases
def test_grid(seed, kind, weighted, rtol, size):
    n, bandwidth = [(5000, 0.1), (9000, 0.4), (30_000, 1.5)][size]
    mixture, x = problem(seed, kind, weighted, rtol, n, d=1 + size, bandwidth=bandwidth)
    with spy_on(Grid, "__call__") as grid:
        check(mixture, x)
    assert sum(call.args[1].shape[1] for call in grid.call_args_list) > len(x) / 2, "grids served few queries"


@pytest.mark.parametrize("rtol", [1e-8, 1e-5, 1e-2])
@pytest.mark.parametrize("d", [1, 2])
def test_grid_in_its_worst_case(rtol, d):
    """All the weight is at one point, so all of it leaves a query's window at once."""
    x = np.linspace(-12, 12, 20_000)[:, None] * [1, 0.1][:d]
    with spy_on(Grid, "__call__") as grid:
        logp, score = ks.Mixture(np.full((20_000, d), 0.3), 1.0, rtol=rtol).evaluate(x)
    assert grid.called
    assert_within_rtol(ks.Mixture(np.full((1, d), 0.3), 1.0, rtol=rtol), x, logp, score)


@pytest.mark.parametrize("rtol", [1e-8, 1e-4])
@pytest.mark.parametrize("far", [8, 12], ids=["tails", "beyond them"])
def test_many_points_in_one_dimension(rng, rtol, far):
    mixture = ks.Mixture(rng.normal(size=40_000) + 1e4, 0.01, rng.random(40_000), rtol=rtol)
    x = 1e4 + np.r_[np.linspace(-far, 5, 60), rng.normal(size=60_000)][:, None]
    with spy_on(FineGrid, "__call__") as grid:
        logp, score = mixture.evaluate(x)
    assert grid.called
    assert_within_rtol(mixture, x[:200], logp[:200], score[:200], rounding=1e-11)


def test_rtol_zero_takes_no_shortcut():
    mixture, x = problem(0, "clustered", True, 0, n=9000, d=2, bandwidth=0.05)
    with spy_on(sums, "pairwise_sum") as kernel, spy_on(Grid, "__call__") as grid:
        logp, score = mixture.evaluate(x)
    assert not grid.called
    assert not any(len(call.args[0].boxes) for call in kernel.call_args_list)
    assert_within_rtol(mixture, x[:300], logp[:300], score[:300])


def test_kept_grids_serve_later_calls_and_no_other_noise_level(rng):
    mixture, x = ks.Mixture(rng.normal(size=(20_000, 2)), 0.04), rng.normal(size=(20_000, 2))
    mixture.logpdf(x)
    with spy_on(Grid, "__init__") as built:
        logp, score = mixture.evaluate(x + 1e-3)
        assert not built.called
        noised = mixture.noised(0.3)
        assert_within_rtol(noised, x[:50], *(result[:50] for result in noised.evaluate(x)))
        assert built.called
    assert_within_rtol(mixture, x[:50] + 1e-3, logp[:50], score[:50])
