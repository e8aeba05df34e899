"""Columns keep their calendars, edges and grids."""

import numpy as np
import pandas as pd
import pytest
from known_tables import visits
from scipy import stats

import kdesample as ks


def synthesized(table, n=50_000, **options):
    return ks.Synthesizer(**options).fit(table).sample(n, rng=0)


@pytest.mark.parametrize("n", [600, 6000])
def test_timestamps_keep_their_weekdays_and_local_hours(n):
    table = visits(n)[["start", "end"]]
    new = synthesized(table)
    assert new.start.dt.day_of_week.max() == 4
    assert new.start.dt.hour.value_counts(normalize=True).sort_index().to_dict() == pytest.approx(
        dict.fromkeys(range(9, 17), 1 / 8), abs=0.03
    )
    minutes = [(t.end - t.start).dt.total_seconds() / 60 for t in (table, new)]
    assert stats.ks_2samp(*minutes).statistic < 0.06


def test_local_midnights_stay_midnights_across_a_change_of_the_clocks():
    days = pd.date_range("2024-01-01", periods=365, tz="America/New_York")
    new = synthesized(pd.DataFrame({"day": np.random.default_rng(0).choice(days, 500)}), 5000)
    assert (new.day.dt.tz_convert("America/New_York").dt.hour == 0).all()


def test_a_number_can_follow_the_weekday():
    rng = np.random.default_rng(0)
    day = pd.Series(pd.Timestamp("2015-01-01") + pd.to_timedelta(rng.integers(3000, size=6000), "D"))
    new = synthesized(
        pd.DataFrame({"day": day, "sales": rng.normal(size=6000) + 3 * (day.dt.day_of_week > 4)})
    )
    assert new.sales.groupby(new.day.dt.day_of_week > 4).mean().tolist() == pytest.approx([0, 3], abs=0.15)


def test_hard_edges_hold_and_tails_go_on_a_little():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 66, 600),
            "day": rng.integers(1, 32, 600),
            "old": rng.normal(50, 14, 600).round(),
        }
    )
    new = synthesized(table, 200_000)
    assert new[["age", "day"]].agg(["min", "max"]).to_numpy().tolist() == [[18, 1], [65, 31]]
    assert table.old.max() < new.old.max() < 120


def test_rounded_angles_stay_on_their_grid():
    angles = (np.random.default_rng(0).vonmises(0, 2, 500) % (2 * np.pi)).round(2)
    new = synthesized(angles, periodic={0: (0, 2 * np.pi)})
    assert (new == new.round(2)).all() and new.min() == 0 and new.max() == 6.28


def test_the_first_rows_decide_nothing():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "amount": np.r_[np.zeros(5200, int), 25 * rng.integers(1, 4000, 800)],
            "zone": ["90210", "60601"] * 2999 + ["02134"] * 2,
        }
    )
    new = synthesized(table)
    assert (new.amount % 25 == 0).all() and set(new.zone) == {"90210", "60601", "02134"}


@pytest.mark.parametrize("n", [120, 6000])
def test_every_training_row_has_a_density(n):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"income": np.r_[0, rng.integers(1, 10**6, n - 2), 10**12], "x": rng.standard_cauchy(n)}
    )
    assert np.isfinite(ks.Synthesizer().fit(table).logpdf(table)).all()


def test_rare_values_between_popular_ones_keep_their_order():
    counts = np.r_[np.zeros(5700), np.ones(290), np.full(8, 2), 3, 4].astype(int)
    model = ks.Synthesizer().fit(counts)
    chances = np.exp(model.logpdf(np.arange(6)))
    assert chances[:3] == pytest.approx(np.bincount(counts)[:3] / 6000, abs=1e-3)
    assert np.bincount(model.sample(100_000, rng=0).ravel())[:3] / 1e5 == pytest.approx(chances[:3], abs=2e-3)


def test_month_ends_stay_month_ends():
    days = pd.DataFrame({"day": pd.date_range("2000-01-31", periods=200, freq="ME")})
    assert synthesized(days, 1000).day.dt.is_month_end.all()


def test_a_code_is_outside_the_bounds_and_fills_no_gap():
    x = np.r_[np.full(200, -200), np.full(200, np.nan), np.random.default_rng(0).normal(10, 5, 600).round(1)]
    filled = ks.Synthesizer(bounds={0: (-30, 50)}).fit(x).impute(x[:, None], rng=0)[:, 0]
    assert (filled[:200] == -200).all() and filled[200:400].mean() == pytest.approx(10, abs=1.2)


def test_a_period_that_would_merge_december_with_january_is_refused():
    with pytest.raises(ValueError, match="end the period at 13"):
        ks.Synthesizer(periodic={0: (1, 12)}).fit(np.arange(120) % 12 + 1)


def test_the_density_of_survey_scales_is_that_of_new_rows():
    rng = np.random.default_rng(0)
    table = (3 + rng.normal(size=(1000, 1)) + 0.6 * rng.normal(size=(1000, 3))).round().clip(1, 5)
    model = ks.Synthesizer().fit(table)
    rows, counts = np.unique(model.sample(200_000, rng=0), axis=0, return_counts=True)
    assert np.exp(model.logpdf(rows)) == pytest.approx(counts / 200_000, abs=0.003)
