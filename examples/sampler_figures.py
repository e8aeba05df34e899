"""The samplers' figures: every sampler's error, ULA's bias, and Sobol points."""

import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import kdesample as ks

FIGURES = Path(__file__).parents[1] / "docs" / "figures"
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#000000"]
STYLE = {
    "font.size": 12,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": plt.cycler(color=COLOURS, marker=list("os^vDx")),
    "figure.constrained_layout.use": True,
    "legend.frameon": False,
    "savefig.dpi": 110,
}

STEPS, CHAIN_STEPS = [1, 2, 3, 4, 6, 8, 16, 32, 64, 128, 256], [1, 10, 30, 100, 300, 1000]
SAMPLERS = {
    "Langevin": [
        ("ULA", ks.langevin, {"method": "ula"}, CHAIN_STEPS),
        ("MALA", ks.langevin, {"method": "mala"}, CHAIN_STEPS),
        ("underdamped", ks.langevin, {"method": "underdamped"}, CHAIN_STEPS),
        ("walk-jump, sigma = 2", ks.walk_jump, {"sigma": 2}, CHAIN_STEPS),
        ("annealed ULA", ks.annealed_langevin, {}, [1, 3, 10, 30]),
        ("annealed MALA", ks.annealed_langevin, {"method": "mala", "step_size": 0.7}, [1, 3, 10, 30]),
    ],
    "Diffusion": [
        ("flow, RK4", ks.probability_flow, {}, STEPS[:7]),
        ("flow, Heun", ks.probability_flow, {"solver": "heun"}, STEPS[:8]),
        ("flow, multistep", ks.probability_flow, {"solver": "multistep"}, STEPS[:9]),
        ("flow, Euler (DDIM)", ks.probability_flow, {"solver": "euler"}, STEPS),
        ("flow, RK4 and 2 correctors", ks.probability_flow, {"correctors": 2}, STEPS[:7]),
        ("reverse SDE, RK4", ks.reverse_sde, {}, STEPS[:8]),
    ],
}


def errors_against_evaluations(chains=50_000):
    """Every sampler starts from standard normal rows, on two modes of weights 0.9 and 0.1."""
    target, rng = ks.targets.gaussian_mixture(), np.random.default_rng(0)
    exact, z = target.sample(2 * chains, rng=rng), rng.normal(size=(chains, 2))

    def error(samples):
        return ks.metrics.mmd(samples, exact, bandwidth=0.5)

    chance = max(error(target.sample(chains, rng=rng)) for _ in range(20))
    figure, panels = plt.subplots(1, 2, figsize=(13, 5.2), sharex=True, sharey=True)
    for axes, (family, samplers) in zip(panels, SAMPLERS.items(), strict=True):
        for label, sampler, options, counts in samplers:
            runs = [sampler(target, z, n_steps=count, rng=rng, **options) for count in counts]
            evaluations, errors = [run.n_evals for run in runs], [error(run.samples) for run in runs]
            axes.loglog(evaluations, np.maximum(errors, chance), label=label, markersize=5)
            print(f"{label}:", dict(zip(evaluations, np.round(errors, 3).tolist(), strict=True)))
        axes.axhspan(chance / 2, chance, color="0.92")
        axes.text(1.1, chance * 0.67, "as close as exact draws get")
        axes.set(title=family, xlabel="score evaluations per sample", ylim=(chance / 2, 1))
    print(f"exact draws: up to {chance:.4f}")
    panels[0].set_ylabel("MMD from exact draws")
    panels[0].text(
        1100, 0.26, "ULA, MALA and underdamped:\nwrong mode weights", ha="right", va="top", size=11
    )
    panels[0].text(1100, 0.44, "walk-jump: too little spread", ha="right", size=11)
    panels[0].legend(loc="lower left", bbox_to_anchor=(0, 0.13))
    panels[1].legend(loc="upper right")
    figure.savefig(FIGURES / "sampler_errors.png")


def bias_against_step_size():
    normal, steps = ks.Mixture([0.0], 1.0), np.linspace(0.1, 1.5, 8)
    figure, axes = plt.subplots(figsize=(7, 4.5))
    options = {"n_steps": 500, "burn_in": 200, "save_every": 5, "rng": 0}
    for method, label in (("ula", "ULA"), ("mala", "MALA"), ("underdamped", "underdamped")):
        runs = [
            ks.langevin(normal, np.zeros(5000), method=method, step_size=step, **options) for step in steps
        ]
        size = 11 if method == "mala" else 7
        axes.plot(steps, [run.path.var() for run in runs], linestyle="", markersize=size, label=label)
    fine = np.linspace(0, 1.52)
    axes.plot(fine, 1 / (1 - fine / 2), color="0.5", marker="", zorder=0, label="1 / (1 - step_size / 2)")
    axes.set(xlabel="step_size", ylabel="variance of the samples", title="Langevin on a target of variance 1")
    axes.legend()
    figure.savefig(FIGURES / "ula_bias.png")


def sobol_against_direct_draws(repeats=30):
    kde, sizes = ks.KDE().fit(ks.datasets.penguins()), 4 ** np.arange(3, 8)
    figure, axes = plt.subplots(figsize=(7, 4.5))
    for method in ("direct", "sobol"):
        means = [
            [kde.sample(n, method=method, rng=seed).mean(axis=0) for seed in range(repeats)] for n in sizes
        ]
        errors = np.sqrt(np.mean(np.square(means - kde.mean()) / kde.cov().diagonal(), axis=(1, 2)))
        print(f"{method}:", dict(zip(sizes.tolist(), errors.round(5).tolist(), strict=True)))
        axes.loglog(sizes, errors, label=f'method="{method}"')
    axes.set(xlabel="samples", ylabel="RMS error, in standard deviations")
    axes.set_title("Estimating the mean of a model of the penguins")
    axes.legend()
    figure.savefig(FIGURES / "sobol.png")


if __name__ == "__main__":
    plt.rcParams.update(STYLE)
    warnings.simplefilter("ignore", ks.ConvergenceWarning)  # which is what the first figure shows
    errors_against_evaluations()
    bias_against_step_size()
    sobol_against_direct_draws()
