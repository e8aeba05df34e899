"""The features in combination, by every route that a model or its rows can take; and the stated limits."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client
from truth import assert_same_law

import kdesample as ks


@pytest.fixture(scope="module")
def client():
    with Client(processes=False, n_workers=1, threads_per_worker=2, dashboard_address=None) as client:
        yield client


def by_every_route(model, draw, client, folder):
    """What `draw` gives for the model, its saved and pickled copies, and a cluster, in threads at once."""
    model.save(folder / "model.npz")
    copies = [ks.load(folder / "model.npz"), pickle.loads(pickle.dumps(model)), ks.Distributed(model, client)]
    with ThreadPoolExecutor(5) as pool:
        return list(pool.map(draw, [model, model, *copies]))


def orders():
    """Of 300 customers, whose weights make the north, a half of them, four fifths of the population."""
    rng = np.random.default_rng(0)
    who = rng.integers(300, size=1200)
    table = pd.DataFrame({"customer_id": 70_000 + who, "region": np.where(who % 2, "north", "south")})
    table["net"] = rng.lognormal(4, 0.5, 1200).round(2)
    table["tax"] = rng.uniform(1, 9, 1200).round(2)
    return table.assign(gross=(table.net + table.tax).round(2), weight=np.where(who % 2, 4.4, 1.1))


def assert_orders(new):
    real = orders()
    likely = real[real.gross.between(60, 90)]
    north = np.average(likely.region == "north", weights=likely.weight)
    assert new.gross.between(60, 90).all()
    assert new.gross.equals((new.net + new.tax).round(2))
    assert (new.region == "north").mean() == pytest.approx(north, abs=0.06)
    assert new.groupby("customer_id").region.nunique().max() == 1
    assert not set(new.customer_id) & set(real.customer_id)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_people_with_weights_and_rules_with_given(library, client, tmp_path):
    table = orders()
    model = ks.Synthesizer(rules=["tax < net"])
    model.fit(library(table.drop(columns="weight")), sample_weight=table.weight)

    def draw(model):
        return model.sample(3000, given={"gross": slice(60, 90)}, rng=0)

    first, *others = by_every_route(model, draw, client, tmp_path)
    assert all(first.equals(other) for other in others)
    assert_orders(first if library is pd.DataFrame else first.to_pandas())


def test_the_same_through_files(run):
    orders().to_parquet("orders.parquet")
    run("fit orders.parquet --weight weight --rule tax<net -o model.npz")
    run("sample model.npz -n 3000 --given gross=60..90 --seed 0 -o new.jsonl.gz")
    assert_orders(pd.read_json("new.jsonl.gz", lines=True, precise_float=True))


@pytest.mark.parametrize("method", ["direct", "langevin", "flow", "sde", "sobol"])
def test_bounds_and_periods_with_every_method(method, client, tmp_path, rng):
    table = pd.DataFrame({"wait": rng.exponential(size=60), "hour": rng.normal(0, 2, 60) % 24})
    kde = ks.KDE("scott", bounds={"wait": (0, None)}, periodic={"hour": (0, 24)}).fit(table)
    exact = kde.sample(10_000, rng=1).to_numpy()
    for new in by_every_route(kde, lambda model: model.sample(1024, method=method, rng=0), client, tmp_path):
        assert new.wait.min() >= 0 and new.hour.between(0, 24).all()
        assert_same_law(new.to_numpy(), exact)


ROWS = np.arange(20.0).reshape(10, 2) ** 0.5


@pytest.mark.parametrize(
    "job",
    [
        lambda: ks.KDE(1.0).fit(np.zeros((2, 10**6))),
        lambda: ks.Mixture(np.zeros((2, 10**6)), 1.0),
        lambda: ks.KDE(np.linspace(0.1, 1, 1001)).fit(ROWS),
        lambda: ks.probability_flow(ks.KDE(1.0).fit(ROWS), ROWS, n_steps=10**6 + 1),
        lambda: ks.metrics.sliced_wasserstein(ROWS, ROWS, n_directions=10**12),
        lambda: ks.report(np.zeros((5, 201)), np.zeros((5, 201))),
        lambda: ks.Synthesizer().fit(ROWS).sample(given={0: range(10**12)}),
        lambda: ks.Synthesizer().fit(ROWS).batches(10**12, method="sobol"),
    ],
)
def test_an_absurd_size_is_refused(job):
    with pytest.raises((ValueError, MemoryError), match="over the limit"):
        job()
