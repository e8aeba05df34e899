"""Asking a `Synthesizer` for rows: ranges, weights, classes, and some columns' gaps."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from known_tables import people
from numpy.testing import assert_allclose, assert_array_equal

import kdesample as ks


@pytest.fixture(scope="module")
def diary():
    rng = np.random.default_rng(0)
    n = 400
    table = pd.DataFrame(
        {
            "hour": rng.integers(24, size=n),
            "at": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(20 * 86400 * 10**9, size=n), "ns"),
            "month": pd.date_range("2020-01-01", periods=40, freq="MS")[rng.integers(40, size=n)],
            "grade": pd.Categorical(rng.choice(["low", "mid", "high"], n), ["low", "mid", "high"], True),
            "town": rng.choice(["Graz", "Linz", "Wels"], n),
            "age": np.where(rng.random(n) < 0.1, 999, rng.integers(18, 90, n)),
            "size": rng.normal(5, 1, n).round(1).astype("float32"),
            "email": [f"u{k}@example.org" for k in range(n)],
        }
    )
    return ks.Synthesizer(periodic={"hour": (0, 24)}).fit(table)


@pytest.mark.parametrize(
    ("column", "wanted", "expected"),
    [
        ("hour", slice(22, 2), {22, 23, 0, 1, 2}),
        ("hour", slice(20, None), {20, 21, 22, 23}),
        ("hour", slice(0, 24), set(range(24))),
        ("hour", range(3), {0, 1, 2}),
        ("grade", slice("mid", None), {"mid", "high"}),
        ("age", slice(86.5, None), {87, 88, 89}),
        ("age", [999, 18], {999, 18}),
        ("size", slice(4.94, 5.1), set(np.float32([5, 5.1]))),
        ("month", slice("2021-01-15", "2021-03-01"), set(pd.to_datetime(["2021-02-01", "2021-03-01"]))),
    ],
)
def test_what_a_range_means(diary, column, wanted, expected):
    assert set(diary.sample(600, given={column: wanted}, rng=0)[column]) == expected


def test_a_date_stands_for_its_whole_day_and_a_time_keeps_its_nanoseconds(diary):
    new = diary.sample(500, given={"at": slice("2024-01-05", "2024-01-05")}, rng=0)["at"]
    assert set(new.dt.day) == {5} and new.dt.hour.max() == 23
    moment = pd.Timestamp("2024-01-05 10:00:00.123456789")
    assert diary.sample(given={"at": moment}, rng=0)["at"][0] == moment


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"given": {"age": slice(70, 60)}}, r"never has a value in 70\.\.60"),
        ({"given": {"age": slice(20, 60, 2)}}, "no step"),
        ({"given": {"age": []}}, "allows nothing"),
        ({"given": {"town": slice("Graz", "Linz")}}, "no order"),
        ({"given": {"town": ["Graz", "Wien"]}}, "never has 'Wien'"),
        ({"given": {"email": slice(None, None)}}, "replaced"),
        ({"given": pd.DataFrame({"town": ["Graz", "Wien"]})}, "never has 'Wien'"),
        ({"given": pd.DataFrame({"age": [30, 40]}), "n": 5}, "leave n out"),
    ],
)
def test_refusals(diary, options, message):
    with pytest.raises(ValueError, match=message):
        diary.sample(**options)


def test_a_frame_may_leave_cells_open_or_have_no_rows(diary):
    new = diary.sample(given=pl.DataFrame({"hour": [3, None], "town": [None, "Wels"]}), rng=0)
    assert (new.hour[0], new.town[1]) == (3, "Wels") and new.notna().all(axis=None)
    assert diary.sample(given=pd.DataFrame({"hour": []})).shape == (0, 8)


def test_every_row_of_a_new_person_is_in_the_range(rng):
    person = np.repeat(np.arange(100), 5)
    age = rng.integers(20, 80, 100)[person]
    table = pd.DataFrame({"customer_id": person + 5000, "age": age, "spent": rng.normal(age, 10).round()})
    new = ks.Synthesizer().fit(table).sample(500, given={"spent": slice(60, None)}, rng=0)
    assert new.spent.min() == 60 and new.age.mean() > 60
    assert new.groupby("customer_id").age.nunique().max() == 1 and new.customer_id.duplicated().any()


def test_a_survey_s_weights_give_its_population_and_copy_no_one(rng):
    n = 4000
    table = pd.DataFrame(
        {
            "old": rng.random(n) < 0.5,
            "ill": rng.random(n) < 0.5,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(350, size=n), "D"),
            "x": rng.normal(size=n),
        }
    )
    weekend = table.day.dt.day_of_week >= 5
    weights = (
        np.where(table.old == table.ill, 900, 150) * np.where(weekend, 1, 4) * np.where(table.x > 0, 3, 1)
    )
    new = ks.Synthesizer().fit(table, sample_weight=weights).sample(20_000, rng=0)
    for question in (lambda t: t.old == t.ill, lambda t: t.day.dt.day_of_week >= 5, lambda t: t.x > 0):
        assert question(new).mean() == pytest.approx(np.average(question(table), weights=weights), abs=0.025)
    assert not new.x.isin(table.x).any()


@pytest.mark.parametrize("scale", [1, 1e-4, 10**6])
def test_a_table_of_counts_keeps_every_cell_s_share(rng, scale):
    table = pd.DataFrame(itertools.product(["1st", "2nd", "crew"], ["f", "m"], [0, 1]), columns=list("abc"))
    counts = np.array([0, 141, 118, 62, 13, 93, 154, 25, 3, 20, 670, 192])
    new = ks.Synthesizer().fit(table, sample_weight=counts * scale).sample(20_000, rng=0)
    shares = new.value_counts(normalize=True).reindex(pd.MultiIndex.from_frame(table), fill_value=0)
    assert_allclose(shares, counts / counts.sum(), atol=0.015)


def test_rows_of_no_weight_are_left_out_and_ids_stay_single(rng):
    table = people(200).assign(patient_id=np.arange(200) + 1000)
    weights = rng.integers(1, 4, 200) * (table.group != "c")
    new = ks.Synthesizer().fit(table, sample_weight=weights).sample(500, rng=0)
    assert set(new.group) == {"a", "b"} and new.patient_id.is_unique
    with pytest.raises(ValueError, match="sample_weight is negative at row 0"):
        ks.Synthesizer().fit(table, sample_weight=-np.ones(200))


@pytest.mark.parametrize("library", ["numpy", "pandas", "polars"])
def test_fit_resample_balances_classes_after_the_real_rows(rng, library):
    y = rng.permutation(np.repeat(["no", "yes", "rare"], [200, 40, 10]))
    X = np.c_[rng.normal(6.0 * (y == "yes")), rng.integers(5, size=250)]
    if library != "numpy":
        module = {"pandas": pd, "polars": pl}[library]
        X = module.DataFrame({"y": X[:, 0], "k": X[:, 1].astype("int8")})
        y = module.Series(y)
    more, labels = ks.Synthesizer().fit_resample(X, y)
    assert (type(more), type(labels)) == (type(X), type(y))
    assert_array_equal(np.asarray(more)[:250], np.asarray(X))
    assert_array_equal(np.unique(np.asarray(labels), return_counts=True)[1], 200)
    assert library == "numpy" or list(more.dtypes) == list(X.dtypes)
    assert np.median(np.asarray(more)[250:, 0][np.asarray(labels)[250:] == "yes"]) == pytest.approx(
        6, abs=0.6
    )


def test_a_search_can_rank_models_though_a_fold_has_a_new_level(rng):
    from sklearn.model_selection import GridSearchCV

    table = pd.DataFrame({"x": rng.random(100), "code": [7] + [1, 2, 3] * 33})
    search = GridSearchCV(ks.Synthesizer(kinds={"code": "categorical"}), {"bounds": [{"x": (0, 1)}]}, cv=2)
    assert np.isfinite(search.fit(table).best_score_)
    odd = pd.DataFrame({"x": [0.5, 0.5, 2], "code": [1, 9, 1]})
    scores = search.score_samples(odd)
    assert scores[0] == search.best_estimator_.logpdf(odd)[0] > scores[1:].max() + 10


def test_impute_fills_only_the_columns_that_are_named():
    table = people(200)
    table.loc[:20, "weight"] = np.nan
    model = ks.Synthesizer().fit(table)
    filled = model.impute(table, columns="weight", rng=0)
    assert filled.weight.notna().all()
    pd.testing.assert_frame_equal(filled.drop(columns="weight"), table.drop(columns="weight"))
