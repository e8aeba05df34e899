"""pandas and Polars frames in and out, with columns addressed by name."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kdesample as ks

ROWS = np.random.default_rng(0).normal(size=(80, 3)) * [1, 10, 100]


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def kind(request):
    return request.param


@pytest.fixture
def frame(kind):
    return kind(dict(zip("abc", ROWS.T, strict=True)))


def test_the_kind_of_frame_that_went_in_comes_out(kind, frame):
    kde, plain = ks.KDE().fit(frame), ks.KDE().fit(ROWS)
    assert list(kde.feature_names_in_) == ["a", "b", "c"]
    assert not hasattr(plain, "feature_names_in_")
    for result, expected in [
        (kde.sample(5, rng=0), plain.sample(5, rng=0)),
        (kde.sample(0), ROWS[:0]),
        (kde.decode(ROWS[:2] / 99), plain.decode(ROWS[:2] / 99)),
        (kde.denoise(frame, sigma=1), plain.denoise(ROWS, sigma=1)),
    ]:
        assert type(result) is kind
        assert list(result.columns) == ["a", "b", "c"]
        assert_array_equal(result.to_numpy(), expected)


def test_columns_are_matched_by_name(frame):
    kde, shuffled = ks.KDE().fit(frame), frame[["c", "a", "b"]]
    assert_array_equal(kde.grad_logpdf(shuffled), kde.grad_logpdf(ROWS))
    assert_array_equal(kde.marginal(["c", "a"]).score(frame), kde.marginal([2, 0]).score(ROWS[:, ::-2]))
    assert list(kde.conditional({"b": 1}).sample().columns) == ["a", "c"]
    assert_array_equal(kde.conditional({"b": 1}).mean(), kde.conditional({1: 1}).mean())
    assert_array_equal(ks.langevin(kde, shuffled, n_steps=0, step_size=1).samples, ROWS)
    assert ks.metrics.sliced_wasserstein(frame, shuffled) == 0


def test_one_row_is_matched_by_name_too(frame):
    kde, shuffled = ks.KDE().fit(frame), frame[["c", "a", "b"]]
    row = shuffled.iloc[4] if isinstance(frame, pd.DataFrame) else shuffled.row(4, named=True)
    assert_array_equal(kde.logpdf(row), kde.logpdf(ROWS[4]))
    assert_array_equal(kde.marginal("b").logpdf(row), kde.marginal("b").logpdf(ROWS[4, 1]))
    assert_array_equal(kde.logpdf({"c": ROWS[:, 2], "b": 0, "a": 0}), kde.logpdf(ROWS * [0, 0, 1]))
    assert_array_equal(kde.conditional(pd.Series({"b": 2.0})).mean(), kde.conditional({"b": 2}).mean())


def test_one_column_is_many_points(frame):
    assert ks.KDE().fit(frame[["a"]]).logpdf(frame["a"]).shape == (80,)
    numbered = pd.DataFrame(ROWS[:, :1])
    assert ks.KDE().fit(numbered).logpdf(numbered[0]).shape == (80,)


def test_aggregate_matches_every_members_columns(frame):
    members = [ks.KDE(b, covariance="diag") for b in (0.3, 1)]
    plain = ks.aggregate([member.fit(ROWS[:40]) for member in members], ROWS[40:], risk="l2")
    fitted = [members[0].fit(frame[:40]), members[1].fit(frame[["c", "b", "a"]][:40])]
    named = ks.aggregate(fitted, frame[["b", "a", "c"]][40:], risk="l2")
    assert_allclose(named.logpdf(frame), plain.logpdf(ROWS))
    assert list(named.sample(2).columns) == ["b", "a", "c"]


def test_errors_name_the_column(kind, frame):
    kde = ks.KDE(1).fit(frame)
    for call, message in [
        (lambda: kde.logpdf(frame[["a", "b"]]), r"lacks the columns \['c'\]"),
        (lambda: kde.logpdf({"a": 0, "c": 0}), r"lacks the columns \['b'\]"),
        (lambda: kde.marginal("z"), "no column 'z'"),
        (lambda: kde.conditional({"c": "big"}), "column 'c' must be a finite number"),
        (lambda: kde.fit(kind({"a": [1, 2], "b": [1.0, None]})), "NaN at row 1, column 'b'"),
        (lambda: kde.fit(kind({"a": [1, 2], "b": ["x", "y"]})), "column 'b' .* ks.Synthesizer"),
        (lambda: kde.fit(pd.DataFrame({"b": [1, "x"]})), "column 'b' .* ks.Synthesizer"),
        (lambda: ks.metrics.fisher_divergence(frame, kde, kde.marginal([1, 0, 2])), "in one order"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_lazy_frame_must_be_collected():
    with pytest.raises(TypeError, match="collect it first"):
        ks.KDE().fit(pl.LazyFrame({"a": [1, 2, 4]}))
