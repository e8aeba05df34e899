"""The `kdesample` command."""

import io
import os
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from known_tables import typed_frame

import kdesample as ks
from kdesample._cli import main

COMMAND = [sys.executable, "-m", "kdesample"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "penguins.npz"
    assert main(["fit", "penguins", "-o", str(path), "-q"]) == 0
    return str(path)


def test_the_main_job(run):
    summary = run("sample penguins -n 1000 --method flow --seed 0 -o new.csv").err
    assert (
        "body_mass_g        integer, in steps of 25, with gaps" in summary and "bandwidth (weight)" in summary
    )
    real, new = pd.read_csv(ks.datasets.penguins_path()), pd.read_csv("new.csv")
    assert len(new) == 1000 and list(new) == list(real)
    means = [table.groupby("species").body_mass_g.mean().to_numpy() for table in (real, new)]
    assert means[1] == pytest.approx(means[0], rel=0.04)
    assert new.body_mass_g.std() == pytest.approx(real.body_mass_g.std(), rel=0.1)


def test_a_saved_model_gives_the_tables_rows(run, saved):
    rows = run("sample penguins -n 50 --seed 3").out
    assert run(f"sample {saved} -n 50 --seed 3").out == rows != run(f"sample {saved} -n 50 --seed 4").out
    assert ks.load(saved).sample(50, rng=3).to_csv(index=False, lineterminator="\n") == rows


def test_given_and_columns(run, saved):
    out = run(
        f"sample {saved} -n 200 --given Species=Gentoo --given year=2008 --columns year,island --seed 0"
    ).out
    new = pd.read_csv(io.StringIO(out))
    assert (
        list(new) == ["year", "island"]
        and (new.year == 2008).all()
        and (new.island == "Biscoe").mean() > 0.95
    )


def test_a_saved_kde(run):
    x = np.random.default_rng(0).normal(size=300)
    ks.KDE().fit(pd.DataFrame({"x": x, "y": 2 * x})).save("kde.npz")
    new = pd.read_csv(io.StringIO(run("sample kde.npz -n 5 --given x=1.5").out))
    assert new.to_numpy() == pytest.approx(np.tile([1.5, 3], (5, 1)), abs=0.01)


def test_options_reach_the_fit(run):
    rng = np.random.default_rng(0)
    pd.DataFrame(
        {"share": rng.random(100), "hour": rng.integers(24, size=100), "code": rng.integers(5, size=100) ** 2}
    ).to_csv("t.csv", index=False)
    result = run(
        "sample t.csv -n 3000 --bounds share=..1 --periodic hour=0..24 --kind code=categorical --seed 0"
    )
    new = pd.read_csv(io.StringIO(result.out))
    assert "categorical, 5 levels" in result.err and "periodic" in result.err
    assert (
        new.share.between(0, 1).all() and new.hour.between(0, 23).all() and set(new.code) == {0, 1, 4, 9, 16}
    )


def test_parquet_keeps_its_types(run):
    table = pl.from_pandas(typed_frame().drop(columns=["span", "grade"])).with_columns(
        pl.col("zoned").dt.convert_time_zone("UTC")
    )
    table = table.rename({"small": 'a "b".c'}).cast(
        {"moment": pl.Datetime("us"), "zoned": pl.Datetime("us", "UTC")}
    )
    table.write_parquet("in.parquet")
    run("sample in.parquet -o out.PARQUET --seed 0")
    assert pl.read_parquet("out.PARQUET").schema == table.schema
    run("sample in.parquet -o out.tsv --seed 0")
    again = pd.read_csv("out.tsv", sep="\t", parse_dates=["zoned"])
    assert again.zoned.tolist() == pl.read_parquet("out.PARQUET")["zoned"].to_list()
    assert "closeness" in run("report in.parquet out.tsv").out


def test_npy_in_pieces(run, monkeypatch):
    monkeypatch.setattr("kdesample._tables.drawing.sampling._PIECE", 1000)
    np.save("in.npy", np.random.default_rng(0).normal(size=(200, 2)).astype("float32"))
    for name in ("out.npy", "out.csv", "out.parquet"):
        run(f"sample in.npy -n 1234 --seed 0 -o {name}")
    new = np.load("out.npy")
    assert new.dtype == "float32" and len(np.unique(new, axis=0)) == 1234
    assert (np.loadtxt("out.csv", delimiter=",", dtype="float32") == new).all()
    assert (pl.read_parquet("out.parquet").to_numpy() == new).all()


def test_no_cell_becomes_a_formula(run):
    pd.DataFrame({"=head": ["=1+1", "@x", "-"] * 10, "x": np.linspace(-1, 1, 30)}).to_csv(
        "t.csv", index=False
    )
    new = pd.read_csv(io.StringIO(run("sample t.csv -n 100 --seed 0").out))
    assert set(new["'=head"]) == {"'=1+1", "'@x", "-"} and new.x.min() < 0


def test_the_report_tells_copies_from_new_rows_and_from_shuffled_ones(run, saved):
    def numbers(path):
        lines = run(f"report penguins {path}").out.splitlines()
        pairs, closeness = (
            next(line for line in lines if word in line).split() for word in ("mean of all", "closeness")
        )
        return float(pairs[-2]) - float(pairs[-1]), float(closeness[1])

    real = pd.read_csv(ks.datasets.penguins_path())
    real.to_csv("copy.csv", index=False)
    pd.DataFrame(
        {name: real[name].sample(frac=1, random_state=k).array for k, name in enumerate(real)}
    ).to_csv("mixed.csv", index=False)
    run(f"sample {saved} -o new.csv --seed 0")
    assert numbers("copy.csv")[1] > 0.99 and numbers("mixed.csv")[0] > 0.1
    assert numbers("new.csv") == pytest.approx((0, 0.5), abs=0.1)
    run("report penguins new.csv --plot report.png")
    assert pytest.importorskip("matplotlib.image").imread("report.png").std() > 0.1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sample absent.csv -o old.csv", "cannot read absent.csv: No such file"),
        ("sample bad.csv -o old.csv", "has 'x' at line 4"),
        ("sample old.csv -o old.csv", "it is the input"),
        ("sample bad.npz -o old.csv", "damaged"),
        ("sample bad.parquet -o old.csv", "cannot read bad.parquet"),
        ("sample bad.npy -o old.csv", "cannot read bad.npy"),
        ("sample MODEL -o nowhere/new.csv", "no such folder"),
        ("sample MODEL -o new.xls", "must end in"),
        ("sample MODEL -o new.npy", "'species' is not"),
        ("sample MODEL -o old.csv --given species=Emperor", "never has 'Emperor'"),
        ("sample MODEL -o old.csv --columns wings", "no column 'wings'"),
        ("sample MODEL -o old.csv -n 99999999999999", "over the limit"),
        ("sample MODEL -o old.csv -n -5", "not a whole number"),
        ("fit penguins -o old.csv", "must end in .npz"),
        ("report penguins old.csv", "no column 'a'"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(run, saved, tmp_path, line, message):
    files = {"old.csv": "a,b\n1,2\n3,5\n"} | dict.fromkeys(
        ["bad.csv", "bad.npz", "bad.parquet", "bad.npy"], "a\n1\n2\nx\n"
    )
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    result = run(line.replace("MODEL", saved), status=2 if "-5" in line else 1)
    assert (
        result.err.startswith("kdesample: error: ") and message in result.err and result.err.count("\n") == 1
    )
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_standard_input_and_a_closed_pipe():
    with subprocess.Popen(
        [*COMMAND, "sample", "-", "-n", "100000000", "-q"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        process.stdin.write(b"x;y\n" + b"".join(b"%d,5;%d\n" % (i, i % 7) for i in range(50)))
        process.stdin.close()
        assert process.stdout.readline() == b"x,y\n"
        process.stdout.close()
        assert (process.wait(120), process.stderr.read()) == (0, b"")


@posix
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_write_leaves_the_old_file(saved, tmp_path, stop):
    (old := tmp_path / "old.csv").write_text("old")
    with subprocess.Popen(
        [*COMMAND, "sample", saved, "-n", "20000000", "-o", old], stderr=subprocess.PIPE
    ) as process:
        while process.poll() is None and not any(path.stat().st_size > 3 for path in tmp_path.iterdir()):
            time.sleep(0.01)
        process.send_signal(stop)
        assert (process.wait(60), process.stderr.read()) == (128 + stop, b"")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.csv": "old"}


@posix
@pytest.mark.parametrize("name", ["old.csv", "old.parquet"])
def test_a_full_disk_leaves_the_old_file(saved, tmp_path, name):
    import resource

    (old := tmp_path / name).write_text("old")
    result = subprocess.run(
        [*COMMAND, "sample", saved, "-n", "1000000", "-o", old],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20)),
        capture_output=True,
        text=True,
    )
    assert (
        result.returncode == 1 and result.stderr == f"kdesample: error: cannot write {old}: File too large\n"
    )
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "old"}


def test_the_command_needs_no_frame_library(tmp_path):
    for name in ("pandas", "polars", "matplotlib"):  # these are found first, in the working folder
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    (tmp_path / "t.csv").write_text(
        "k,when,x\n" + "".join(f"{'ab'[i % 2]},2024-01-{i + 1:02}T08:00:00Z,{i % 7}\n" for i in range(30))
    )
    for line in ("sample t.csv -o t.parquet", "sample t.parquet -n 4 -o u.csv --given x=3"):
        subprocess.run([*COMMAND, *line.split()], cwd=tmp_path, check=True)
    assert (tmp_path / "u.csv").read_text().count(" 08:00:00+00:00,3\n") == 4


def test_gaps_in_a_lone_column_are_rows(run, saved):
    sexes = pd.read_csv(io.StringIO(run(f"sample {saved} -n 500 --seed 0 --columns sex").out)).sex
    assert len(sexes) == 500 and sexes.isna().any()


def test_times_of_day_wrap_and_prices_keep_their_cents(run, tmp_path):
    rows = [f"{(22 + k % 4) % 24}:{k:02},${k / 2:.2f},{k % 7}" for k in range(60)]
    (tmp_path / "t.csv").write_text("\n".join(["a,cost,A", *rows]))
    run("fit t.csv -o m.npz --periodic a=0:00..24:00")
    new = pd.read_csv(io.StringIO(run("sample m.npz -n 300 --seed 0").out))
    assert new.a.between("05", "19").mean() < 0.02 and new.cost.str.fullmatch(r"\$\d+\.\d\d").all()
    run("sample m.npz -o new.parquet")
    assert list(pd.read_parquet("new.parquet")) == ["a", "cost", "A"]


def test_a_rule_is_kept_or_names_the_row_that_breaks_it(run):
    start = np.arange(20) * 7 % 31
    pd.DataFrame({"start day": start, "end": start + np.arange(20) % 3}).to_csv("trips.csv", index=False)
    run(["sample", "trips.csv", "-n", "2000", "-o", "new.csv", "--rule", "`start day` <= end"])
    new = pd.read_csv("new.csv")
    assert (new["start day"] <= new.end).all()
    assert (
        "row 0 of the table breaks it" in run(["sample", "trips.csv", "--rule", "`start day` < end"], 1).err
    )


def test_check_exits_with_3_for_a_problem_and_writes_the_page(run, saved, tmp_path):
    run(f"sample {saved} -o new.csv --seed 0")
    assert "none found" in run("report penguins new.csv --check").out
    run(["report", "penguins", str(ks.datasets.penguins_path()), "--check", "-o", "page.html"], status=3)
    assert "equal a real row" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_given_takes_ranges_and_either_of_two_values(run, saved):
    line = f"sample {saved} --given island=Dream --given body_mass_g=4500.. --given Island=Torgersen --seed 0"
    new = pd.read_csv(io.StringIO(run(line).out))
    assert set(new.island) == {"Dream", "Torgersen"} and new.body_mass_g.min() == 4500


def test_a_weight_column_is_not_itself_drawn(run, tmp_path):
    (tmp_path / "t.csv").write_text("vote,sex,Freq\n-1,f,90\n-1,m,10\n1,f,20\n1,m,80\n")
    new = pd.read_csv(
        io.StringIO(run("sample t.csv --weight freq -n 4000 --seed 0 --kind vote=categorical").out)
    )
    assert new.value_counts(normalize=True, sort=False).sort_index().tolist() == pytest.approx(
        [0.45, 0.05, 0.1, 0.4], abs=0.03
    )
    assert new.vote.dtype == int


@posix
def test_neither_standard_input_nor_a_log_is_overwritten(saved, tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("x\n1\n2\n3\n")
    with path.open() as source:
        done = subprocess.run([*COMMAND, "sample", "-", "-o", path], stdin=source, capture_output=True)
    assert b"it is the input" in done.stderr
    with path.open("a") as log:
        assert main(["sample", saved, "-n", "2", "-o", f"/dev/fd/{log.fileno()}"]) == 0
    assert path.read_text().startswith("x\n1\n2\n3\nspecies,") and path.read_text().count("\n") == 7


def test_ctrl_c_is_quiet_though_a_library_makes_an_error_of_it(run, saved, monkeypatch):
    def interrupted(*arguments):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise RuntimeError("Query interrupted") from None

    monkeypatch.setattr("kdesample._tables.files.text_writing._relation", interrupted)
    assert run(f"sample {saved} -o new.csv", 130).err == "" and not os.listdir()


def test_the_worked_example(run, tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "analyst.py"))
    example["main"].__globals__["kdesample"] = lambda line, folder: run(line)  # without a new process
    scores = example["main"](tmp_path)
    assert scores["synthetic"] > scores["real"] - 0.04 and (tmp_path / "report.html").exists()
