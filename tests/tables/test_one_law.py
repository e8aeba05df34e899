"""`given`, `impute` and `logpdf` describe the law that `sample` draws from.

The truth is a large sample of the model's own rows, filtered by the condition.
"""

import functools

import numpy as np
import pandas as pd
import pytest
from known_tables import orders, people
from scipy import stats

import kdesample as ks

TABLES = {"people": people, "orders": orders}
# A table, a condition, and the columns that the condition leaves open.
CASES = {
    "level": ("people", {"group": "b"}, ["height", "weight", "children", "tall"]),
    "count": ("people", {"children": 0, "group": "a"}, ["height", "debt"]),
    "popular value": ("people", {"debt": 0.0, "group": "c"}, ["height", "weight"]),
    "band": ("people", {"tall": True}, ["height", "weight", "group"]),
    "lookup's source": ("orders", {"town": "t7"}, ["region", "weight"]),
    "lookup's result": ("orders", {"region": "r2"}, ["town", "weight"]),
    "presence": ("orders", {"status": "open"}, ["quantity", "weight"]),
    "present cell": ("orders", {"reason": "late"}, ["status", "weight"]),
    "factor": ("orders", {"quantity": 3}, ["price", "total"]),
}


@functools.cache
def fitted(name):
    model = ks.Synthesizer().fit(TABLES[name](1000))
    return model, model.sample(200_000, rng=0)


def prepared(case):
    """The model, the condition, the open columns, and which of the model's own rows meet the condition."""
    name, given, columns = CASES[case]
    model, every = fitted(name)
    meets = np.all([every[column] == value for column, value in given.items()], axis=0)
    return model, given, columns, every, meets


def only(given, like, n):
    """Rows with the given cells, and gaps for all the rest."""
    return pd.DataFrame({column: [given.get(column)] * n for column in like})


def assert_same_columns(new, truth, columns):
    for column in columns:
        both = pd.concat([new[column], truth[column]]).rank(method="dense", na_option="top").to_numpy()
        assert stats.ks_2samp(both[: len(new)], both[len(new) :], method="asymp").pvalue > 1e-4, column


@pytest.mark.parametrize("case", CASES)
def test_given(case):
    model, given, columns, every, meets = prepared(case)
    assert_same_columns(model.sample(2000, given=given, rng=1), every[meets], columns)


# A table, a condition, the same as a query, and the columns to compare.
CHOICES = {
    "open range": ("people", {"height": slice(178, None)}, "height >= 178", ["height", "weight", "group"]),
    "two ranges": (
        "people",
        {"weight": [slice(None, 52), slice(80, 82.5)], "group": {"a", "b"}},
        "(weight <= 52 or 80 <= weight <= 82.5) and group != 'c'",
        ["weight", "height", "group"],
    ),
    "counts": ("people", {"children": [0, 4, 5]}, "children in [0, 4, 5]", ["children", "height"]),
    "spike or range": ("people", {"debt": [0, slice(30, None)]}, "debt == 0 or debt >= 30", ["debt"]),
    "range or gap": ("people", {"score": [None, slice(17.5, None)]}, "not score < 17.5", ["score", "height"]),
    "range with gaps": ("people", {"score": slice(None, 15.5)}, "score <= 15.5", ["score", "height"]),
    "total": ("orders", {"total": slice(400, None)}, "total >= 400", ["price", "quantity", "total"]),
    "regions": (
        "orders",
        {"region": ["r0", "r3"], "reason": ["late", None]},
        "region in ['r0', 'r3'] and reason != 'mistake'",
        ["town", "status"],
    ),
    "dates": (
        "orders",
        {"sent": slice("2025-03-01", "2025-03-31")},
        "'2025-03-01' <= sent <= '2025-03-31'",
        ["sent", "placed"],
    ),
}


@pytest.mark.parametrize("case", CHOICES)
def test_ranges_and_sets(case):
    name, given, query, columns = CHOICES[case]
    model, every = fitted(name)
    new = model.sample(3000, given=given, rng=1)
    assert len(new.query(query)) == 3000
    assert_same_columns(new, every.query(query), columns)
    assert "height" not in new or new.height.is_unique


@pytest.mark.parametrize("case", ["count", "band", "lookup's result", "present cell"])
def test_a_frame_gets_one_row_for_each_of_its_own(case):
    model, given, columns, every, meets = prepared(case)
    wanted = every.loc[:999, list(given)].copy()
    wanted = pd.concat([wanted, pd.DataFrame([given] * 2000)], ignore_index=True)
    new = model.sample(given=wanted, rng=1)
    pd.testing.assert_frame_equal(new[list(given)], wanted, check_dtype=False)
    assert_same_columns(new[1000:], every[meets], columns)
    assert_same_columns(new[:1000], every, columns)


@pytest.mark.parametrize("case", CASES)
def test_impute(case):
    model, given, columns, every, meets = prepared(case)
    assert_same_columns(model.impute(only(given, every, 2000), rng=1), every[meets], columns)


@pytest.mark.parametrize("case", CASES)
def test_logpdf(case):
    model, given, _, every, meets = prepared(case)
    # In a column that has gaps, a gap is a value like any other. Elsewhere it is summed out.
    with_gaps = every.drop(columns=list(given)).loc[:, lambda table: table.isna().any()]
    share = (meets & with_gaps.isna().all(axis=1)).mean()
    assert np.exp(model.logpdf(only(given, every, 1))[0]) == pytest.approx(share, rel=0.08)


def test_impute_leaves_the_gaps_that_sample_always_has():
    model, given, _, every, meets = prepared("presence")
    assert every.reason[meets].isna().all()
    assert model.impute(only(given, every, 200), rng=0).reason.isna().all()
