"""Any type of column that fits comes back as that type, from a saved model too."""

import datetime
import decimal
import pickle
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dateutil import tz

import kdesample as ks

RNG = np.random.default_rng(0)
X = RNG.normal(size=40).round(2)
K = RNG.integers(50, size=40)
WORDS = RNG.choice(["aa", "bb"], 40)
TIMES = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(10**7, size=40), "s"))


def arrow(values, kind):
    return pd.arrays.ArrowExtensionArray(pa.array(values).cast(kind))


def zoned(zone):
    return TIMES.dt.tz_localize("UTC").dt.tz_convert(zone)


GROUPS = {
    "sparse": [
        pd.arrays.SparseArray(X),
        pd.arrays.SparseArray(K, fill_value=5),
        pd.arrays.SparseArray(TIMES),
    ],
    "intervals": [pd.cut(X, 3).as_unordered(), pd.cut(TIMES, 3), pd.Series(pd.cut(X, 3)).astype("interval")],
    "periods": [TIMES.dt.to_period("W"), TIMES.dt.to_period("M").astype("category")],
    "zones": [
        zoned("dateutil/Europe/Paris"),
        zoned(tz.tzoffset(None, 19800)),
        zoned(datetime.timezone(datetime.timedelta(hours=2), "CEST")),
        zoned("Asia/Tokyo").dt.floor("30D").astype("category"),
    ],
    "arrow": [
        arrow(X, pa.decimal128(3, 2)),
        arrow(WORDS, pa.dictionary(pa.int8(), pa.string())),
        arrow(TIMES.dt.time, pa.time32("s")),
        arrow(TIMES.dt.date, pa.date64()),
        arrow(WORDS, pa.string()),
    ],
    "objects": [
        [decimal.Decimal(str(x)) for x in X],
        [uuid.UUID(bytes=RNG.bytes(16)) for _ in X],
        pd.array(WORDS, "string[python]"),
    ],
    "digits": [TIMES.dt.strftime("%Y%m%d").astype("Int32"), TIMES.dt.strftime("%Y%m%d%H%M")],
}


@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.parametrize("gaps", [False, True])
def test_a_type_that_fits_comes_back(group, gaps):
    table = pd.DataFrame(dict(enumerate(GROUPS[group]))).reindex(range(-3 * gaps, 40))
    model = pickle.loads(pickle.dumps(ks.Synthesizer().fit(table)))
    for new in (model.sample(100, rng=0), model.impute(table, rng=0)):
        assert list(new.dtypes) == list(table.dtypes)
        assert new.notna().mean().min() > 0.7
    if group == "objects":
        assert list(map(type, model.sample(20, rng=0).dropna().iloc[0])) == [decimal.Decimal, uuid.UUID, str]


@pytest.mark.parametrize(
    ("form", "kind"), [("%Y%m%d", None), ("%Y%m%d%H%M%S", None), ("%d%m%Y", "date"), ("%y%m%d", "date")]
)
def test_dates_of_bare_digits_stay_dates(form, kind):
    table = pd.DataFrame({"a": TIMES.dt.strftime(form), "k": K})
    table["b"] = (TIMES + pd.to_timedelta(K, "D")).dt.strftime(form).astype(int)
    model = ks.Synthesizer(kinds=kind and {"a": kind, "b": kind}).fit(table)
    new = model.sample(300, given={"b": slice(table.b[0], None)}, rng=0)
    assert model.kinds_ == {"a": "date", "k": "integer", "b": "date"}
    assert pd.to_datetime(new.a, format=form).between("2023-10", "2024-09").all()
    assert new.b.dtype == int and np.isfinite(model.logpdf(table)).all()


def test_digits_that_are_not_dates():
    table = pd.DataFrame({"a": TIMES.dt.strftime("%Y%m%d").astype(int), "b": 20_240_000 + 37 * K})
    assert ks.Synthesizer(kinds={"a": "integer"}).fit(table).kinds_ == {"a": "integer", "b": "integer"}
    table.loc[4, "a"] = 20240231
    with pytest.raises(ValueError, match="20240231 at row 4"):
        ks.Synthesizer().fit(table)


@pytest.mark.parametrize("cell", [np.zeros(3), np.zeros(1), pd.Series([1, 2]), [], (), {}, set(), b""])
def test_a_cell_that_holds_many_values_is_refused(cell):
    cells = pd.Series([cell, *WORDS[1:]], dtype=object)
    with pytest.raises(TypeError, match=f"column 'odd' has a {type(cell).__name__}; leave it out"):
        ks.Synthesizer().fit(pd.DataFrame({"x": X, "odd": cells}))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("pair", "cause"),
    [
        ((datetime.datetime(2024, 1, 1), datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)), "a zone"),
        ((datetime.date(2024, 1, 1), pd.Timestamp(1, tz="Asia/Tokyo")), "a zone"),
        ((datetime.time(9), datetime.timedelta(hours=30)), "times of day and durations"),
    ],
)
def test_times_that_cannot_be_compared_are_refused(pair, cause, order):
    cells = pd.Series(pair[::order] * 20, dtype=object)
    with pytest.raises(ValueError, match=f"column 'when' mixes .*{cause}"):
        ks.Synthesizer().fit(pd.DataFrame({"x": X, "when": cells}))


@pytest.mark.parametrize(
    ("spell", "read"),
    [
        (lambda s: str(pd.Timedelta(seconds=3000 * s - 20_000)), pd.Timedelta),
        (lambda s: f"{s}:{s:02}:30", pd.Timedelta),
        (lambda s: f"{s}:{s:02}.25", lambda text: pd.Timedelta(f"0:{text}")),
    ],
)
def test_durations_in_text_come_back_as_such(spell, read):
    table = pd.DataFrame({"x": X, "took": [spell(s) for s in K.tolist()]})
    model = pickle.loads(pickle.dumps(ks.Synthesizer().fit(table)))
    new = model.sample(2000, rng=0)
    real = table.took.map(read)
    assert abs(new.took.map(read).mean() - real.mean()) < 0.2 * real.std()
    given = model.sample(given=table[["took"]], rng=0)
    assert given.took.map(read).tolist() == real.tolist()


@pytest.mark.parametrize("as_array", [False, True])
def test_real_cells_of_mixed_types_keep_them(as_array):
    cells = ["low", "high", 7, "mid", "7", 2.5, "top", "none"] * 5
    cells[3] = None
    table = pd.DataFrame({"odd": pd.Series(cells, dtype=object), "x": X})
    table = table.to_numpy() if as_array else table
    model = ks.Synthesizer().fit(table)
    filled = np.asarray(model.impute(table, rng=0))[:, 0].tolist()
    assert filled[3] in cells[4:] and filled[4:] == cells[4:]
    resampled = np.asarray(ks.Synthesizer().fit_resample(table, np.arange(40) < 10)[0])[:, 0].tolist()
    assert resampled[:40] == cells and "2.5" not in resampled
    assert set(np.asarray(model.sample(5, given={0 if as_array else "odd": 7}))[:, 0]) == {"7"}


@pytest.mark.parametrize("column", [pd.cut(X, 3), pd.Categorical(TIMES[K % 3]), pd.Categorical(K % 3 + 1)])
def test_resampling_keeps_a_category_that_has_a_gap(column):
    table = pd.DataFrame({"c": column, "k": K})
    table.loc[3, "c"] = None
    resampled, _ = ks.Synthesizer().fit_resample(table, np.arange(40) < 10)
    pd.testing.assert_frame_equal(resampled[:40], table)
