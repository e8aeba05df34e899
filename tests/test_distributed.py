"""`Distributed` on a real Dask cluster of two processes."""

import os
import signal
import threading
import time
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from known_tables import people
from numpy.testing import assert_allclose, assert_array_equal
from truth import assert_same_law, penguins

import kdesample as ks

ADDRESSES = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}


def check_a_synthesizer(client):
    table = people(150).assign(email=[f"u{k}@example.org" for k in range(150)])
    model = ks.Synthesizer().fit(table)
    remote = ks.Distributed(model, client)
    with mock.patch("kdesample._tables.drawing.sampling._PIECE", 800):
        for options in ({"n": 550, "given": {"height": slice(165, None)}}, {"given": table[["group"]]}):
            new = remote.sample(rng=0, **options)
            pd.testing.assert_frame_equal(new, model.sample(rng=0, **options))
            assert new.email.is_unique and new.height.is_unique
    assert_allclose(remote.logpdf(table), model.logpdf(table))


def test_a_cluster_agrees_with_the_local_model():
    from distributed import Client, LocalCluster

    frame = pd.DataFrame(penguins()[::3], columns=list("abcd"))
    kde, x = ks.KDE().fit(frame), frame[list("dcba")] * 1.01
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **ADDRESSES) as cluster,
        Client(cluster) as client,
    ):
        client.amm.stop()  # or Dask drops a worker's copy of the model whenever that lies idle
        remote = ks.Distributed(kde, client)
        assert len(client.who_has()) == 1

        assert_allclose(remote.pdf(x, sigma=2), kde.pdf(x, sigma=2), rtol=kde.rtol)
        assert_allclose(remote.grad_logpdf(x), kde.grad_logpdf(x), atol=1e-7)
        assert_allclose(remote.regularized_score(x, eps=1e-6), kde.regularized_score(x, eps=1e-6), atol=1e-7)
        pd.testing.assert_frame_equal(remote.denoise(x, sigma=1), kde.denoise(x, sigma=1))
        assert remote.logpdf(x[:0]).shape == (0,)
        assert remote.sample(0, method="flow").shape == (0, 4)

        assert_array_equal(remote.sample(9, rng=0), kde.sample(9, rng=0))
        flow = remote.sample(5000, method="flow", rng=0)
        assert list(flow.columns) == list("abcd")
        assert_allclose(flow, kde.sample(5000, method="flow", rng=0), rtol=1e-3)
        chains = remote.sample(9000, method="langevin", rng=0).to_numpy()
        assert_same_law(chains, kde.sample(20_000, rng=1).to_numpy())
        assert len(np.unique(chains, axis=0)) == 9000
        check_a_synthesizer(client)

        with pytest.raises(ValueError, match="sigma"):
            remote.logpdf(x, sigma=-1)
        copies = client.run(
            lambda dask_worker: sum(isinstance(v, ks.Mixture) for v in dask_worker.data.values())
        )
        assert list(copies.values()) == [1, 1]


def test_it_outlives_its_workers():
    from distributed import Client, LocalCluster

    kde = ks.KDE(0.3).fit(np.random.default_rng(0).normal(size=(50, 2)))
    x = kde.sample(20, rng=0)
    with LocalCluster(n_workers=2, threads_per_worker=1, **ADDRESSES) as cluster, Client(cluster) as client:
        remote = ks.Distributed(kde, client)

        def kill_all():
            for process in client.run(os.getpid).values():
                os.kill(process, signal.SIGKILL)

        for lose_workers in (client.restart, kill_all):
            lose_workers()
            assert_allclose(remote.logpdf(x), kde.logpdf(x))

        # Dask raises these when workers die between the steps of sending to them.
        def scatter(*args, **options):
            if errors:
                raise errors.pop()
            return Client.scatter(client, *args, **options)

        errors = [ValueError("Can not use replicate to delete data"), KeyError("tcp://127.0.0.1:1")]
        with mock.patch.object(client, "scatter", scatter):
            assert_allclose(remote.logpdf(x), kde.logpdf(x))

        # Busy workers, so that they die while the call is waiting for them.
        client.wait_for_workers(2)
        busy = [client.submit(time.sleep, 1.5, pure=False, workers=[worker]) for worker in client.nthreads()]
        threading.Timer(0.7, kill_all).start()
        assert_allclose(remote.logpdf(x), kde.logpdf(x))
        client.cancel(busy)


def test_only_models_can_be_distributed():
    with pytest.raises(TypeError, match="fitted KDE, a Mixture or a Synthesizer"):
        ks.Distributed(ks.targets.Banana(), client=None)
