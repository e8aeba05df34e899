"""Velocities, times and schedules, and runs that continue one another."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kdesample as ks

NORMAL = ks.Mixture([0.0], 1.0)
START = np.zeros(4000)


def normal(x):
    return -np.square(x).sum(axis=1) / 2, -x


def tilt(x):
    return -np.square(x[:, 0] - 4) / 2


def test_hamiltonian_dynamics_follow_the_closed_form():
    options = {"method": "underdamped", "friction": 0, "step_size": 0.002, "save_every": 100}
    run = ks.langevin(normal, [[1.0, 0.0]], velocities=[[0.0, 2.0]], **options)
    assert_allclose(run.times, np.arange(1, 11) * 0.2)
    assert_allclose(run.path[0], np.c_[np.cos(run.times), 2 * np.sin(run.times)], atol=1e-5)
    assert_allclose(run.velocities, [[-np.sin(2), 2 * np.cos(2)]], atol=1e-5)


def test_velocities_are_of_unit_mass():
    run = ks.langevin(ks.Mixture([0.0], 1e6), START, method="underdamped", temperature=3, n_steps=100, rng=0)
    assert_allclose(run.velocities.var(), 3, rtol=0.1)


def test_each_step_has_its_own_size_and_temperature():
    step_sizes = np.array([0.5, 0.1, 0.3, 0.2])
    temperatures = np.array([4, 1, 0, 2.0])
    options = {"step_size": step_sizes, "temperature": temperatures, "save_every": 1}
    run = ks.langevin(NORMAL, np.ones(100_000), method="ula", rng=0, **options)
    variance = 0.0
    for state, h, temperature in zip(run.path[..., 0].T, step_sizes, temperatures, strict=True):
        variance = (1 - h) ** 2 * variance + 2 * h * temperature
        assert_allclose(state.var(), variance, rtol=0.02)
    assert_allclose(run.path.mean(axis=0).ravel(), np.cumprod(1 - step_sizes), atol=0.02)
    assert_allclose(run.times, step_sizes.cumsum())


@pytest.mark.parametrize("method", ["mala", "malt", "underdamped"])
def test_cooling_with_a_tuned_step_finds_the_minimum(method):
    run = ks.langevin(NORMAL, START[:200], method=method, temperature=np.geomspace(5, 1e-4, 500), rng=0)
    assert_allclose(run.samples.std(), 0.01, rtol=0.3)


def test_a_malt_step_is_a_whole_trajectory():
    run = ks.langevin(NORMAL, [0.0], method="malt", step_size=0.1, n_steps=4, save_every=2, rng=0)
    assert run.n_evals == 1 + 4 * 15
    assert_allclose(run.times, [3, 6])


def test_a_run_is_continued_with_its_tuning_friction_and_velocities():
    options = {"method": "underdamped", "friction": 0, "rng": 0}
    with pytest.warns(ks.ConvergenceWarning):
        whole = ks.langevin(normal, np.zeros((5, 2)), n_steps=20, **options)
        half = ks.langevin(normal, np.zeros((5, 2)), n_steps=10, **options)
        rest = ks.langevin(normal, half, n_steps=10)
    assert_allclose(rest.samples, whole.samples)
    assert (rest.step_size, rest.n_evals) == (half.step_size, 11)


def test_the_method_the_step_and_the_last_temperature_are_kept_unless_overridden():
    hot = ks.langevin(normal, START, method="ula", step_size=1, temperature=np.linspace(1, 4, 10), rng=0)
    assert_allclose(ks.langevin(normal, hot, n_steps=20, rng=1).samples.var(), 8, rtol=0.08)
    assert_allclose(ks.langevin(normal, hot, n_steps=20, temperature=1, rng=1).samples.var(), 2, rtol=0.08)
    assert_allclose(ks.langevin(normal, hot, n_steps=50, method="mala", rng=1).samples.var(), 4, rtol=0.08)


def test_the_likelihood_and_the_bounds_are_kept_unless_overridden():
    first = ks.langevin(normal, START, likelihood=tilt, bounds={0: (None, 2)}, n_steps=100, rng=0)

    def mean(**options):
        return ks.langevin(normal, first, n_steps=100, rng=1, **options).samples.mean()

    assert_allclose(mean(), 2 - np.pi**-0.5, atol=0.04)
    assert_allclose(mean(bounds=None), 2, atol=0.04)
    assert_allclose(mean(bounds=None, likelihood=None), 0, atol=0.05)


def test_a_pickled_run_keeps_its_likelihood_or_asks_for_it():
    def again(likelihood):
        run = ks.langevin(normal, START, likelihood=likelihood, step_size=0.3, n_steps=5, rng=0)
        return ks.langevin(normal, pickle.loads(pickle.dumps(run)), n_steps=100, rng=1)

    assert_allclose(again(tilt).samples.mean(), 2, atol=0.04)
    with pytest.raises(ValueError, match="pass likelihood= again"):
        again(lambda x: tilt(x))


def test_a_run_of_another_sampler_is_only_a_start():
    walk = ks.walk_jump(NORMAL, START, sigma=20.0, temperature=2, n_steps=30, rng=0)
    chain = ks.langevin(NORMAL, walk, n_steps=30, rng=1)
    assert_array_equal(chain.samples, ks.langevin(NORMAL, walk.samples, n_steps=30, rng=1).samples)
    from_run, from_rows = (
        ks.walk_jump(NORMAL, x0, sigma=3, n_steps=30, rng=2) for x0 in (walk, walk.samples)
    )
    assert_array_equal(from_run.samples, from_rows.samples)


def test_a_new_step_keeps_the_preconditioner_and_a_copy_keeps_everything():
    model = ks.Mixture([[0, 0]], np.diag([1e-4, 1e4]))
    bounds = {1: (0, None)}
    run = ks.langevin(model, np.ones((50, 2)), bounds=bounds, likelihood=lambda x: x[:, 0] < 2, rng=0)
    bounds.clear()
    more = ks.langevin(model, copy.deepcopy(run), step_size=run.step_size / 2, rng=1)
    assert more.acceptance > run.acceptance
    assert more.samples[:, 1].min() > 0


def test_runs_and_preconditioners_are_matched_by_name():
    rows = pd.DataFrame({"a": [1.0], "b": [-7.0]})
    run = ks.langevin(ks.KDE(1).fit(rows), rows, step_size=1, n_steps=0)
    swapped = ks.KDE(1).fit(rows[["b", "a"]])
    for given in (pd.Series({"a": 1, "b": 4}), pd.DataFrame(np.diag([1, 4]), columns=["a", "b"])):
        more = ks.langevin(swapped, run, step_size=1, preconditioner=given, n_steps=0)
        assert_array_equal(more.samples, [[-7, 1]])
        assert_array_equal(more.preconditioner, np.diag([4, 1]))
