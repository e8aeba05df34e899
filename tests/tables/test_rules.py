"""Rules are found, or given, and kept exactly."""

import numpy as np
import pandas as pd
import pytest
from known_tables import orders, visits

import kdesample as ks

N = 6000  # too many for a core, so that fits are quick


def fitted(table, **options):
    model = ks.Synthesizer(**options).fit(table)
    return model, model.sample(20_000, rng=0)


def test_each_kind_of_rule_is_found_and_kept():
    table = orders(N)
    model, new = fitted(table)
    assert {
        "price follows from product",
        "region follows from town",
        "total = price * quantity",
        "placed <= sent",
        "gap in reason follows from status",
        "gap in sent follows from status",
    } <= set(model.rules_)
    assert new.price.equals(new["product"].map(table.groupby("product").price.first()))
    assert new.total.equals((new.price * new.quantity).round(2))
    assert new.reason.notna().equals(new.status == "cancelled")
    delay = (new.sent - new.placed).dt.days.dropna()
    assert delay.min() == 0 and delay.mean() == pytest.approx(2, abs=0.1)
    assert "follows from price and quantity" in model.summary()


def test_unrelated_columns_have_no_rules():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({f"x{j}": rng.gamma(2 + j, size=N).round(j % 3) for j in range(6)})
    table = table.assign(**{f"c{j}": rng.choice(list("abcde"), N) for j in range(6)})
    model = ks.Synthesizer().fit(table)
    assert model.rules_ == [] and model.summary().count("depends on") <= 1


def test_a_dirty_row_has_a_tiny_density_and_is_never_drawn():
    table = orders(N)
    table.loc[3, "region"] = "r0" if table.region[3] != "r0" else "r1"
    table.loc[4, "total"] += 1
    model, new = fitted(table)
    assert new.region.equals("r" + (new.town.str[1:].astype(int) // 6).astype(new.town.dtype))
    assert np.allclose(new.total, new.price * new.quantity)
    logp = model.logpdf(table)
    assert np.isfinite(logp).all() and set(np.argsort(logp)[:2]) == {3, 4}


def test_exceptions_come_back_at_their_own_rate():
    rng = np.random.default_rng(0)
    price = rng.uniform(1, 50, N).round(2)
    quantity = rng.integers(1, 9, N)
    low = rng.gamma(2, 20, N)
    table = pd.DataFrame(
        {
            "price": price,
            "quantity": quantity,
            "total": (price * quantity * np.where(np.arange(N) % 125, 1, 0.9)).round(2),
            "low": low,
            "high": np.where(np.arange(N) % 200 == 1, 0.7 * low, low + rng.gamma(1, 40, N)),
        }
    )
    model, new = fitted(table)
    assert "total = price * quantity, except in 0.80% of rows" in model.rules_
    assert ((new.total - new.price * new.quantity).abs() > 0.006).mean() == pytest.approx(0.008, abs=0.002)
    assert (new.high < new.low).mean() == pytest.approx(0.005, abs=0.002)


def arithmetic_table(name):
    rng = np.random.default_rng(1)
    a, b, c = rng.lognormal(3, 0.5, (3, N)).round(2)
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(500, size=N), "D")
    nights = rng.poisson(4, N)
    return pd.DataFrame(
        {
            "sum": {"net": (a - b - c).round(2), "a": a, "b": b, "c": c},
            "ratio": {"a": a, "b": b, "share": (a / b).round(4)},
            "dates": {"left": day + pd.to_timedelta(nights, "D"), "nights": nights, "came": day},
            "units": {
                "c": c.round(1),
                "f": (1.8 * c.round(1) + 32).round(1),
                "k": (c.round(1) + 273.15).round(2),
            },
        }[name]
    )


@pytest.mark.parametrize(
    ("name", "miss", "room"),
    [
        ("sum", lambda t: t.net - (t.a - t.b - t.c), 1e-9),
        ("ratio", lambda t: t.share - t.a / t.b, 5.1e-5),
        ("dates", lambda t: (t.left - t.came).dt.days - t.nights, 0),
        ("units", lambda t: (t.f - 1.8 * t.c - 32).abs() + 99 * (t.k - t.c - 273.15).abs(), 0.051),
    ],
)
def test_arithmetic_is_kept_in_new_and_in_imputed_rows(name, miss, room):
    table = arithmetic_table(name)
    model, new = fitted(table)
    assert miss(new).abs().max() <= room
    for column in table:
        holed = table[:50].assign(**{column: table[column][:50].mask(table.index[:50] >= 0)})
        assert miss(model.impute(holed, rng=0)).abs().max() <= room


def test_a_given_total_is_split_as_the_model_splits_it():
    model, new = fitted(arithmetic_table("sum"))
    rows = model.sample(2000, given={"net": -20.0}, rng=0)
    assert np.allclose(rows.a - rows.b - rows.c, -20)
    assert rows.a.mean() == pytest.approx(new.a[new.net.between(-22, -18)].mean(), rel=0.05)


def test_a_number_stays_between_two_others_and_keeps_its_place():
    rng = np.random.default_rng(0)
    low = rng.lognormal(4, 0.3, N)
    high = low + rng.gamma(3, 0.3, N)
    table = pd.DataFrame({"low": low, "close": low + (high - low) * rng.beta(4, 1, N), "high": high}).round(3)
    new = fitted(table)[1]
    assert new.close.between(new.low, new.high).all()
    assert ((new.close - new.low) / (new.high - new.low)).mean() == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("n", [1500, N])
def test_what_never_occurs_together_stays_absent(n):
    model, new = fitted(visits(n))
    assert not ((new.sex == "M") & (new.ward == "maternity")).any()
    assert set(new.ward[new.reading == -200]) == {"eye"}
    assert (new.reading[new.ward == "eye"] == -200).mean() == pytest.approx(0.5, abs=0.05)
    assert not new.reading.between(-199, 0).any()
    with pytest.raises(ValueError, match="contradict a rule: never"):
        model.sample(1, given={"sex": "M", "ward": "maternity"})


BODIES = pd.DataFrame(
    {
        "body weight": np.random.default_rng(0).normal(70, 9, 30).round(1),
        "height": np.random.default_rng(1).normal(1.7, 0.1, 30).round(2),
        "from": np.random.default_rng(2).integers(0, 40, 30),
        "town": ["Graz", "Linz"] * 15,
    }
).assign(bmi=lambda t: (t["body weight"] / t.height**2).round(1))


def test_given_rules_hold_where_too_few_rows_would_show_them():
    model, new = fitted(BODIES, rules=["bmi = `body weight` / height**2", "2 * from < `body weight` + 30"])
    assert model.rules_ == ["bmi = `body weight` / height**2", "2 * from < `body weight` + 30"]
    assert (new.bmi - new["body weight"] / new.height**2).abs().max() <= 0.0501
    assert (2 * new["from"] < new["body weight"] + 30).all()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("height >= 1.7", r"row 3 of the table breaks it"),
        ("bmi = height * 2", r"row 0 of the table breaks it"),
        ("age > 0", "no column 'age'"),
        ("town > 0", "'town' is categorical"),
        ("height", "one of = <"),
        ("0 < height < 3", "one of = <"),
        ("abs(height) > 0", "may hold only"),
        ("height.real > 0", "may hold only"),
        ("__import__('os').getcwd() > 0", "may hold only"),
        ("body weight > 0", "backticks"),
        ("height > 2019-12-31", "cannot hold a date"),
        ("1 < 2", "names no column"),
        ("height" + " + 1" * 500 + " > 0", "over the limit"),
    ],
)
def test_a_bad_rule_is_named(rule, message):
    with pytest.raises(ValueError, match=message):
        ks.Synthesizer(rules=[rule]).fit(BODIES)


@pytest.mark.parametrize("n", [100, N])
def test_a_rate_and_a_sum_of_the_same_columns_both_hold(n):
    table = pd.DataFrame({"net": np.random.default_rng(0).lognormal(4, 0.6, n).round(2)})
    table["tax"] = (0.2 * table.net).round(2)
    new = fitted(table.assign(total=table.net + table.tax))[1]  # with the noise of floating point
    assert new.tax.equals((0.2 * new.net).round(2)) and new.total.equals((new.net + new.tax).round(2))


def test_a_ratio_is_found_in_the_form_that_holds_exactly():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"h": rng.normal(1.7, 0.09, N).round(2), "w": rng.normal(75, 12, N).round(1)})
    assert fitted(table.assign(bmi=(table.w / table.h**2).round(1)))[0].rules_ == ["bmi = w / h**2"]


def test_a_sum_in_which_a_blank_is_zero():
    rng = np.random.default_rng(0)
    bonus = pd.Series(rng.lognormal(5, 0.5, N).round(2)).mask(rng.random(N) < 0.3)
    table = pd.DataFrame({"base": rng.normal(3000, 500, N).round(2), "bonus": bonus})
    new = fitted(table.assign(pay=(table.base + bonus.fillna(0)).round(2)))[1]
    assert np.allclose(new.pay, new.base + new.bonus.fillna(0))


def test_a_lookups_exceptions_never_land_on_its_own_level():
    town = np.arange(N) % 30
    table = pd.DataFrame({"town": [f"t{k}" for k in town], "north": (town < 15) ^ (np.arange(N) % 127 == 0)})
    new = ks.Synthesizer().fit(table).sample(100_000, rng=0)
    assert (new.north != (new.town.str[1:].astype(int) < 15)).mean() == pytest.approx(48 / N, rel=0.15)


@pytest.mark.parametrize("n", [60, 600])
def test_a_rule_that_cannot_be_solved_for_a_column_is_kept_by_rejection(n):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(4 * n, 2)), columns=["a", "b"])
    rule = "a * a + a * b + b * b > 0.5"  # a hole, which smoothing would fill
    new = ks.Synthesizer(rules=[rule]).fit(table.query(rule)[:n]).sample(3000, rng=0)
    assert new.eval(rule).all()
