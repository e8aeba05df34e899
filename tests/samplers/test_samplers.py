"""One statistical harness and one contract, over every sampler."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer
from truth import assert_same_law, penguins

import kdesample as ks

# Two modes of unlike weight and shape, close enough for a chain to cross, in lopsided units.
UNITS = np.array([0.01, 300])
SHAPES = np.array([[[0.6, 0.3], [0.3, 0.5]], [[0.3, -0.1], [-0.1, 0.4]]])
TARGET = ks.Mixture(([[-0.8, 0], [1.2, 0.5]] * UNITS) + 5, SHAPES * np.outer(UNITS, UNITS), [0.7, 0.3])
N = 5000


def noise(n=N):
    return np.random.default_rng(0).normal(size=(n, 2))


def start(n=N):
    """Chains that are clearly not yet draws."""
    return 5 + UNITS * (1 + 0.1 * noise(n))


SAMPLERS = {
    "mala": (ks.langevin, start, {"n_steps": 150}),
    "malt": (ks.langevin, start, {"n_steps": 80, "method": "malt"}),
    "ula": (ks.langevin, start, {"n_steps": 700, "method": "ula"}),
    "underdamped": (ks.langevin, start, {"n_steps": 200, "method": "underdamped"}),
    "annealed ula": (ks.annealed_langevin, start, {"n_steps": 30, "step_size": 0.03}),
    "annealed mala": (ks.annealed_langevin, start, {"method": "mala", "step_size": 0.7, "n_steps": 6}),
    "flow with correctors": (ks.probability_flow, noise, {"correctors": 3}),
    "sde with correctors": (ks.reverse_sde, noise, {"correctors": 1}),
    **{f"flow by {s}": (ks.probability_flow, noise, {"solver": s}) for s in ("euler", "heun", "multistep")},
    **{f"sde by {s}": (ks.reverse_sde, noise, {"solver": s}) for s in ("euler", "heun")},
    **{
        f"{name} on {schedule}": (sampler, noise, {"schedule": schedule})
        for name, sampler in [("flow", ks.probability_flow), ("sde", ks.reverse_sde)]
        for schedule in ("cosine", "karras", "ddpm", "flow-matching")
    },
    "own levels": (ks.probability_flow, noise, {"schedule": [*np.geomspace(1e4, 1e-4, 60), 0]}),
    "walk-jump": (ks.walk_jump, start, {"sigma": 0.005, "n_steps": 150}),
}


@pytest.mark.parametrize("name", SAMPLERS)
def test_it_samples_its_target(name):
    sampler, first, options = SAMPLERS[name]
    run, sigma = sampler(TARGET, first(), rng=1, **options), options.get("sigma", 0)
    exact = TARGET.denoise(TARGET.noised(sigma).sample(10 * N, rng=2), sigma=sigma)
    assert_same_law(run.samples, exact, TARGET.centres)
    assert run.converged


@pytest.mark.filterwarnings("ignore::kdesample.ConvergenceWarning")
@pytest.mark.parametrize("name", SAMPLERS)
def test_seeds_paths_and_states(name):
    sampler, first, options = SAMPLERS[name]
    options = options | ({"n_steps": 12} if name != "own levels" else {}) | {"rng": 1}
    run = sampler(TARGET, first(7), save_every=3, **options)
    plain = pickle.loads(pickle.dumps(sampler))(TARGET, first(7), **options)
    assert plain.path is None
    assert_array_equal(plain.samples, run.samples)
    assert_array_equal(run.path[:, -1], run.samples)
    assert_array_equal(np.stack(list(sampler.states(TARGET, first(7), save_every=3, **options)), 1), run.path)
    assert f"7 chains in 2 dimensions, {run.n_evals} score evaluations" in repr(run)


def test_the_harness_notices_a_small_fault():
    wider = ks.Mixture(TARGET.centres, 1.25 * TARGET.covariances, TARGET.weights)
    for fault in (wider, ks.Mixture(TARGET.centres, TARGET.covariances, [0.65, 0.35])):
        with pytest.raises(AssertionError):
            assert_same_law(fault.sample(N, rng=1), TARGET.sample(10 * N, rng=2), TARGET.centres)


def far_mode():
    rows = np.random.default_rng(0).normal(size=(400, 2))
    rows[:20] += 1000
    return rows


MODELS = {
    "one column": lambda: ks.KDE().fit(penguins()[:, 3]),
    "penguins": lambda: ks.KDE().fit(penguins()),
    "local": lambda: ks.KDE(covariance="local").fit(penguins()[::4]),
    "thirty columns": lambda: ks.KDE().fit(load_breast_cancer().data[::3]),
    "far mode": lambda: ks.KDE().fit(far_mode()),
}


@pytest.mark.parametrize("name", MODELS)
def test_default_samples_cannot_be_told_from_direct_draws(name):
    kde = MODELS[name]()
    exact, centres = kde.sample(20_000, rng=0), kde.mixture_.centres[:400]
    for method in ("flow", "langevin", "sde"):
        assert_same_law(kde.sample(10_000, method=method, rng=2), exact, centres)


@pytest.mark.parametrize("method", ["flow", "langevin", "sde"])
def test_a_row_of_sentinel_values_leaves_the_rest_right(rng, method):
    kde = ks.KDE().fit(np.r_[rng.normal(size=(99, 2)), [[9_999_999_999] * 2]])
    samples, exact = kde.sample(3000, method=method, rng=1), kde.sample(20_000, rng=2)
    assert 15 < (samples[:, 0] > 9e9).sum() < 50
    assert_same_law(*(rows[np.abs(rows).max(axis=1) < 100] for rows in (samples, exact)))


def test_the_score_alone_drives_them(monkeypatch):
    kde = ks.KDE().fit(penguins())
    monkeypatch.delattr(ks.Mixture, "draw")
    for method in ("flow", "langevin", "sde", "sobol"):
        assert kde.sample(3, method=method).shape == (3, 4)


@pytest.mark.parametrize("method", ["direct", "flow", "langevin", "sde", "sobol"])
def test_equal_seeds_give_equal_rows(method):
    kde = ks.KDE(1).fit(penguins()[:20])
    first, second = np.random.default_rng(0), np.random.default_rng(1)
    second.bit_generator.state = first.bit_generator.state
    sequence = np.random.SeedSequence(3)
    for pair in ((first, second), (sequence, sequence), (np.random.RandomState(0), np.random.RandomState(0))):
        assert_array_equal(*(kde.sample(8, method=method, rng=seed) for seed in pair))


@pytest.mark.parametrize("method", ["flow", "sde", "sobol"])
def test_light_members_keep_their_share(method):
    model = ks.KDE(1).fit([0.0])
    centres = np.random.default_rng(0).normal(size=(1500, 1))
    weights = np.repeat([0.9, 0.09, 0.01], 500)
    model.mixture_ = ks.Mixture(centres, [[[0.01]], [[1e4]], [[1e10]]], weights, sizes=[500] * 3)
    sizes = np.abs(model.sample(20_000, method=method, rng=0))
    exact = np.abs(model.sample(10**6, rng=1))
    assert_allclose(*([np.mean(x > 10), np.mean(x > 1000)] for x in (sizes, exact)), rtol=0.2)


def test_sobol_points_lower_the_error_of_a_mean():
    kde = ks.KDE().fit(penguins()[::4, 2:])
    direct, sobol = (
        np.std([kde.sample(512, method=method, rng=seed).mean(axis=0) - kde.mean() for seed in range(12)], 0)
        for method in ("direct", "sobol")
    )
    assert (sobol < direct / 5).all()
    assert_same_law(kde.sample(3000, method="sobol", rng=0), kde.sample(20_000, rng=0))


@pytest.mark.parametrize(
    "likelihood",
    [
        lambda x: x[:, 0] > 0.5,
        lambda x: -np.square(x[:, 0] - 1),
        lambda x: (-np.square(x[:, 0] - 1), -2 * (x - 1) * [1, 0]),
    ],
    ids=["constraint", "logarithm", "with gradient"],
)
def test_a_likelihood_gives_what_rejection_sampling_does(rng, likelihood):
    kde = ks.KDE(0.3).fit([[-1, 0], [0.3, 9], [2, -9]])
    draws = kde.sample(100_000, rng=rng)
    result = likelihood(draws)
    chances = (
        np.exp(result[0]) if isinstance(result, tuple) else result if result.dtype == bool else np.exp(result)
    )
    samples = kde.sample(4000, likelihood=likelihood, rng=rng)
    assert_same_law(samples, draws[rng.random(len(draws)) < chances])
    assert len(np.unique(samples, axis=0)) == len(samples)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"n": -1}, ValueError, "n must be a whole number"),
        ({"n": 10**13}, MemoryError, "smaller batches"),
        ({"method": "gibbs"}, ValueError, "method must be one of"),
        ({"eps": -1}, ValueError, "eps"),
        ({"likelihood": lambda x: x > 0, "method": "flow"}, ValueError, "sampled by MALA"),
        ({"likelihood": lambda x: x > 99}, ValueError, "none of 10,.* has any likelihood"),
        ({"likelihood": lambda x: 1 * (x > 0)}, ValueError, "return booleans"),
        ({"likelihood": lambda x: x * np.nan}, ValueError, "NaN"),
    ],
)
def test_errors(options, error, message):
    with pytest.raises(error, match=message):
        ks.KDE(1).fit([0]).sample(**options)
