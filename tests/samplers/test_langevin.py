"""Langevin chains against closed forms, on every kind of target."""

import numba
import numpy as np
import pytest
from numba.core import event
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from truth import assert_same_law

import kdesample as ks
from kdesample._samplers.mcmc import moves, pieces

NORMAL = ks.Mixture([0.0], 1.0)
SPREADS = np.array([1e-3, 50.0])


def lopsided(x):
    return -np.square(x / SPREADS).sum(axis=-1) / 2, -x / SPREADS**2


compiled = numba.njit(lambda x: (-((x[0] / 1e-3) ** 2 + (x[1] / 50) ** 2) / 2, (-x[0] / 1e-6, -x[1] / 2500)))


def variance(**options):
    return ks.langevin(
        NORMAL, np.zeros(4000), n_steps=100, burn_in=50, save_every=2, rng=0, **options
    ).path.var()


@pytest.mark.parametrize("step", [0.1, 0.5, 1.0])
def test_ula_has_its_known_bias_and_no_other(step):
    assert_allclose(variance(method="ula", step_size=step), 1 / (1 - step / 2), rtol=0.02)


@pytest.mark.parametrize(
    ("method", "step"), [("mala", 0.5), ("mala", 1.8), ("underdamped", 1.2), ("malt", 0.7), ("malt", 1.1)]
)
@pytest.mark.parametrize("temperature", [0.5, 1, 4])
def test_exact_methods_and_baoab_have_no_bias_on_a_normal(method, step, temperature):
    assert_allclose(variance(method=method, step_size=step, temperature=temperature), temperature, rtol=0.02)


def test_a_step_is_the_documented_one():
    matrix, x0 = np.array([[2, 1], [1, 3.0]]), np.tile([1.0, -2.0], (100_000, 1))
    options = {"method": "ula", "step_size": 0.1, "temperature": 2, "preconditioner": matrix}
    moved = ks.langevin(ks.Mixture([[0, 0]], 1.0), x0, n_steps=1, rng=0, **options).samples - x0
    assert_allclose(moved.mean(axis=0), 0.1 * matrix @ -x0[0], atol=0.01)
    assert_allclose(np.cov(moved.T), 2 * 0.1 * 2 * matrix, atol=0.02)


def test_a_new_move_is_one_definition(monkeypatch):
    monkeypatch.setattr(moves, "MOVES", {})

    class Ascent(moves.ULA, name="ascent"):
        def propose(self, state, noise):
            for i in range(len(noise)):
                step = state.numbers[i, pieces.STEP_SIZE] * state.vectors[i, pieces.FORCE, 0]
                state.vectors[i, pieces.STEP, 0] = step
                pieces.propose_step(state, self, i)

    monkeypatch.undo()
    monkeypatch.setitem(moves.MOVES, "ascent", Ascent)
    run = ks.langevin(
        numba.njit(lambda x: (-(x[0] ** 2) / 2, -x)), [8.0], method="ascent", step_size=0.5, n_steps=3
    )
    assert run.samples == 1


def test_a_rejected_step_repeats_the_state():
    run = ks.langevin(NORMAL, [0.0], step_size=2, n_steps=2000, save_every=1, rng=0)
    assert 0.2 < run.acceptance < 0.8
    assert_allclose(np.mean(np.diff(run.path.ravel(), prepend=0) != 0), run.acceptance)


def test_without_friction_baoab_is_a_pendulum():
    run = ks.langevin(
        NORMAL, [2.0], method="underdamped", friction=0, step_size=np.pi / 500, n_steps=500, rng=0
    )
    assert_allclose(run.samples, -2, atol=1e-3)


def test_friction_sets_how_fast_velocities_decay():
    options = {"method": "underdamped", "friction": 3, "step_size": 0.1, "n_steps": 3, "save_every": 1}
    moves = np.diff(ks.langevin(lambda x: (0 * x, 0 * x), np.zeros(100_000), rng=0, **options).path[..., 0])
    assert_allclose(np.corrcoef(moves.T)[0, 1], (1 + np.exp(-0.3)) / 2, atol=0.005)


@pytest.mark.parametrize(
    "target",
    [
        lopsided,
        (lambda x: lopsided(x)[0], lambda x: lopsided(x)[1]),
        compiled,
        ks.Mixture([[0, 0]], np.diag(SPREADS**2)),
    ],
    ids=["function", "pair", "numba", "mixture"],
)
def test_tuning_finds_the_units_for_many_chains_and_for_one(rng, target):
    exact = SPREADS * rng.normal(size=(20_000, 2))
    many = ks.langevin(target, rng.normal(size=(2000, 2)) * 0.01, n_steps=100, rng=0)
    assert_same_law(many.samples, exact)
    one = ks.langevin(target, [[0, 0]], n_steps=10_000, save_every=10, rng=0)
    assert_same_law(one.path[0], exact)
    assert 0.45 < one.acceptance < 0.7


def test_a_pair_of_numba_functions_is_compiled_once():
    pair = numba.njit(lambda x: -x[0] * x[0] / 2), numba.njit(lambda x: (-x[0],))
    assert_allclose(ks.langevin(pair, np.zeros(10_000), n_steps=20, rng=0).samples.var(), 1, rtol=0.05)
    with event.install_recorder("numba:compile") as recorder:
        ks.langevin(pair, np.zeros(10_000), n_steps=0)
    assert not recorder.buffer


@pytest.mark.parametrize(
    "target", [ks.targets.DoubleWell(1), ks.targets.Banana(0.5), ks.targets.Funnel(2, 0.7)], ids=repr
)
@pytest.mark.parametrize("method", ["mala", "malt"])
def test_exact_methods_on_analytic_targets(target, method):
    run = ks.langevin(target, np.ones((2000, target.d)), method=method, n_steps=600, rng=0)
    assert_same_law(run.samples, target.sample(20_000, rng=1))


def test_malt_is_exact_at_a_step_that_biases_baoab():
    target = ks.targets.DoubleWell(1)
    run = ks.langevin(target, target.sample(30_000, rng=2), method="malt", step_size=0.55, n_steps=30, rng=0)
    assert 0.4 < run.acceptance < 0.9
    assert_same_law(run.samples, target.sample(100_000, rng=1))


@pytest.mark.parametrize("method", ["mala", "malt"])
def test_a_support_is_respected(method):
    run = ks.langevin(
        lambda x: (2 * np.log(x) - x, 2 / x - 1), np.ones(3000), method=method, n_steps=300, rng=0
    )
    assert_same_law(run.samples, stats.gamma(3).rvs((20_000, 1), 1))


def test_a_likelihood_gives_the_conjugate_posterior():
    def likelihood(x):
        return -np.square(x - 3) / 2, 3 - x

    for method in ("mala", "underdamped"):
        run = ks.langevin(NORMAL, np.zeros(4000), method=method, likelihood=likelihood, n_steps=100, rng=0)
        assert_same_law(run.samples, stats.norm(1.5, 0.5**0.5).rvs((20_000, 1), 1))


@pytest.mark.filterwarnings("ignore::kdesample.ConvergenceWarning")
@pytest.mark.parametrize("method", ["mala", "ula", "underdamped"])
def test_chains_from_far_away_reach_the_data(rng, method):
    mixture = ks.Mixture(rng.normal(size=(200, 8)), 0.25)
    run = ks.langevin(mixture, 30 * rng.normal(size=(100, 8)), method=method, n_steps=300, rng=0)
    assert np.abs(run.samples).max() < 6
    assert run.under_floor == 0


def test_a_numeric_floor_damps_the_drift_and_is_reported():
    eps, x0 = 2 * stats.norm.pdf(4), np.full(100_000, 4.0)
    for target in (NORMAL, lambda x: (stats.norm.logpdf(x), -x)):
        with pytest.warns(ks.ConvergenceWarning, match="under the floor"):
            run = ks.langevin(
                target, x0, method="ula", step_size=0.01, n_steps=2, eps=eps, save_every=1, rng=0
            )
        assert not run.converged
        first, second = run.path[..., 0].T
        assert_allclose(first.mean(), 4 - 0.01 * 4 / 2, atol=2e-3)
        drift = -first * np.minimum(stats.norm.pdf(first) / eps, 1)
        assert_allclose(np.mean(second - first), 0.01 * drift.mean(), atol=2e-3)
        assert_allclose(run.under_floor, np.mean(stats.norm.pdf(second) < eps), atol=1e-4)


@pytest.mark.filterwarnings("ignore::kdesample.ConvergenceWarning")
def test_mala_is_exact_whatever_the_floor():
    assert_allclose(variance(step_size=1, eps=0.3), 1, rtol=0.02)


def test_burn_in_and_thinning_pick_states_of_one_chain():
    options = {"step_size": 0.5, "rng": 0}
    whole = ks.langevin(NORMAL, np.zeros(300), n_steps=50, save_every=1, **options)
    part = ks.langevin(NORMAL, np.zeros(300), n_steps=40, burn_in=10, save_every=7, **options)
    assert_array_equal(part.path, whole.path[:, 16::7])
    assert part.n_evals == whole.n_evals == 51


@pytest.mark.parametrize("method", ["mala", "malt"])
def test_n_evals_counts_the_warm_up(method):
    calls = []
    run = ks.langevin(lambda x: calls.append(x) or lopsided(x), [[0, 0]], method=method, rng=0)
    assert run.n_evals == len(calls) > 1100


def test_walk_jump_with_a_denoiser():
    run = ks.walk_jump(lambda x, sigma: x / (1 + sigma**2), np.zeros(5000), sigma=1, n_steps=60, rng=0)
    more = ks.walk_jump(lambda x, sigma: x / (1 + sigma**2), run, sigma=1, n_steps=1, rng=1)
    assert_allclose([run.samples.var(), more.samples.var()], 0.5, rtol=0.06)


@pytest.mark.parametrize(
    "target", [ks.Mixture([[0, 0]], 1e-6), lopsided, compiled], ids=["mixture", "function", "numba"]
)
@pytest.mark.parametrize(("method", "step"), [("ula", 3e-6), ("ula", 1e200), ("underdamped", 0.01)])
def test_a_blow_up_names_the_step_and_its_size(target, method, step):
    with pytest.raises(FloatingPointError, match=r"at step \d+, with step_size="):
        ks.langevin(target, np.zeros((9, 2)), method=method, step_size=step, rng=0)
    assert np.isfinite(ks.langevin(target, np.zeros((9, 2)), step_size=step, n_steps=9).samples).all()


@pytest.mark.parametrize(
    ("target", "options", "error", "message"),
    [
        (NORMAL, {"n_steps": 10**13, "save_every": 1}, MemoryError, "raise save_every"),
        (NORMAL, {"step_size": 0}, ValueError, "step_size"),
        (NORMAL, {"method": "hmc"}, ValueError, "method must be one of"),
        (NORMAL, {"preconditioner": [-1]}, ValueError, "preconditioner must be"),
        (NORMAL, {"method": "ula", "likelihood": lambda x: x > -1}, ValueError, "would ignore"),
        (NORMAL, {"likelihood": lambda x: x > 1}, ValueError, "at row 0 of the start"),
        (NORMAL, {"friction": 1}, ValueError, "friction has no effect"),
        (NORMAL, {"warmup": 100, "step_size": 0.1}, ValueError, "warmup has no effect"),
        (NORMAL, {"velocities": [0, 0], "method": "malt"}, ValueError, "velocities have no effect"),
        (NORMAL, {"velocities": [0, 0, 0], "method": "underdamped"}, ValueError, "3 rows, but x0 has 2"),
        (NORMAL, {"temperature": [2, 1], "n_steps": 3}, ValueError, "temperature has 2 values"),
        (NORMAL, {"temperature": [2, -1]}, ValueError, "negative at step 2"),
        (NORMAL, {"temperature": 0}, ValueError, "temperature 0"),
        (NORMAL, {"step_size": [1, np.nan]}, ValueError, "step_size has NaN"),
        (NORMAL, {"bounds": {0: (0, 1)}}, ValueError, "row 0, column 0; it must start strictly inside"),
        (NORMAL, {"bounds": {0: (1, -1)}}, ValueError, "must rise"),
        (NORMAL, {"bounds": {1: (-1, 1)}}, ValueError, "no column 1"),
        (NORMAL, {"bounds": {0: (-1e20, 1e20)}}, ValueError, "use None"),
        (NORMAL, {"preconditioner": [0]}, ValueError, "no chain could move"),
        (NORMAL, {"bounds": (-1, 1)}, TypeError, "must be a dict"),
        (lambda x: -x, {}, ValueError, "must return a pair"),
        (lambda x: (0.0, -x), {}, ValueError, r"log-density must have shape \(2,\)"),
        ("normal", {}, TypeError, "target must be"),
        (ks.KDE(), {}, ValueError, "not fitted"),
    ],
)
def test_errors(target, options, error, message):
    with pytest.raises(error, match=message):
        ks.langevin(target, [0, 0], **options)
