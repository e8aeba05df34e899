"""Members are matched to the held-out rows by name, and our own add up to a mixture."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity
from truth import assert_same_law

import kdesample as ks


@pytest.fixture
def table(rng):
    return pd.DataFrame(rng.normal([0, 10, 20], 1, (400, 3)), columns=["a", "b", "c"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", [GaussianMixture(), KernelDensity(bandwidth=0.5), ks.KDE(0.5)], ids=repr)
def test_columns_are_matched_by_name(table, model):
    model.fit(table[:200])
    inner = ks.aggregate([model], table[200:][["b", "c", "a"]])
    for mixed in (inner, ks.aggregate([inner], table[200:][["c", "b", "a"]])):
        assert_allclose(mixed.logpdf(table), model.score_samples(table), rtol=1e-6)
        assert_allclose(mixed.sample(2000, rng=0)[["a", "b", "c"]].mean(), [0, 10, 20], atol=0.3)
    with pytest.raises(ValueError, match=r"'[cd]'"):
        ks.aggregate([model], table.rename(columns={"c": "d"}))


def test_an_aggregate_of_our_models_is_a_target(rng, table):
    mixed = ks.aggregate([ks.KDE(0.3).fit(table[:100]), ks.KDE(1).fit(table[:100])], table[100:])
    run = ks.probability_flow(mixed, rng.normal(size=(4000, 3)))
    assert run.names == ("a", "b", "c")
    assert_same_law(run.samples, mixed.sample(20_000, rng=1).to_numpy())
    with pytest.raises(TypeError, match="target must be"):
        ks.probability_flow(ks.aggregate([stats.norm()], np.zeros(5)), [0.0])
