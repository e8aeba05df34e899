"""Rows from chains and from groups, judged on fresh independent rows; and columns of flags."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

import kdesample as ks
from kdesample._fit.markov import chain_segments


def chains(rng, count, n, d, correlation=0.98):
    noise = rng.normal(size=(count, n + 200, d))
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise, axis=1)[:, 200:]


def nats_lost(kde, rng):
    fresh = rng.normal(size=(2000, kde.n_features_in_))
    return (stats.norm.logpdf(fresh).sum(axis=1) - kde.logpdf(fresh)).mean()


CHAINS = {
    "one": lambda rng: chains(rng, 1, 8000, 5)[0],
    "end to end": lambda rng: chains(rng, 4, 2000, 5).reshape(-1, 5),
    "interleaved": lambda rng: chains(rng, 16, 600, 5, 0.95).swapaxes(0, 1).reshape(-1, 5),
    "with rejections": lambda rng: np.repeat(
        chains(rng, 1, 2500, 5, 0.9)[0], rng.geometric(0.3, 2500), axis=0
    ),
}


@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_does_not_collapse_the_bandwidth(rng, name):
    assert nats_lost(ks.KDE().fit(CHAINS[name](rng)), rng) < 0.35


def test_independent_sorted_and_grouped_rows_are_no_chain(rng):
    rows = rng.normal(size=(3000, 3))
    clusters = 0.1 * rows + np.repeat(rng.normal(size=(60, 3)), 50, axis=0)
    by_two_keys = rows[np.lexsort([rows[:, 1], rows[:, 0].round(1)])][:, :2]
    for table in (rows, np.sort(rows[:, :1], axis=0), rows[rows[:, 0].argsort()], by_two_keys, clusters):
        assert chain_segments(table) is None


def test_groups_suit_the_density_to_new_sources(rng):
    patient = rng.integers(200, size=2000)
    rows = rng.normal(size=(200, 4))[patient] + 0.05 * rng.normal(size=(2000, 4))
    assert nats_lost(ks.KDE().fit(rows, groups=patient.astype(str)), rng) < 0.2
    assert nats_lost(ks.KDE().fit(rows), rng) > 2


@pytest.mark.parametrize(
    ("groups", "message"),
    [([1, 2], "shape"), ([1, 1, 1], "only one"), ([1, np.nan, 2], "missing"), (["a", None, "b"], "missing")],
)
def test_bad_groups(groups, message):
    with pytest.raises(ValueError, match=message):
        ks.KDE().fit([0, 1, 3], groups=groups)


@pytest.mark.parametrize("share", [0.5, 0.2, 0.01])
def test_a_flag_and_its_neighbours_keep_their_variance(rng, share):
    rows = np.c_[rng.random(1500) < share, rng.normal(size=(1500, 2))]
    assert_allclose(ks.KDE().fit(rows).cov().diagonal(), rows.var(axis=0), rtol=0.2)
