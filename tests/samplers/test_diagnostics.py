"""R-hat, the effective size and the warnings, against ArviZ and against targets that are known to be hard."""

import dataclasses
import warnings

import arviz
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kdesample as ks

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:More chains")
APART = ks.KDE(1).fit(pd.DataFrame({"near": [0, 0], "apart": [-20, 20]}))


def normal(x):
    return -np.square(x).sum(axis=1) / 2, -x


@pytest.mark.parametrize(
    ("chains", "n_steps", "step_size"),
    [(4, 500, 0.8), (4, 1000, 0.03), (2, 20_001, 0.2), (200, 100, 0.3), (50, 200, 0.03), (9000, 100, 0.3)],
)
def test_they_agree_with_arviz_and_need_no_path(rng, chains, n_steps, step_size):
    start = rng.normal(size=(chains, 3)) + 1e9
    options = {"step_size": step_size, "n_steps": n_steps, "rng": 0}
    run = ks.langevin(lambda x: normal(x - 1e9), start, save_every=1, **options)
    centred = dataclasses.replace(run, path=run.path - 1e9)  # ArviZ would lose its digits
    data = centred.to_arviz().posterior.to_dataset()
    assert_allclose(
        run.rhat, arviz.rhat(data, method="split").to_array(), atol=1e-4 if chains < 4096 else 2e-3
    )
    assert_allclose(run.rhat, arviz.rhat(data).to_array(), atol=0.02)
    assert_allclose(run.ess, arviz.ess(data).to_array(), rtol=0.2)
    pathless = ks.langevin(lambda x: normal(x - 1e9), start, **options)
    assert_array_equal([pathless.rhat, pathless.ess], [run.rhat, run.ess])


def test_the_effective_size_of_a_long_run_is_the_closed_form():
    run = ks.langevin(ks.Mixture([0.0], 1.0), [0.0], method="ula", step_size=0.1, n_steps=10**6, rng=0)
    assert_allclose(run.ess, 10**6 * (1 - 0.9) / (1 + 0.9), rtol=0.15)


@pytest.mark.parametrize("method", ["mala", "malt", "underdamped"])
@pytest.mark.parametrize(
    ("chains", "d", "n_steps"), [(1, 2, 1000), (4, 30, 1000), (16, 10, 150), (1000, 2, 20), (300, 30, 50)]
)
def test_easy_targets_never_warn(method, chains, d, n_steps):
    run = ks.langevin(normal, np.zeros((chains, d)), method=method, n_steps=n_steps, rng=0)
    assert run.converged
    assert "; converged, highest rhat" in repr(run)


@pytest.mark.parametrize("chains", [4, 200])
def test_separate_modes_warn_by_name_at_the_callers_line(chains):
    with pytest.warns(ks.ConvergenceWarning, match="column 'apart'.*Raise n_steps") as said:
        run = ks.langevin(APART, np.resize([0, -20, 0, 20], (chains, 2)), rng=0)
    assert said[0].filename == __file__
    assert not run.converged
    assert run.rhat[0] < 1.01 < 5 < run.rhat[1]
    assert "not converged" in repr(run)


@pytest.mark.parametrize("chains", [4, 16, 32, 100, 300])
def test_a_funnel_warns_and_a_crawl_is_reported(chains):
    with pytest.warns(ks.ConvergenceWarning):
        ks.langevin(ks.targets.Funnel(10), np.zeros((chains, 10)), rng=0)
    assert not ks.langevin(normal, np.zeros(chains), method="ula", step_size=1e-4, rng=0).converged


@pytest.mark.parametrize(("start", "spread"), [(3.0, 1.0), (0.0, 0.01)], ids=["mean", "spread"])
def test_a_crowd_that_still_drifts_is_reported_but_an_experiment_does_not_warn(rng, start, spread):
    x0 = rng.normal(start, spread, 3000)
    assert not ks.langevin(normal, x0, step_size=0.1, n_steps=24 if start else 12, rng=0).converged
    assert ks.langevin(normal, x0, step_size=0.1, n_steps=60, burn_in=100, rng=0).converged


def test_chains_that_never_move_have_not_converged():
    assert not ks.langevin(normal, np.zeros((50, 2)), step_size=1e9, rng=0).converged


def test_a_constant_column_is_no_fault(rng):
    kde = ks.KDE().fit(np.c_[rng.normal(size=200), np.full(200, 7.0)])
    run = ks.langevin(kde, np.zeros((4, 2)), rng=0)
    assert run.converged
    assert run.rhat[1] == 1


def test_any_sampler_warns_of_points_under_the_floor():
    kde = ks.KDE().fit(ks.datasets.penguins())
    with pytest.warns(ks.ConvergenceWarning, match="under the floor"):
        kde.sample(100, method="flow", eps=342**-2.0, rng=0)
    with pytest.warns(ks.ConvergenceWarning, match="under the floor"):
        list(ks.reverse_sde.states(kde, np.ones((5, 4)), eps=1.0, n_steps=5, rng=0))


def test_arviz_keeps_every_column():
    start = pd.DataFrame(np.zeros((2, 4)), columns=["draw", "chain", "draw_", "x"])
    run = ks.langevin(normal, start, step_size=0.5, n_steps=10, save_every=1, rng=0)
    with warnings.catch_warnings(action="ignore"):
        posterior = run.to_arviz().posterior
    assert_array_equal(
        np.stack([posterior[name] for name in ("draw__", "chain_", "draw_", "x")], 2), run.path
    )
    with pytest.raises(ValueError, match="save_every"):
        ks.langevin(normal, run).to_arviz()
