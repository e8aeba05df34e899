"""A saved `Synthesizer` opens whole, or is refused before any of it reaches compiled code."""

import json
from pathlib import Path

import numpy as np
import pytest
from known_tables import clinic, orders, people

import kdesample as ks


def test_a_file_of_format_1_opens():
    folder = Path(__file__).parents[1] / "data"
    fitted, expected = (
        ks.load(folder / "synthesizer-format-1.npz"),
        np.load(folder / "synthesizer-format-1-logpdf.npy"),
    )
    assert fitted.logpdf(people(60, seed=5)) == pytest.approx(expected)
    assert fitted.sample(5, rng=0).dtypes.equals(people(5).dtypes)


def test_every_type_of_column_migrates_from_format_1():
    folder = Path(__file__).parents[1] / "data"
    new = ks.load(folder / "typed-format-1.npz").sample(20, rng=0)
    assert new.to_csv(index=False, lineterminator="\n") == (folder / "typed-format-1-sample.csv").read_text()
    assert new.band.cat.categories.closed == "right" and str(new.zoned.dt.tz) == "Asia/Tokyo"


def test_a_file_of_format_2_opens_whole():
    """It has a core, followers on several scales, a calendar, each kind of rule, and people."""
    folder = Path(__file__).parents[1] / "data"
    model = ks.load(folder / "clinic-format-2.npz")
    assert model.logpdf(clinic(400)) == pytest.approx(np.load(folder / "clinic-format-2-logpdf.npy"))
    new = model.sample(300, rng=0)
    assert new.dtypes.equals(clinic(400).dtypes) and (new.groupby("patient").salary.nunique() == 1).all()
    assert (new.start <= new.end).all() and np.allclose(new.total, new.price * new.quantity)


def damaged(array):
    """Versions of an array that no fit could have written."""
    if array.size:
        yield array[:-1]
        yield array[None]
        for wild in {"i": (-9, 30_000), "f": (np.nan,)}.get(array.dtype.kind, ()):
            changed = array.copy()
            changed.flat[-1] = wild
            yield changed


def named_arrays(record, path=()):
    """The path to each array of a saved record, and its name in the archive."""
    for key, value in record.items() if isinstance(record, dict) else enumerate(record):
        if key == "$array":
            yield path, value
        elif isinstance(value, dict | list):
            yield from named_arrays(value, (*path, key))


@pytest.mark.parametrize("table", [people(150), orders(400), clinic(400)], ids=["people", "orders", "clinic"])
def test_every_array_is_checked(table, tmp_path):
    path = tmp_path / "model.npz"
    ks.Synthesizer().fit(table).save(path)
    with np.load(path) as archive:
        arrays = dict(archive)
    state = json.loads(arrays["kdesample"].tobytes())["state"]
    by_field = {  # the last of each field will do
        tuple(key for key in place if isinstance(key, str)): name
        for place, name in named_arrays(state)
        if arrays[name].size > 1
    }
    del by_field["columns", "values"]  # which may be any cells
    by_field.pop(("groups", "columns"), None)  # of which a group may have fewer
    for field, name in by_field.items():
        for array in damaged(arrays[name]):
            if field[-1] != "sizes" or array.max() != 30_000:  # which is a size like any other
                np.savez(path, **arrays | {name: array})
                with pytest.raises(ValueError, match="is damaged"):
                    ks.load(path)
