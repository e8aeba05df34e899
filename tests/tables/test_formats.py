"""Each format gives the clean table, comes back in its own types, and can have its gaps filled in place."""

import decimal
import gzip
import io
import json
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kdesample._tables.files.formats import read_table
from kdesample._tables.files.options import Options

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "größe": RNG.normal(170, 9, 60).round(3),
        "ort": RNG.choice(["Köln", "Graz", "=1+1"], 60),
        "kinder": pd.array([None, *RNG.integers(4, size=59)], "Int64"),
        "tag": pd.date_range("2024-01-01", periods=60, freq="3D").date,
        "plz": RNG.choice(["01067", "80331"], 60),
    }
)


def cells_of(path, **options):
    return {
        cells.name: cells.objects().tolist() for cells in read_table(str(path), Options(**options)).columns
    }


def workbook(path, *, above=(), below=(), others=()):
    book = openpyxl.Workbook()
    book.active.title = "Data"
    for row in [*above, list(TABLE), *TABLE.astype(object).fillna("n/a").to_numpy().tolist(), *below]:
        book.active.append([None, *row])
        for cell in book.active[book.active.max_row]:
            cell.data_type = "s" if cell.value == "=1+1" else cell.data_type
    for name in others:
        book.create_sheet(name).append(["a note", "=1+2"])
    book.save(path)


def as_json(path):
    TABLE.assign(tag=TABLE.tag.astype(str)).to_json(path, orient="records", lines=True)


WRITERS = {
    "t.xlsx": (workbook, {}),
    "titled.XLSX": (lambda path: workbook(path, above=[["Survey"], []], below=[["Total", 1]]), {}),
    "sheets.xlsx": (lambda path: workbook(path, others=["Notes"]), {"sheet": "data"}),
    "t.jsonl": (as_json, {}),
    "t.jsonl.gz": (as_json, {}),
    "t.tsv.gz": (lambda path: TABLE.to_csv(path, sep="\t", index=False), {}),
    "t.csv": (lambda path: TABLE.to_csv(path, index=False, encoding="cp1252"), {"encoding": "cp1252"}),
    "t.txt": (
        lambda path: TABLE.to_csv(path, sep="\t", index=False, encoding="utf-16"),
        {"encoding": "UTF-16"},
    ),
    "t.parquet": (lambda path: TABLE.set_axis(TABLE.index**2).to_parquet(path), {}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_cells(tmp_path, name):
    write, options = WRITERS[name]
    write(tmp_path / name)
    assert cells_of(tmp_path / name, **options) == TABLE.astype(object).replace({pd.NA: None}).to_dict("list")


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        (
            "t.xlsx",
            lambda path: workbook(path, others=["Notes"]),
            r"\['Data', 'Notes'\]; choose one with --sheet",
        ),
        ("t.xlsx", lambda path: path.write_text("a,b\n1,2\n"), "not a spreadsheet"),
        ("t.csv", WRITERS["t.csv"][0], "--encoding"),
        ("t.csv", lambda path: TABLE.to_csv(path, encoding="utf-16-le"), "--encoding"),
        ("t.csv.gz", lambda path: path.write_bytes(gzip.compress(b"a,b\n1,2\n" * 99)[:-9]), "ended before"),
        ("t.jsonl", lambda path: path.write_text('{"a": 1}\n\n{"a": 2'), "line 3 is not JSON"),
        ("t.jsonl", lambda path: path.write_text('{"a": 1, "b": []}'), "'b' holds lists"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(ValueError, match=message):
        cells_of(tmp_path / name)


def test_each_format_is_written_as_its_own_readers_expect(run):
    TABLE.to_csv("t.csv", index=False)
    run("fit t.csv -o m.npz")
    for name in ("n.xlsx", "n.jsonl", "n.csv.gz", "n.parquet"):
        run(f"sample m.npz -n 200 --seed 0 -o {name}")
    expected = pd.read_parquet("n.parquet")
    assert set(expected.ort) == set(TABLE.ort) and expected.kinder.isna().any()
    text = {"dtype": {"plz": str}}
    for new in (
        pd.read_excel("n.xlsx", engine="openpyxl", **text),
        pd.read_json("n.jsonl", lines=True, precise_float=True, **text),
        pd.read_csv("n.csv.gz", **text).replace("'=1+1", "=1+1"),
    ):
        pd.testing.assert_frame_equal(
            new.assign(tag=pd.to_datetime(new.tag).dt.date), expected, check_dtype=False
        )
    assert "at most 1,048,575 rows" in run("sample m.npz -n 2000000 -o big.xlsx", 1).err


def typed_table(n=60):
    moments = pd.Timestamp("2024-03-01", tz="Europe/Vienna") + pd.to_timedelta(
        RNG.integers(10**15, size=n), "ns"
    )
    is_gap = np.arange(n) % 9 == 0
    return pa.table(
        {
            "at": pa.array(moments, mask=is_gap),
            "price": pa.array(
                [decimal.Decimal(int(k)) / 100 for k in RNG.integers(999, size=n)], pa.decimal128(9, 2)
            ),
            "grade": pa.array(
                pd.Categorical.from_codes(np.where(is_gap, -1, np.arange(n) % 2), ["lo", "hi"], True)
            ),
            "count": pa.array(RNG.integers(9, size=n), pa.int16(), mask=is_gap),
            "clock": pa.array(moments.time),
            "opened": pa.array(moments.strftime("%Y%m%d").astype("int32"), mask=is_gap[::-1].copy()),
        }
    )


def test_parquet_keeps_its_types(run):
    table = typed_table()
    pq.write_table(table, "t.parquet")
    run("sample t.parquet -o new.parquet")
    new = pq.read_table("new.parquet")
    assert new.drop_columns("grade").schema == table.drop_columns("grade").schema
    assert list(new["grade"].to_pandas().cat.categories) == ["lo", "hi"]
    assert new["at"].to_pandas().dt.nanosecond.max() > 0


def messy_row(k):
    price = "n/a" if k % 10 == 5 else f"{k % 3 * 10},{k:02} €"
    day = "" if k == 7 else f"{13 + k % 9}.0{1 + k % 7}.2024"
    return f'{["Graz", "graz", " Linz"][k % 3]};{price};"a;\r\n""b""";{day}\r\n'


MESSY = 'Survey 2024\r\n\r\nTown; Price;"Note";Day\r\n' + "".join(map(messy_row, range(60)))


def test_impute_changes_only_the_gaps_of_a_text_file(run, tmp_path):
    (tmp_path / "t.csv").write_bytes(MESSY.encode("cp1252"))
    assert "filled 7 gaps, and left 0" in run("impute t.csv -o new.csv --encoding cp1252 --seed 0").err
    pattern = re.escape(MESSY).replace("n/a", r"\d+,\d\d €").replace('";\\\r', r'";\d\d\.\d\d\.2024' + "\r")
    assert re.fullmatch(pattern, (tmp_path / "new.csv").read_bytes().decode("cp1252"))

    (tmp_path / "t.csv").write_bytes(MESSY.encode())
    assert run("impute t.csv --columns day").out.count("n/a") == 6


def test_impute_changes_only_the_gaps_of_typed_files(run):
    table = typed_table().append_column("tags", pa.array([["a"]] * 60))
    pq.write_table(table, "t.parquet")
    run("impute t.parquet -o new.parquet --columns at,grade,count,opened")
    new = pq.read_table("new.parquet")
    assert new.schema == pq.read_schema("t.parquet") and not any(column.null_count for column in new.columns)
    assert new.filter(table["at"].is_valid()).drop_columns("opened").to_pylist() == (
        table.filter(table["at"].is_valid()).drop_columns("opened").to_pylist()
    )

    workbook("t.xlsx", above=[["Survey"]], others=["Notes"])
    run("impute t.xlsx --sheet 1 -o new.xlsx")
    old, new = (
        [cell.value for sheet in openpyxl.load_workbook(name) for row in sheet for cell in row]
        for name in ("t.xlsx", "new.xlsx")
    )
    ((before, after),) = [pair for pair in zip(old, new, strict=True) if pair[0] != pair[1]]
    assert before == "n/a" and after in range(5)

    as_json("t.jsonl")
    first, *rest = run("impute t.jsonl").out.splitlines()
    assert json.loads(first)["kinder"] in range(5) and rest == Path("t.jsonl").read_text().splitlines()[1:]
    assert not pd.read_csv(io.StringIO(run("impute t.xlsx --sheet 1").out)).isna().any(axis=None)


def test_a_cell_that_is_merged_down_belongs_to_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], [None, "group", "size"], *([None, group, size] for size, group in enumerate("a..b.c"))]:
        book.active.append([None if cell == "." else cell for cell in row])
    book.active.merge_cells("B3:B5")
    book.active.merge_cells("B6:B7")
    book.save(tmp_path / "merged.xlsx")
    groups = read_table(str(tmp_path / "merged.xlsx"), Options()).columns[0]
    assert "".join(groups.objects()) == "aaabbc"
