"""Tables that are too large for a core, against their known laws."""

import functools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score

import kdesample as ks


def loans(n, seed):
    """Spikes, an interaction, a spread that varies, and a rare level late in the row."""
    rng = np.random.default_rng(seed)
    job = rng.integers(12, size=n)
    urban = rng.random(n) < 0.5
    income = np.exp(0.1 * job * np.where(urban, 1, -1) + 0.3 * rng.normal(size=n))
    income[rng.random(n) < 0.35] = 1  # a flat wage
    debt = np.where(rng.random(n) < np.where(job % 3, 0.8, 0.1), 0, income * rng.gamma(4, size=n))
    return pd.DataFrame(
        {
            "job": [f"j{k}" for k in job],
            "urban": urban,
            "income": income,
            "debt": debt.round(2),
            "swing": rng.normal(size=n) * np.where(urban, 3, 0.3),
            "plan": np.where((job == 5) & (rng.random(n) < 0.06), "rare", rng.choice(["a", "b"], n)),
        }
    )


@functools.cache
def fitted():
    model = ks.Synthesizer().fit(loans(8000, 0))
    assert "core" not in model.summary()
    return model, model.sample(400_000, rng=0)


@pytest.mark.parametrize("method", ["direct", "flow", "sobol"])
def test_a_classifier_can_hardly_tell_new_rows_from_real_ones(method):
    both = pd.concat(
        [loans(4000, 1), fitted()[0].sample(4000, method=method, rng=1).sample(frac=1, random_state=0)]
    )
    classifier = HistGradientBoostingClassifier(max_iter=40, random_state=0)
    labels = np.repeat([0, 1], 4000)
    assert cross_val_score(classifier, pd.get_dummies(both), labels, cv=2, scoring="roc_auc").mean() < 0.55


def test_sobol_noise_reaches_the_followers():
    model, every = fitted()
    shares = [model.sample(1024, method="sobol", rng=seed).job.eq("j3").mean() for seed in range(8)]
    assert shares == pytest.approx([every.job.eq("j3").mean()] * 8, abs=0.008)  # one standard error of draws


def test_new_rows_are_not_copies():
    numbers = ["income", "debt", "swing"]
    train, held_out, new = (
        t[numbers].to_numpy() for t in (loans(8000, 0), loans(8000, 1), fitted()[1][:4000])
    )
    assert ks.metrics.copying(new, train, held_out) < 0.55
    assert not np.isin(new[:, 2], train[:, 2]).any()


def test_a_rare_level_late_in_the_row_is_given_without_repeats():
    model, every = fitted()
    rows = model.sample(1500, given={"plan": "rare"}, rng=1)
    truth = every[every.plan == "rare"]
    assert rows.swing.is_unique and (truth.job == "j5").mean() > 0.9
    assert (rows.job == "j5").mean() == pytest.approx((truth.job == "j5").mean(), abs=0.025)
    assert stats.ks_2samp(rows.income, truth.income).pvalue > 1e-3


def test_imputed_cells_follow_the_later_cells_too():
    model, every = fitted()
    truth = every[:3000]
    filled = model.impute(truth.assign(urban=None, income=np.nan), rng=1)
    wide = truth.swing.abs() > 1.5
    assert filled.urban[wide].astype(bool).mean() > 0.98
    owing = truth.debt > 0
    ratios = [(t.debt / t.income)[owing] for t in (filled, truth)]
    assert stats.ks_2samp(*ratios).pvalue > 1e-3


def test_the_density_with_early_cells_summed_out_is_that_of_new_rows():
    model, every = fitted()
    edges = np.linspace(-2, 2, 9)
    grid = np.linspace(-2, 2, 161)[1::2]
    rows = pd.DataFrame(dict.fromkeys(every) | {"swing": grid})
    shares = np.exp(model.logpdf(rows)).reshape(8, 10).sum(axis=1) * 0.05
    assert shares == pytest.approx(np.histogram(every.swing, edges)[0] / len(every), rel=0.1)
    assert model.logpdf(rows[7:9]) == pytest.approx(model.logpdf(rows)[7:9])


def test_a_column_can_depend_on_the_time_between_two_others():
    rng = np.random.default_rng(0)
    start = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(10**7, size=6000), "s")
    seconds = rng.gamma(2, 400, 6000).round()
    fare = (3 + seconds / 100 * rng.lognormal(0, 0.1, 6000)).round(2)
    table = pd.DataFrame({"start": start, "end": start + pd.to_timedelta(seconds, "s"), "fare": fare})
    new = ks.Synthesizer().fit(table).sample(6000, rng=0)
    assert (new.end - new.start).dt.total_seconds().corr(new.fare) > 0.97


def test_a_large_smooth_table_still_gets_a_core():
    covariance = 0.9 + 0.1 * np.eye(3)
    law = stats.multivariate_normal(np.zeros(3), covariance, seed=0)
    model = ks.Synthesizer().fit(law.rvs(8000))
    rows = law.rvs(2000)
    assert model.logpdf(rows).mean() == pytest.approx(law.logpdf(rows).mean(), abs=0.03)


def test_three_columns_of_many_levels_keep_their_shares():
    table = pd.DataFrame(np.random.default_rng(0).zipf(1.2, (6000, 3)) % 900)
    new = ks.Synthesizer(kinds=dict.fromkeys(table, "categorical")).fit(table).sample(50_000, rng=0)
    assert (new == 1).mean().tolist() == pytest.approx((table == 1).mean().tolist(), abs=0.01)
