"""`cdf`, `probability`, `quantile` and `level`, against closed forms and SciPy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import kdesample as ks


def test_boxes_under_diagonal_kernels(rng):
    rows = rng.normal(size=(30, 2))
    kde, normal = ks.KDE(0.5).fit(rows), stats.norm(rows, 0.5)
    assert_allclose(kde.cdf([0.2, 1.0]), normal.cdf([0.2, 1.0]).prod(axis=1).mean())
    box = (normal.cdf([1, np.inf]) - normal.cdf([-1, 0])).prod(axis=1).mean()
    assert_allclose(kde.probability([-1, 0], [1, np.inf]), box)
    assert_allclose(kde.probability(lower=[9, 9]), normal.sf(9).prod(axis=1).mean())
    assert_allclose([*kde.probability(), *kde.probability([1, 1], [0, 2])], [1, 0])


@pytest.mark.parametrize("d", [2, 3, 5])
def test_boxes_under_full_kernels(rng, d):
    rows = rng.normal(size=(8, d)) @ np.triu(np.ones((d, d))) * np.geomspace(1e-3, 1e3, d)
    weights = rng.uniform(size=8) ** 3
    kde = ks.KDE("scott").fit(rows, sample_weight=weights)
    lower, upper = np.quantile(rows, [0.1, 0.9], axis=0)
    spread = rows.std(axis=0)
    normal = stats.multivariate_normal(cov=kde.mixture_.covariances[0] / np.outer(spread, spread), seed=0)
    expected = (
        normal.cdf((upper - rows) / spread, lower_limit=(lower - rows) / spread) @ weights / weights.sum()
    )
    assert_allclose(kde.probability(lower, upper), expected, atol=5e-5)
    one_side = np.r_[upper[0], np.full(d - 1, np.inf)]
    assert_allclose(kde.cdf(one_side), kde.marginal(0).cdf(upper[0]), rtol=1e-12)


def test_quantiles_invert_each_column_s_cdf(rng):
    rows = rng.normal(size=(200, 2)) @ [[1, 1e-3], [0, 1e-3]] + [0, 1e3]
    kde = ks.KDE().fit(rows)
    shares = np.array([1e-12, 0.05, 0.5, 0.95])
    found = kde.quantile(shares)
    for k in range(2):
        assert_allclose(kde.marginal(k).cdf(found[:, k]), shares, rtol=1e-7)
    assert_allclose(kde.quantile(0.5), found[2])
    assert_allclose(
        ks.KDE(2).fit([1.0]).quantile([0, 0.1, 1 - 1e-13]).ravel(), stats.norm(1, 2).ppf([0, 0.1, 1 - 1e-13])
    )
    assert_array_equal(ks.KDE(0).fit([3, 1, 2]).quantile([0, 0.5, 1]).ravel(), [1, 2, 3])
    assert kde.quantile([]).shape == (0, 2)
    with pytest.raises(ValueError, match="from 0 to 1, not 95"):
        kde.quantile([0.05, 95])


@pytest.mark.parametrize("d", [1, 2, 6])
def test_levels_of_a_normal(d):
    kde = ks.KDE(2).fit(np.zeros((1, d)))
    squares = 2 * (kde.logpdf(np.zeros(d)) - np.log(kde.level([0.1, 0.5, 0.9])))
    assert_allclose(stats.chi2(d).cdf(squares), [0.1, 0.5, 0.9], atol=0.007)
    assert isinstance(kde.level(0.9), float)
    assert kde.level(1) == 0


def test_a_dict_names_only_the_columns_that_have_an_end():
    kde = ks.KDE(1.0).fit(pd.DataFrame({"a": [0.0], "b": [0.0], "c": [0.0]}))
    assert_allclose(kde.probability(lower={"b": 1}, upper={"c": 2}), stats.norm.sf(1) * stats.norm.cdf(2))
    with pytest.raises(ValueError, match="there is no column 'B'"):
        kde.probability(lower={"B": 1})
