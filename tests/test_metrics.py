"""Each metric against its definition, written out with full matrices."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist
from truth import differences

import kdesample as ks
from kdesample import metrics

NORMAL = ks.Mixture([[0, 0]], 1.0)


def off_diagonal_mean(matrix):
    return matrix[~np.eye(len(matrix), dtype=bool)].mean()


def test_mmd(rng):
    x, y = rng.normal(1, 1, (50, 3)), rng.normal(size=(71, 3))
    square = np.median(pdist(y, "sqeuclidean"))
    xx, yy, xy = (np.exp(-cdist(a, b, "sqeuclidean") / (2 * square)) for a, b in ((x, x), (y, y), (x, y)))
    assert_allclose(
        metrics.mmd(x, y) ** 2, off_diagonal_mean(xx) + off_diagonal_mean(yy) - 2 * xy.mean(), 1e-6
    )
    assert metrics.mmd(x, x) == 0


def test_sliced_wasserstein(rng):
    x, y = rng.normal(size=6), rng.normal(size=15)
    expected = np.sqrt(np.mean(np.square(np.sort(x).repeat(5) - np.sort(y).repeat(2))))
    assert_allclose(metrics.sliced_wasserstein(x, y), expected)
    rows = rng.normal(size=(20, 4))
    assert_allclose(metrics.sliced_wasserstein(rows, rows + 3, n_directions=3000), 3, rtol=0.03)


def test_kernel_stein_discrepancy(rng):
    x = rng.normal(1, 1, (30, 2))
    pairs = np.c_[x.repeat(30, axis=0), np.tile(x, (30, 1))]

    def weighted_kernel(pairs):
        kernel = (1 + np.square(pairs[:, :2] - pairs[:, 2:]).sum(axis=1) / 1.5**2) ** -0.5
        return kernel * np.exp(-np.square(pairs).sum(axis=1) / 2)

    # The Stein kernel is the trace of the mixed derivatives of p(x) k(x, y) p(y), over p(x) p(y).
    mixed = differences(lambda pairs: differences(weighted_kernel, pairs, 1e-4), pairs, 1e-4)
    stein = (mixed[:, 0, 2] + mixed[:, 1, 3]) * np.exp(np.square(pairs).sum(axis=1) / 2)
    found = metrics.kernel_stein_discrepancy(x, NORMAL, bandwidth=1.5)
    assert_allclose(found**2, off_diagonal_mean(stein.reshape(30, 30)), rtol=1e-5)
    assert metrics.kernel_stein_discrepancy(rng.normal(size=(2000, 2)), NORMAL) < found / 10


def test_fisher_divergence(rng):
    x = rng.normal(size=(40, 2))
    found = metrics.fisher_divergence(x, lambda x: (np.zeros(len(x)), -x / 2), NORMAL)
    assert_allclose(found, np.square(x / 2).sum(axis=1).mean())


def test_copying(rng):
    train, held_out, fresh = (rng.normal(size=(n, 3)) * [1, 1e6, 1] for n in (3000, 1000, 3000))
    assert_allclose(metrics.copying(fresh, train, held_out), 0.5, atol=0.04)
    assert metrics.copying(train + 1e-3, train, held_out) > 0.99
    assert metrics.copying(held_out, train, held_out) == 0
    assert metrics.copying(train, train, train) == 0.5


def test_a_nearly_constant_column_hides_no_copies(rng):
    train, held_out = rng.normal(size=(2, 500, 6)) * [1, 1, 1, 1, 1, 1e-4]
    assert metrics.copying(train + 0.02 * rng.normal(size=train.shape), train, held_out) > 0.9


def test_none_builds_a_matrix_of_pairs(rng):
    def measure(x, y, z):
        metrics.mmd(x, y), metrics.sliced_wasserstein(x, y), metrics.copying(x, y, z)
        metrics.kernel_stein_discrepancy(x, NORMAL), metrics.fisher_divergence(x, NORMAL, NORMAL)

    measure(*rng.normal(size=(3, 3000, 2)))  # imports and compiling take memory too
    tracemalloc.start()
    measure(*rng.normal(size=(3, 6000, 2)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2


def test_errors():
    with pytest.raises(ValueError, match="needs at least 2"):
        metrics.mmd([1], [1, 2])
    with pytest.raises(ValueError, match=r"y has shape \(3, 1\)"):
        metrics.sliced_wasserstein(np.zeros((3, 2)), np.zeros((3, 1)))
