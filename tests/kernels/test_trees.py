"""Trees, the laws of their nodes, and the sum with gaps, against plain NumPy and SciPy."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, xlogy

import kdesample as ks
from kdesample._kernels.features import find_bins
from kdesample._kernels.node_fitting import RowSpans, fit_level_laws, fit_number_laws
from kdesample._kernels.node_laws import draw_numbers, interval_masses, level_masses
from kdesample._kernels.trees import LEAST_LEAF, grow, walk
from kdesample._tables.joint.components import Components


def grown(n=900):
    """A level that depends on a number's bin and on a set of another's levels. Rows are sorted by it."""
    rng = np.random.default_rng(0)
    bins = rng.integers([100, 70, 9], size=(n, 3)).astype(np.uint16)
    levels = rng.binomial(2, 0.1 + 0.5 * (bins[:, 0] > 60) + 0.35 * np.isin(bins[:, 2], [1, 4, 7]))
    order = np.argsort(levels)
    keys = levels[order].astype(np.int32)
    return (
        bins[order],
        keys,
        *grow(bins[order], np.array([101, 71, 10]), np.array([0, 0, 1], bool), keys, False),
    )


def leaves_of(tree, bins):
    leaves = np.zeros(len(bins), np.int32)
    walk(tree, bins[:, :-1].T.copy(), bins[:, -1].copy(), np.arange(len(bins)), leaves)
    return leaves


@pytest.mark.parametrize("count", [0, 1, 2, 127, 128, 999])
def test_bins_are_those_of_searchsorted(count):
    rng = np.random.default_rng(0)
    cuts = np.sort(rng.normal(size=count))
    x = np.r_[rng.normal(size=3000), cuts, -np.inf, np.inf, np.nan]
    bins = np.empty(len(x), np.uint32)
    find_bins(x, cuts, bins)
    assert bins.tolist() == [*np.searchsorted(cuts, x[:-1], "right"), count + 1]


def test_the_first_split_is_the_likeliest_and_noise_is_left_alone():
    bins, keys, tree, _, _ = grown()

    def likelihood(part):
        counts = np.bincount(keys[part])
        return xlogy(counts, counts / counts.sum()).sum()

    cut = max(range(5, 95), key=lambda cut: likelihood(bins[:, 0] <= cut) + likelihood(bins[:, 0] > cut))
    assert tree.feature[0] == 0 and tree.size[1] == (bins[:, 0] <= cut).sum()
    assert tree.feature[1] == tree.feature[2] == 2 and len(tree.size) <= 11


def test_rows_walk_to_the_leaves_that_they_were_grown_into():
    bins, keys, tree, by_leaf, start = grown()
    leaves = leaves_of(tree, bins)
    laws = fit_level_laws(tree, by_leaf, start, keys, np.ones(len(keys)))
    masses = np.empty((len(keys), 1))
    level_masses(laws, leaves[:, None], keys.astype(np.int16), masses)
    for leaf in np.flatnonzero(tree.feature < 0):
        rows = np.flatnonzero(leaves == leaf)
        assert len(rows) >= LEAST_LEAF and set(rows) == set(by_leaf[start[leaf] :][: tree.size[leaf]])
        assert masses[rows, 0] == pytest.approx(np.bincount(keys[rows])[keys[rows]] / len(rows))


def test_a_nodes_law_follows_its_rows_and_their_predictions_and_draws_invert_it():
    rng = np.random.default_rng(0)
    n = 3000
    prediction = rng.normal(size=n)
    u = stats.beta(2, 5).ppf(stats.norm.cdf(0.8 * prediction + 0.6 * rng.normal(size=n)))
    prediction = prediction[np.argsort(u)]
    u = np.sort(u)
    keys = np.arange(n, dtype=np.int32)
    tree, by_leaf, start = grow(np.zeros((n, 1), np.uint16), np.array([2]), np.array([False]), keys, True)
    laws = fit_number_laws(tree, by_leaf, start, RowSpans(keys, u, u, u, prediction, np.ones(n)))
    prediction, u = np.tile([prediction, u], 30)
    n = len(u)
    nodes = np.zeros(n, np.int32)
    uniform = rng.random(n)
    drawn = np.empty(n)
    draw_numbers(laws, nodes, prediction, np.zeros(n), np.ones(n), uniform, drawn)
    assert stats.ks_2samp(drawn, u).statistic < 0.03
    assert stats.spearmanr(drawn, prediction)[0] == pytest.approx(stats.spearmanr(u, prediction)[0], abs=0.03)
    below = np.empty((n, 1))
    interval_masses(laws, nodes[:, None], prediction, np.zeros(n), drawn, below)
    assert below[:, 0] == pytest.approx(uniform, abs=1e-6)


@pytest.mark.parametrize("missing", [[1], [0, 2, 3], [0, 1, 2, 3]])
def test_gaps_are_summed_out_and_drawn_as_the_mixtures_own_algebra_says(missing):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(2, 4, 4))
    mixture = ks.Mixture(
        rng.normal(size=(100, 4)), factors @ factors.swapaxes(1, 2) + np.eye(4), sizes=[70, 30]
    )
    plain = Components(mixture, np.zeros((100, 0), np.int16), np.zeros(2), np.zeros((2, 0)), np.zeros(1, int))
    x = rng.normal(size=(1, 4))
    x[0, missing] = np.nan
    known = np.flatnonzero(~np.isnan(x[0]))
    noise = rng.normal(size=(1, 40_000, 4))
    logp, _ = plain.completed(x, np.zeros((1, 0), int), rng.random((1, 40_000)), noise)
    covariances = mixture.covariances[mixture.block_of][:, known][:, :, known]
    terms = [
        stats.multivariate_normal.logpdf(x[0, known], centre[known], covariance) if len(known) else 0.0
        for centre, covariance in zip(mixture.centres, covariances, strict=True)
    ]
    assert logp[0] == pytest.approx(logsumexp(terms) - np.log(100), abs=1e-9)
    truth = mixture.conditional({int(j): x[0, j] for j in known}) if len(known) else mixture
    assert noise[0][:, known] == pytest.approx(np.tile(x[0, known], (40_000, 1)))
    assert noise[0][:, missing].mean(axis=0) == pytest.approx(truth.mean(), abs=0.05)
    assert np.atleast_2d(np.cov(noise[0][:, missing].T)) == pytest.approx(truth.cov(), abs=0.2)
