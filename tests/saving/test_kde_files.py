"""Saving, loading, pickling and copying a KDE."""

import copy
import errno
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kdesample as ks

ROWS = np.random.default_rng(0).normal(size=(60, 3)) ** 2


def positive(x):
    return np.ones(len(x))


@pytest.fixture
def path(tmp_path):
    ks.KDE(0.3).fit(np.tile(ROWS, (10, 1))).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def rewrite(path, edit):
    with np.load(path) as archive:
        arrays = dict(archive)
    content = json.loads(arrays["kdesample"].tobytes())
    edit(content, arrays)
    np.savez(path, **arrays | {"kdesample": np.frombuffer(json.dumps(content).encode(), np.uint8)})


@pytest.mark.parametrize(
    "build",
    [
        lambda: ks.KDE().fit(ROWS, sample_weight=np.arange(60)),
        lambda: ks.KDE(0).fit(ROWS),
        lambda: ks.KDE("score", rng=np.random.default_rng(0)).fit(ROWS),
        lambda: ks.KDE([0.2, 1], covariance=np.eye(3) + 1, prior=[1, 9], beta=2.0, risk=positive).fit(ROWS),
        lambda: ks.KDE(covariance="local", aggregator="stacking", dtype=np.float32, rtol=1e-3).fit(ROWS),
        lambda: ks.KDE(folds=1, risk="l2").fit(np.c_[ROWS, 2 * ROWS[:, 0], np.ones(60)]),
        lambda: ks.KDE().fit(pd.DataFrame(ROWS, columns=["a", 7, "é"])).conditional({"a": 1}),
        lambda: ks.KDE("scott").fit(ROWS).marginal([2, 0]),
    ],
    ids=["weighted", "zero", "score", "list", "local", "degenerate", "conditional", "marginal"],
)
def test_copies_give_the_same_numbers(tmp_path, build):
    kde = build()
    x = kde.sample(40, rng=0)
    score = kde.regularized_score(x, sigma=0.1)
    kde.save(tmp_path / "model")
    for twin in (ks.load(tmp_path / "model"), pickle.loads(pickle.dumps(kde)), copy.deepcopy(kde)):
        assert type(twin.sample()) is type(x)
        assert_array_equal(twin.sample(40, rng=0), x)
        assert_array_equal(twin.regularized_score(x, sigma=0.1), score)
        assert_array_equal([twin.weights_, twin.bandwidths_], [kde.weights_, kde.bandwidths_])


def test_a_loaded_model_can_be_refitted(tmp_path):
    kde = ks.KDE([0.2, 0.5, 1], covariance=np.eye(3) + 1, prior=[1, 2, 3]).fit(ROWS)
    kde.save(tmp_path / "model.npz")
    assert_array_equal(ks.load(tmp_path / "model.npz").fit(ROWS).loo_logpdf(), kde.loo_logpdf())


def test_a_file_of_format_one_still_loads():
    kde = ks.load(Path(__file__).parents[1] / "data" / "kde-format-1.npz")
    rows, x = np.array([[0, 0], [1, 0], [0, 2], [3, 1]]), pd.DataFrame({"y": [1.0], "x": [0.5]})
    squares = np.square(rows - [0.5, 1]).sum(axis=1)
    members = [np.exp(-squares / (2 * b * b)) @ [0.1, 0.2, 0.3, 0.4] / (2 * np.pi * b * b) for b in (1, 2)]
    assert_allclose(kde.weights_, [0.4445, 0.5555], atol=1e-4)
    assert_allclose(kde.pdf(x), kde.weights_ @ members)
    assert list(kde.sample().columns) == ["x", "y"]
    assert np.isfinite(kde.loo_logpdf()).all()


def test_pickles_of_the_first_release_open():
    folder = Path(__file__).parents[1] / "data"
    old = pickle.loads((folder / "kde-and-mixture-0.1.0.pickle").read_bytes())
    kde = ks.load(folder / "kde-format-1.npz")
    assert old["kde"].sample(9, rng=0).equals(kde.sample(9, rng=0))
    assert_array_equal(old["kde"].loo_logpdf(), kde.loo_logpdf())
    assert_array_equal(old["mixture"].logpdf([0.5, 1]), kde.logpdf([0.5, 1]))
    assert old["unfitted"].fit(ROWS).bandwidths_ == [0.5]


def test_a_pickle_names_only_the_model_and_keeps_what_a_file_cannot():
    kde = ks.KDE([0.2, 1], risk=positive).fit(pd.DataFrame(ROWS))
    kde.note = "mine"
    twin = pickle.loads(pickle.dumps(kde))
    assert (twin.risk, twin.note) == (positive, "mine")
    for model in (kde, kde.mixture_, ks.Synthesizer().fit(ROWS)):
        assert pickle.dumps(model).count(b"kdesample.") == 1


def test_a_newer_file_asks_for_an_upgrade(path):
    rewrite(path, lambda content, arrays: content.update(format=99))
    with pytest.raises(ValueError, match=r"format 99.*upgrade"):
        ks.load(path)


def test_damaged_bytes_are_refused_or_harmless(path):
    good, expected = path.read_bytes(), ks.load(path).logpdf(ROWS)
    damaged = [good[:length] for length in (0, 3, len(good) // 2, len(good) - 30)]
    damaged += [good[:i] + bytes([good[i] ^ 4]) + good[i + 1 :] for i in range(0, len(good), 211)]
    damaged += [good.replace(b"(600, 3)", b"(300, 3)"), b"x,y\n1,2\n"]
    last = good.rindex(b"<f8")  # the training rows, read as half as many bytes
    damaged += [good[:last] + b"<f4" + good[last + 3 :]]
    for content in damaged:
        path.write_bytes(content)
        try:
            loaded = ks.load(path)
        except ValueError as error:
            assert "is damaged, or is not a kdesample model" in str(error)
        else:
            assert_array_equal(loaded.logpdf(ROWS), expected)
            assert_array_equal(loaded._rows[:60], ROWS)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("bounds", np.array([0, 9999])),
        ("log_weights", np.zeros(5)),
        ("covariances", -np.eye(3)[None]),
        ("centres", np.full((600, 3), np.nan)),
        ("centres", np.array([{"pickled": True}])),
    ],
)
def test_inconsistent_arrays_never_reach_the_kernels(path, field, value):
    rewrite(
        path, lambda content, arrays: arrays.update({content["state"]["mixture"][field]["$array"]: value})
    )
    with pytest.raises(ValueError, match="is damaged"):
        ks.load(path)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch, failure):
    def fail(file, **arrays):
        file.write(b"half")
        raise failure

    before = path.read_bytes()
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(type(failure)):
        ks.KDE(1).fit(ROWS).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_missing_files_folders_and_fits(tmp_path):
    with pytest.raises(FileNotFoundError):
        ks.load(tmp_path / "absent.npz")
    with pytest.raises(OSError, match="no such folder"):
        ks.KDE(1).fit(ROWS).save(tmp_path / "absent" / "model.npz")
    with pytest.raises(ValueError, match="not fitted"):
        ks.KDE().save(tmp_path / "model.npz")
