"""The probability flow against the quantile map, which it equals in one dimension."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from sklearn.datasets import load_digits
from truth import assert_same_law, penguins

import kdesample as ks
from kdesample._samplers.diffusion.solvers import multistep

TWO_MODES = ks.Mixture([-1.0, 2.0], 0.5, [0.7, 0.3], rtol=0)
Z = np.linspace(-2.5, 2.5, 21)


def quantiles(mixture, z):
    normals = stats.norm(mixture.centres.ravel(), np.sqrt(mixture.covariances.item()))
    return np.array(
        [
            optimize.brentq(lambda x, p=p: normals.cdf(x) @ mixture.weights - p, -1e6, 1e6)
            for p in stats.norm.cdf(z)
        ]
    )


@pytest.mark.parametrize(
    ("solver", "order", "cost"), [("euler", 1, 1), ("heun", 2, 2), ("multistep", 3, 1), ("rk4", 4, 4)]
)
@pytest.mark.parametrize("schedule", ["cosine", "flow-matching"])
def test_each_solver_has_its_order(solver, order, cost, schedule):
    runs = [ks.probability_flow(TWO_MODES, Z, solver=solver, schedule=schedule, n_steps=n) for n in (64, 128)]
    coarse, fine = (np.abs(run.samples.ravel() - quantiles(TWO_MODES, Z)).mean() for run in runs)
    assert abs(np.log2(coarse / fine) - order) < 0.25
    assert runs[1].n_evals - runs[0].n_evals == 64 * cost


def test_multistep_integrates_a_parabola_exactly_on_uneven_steps():
    flow, step = SimpleNamespace(velocity=lambda x, t: 3 * t**2), multistep()
    gains = [step(flow, 0.0, start, stop) for start, stop in [(9, 7), (7, 6), (6, 2)]]
    assert_allclose(gains[-1], 2**3 - 6**3)


@pytest.mark.parametrize("schedule", ["cosine", "karras", "ddpm", "flow-matching"])
@pytest.mark.parametrize(
    "mixture",
    [TWO_MODES, ks.Mixture([0, 1000], 1.0, [0.95, 0.05]), ks.Mixture([0, 1, 1.2, 3], 1e-4, [3, 3, 2, 1])],
    ids=["smooth", "far mode", "narrow"],
)
def test_default_steps_are_enough_and_few(schedule, mixture):
    run = ks.probability_flow(mixture, Z, schedule=schedule)
    assert np.abs(run.samples.ravel() - quantiles(mixture, Z)).mean() < 0.02 * np.sqrt(
        mixture.covariances.item()
    )
    assert run.n_evals < 140


def test_named_schedules_have_their_published_levels():
    karras, ddpm, straight = (
        ks.probability_flow(TWO_MODES, Z, schedule=name, n_steps=4).levels
        for name in ("karras", "ddpm", "flow-matching")
    )
    assert_allclose(karras, [80, 9.7232, 0.46998, 0.002, 0], rtol=1e-4)
    kept = np.cumprod(1 - np.linspace(1e-4, 0.02, 1000))[[999, 749, 499, 249]]
    assert_allclose(ddpm[:-1], np.sqrt((1 - kept) / kept), rtol=0.05)
    assert_allclose(straight, [np.inf, 3, 1, 1 / 3, 0])


def test_euler_is_ddim():
    levels, x = [9, 2, 0.5], TWO_MODES.mean() + Z[:, None] * np.sqrt(81 + TWO_MODES.cov())
    run = ks.probability_flow(TWO_MODES, Z, schedule=levels, solver="euler", save_every=1)
    assert_array_equal(run.levels, levels)
    for state, level, goal in zip(run.path.swapaxes(0, 1)[1:], levels, levels[1:], strict=False):
        signal = TWO_MODES.denoise(x, sigma=level)
        x = signal + goal / level * (x - signal)
        assert_allclose(state, x)


def test_the_sde_passes_through_each_noised_law_and_forgets_its_start(rng):
    z = rng.normal(size=5000)
    run = ks.reverse_sde(TWO_MODES, z, schedule=np.geomspace(30, 0.3, 21), save_every=10, rng=0)
    for state, level in zip(run.path.swapaxes(0, 1), run.levels, strict=True):
        assert_same_law(state, TWO_MODES.noised(level).sample(20_000, rng=1))
    assert abs(np.corrcoef(z, run.samples.ravel())[0, 1]) < 0.1


@pytest.mark.parametrize("schedule", ["cosine", "karras", "ddpm", "flow-matching"])
def test_a_denoiser_is_as_good_as_its_model(rng, schedule):
    mixture = ks.Mixture([-0.8, 0.8], 0.1, [0.6, 0.4])

    def denoiser(x, sigma):
        return mixture.denoise(x, sigma=sigma)

    flow = ks.probability_flow(denoiser, Z, schedule=schedule).samples
    assert np.abs(flow.ravel() - quantiles(mixture, Z)).mean() < 0.01
    sde = ks.reverse_sde(denoiser, rng.normal(size=3000), schedule=schedule, correctors=1, rng=0)
    assert_same_law(sde.samples, mixture.sample(20_000, rng=1))


def test_annealing_with_a_denoiser(rng):
    options = {"schedule": [2, 1, 0.5, 0.2, 0.1], "n_steps": 100, "rng": 0}
    run = ks.annealed_langevin(lambda x, sigma: 2 + (x - 2) / (1 + sigma**2), np.zeros(3000), **options)
    assert_same_law(run.samples, rng.normal(2, 1, (3000, 1)))


def test_the_sdes_noise_is_not_its_start_when_they_share_a_seed():
    z = np.random.default_rng(0).normal(size=5000)
    run = ks.reverse_sde(ks.Mixture([0.0], 1.0), z, schedule=[1.2, 0.9], rng=0)
    assert_allclose(run.samples.var(), 1 + 0.9**2, rtol=0.06)


def test_encode_inverts_decode_and_makes_draws_normal(rng):
    kde = ks.KDE().fit(penguins())
    x = kde.sample(2000, rng=0)
    z = kde.encode(x)
    assert_same_law(z, rng.normal(size=(20_000, 4)))
    assert np.abs((kde.decode(z) - x) / x.std(axis=0)).max() < 0.01
    outliers = kde.mean() + np.outer([3, 10], x.std(axis=0))
    assert np.abs((kde.decode(kde.encode(outliers)) - outliers) / x.std(axis=0)).max() < 0.2


def test_decode_is_the_quantile_map_far_into_the_tails():
    kde, z = ks.KDE(0.5).fit([0, 1, 3]), np.array([-7.0, -1, 0.5, 4])
    assert_allclose(kde.decode(z).ravel(), quantiles(kde.mixture_, z), atol=0.01)


@pytest.mark.filterwarnings("ignore::kdesample.ConvergenceWarning")
def test_a_high_floor_slows_the_flow_and_is_reported():
    free, floored = (ks.probability_flow(TWO_MODES, Z, schedule=[3, 2, 1, 0], eps=eps) for eps in (0, 1e9))
    assert (free.under_floor, floored.under_floor) == (0, 1)
    assert_allclose(
        floored.samples.ravel(), TWO_MODES.mean() + Z * np.sqrt(9 + TWO_MODES.cov().item()), atol=1e-6
    )


@pytest.mark.filterwarnings("ignore::kdesample.ConvergenceWarning")
def test_a_numeric_floor_is_a_density_of_the_state():
    # From t = 1 to 1/2 on the straight path, a unit normal's state has variance t**2 + (1 - t)**2.
    options = {"schedule": "flow-matching", "solver": "euler", "n_steps": 2}
    run = ks.probability_flow(ks.Mixture([0.0], 1.0), Z, eps=stats.norm(0, 0.5**0.5).pdf(0.8), **options)
    assert run.under_floor == np.mean(np.abs(Z / 2) > 0.8)


@pytest.mark.filterwarnings("ignore::kdesample.ConvergenceWarning")
def test_a_numeric_floor_is_in_data_units():
    run = ks.probability_flow(ks.Mixture([0.0], 1e6), Z, eps=stats.norm.pdf(1.9) / 1000)
    assert run.under_floor == np.mean(np.abs(Z) > 1.9)


@pytest.mark.parametrize("sampler", [ks.probability_flow, ks.reverse_sde, ks.annealed_langevin])
@pytest.mark.parametrize(
    ("levels", "message"),
    [
        ([2, 1, 1, 0], "1 is followed by 1"),
        ([1, 2, 0], "1 is followed by 2"),
        ([1, -1], "negative"),
        ([np.nan, 0], "NaN"),
    ],
)
def test_levels_must_fall(sampler, levels, message):
    with pytest.raises(ValueError, match=message):
        sampler(TWO_MODES, Z, schedule=levels)


@pytest.mark.parametrize(
    ("target", "options", "error", "message"),
    [
        (TWO_MODES, {"schedule": [1, 0], "n_steps": 5}, ValueError, "leave n_steps out"),
        (TWO_MODES, {"schedule": "linear"}, ValueError, "schedule must be one of"),
        (TWO_MODES, {"solver": "multistep", "correctors": 1}, ValueError, "noise interrupts"),
        (TWO_MODES, {"sigma": 1, "correctors": 1}, ValueError, "forget their noisy start"),
        (TWO_MODES, {"sigma": 1, "schedule": [5, 2]}, ValueError, "no level under sigma"),
        (TWO_MODES, {"sigma": -1}, ValueError, "sigma must be"),
        (ks.targets.DoubleWell(), {}, TypeError, "denoiser"),
        (lambda x, sigma: x * np.nan, {}, ValueError, "denoiser's result at sigma=.* has NaN"),
        (lambda x, sigma: x[0], {}, ValueError, "must have shape"),
        (lambda x, sigma: x, {"eps": 1e-3}, ValueError, "a denoiser has none"),
    ],
)
def test_errors(target, options, error, message):
    with pytest.raises(error, match=message):
        ks.probability_flow(target, Z, **options)


@pytest.mark.parametrize("schedule", ["cosine", "karras"])
def test_modes_keep_their_weights_in_many_dimensions(rng, schedule):
    model = ks.Mixture(np.outer([-1, 1], np.ones(256)), 0.01, [0.8, 0.2])
    z = rng.normal(size=(500, 256))
    is_light = ks.probability_flow(model, z, schedule=schedule).samples.mean(axis=1) > 0
    assert np.mean(is_light != (z.sum(axis=1) / 16 > stats.norm.ppf(0.8))) < 0.01


def test_decode_is_the_probability_flow(rng):
    kde = ks.KDE().fit(penguins())
    z = rng.normal(size=(200, 4))
    gaps = np.abs(kde.decode(z) - ks.probability_flow(kde, z).samples) / penguins().std(axis=0)
    assert np.quantile(gaps, 0.9) < 0.005


def test_held_out_digits_come_back_or_are_named():
    digits = load_digits().data / 8 - 1
    kde = ks.KDE(0.3).fit(digits[:300])
    assert_allclose(kde.decode(kde.encode(digits[500:520])), digits[500:520], atol=0.01)
    with pytest.raises(ValueError, match=r"1 of 3 rows .*rows 1\)"):
        ks.KDE(1).fit([-30, 30]).encode([29, 10, -31])
    with pytest.raises(ValueError, match="row 1 differs"):
        ks.KDE("scott").fit([[0, 3], [1, 3]]).encode([[0, 3], [0, 99]])


@pytest.mark.parametrize("schedule", ["cosine", "karras", "ddpm", "flow-matching", np.geomspace(1e5, 1, 99)])
@pytest.mark.parametrize("sigma", [30, 800, 1e4])
def test_the_flow_from_noisy_points_keeps_their_quantiles(schedule, sigma):
    model = ks.Mixture([4000.0, 7000.0], 500**2, [0.7, 0.3])
    run = ks.probability_flow(model, quantiles(model.noised(sigma), Z), sigma=sigma, schedule=schedule)
    assert run.levels[0] == sigma
    assert_allclose(run.samples.ravel(), quantiles(model, Z), atol=10)


@pytest.mark.parametrize("is_model", [True, False])
def test_the_sde_from_a_noisy_point_draws_from_its_posterior(rng, is_model):
    target = ks.Mixture([[0, 0]], 1.0) if is_model else lambda x, sigma: x / (1 + sigma**2)
    run = ks.reverse_sde(target, np.tile([10, -2], (4000, 1)), sigma=2, rng=0)
    assert_same_law(run.samples, rng.normal([2, -0.4], 0.8**0.5, (20_000, 2)))


def test_without_noise_nothing_moves():
    assert_allclose(ks.probability_flow(TWO_MODES, Z, sigma=0).samples.ravel(), Z, atol=1e-12)


def test_default_annealing_keeps_up_with_the_noise_from_a_distant_start(rng):
    rows = rng.normal(size=(50, 2)) @ [[1e-3, 800], [0, 600]]
    kde = ks.KDE(0.3, covariance="full").fit(rows)
    run = ks.annealed_langevin(kde, rng.normal(size=(1000, 2)), rng=0)
    assert_allclose(run.samples.std(axis=0), np.sqrt(kde.cov().diagonal()), rtol=0.15)
