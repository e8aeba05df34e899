"""A saved `Synthesizer` opens whole, or is refused before any of it reaches compiled code."""

import json
from pathlib import Path

import numpy as np
import pytest
from known_tables import orders, people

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


def damaged(array):
    """Versions of an array that no fit could have written."""
    if array.size:
        yield array[:-1]
        yield array[None]
        for wild in {"i": (-9, 30_000), "f": (np.nan,)}.get(array.dtype.kind, ()):
            changed = array.copy()
            changed.flat[-1] = wild
            yield changed


@pytest.mark.parametrize("table", [people(150), orders(400).drop(columns="placed")], ids=["people", "orders"])
def test_every_array_is_checked(table, tmp_path):
    path = tmp_path / "model.npz"
    ks.Synthesizer().fit(table).save(path)
    with np.load(path) as archive:
        arrays = dict(archive)
    columns = json.loads(arrays["kdesample"].tobytes())["state"]["columns"]
    free = {column["values"]["$array"] for column in columns if column.get("labels", ()) is None}  # any cells
    for name in sorted(arrays.keys() - free - {"kdesample"}):
        for array in damaged(arrays[name]):
            np.savez(path, **arrays | {name: array})
            with pytest.raises(ValueError, match="is damaged"):
                ks.load(path)
