"""Digits that may be dates, and extremes that may be codes."""

import numpy as np
import pandas as pd
import pytest

import kdesample as ks

DAYS = pd.date_range("2024-01-10", periods=150)
DIGITS = DAYS.strftime("%Y%m%d").astype(int).to_numpy()


def fitted(name, values, **options):
    noise = np.random.default_rng(0).normal(size=len(values))
    return ks.Synthesizer(**options).fit(pd.DataFrame({name: values, "x": noise}))


@pytest.mark.parametrize("name", ["order_id", "Beleg"])
@pytest.mark.parametrize(("a_day", "places"), [(10, 2), (25, 2), (8, 4)])
def test_ids_that_start_with_a_date_are_replaced(name, a_day, places):
    ids = (DIGITS[:15, None] * 10**places + np.arange(1, a_day + 1)).ravel()
    assert not set(ids) & set(fitted(name, ids).sample(300, rng=0)[name])


@pytest.mark.parametrize(
    ("name", "values", "is_date"),
    [
        ("postcode", [*range(201301, 201311), 201009], False),
        ("where", [*range(201301, 201311), 201014], False),
        ("week", range(202401, 202414), False),
        ("quarter", [100 * year + k for year in range(2018, 2025) for k in range(1, 5)], False),
        ("month", [100 * year + k for year in (2023, 2024) for k in range(1, 13)], True),
        ("date_key", DIGITS, True),
        ("paid", DIGITS, True),
        ("measured", (DIGITS[:5, None] * 100 + np.arange(24)).ravel(), True),
    ],
)
def test_which_digits_are_dates(name, values, is_date):
    assert (fitted(name, np.repeat(values, 3)).kinds_[name] == "date") == is_date


@pytest.mark.parametrize("kinds", [None, {"day": "date"}])
@pytest.mark.parametrize("bounds", [(20240110, 20240610), ("2024-01-10", "2024-06-10")])
def test_digit_dates_take_bounds_in_either_form(kinds, bounds):
    new = fitted("day", DIGITS, kinds=kinds, bounds={"day": bounds}).sample(1000, rng=0).day
    assert pd.to_datetime(new.astype(str), format="%Y%m%d").between("2024-01-10", "2024-06-10").all()


def test_a_bare_year_is_a_bound():
    assert (
        fitted("day", DAYS[:30], bounds={"day": ("2024", "2025")}).sample(1000, rng=0).day.min().year == 2024
    )


@pytest.mark.parametrize(("form", "never"), [("%Y%m%d", "99991231"), ("%Y-%m-%d", "9999-12-31")])
def test_a_date_for_no_end_comes_back_as_it_is(form, never, tmp_path):
    fitted("until", [*DAYS.strftime(form), *[never] * 50]).save(tmp_path / "model.npz")
    model = ks.load(tmp_path / "model.npz")
    new = model.sample(4000, rng=0).until
    assert "9999-12-31 as a code" in model.summary()
    assert (new == never).mean() == pytest.approx(0.25, abs=0.03)
    assert new[new != never].str.match("202[34]").all()


@pytest.mark.parametrize(
    ("extreme", "wanted", "share"),
    [
        (500, slice(20, None), 1 / 3),
        (500, slice(100, None), 1),
        (999, slice(20, None), 0),
        (999, slice(20, 999), 1 / 3),
    ],
)
def test_a_range_has_a_far_value_unless_that_means_unknown(extreme, wanted, share):
    model = fitted("price", np.tile([10, 15, 20, 25, extreme], 100))
    new = model.sample(2000, given={"price": wanted}, rng=0)
    assert (new.price == extreme).mean() == pytest.approx(share, abs=0.05)


def test_a_column_of_values_is_not_taken_for_a_set():
    with pytest.raises(ValueError, match="pass a frame"):
        fitted("kind", ["a", "b"] * 10).sample(3, given={"kind": pd.Series(["a", "a", "b"])})
