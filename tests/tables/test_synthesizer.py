"""`Synthesizer` on frames and arrays."""

import copy
import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from known_tables import people, typed_frame
from scipy import stats
from sklearn.base import clone

import kdesample as ks


@pytest.fixture(scope="module")
def model():
    return ks.Synthesizer().fit(people(1000))


def test_kinds_are_inferred(model):
    kinds = ["categorical", "continuous", "rounded", "integer", "continuous", "continuous", "boolean"]
    assert list(model.kinds_.values()) == kinds
    assert "tall      boolean, follows from height" in model.summary()


@pytest.mark.parametrize("method", ["direct", "flow", "langevin", "sde", "sobol"])
def test_rows_follow_the_law(model, method):
    new, truth = model.sample(1000, method=method, rng=1), people(20_000, seed=1)
    assert new.dtypes.equals(truth.dtypes)
    for name in ("height", "weight", "children", "debt", "score"):
        assert stats.ks_2samp(new[name].dropna(), truth[name].dropna()).statistic < 0.08
    assert new.groupby("group").height.mean().to_numpy() == pytest.approx([160, 175, 160], abs=1.5)
    assert new.height.corr(new.weight) == pytest.approx(truth.height.corr(truth.weight), abs=0.03)
    assert (new.debt == 0).mean() == pytest.approx((people(1000).debt == 0).mean(), abs=0.05)
    assert new.score.isna().mean() == pytest.approx(0.2, abs=0.05)
    assert new.tall[(new.height - 170).abs() > 0.5].equals(new.height[(new.height - 170).abs() > 0.5] > 170)
    assert new.weight.equals(new.weight.round(1))


@pytest.mark.parametrize("method", ["direct", "flow", "langevin", "sde"])
def test_given_a_category_and_a_number(model, method):
    new = model.sample(400, given={"group": "b", "weight": 80.0}, method=method, rng=0)
    assert (new.group == "b").all() and (new.weight == 80).all()
    assert new.height.mean() == pytest.approx(175 + 5 * 25 / 34, abs=1)  # normal regression
    assert new.height.std() == pytest.approx((25 * 9 / 34) ** 0.5, rel=0.25)


def test_given_matches_filtering_the_models_own_rows(model):
    every = model.sample(100_000, rng=0)
    for given, rows in (
        ({"debt": 0}, every.debt == 0),
        ({"tall": True, "children": 0}, every.tall & (every.children == 0)),
        ({"score": None}, every.score.isna()),
    ):
        new = model.sample(5000, given=given, rng=1)
        for name in ("height", "weight", "children", "debt"):
            assert stats.ks_2samp(new[name], every[name][rows]).statistic < 0.045
        assert new.score.isna().mean() == pytest.approx(every.score[rows].isna().mean(), abs=0.03)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"group": "z"}, "never has 'z'; it has"),
        ({"colour": 1}, "no column 'colour'"),
        ({"height": None}, "no gaps"),
        ({"height": "tall"}, "row 0 has 'tall'"),
        ({"children": 1.5}, "cannot have 1.5"),
        ({"debt": -1}, "cannot have -1"),
        ({"tall": True, "height": 150}, "contradict"),
        ({"group": [["a", "b"]]}, "a slice or a list"),
    ],
)
def test_impossible_given_values_are_named(model, given, message):
    with pytest.raises(ValueError, match=message):
        model.sample(1, given=given)


def test_impute_draws_gaps_given_the_rest_of_the_row(model):
    truth = people(600, seed=2)
    holed = truth.assign(
        weight=truth.weight.mask(truth.index % 2 == 0), group=truth.group.mask(truth.index % 3 == 0)
    )
    before, filled = holed.copy(), model.impute(holed, rng=0)
    assert holed.equals(before) and not filled.isna().any(axis=None)
    assert filled.mask(holed.isna()).equals(holed)
    assert (filled.weight - filled.height)[::2].agg(["mean", "std"]).tolist() == pytest.approx(
        [-100, 3], abs=0.6
    )
    assert ((filled.group == "b") == (truth.group == "b"))[::3].mean() > 0.85


def test_impute_respects_a_column_that_follows_from_the_gap(model):
    rows = people(200, seed=3).assign(height=np.nan)
    filled = model.impute(rows, rng=0)
    assert ((filled.height > 170) == rows.tall).mean() > 0.98


def test_logpdf_and_sample_describe_one_law():
    rng = np.random.default_rng(0)
    kind = rng.choice(["p", "q"], 400)
    table = pd.DataFrame({"x": rng.exponential(size=400) * np.where(kind == "p", 1, 3), "kind": kind})
    fitted, grid = ks.Synthesizer().fit(table), np.geomspace(1e-7, 200, 20_000)
    new, total = fitted.sample(50_000, rng=0), 0
    for level in "pq":
        density = np.exp(fitted.logpdf(pd.DataFrame({"kind": level, "x": grid})))
        below = np.cumsum(density * np.gradient(grid))
        drawn = np.searchsorted(np.sort(new.x[new.kind == level]), grid) / len(new)
        assert np.abs(below - drawn).max() < 0.01
        total += below[-1]
    assert total == pytest.approx(1, abs=3e-3)
    assert fitted.logpdf(pd.DataFrame({"kind": ["p", "r"], "x": np.nan})) == pytest.approx(
        [np.log((new.kind == "p").mean()), -np.inf], abs=0.02
    )


def test_logpdf_of_integers_adds_to_one():
    fitted = ks.Synthesizer().fit(np.random.default_rng(0).poisson(6, 500))
    chances = np.exp(fitted.logpdf(np.arange(40)))
    assert chances.sum() == pytest.approx(1, abs=0.02)
    assert chances == pytest.approx(stats.poisson(6).pmf(np.arange(40)), abs=0.04)


def test_bounds_and_periods_hold_and_keep_one_law():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"share": rng.beta(0.7, 0.7, 500), "angle": rng.vonmises(0, 4, 500) % (2 * np.pi)})
    options = {"bounds": {"share": (0, 1)}, "periodic": {"angle": (0, 2 * np.pi)}}
    fitted = ks.Synthesizer(**options).fit(table)
    new = fitted.sample(50_000, rng=0)
    assert new.share.between(0, 1, inclusive="neither").all() and new.angle.between(0, 2 * np.pi).all()
    assert new.angle.between(2.5, 3.8).mean() < 0.005
    turned = fitted.logpdf(
        pd.DataFrame({"share": [0.5, 0.5, 0.5, 1.1], "angle": [1e-6, -1e-6, 2 * np.pi + 1e-6, 0]})
    )
    assert turned[:3] == pytest.approx(turned[0], abs=1e-3) and turned[3] == -np.inf
    grid = np.linspace(0, 2 * np.pi, 4000)
    assert np.trapezoid(
        np.exp(fitted.logpdf(pd.DataFrame({"share": np.nan, "angle": grid}))), grid
    ) == pytest.approx(1, abs=0.01)
    with pytest.raises(ValueError, match=r"'share' has 0\.\d+ at row \d+, outside its bounds"):
        ks.Synthesizer(bounds={"share": (0.5, None)}).fit(table)


def test_whole_hours_wrap_around():
    hours = np.random.default_rng(0).normal(23.5, 2, 400).round().astype(int) % 24
    new = ks.Synthesizer(periodic={0: (0, 24)}).fit(hours).sample(5000, rng=0)
    assert new.min() == 0 and new.max() == 23
    assert np.bincount(new.ravel()) / 5000 == pytest.approx(np.bincount(hours) / 400, abs=0.04)


def test_names_ids_and_free_text_do_not_come_back(capsys):
    rng, n = np.random.default_rng(0), 200
    table = pd.DataFrame(
        {
            "who": [f"Person {i}" for i in range(n)],
            "Customer Name": pd.Categorical(rng.choice([f"Client {i}" for i in range(20)], n)),
            "contact": rng.choice([f"p{i}@example.org" for i in range(9)], n),
            "orderId": rng.choice(10**6, n, replace=False),
            "row": np.arange(n),
            "x": rng.normal(size=n),
        }
    )
    fitted = ks.Synthesizer().fit(table)
    assert "placeholders in 'who', 'Customer Name', 'contact', 'orderId', 'row'" in capsys.readouterr().err
    new = fitted.sample(2000, rng=0)
    for name in table:
        assert not set(new[name]) & set(table[name])
    assert new.orderId.is_unique and new["Customer Name"].nunique() == pytest.approx(200, rel=0.2)
    assert not any(word in pickle.dumps(fitted) for word in (b"Person 1", b"Client 1", b"example.org"))
    assert np.isfinite(fitted.logpdf(table)).all()
    assert set(ks.Synthesizer(kinds={"contact": "categorical"}).fit(table).sample(500, rng=0).contact) == set(
        table.contact
    )


@pytest.mark.parametrize("rounded", [False, True])
def test_one_rows_extreme_leaves_no_trace(rounded):
    pay = np.random.default_rng(0).lognormal(10, 0.3, 300)
    pay[0] = 5e6
    new = ks.Synthesizer().fit(pay.round() if rounded else pay).sample(100_000, rng=0)
    assert new.min() >= 0 and np.quantile(new, 0.9999) < 5e5
    assert (new == new.max()).sum() == 1 and (new == new.min()).sum() < 5  # no pile-up from clipping


def test_a_lone_value_on_a_bound_has_a_density():
    x = np.r_[0, np.random.default_rng(0).random(99)]
    assert -8 < ks.Synthesizer().fit(x).logpdf([0.0])[0] < 8


def test_a_columns_only_date_does_not_come_back():
    table = pd.DataFrame({"x": np.linspace(0, 1, 20), "died": pd.to_datetime(["2020-05-17"] + [None] * 19)})
    assert ks.Synthesizer().fit(table).sample(500, rng=0).died.isna().all()


def test_repeated_rows_are_not_memorised():
    train, held_out = np.random.default_rng(0).normal(size=(2, 300, 4))
    new = ks.Synthesizer().fit(np.tile(train, (3, 1))).sample(2000, rng=0)
    assert not np.isin(new, train).any()
    assert ks.metrics.copying(new, train, held_out) < 0.6


def test_a_table_without_numbers():
    rng = np.random.default_rng(0)
    first = rng.choice(list("xyz"), 600)
    table = pd.DataFrame({"a": first, "b": np.where(rng.random(600) < 0.8, first, "w"), "c": "same"})
    fitted = ks.Synthesizer().fit(table)
    for method in ("direct", "flow"):
        new = fitted.sample(2000, method=method, rng=0)
        assert (new.a == new.b).mean() == pytest.approx(0.8, abs=0.05) and (new.c == "same").all()
    assert (fitted.sample(500, given={"b": "x"}, rng=0).a == "x").mean() > 0.95
    every = pd.DataFrame([(a, b, "same") for a in "xyz" for b in "xyzw"], columns=list("abc"))
    assert np.exp(fitted.logpdf(every)).sum() == pytest.approx(1)
    assert not fitted.impute(table.assign(b=None), rng=0).isna().any(axis=None)


def test_hundreds_of_levels_keep_their_link_to_numbers():
    rng = np.random.default_rng(0)
    level = rng.integers(300, size=3000)
    table = pd.DataFrame(
        {
            "town": [f"t{k}" for k in level],
            "region": [f"r{k // 30}" for k in level],
            "x": level / 30 + rng.normal(size=3000) / 4,
        }
    )
    new = ks.Synthesizer().fit(table).sample(3000, rng=0)
    number = new.town.str[1:].astype(int)
    assert number.nunique() > 280 and (new.region == "r" + (number // 30).astype(str)).all()
    assert number.corr(new.x) > 0.95


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_every_type_comes_back_and_survives_a_file(library, tmp_path):
    table = typed_frame() if library == "pandas" else pl.from_pandas(typed_frame())
    fitted = ks.Synthesizer().fit(table)
    new = fitted.sample(500, rng=0)
    assert list(new.columns) == list(table.columns) and list(new.dtypes) == list(table.dtypes)
    assert len(fitted.sample(0)) == 0 and list(fitted.sample(0).dtypes) == list(table.dtypes)
    assert np.isfinite(fitted.logpdf(table)).all()
    fitted.save(tmp_path / "m.npz")
    for other in (ks.load(tmp_path / "m.npz"), pickle.loads(pickle.dumps(fitted)), copy.deepcopy(fitted)):
        assert other.sample(500, rng=0).equals(new)
    filled = fitted.impute(table, rng=0)
    assert list(filled.dtypes) == list(table.dtypes)
    new, filled = (frame if library == "pandas" else frame.to_pandas() for frame in (new, filled))
    assert filled.columns[filled.isna().any()].tolist() == ["empty"]
    assert new.small.min() > 80 and (new.huge - 2**60).abs().max() < 3000 and (new.constant == 7.5).all()
    assert new.single.equals(new.single.round(2)) and (new.moment.dropna().dt.second == 0).all()
    assert 0.05 < new.nullable.isna().mean() < 0.4 and new["empty"].isna().all()
    assert abs(new.zoned.median() - typed_frame().zoned.median()) < pd.Timedelta(days=90)
    day = datetime.date(2020, 6, 1)
    assert set(map(str, fitted.sample(3, given={"day": day})["day"])) == {"2020-06-01"}


def test_text_that_spells_dates_or_numbers_is_modelled_as_such():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 300, 200), "D")
    table = pd.DataFrame(
        {"day": days.strftime("%d/%m/%Y"), "price": [f"${p}" for p in rng.integers(5, 500, 200)]}
    )
    fitted = ks.Synthesizer().fit(table)
    assert fitted.kinds_ == {"day": "date", "price": "integer"}
    new = fitted.sample(50, given={"day": "02/03/2021"}, rng=0)
    assert (new.day == "02/03/2021").all() and new.price.str.fullmatch(r"\$\d+").all()
    with pytest.raises(ValueError, match="'price' holds numbers, but has 'ask' at row 7"):
        ks.Synthesizer().fit(table.assign(price=table.price.mask(table.index == 7, "ask")))


def test_arrays_come_back_as_arrays():
    rng = np.random.default_rng(0)
    for table in (
        rng.integers(9, size=(50, 2)),
        rng.normal(size=50).astype("float32"),
        rng.choice(["yes", "no"], (50, 2)),
    ):
        new = ks.Synthesizer().fit(table).sample(20, rng=0)
        assert new.dtype == table.dtype and new.shape == (20, table.size // 50)
    new = ks.Synthesizer().fit([["a", 1.5], ["b", 2.5], ["a", None], ["b", 4.0]] * 5).sample(50, rng=0)
    assert set(new[:, 0]) == {"a", "b"} and None in new[:, 1]


def test_units_do_not_matter():
    table = np.random.default_rng(0).normal(size=(200, 2))
    scale, shift = np.array([1e-9, 1e12]), np.array([0, -1e14])
    plain, scaled = (ks.Synthesizer(kinds={1: "continuous"}).fit(t) for t in (table, table * scale + shift))
    moved = scaled.logpdf(table * scale + shift) + np.log(scale).sum()
    assert moved.mean() == pytest.approx(plain.logpdf(table).mean(), abs=0.03)


@pytest.mark.parametrize(
    "table", [[[1.5, 2], [2.5, 3]], [[1, 1]] * 9, np.eye(5), np.random.default_rng(0).normal(size=(8, 20))]
)
def test_tiny_tables_fit(table):
    new = ks.Synthesizer().fit(table).sample(200, rng=0)
    assert np.median(np.abs(new - np.mean(table, axis=0))) <= np.ptp(table)


@pytest.mark.parametrize(
    ("options", "table", "message"),
    [
        ({}, [[1.0, 2.0]], "at least 2 rows"),
        ({}, [1.0, 2.0, np.inf], "infinity at row 2"),
        ({}, [1e-200, 2e-200, 4e-200], "column 0 varies by less"),
        ({}, pd.DataFrame({"z": [1j, 2j]}), "'z' holds complex128"),
        ({}, np.ones((3, 201)), "limit of 200"),
        ({"kinds": {0: "colour"}}, [1, 2, 3], "must be one of"),
        ({"kinds": {5: "integer"}}, [1, 2, 3], "no column 5"),
        ({"kinds": {0: "categorical"}}, np.arange(1001), "limit of 1,000"),
        ({"bounds": {0: (2, 1)}}, [1, 2, 3], "must rise"),
        ({"bounds": {0: (0, 1)}}, ["a", "b"], "holds text"),
    ],
)
def test_bad_input_is_named(options, table, message):
    with pytest.raises(ValueError, match=message):
        ks.Synthesizer(**options).fit(table)


def test_estimator_protocol(model):
    assert clone(ks.Synthesizer(rng=3)).get_params()["rng"] == 3
    with pytest.raises(ValueError, match="not fitted"):
        ks.Synthesizer().sample(1)
    with pytest.raises(MemoryError, match="samples would take"):
        model.sample(10**12)


NOISE = np.random.default_rng(0).normal(size=60)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("note", ["Call Ann Lee"] + [None] * 59),
        ("bonus", [987654.0] + [np.nan] * 59),
        ("customer", ["Ann Lee", "Bo Wu", "Cy Do"] * 20),
        ("AddressLine1", ["1 High St", "2 Low Rd"] * 30),
        ("姓名", ["王伟", "李娜", "张敏"] * 20),
        ("userid", [50771, 31902, 88410] * 20),
        ("account_no", [50771, 31902] * 30),
        ("code", pd.Categorical(np.arange(60) * 997 + 5000)),
        ("hash", np.arange(60, dtype="uint64") * 997 + 2**63),
        ("hash", [10**25 + 997 * k for k in range(60)]),
    ],
)
def test_what_identifies_someone_is_replaced(name, cells):
    table = pd.DataFrame({name: cells, "x": NOISE})
    fitted = ks.Synthesizer().fit(table)
    assert fitted.kinds_[name] in ("placeholder", "pseudonym")
    assert not set(fitted.sample(500, rng=0)[name].dropna()) & set(table[name])


def test_plain_categories_are_kept_and_unused_ones_are_not():
    table = pd.DataFrame(
        {
            "customer": ["new", "returning"] * 30,
            "has_email": [0, 1, 1] * 20,
            "town": pd.Categorical(
                ["New York"] * 30 + ["Oslo"] * 29 + ["San Jose"], ["New York", "Oslo", "San Jose", "Hidden"]
            ),
        }
    )
    fitted = ks.Synthesizer().fit(table)
    assert set(fitted.kinds_.values()) == {"categorical"} and b"Hidden" not in pickle.dumps(fitted)


def test_an_extreme_among_few_values_leaves_no_trace():
    assert ks.Synthesizer().fit([0, 1, 2] * 40 + [987654]).sample(20_000, rng=0).max() < 50


def test_unusual_names_and_types_survive_a_file(tmp_path):
    table = pd.DataFrame(
        {
            ("a", "band"): pd.cut(NOISE, 3),
            ("a", "wave"): pd.Categorical(pd.to_datetime(["2020-01-05", "2021-03-07"] * 30)),
            ("b", "month"): pd.date_range("2010", periods=60, freq="MS"),
        }
    )
    ks.Synthesizer(kinds={("a", "band"): "categorical"}).fit(table).save(tmp_path / "m.npz")
    new = ks.load(tmp_path / "m.npz").sample(200, rng=0)
    assert new.dtypes.equals(table.dtypes) and new.notna().all(axis=None)
    assert new["b", "month"].dt.is_month_start.all()


def test_a_category_type_that_is_modelled_as_numbers_gains_no_gaps():
    table = pd.DataFrame({"size": pd.Categorical((NOISE * 50).round())})
    assert ks.Synthesizer(kinds={"size": "integer"}).fit(table).sample(500, rng=0).notna().all(axis=None)


def test_masked_cells_are_gaps():
    new = ks.Synthesizer().fit(np.ma.masked_equal(np.r_[NOISE, [999] * 20], 999)).sample(2000, rng=0)
    assert np.isnan(new).mean() == pytest.approx(0.25, abs=0.08) and np.nanmax(new) < 20


def test_dates_stay_in_the_calendar():
    days = [datetime.date(9999, 12, 31) - datetime.timedelta(k) for k in range(60)]
    new = ks.Synthesizer().fit(pd.DataFrame({"day": days})).sample(2000, rng=0)
    assert {type(day) for day in new.day} == {datetime.date}


def test_a_time_without_its_zone_is_refused():
    times = pd.date_range("2020", periods=60, freq="7h", tz="Asia/Tokyo")
    fitted = ks.Synthesizer().fit(pd.DataFrame({"t": times, "x": NOISE}))
    assert fitted.sample(1, given={"t": times[5]}).t[0] == times[5]
    with pytest.raises(ValueError, match="Asia/Tokyo, so its times need a time zone"):
        fitted.sample(1, given={"t": times[5].tz_localize(None)})


def test_impute_keeps_the_index_and_widens_only_the_types_that_it_must(model):
    table = people(40, seed=4).set_axis([f"k{i}" for i in range(40)]).assign(extra=[[1]] * 40)
    gap = np.arange(40) % 2 == 0
    holed = table.assign(
        group=pd.Categorical(np.where(gap, None, "a")),
        height=table.height.round().astype("Int64").mask(gap),
        children=table.children.astype("Int8").mask(gap),
    )
    filled = model.impute(holed, rng=0)
    assert (
        filled.index.equals(table.index)
        and filled.extra.equals(table.extra)
        and filled.notna().all(axis=None)
    )
    assert filled.group.nunique() > 1 and filled.children.dtype == "Int8"
    assert (filled.height[~gap] == holed.height[~gap]).all()
    unknown = pl.from_pandas(people(5)).with_columns(group=None)
    assert set(model.impute(unknown, rng=0)["group"]) <= set("abc")


def test_an_integer_column_gives_no_fraction(model):
    assert model.logpdf(people(2).assign(children=[1, 1.5]))[1] == -np.inf
    assert model.sample(3, given={"score": pd.NA}).score.isna().all()


def test_limits_that_the_data_show_are_kept():
    rng = np.random.default_rng(0)
    marks = np.minimum(rng.normal(85, 15, 200), 100)
    table = pd.DataFrame(
        {"marks": marks.round(), "exact": rng.permutation(marks), "loss": -rng.exponential(size=200)}
    )
    fitted = ks.Synthesizer().fit(table)
    new = fitted.sample(50_000, rng=0)
    assert new.max().tolist() == pytest.approx([100, 100, 0], abs=1e-2) and new.loss.max() <= 0
    assert (new.marks == 100).mean() == pytest.approx((table.marks == 100).mean(), abs=0.04)
    assert np.isfinite(fitted.logpdf(table[:1].assign(marks=103.0, exact=101.5, loss=0.3)))
