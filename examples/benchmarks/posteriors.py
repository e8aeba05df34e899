"""Effective samples of `langevin` beside nutpie's and BlackJAX's NUTS, on one core.

python examples/benchmarks/posteriors.py

Four chains start uniformly in (-2, 2), with no tuning given. Gradients and seconds include the warm-up, and
leave out compiling. The effective size is ArviZ's, and the least over the columns and their squared
deviations. Each figure is the median of 15 seeds, or of 3 for the peers, which take far longer.
"""

import functools
import time

import arviz
import blackjax
import jax
import jax.numpy as jnp
import numba
import numpy as np
import nutpie
from nutpie.compiled_pyfunc import from_pyfunc
from sklearn.datasets import load_breast_cancer, load_diabetes
from timing import header, line, use_cores

import kdesample as ks

jax.config.update("jax_enable_x64", True)
CHAINS = 4


# Each posterior is written once, for `xp` = NumPy under Numba or JAX: a function of one point, and d.


def logistic(xp):
    """Breast cancer, on 30 correlated predictors."""
    X, y = load_breast_cancer(return_X_y=True)
    X = np.column_stack([np.ones(len(X)), (X - X.mean(axis=0)) / X.std(axis=0)])

    def target(b):
        logits = X @ b
        softplus = xp.logaddexp(0.0, logits)
        logp = (y * logits - softplus).sum() - b @ b / 12.5
        return logp, (y - xp.exp(logits - softplus)) @ X - b / 6.25

    return target, 31


def rotated(xp):
    """A normal law whose spreads run from 0.1 to 10, along random axes."""
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(100, 100)))[0]
    precision = (axes / np.geomspace(0.1, 10, 100) ** 2) @ axes.T

    def target(x):
        score = -(precision @ x)
        return x @ score / 2, score

    return target, 100


def schools(xp):
    """Eight schools, non-centred: a mean, a log spread and eight standardized effects."""
    y = np.array([28, 8, -3, 7, -1, 1, 18, 12.0])
    variances = np.array([15, 10, 16, 11, 9, 11, 10, 18.0]) ** 2

    def target(x):
        tau = xp.exp(x[1])
        effects = x[2:]
        pulls = (y - x[0] - tau * effects) / variances
        prior = x[1] - x[0] ** 2 / 50 - xp.log1p(tau**2 / 25)
        by_mean = pulls.sum() - x[0] / 25
        by_tau = tau * (pulls * effects).sum() - 2 * tau**2 / (25 + tau**2) + 1
        score = xp.concatenate((xp.array([by_mean, by_tau]), tau * pulls - effects))
        return prior - (pulls**2 * variances + effects**2).sum() / 2, score

    return target, 10


def regression(xp):
    """Diabetes in its raw units, with the log of the noise last."""
    X, y = load_diabetes(return_X_y=True, scaled=False)
    X = np.ascontiguousarray(np.column_stack([np.ones(len(X)), X]))

    def target(x):
        b = x[:-1]
        residuals = y - X @ b
        precision = xp.exp(-2 * x[-1])
        squares = residuals @ residuals * precision
        logp = -squares / 2 - len(y) * x[-1] - x[-1] ** 2 / 50 - b @ b / 2e6
        by_noise = squares - len(y) - x[-1] / 25
        return logp, xp.concatenate((precision * (residuals @ X) - b / 1e6, xp.array([by_noise])))

    return target, 12


# Each sampler gives a function from a start and a seed to a path and a count of gradients.


@functools.cache
def compiled(posterior):
    return numba.njit(error_model="numpy")(posterior(np)[0])


def ours(posterior, method, n_steps):
    def sample(start, seed):
        run = ks.langevin(compiled(posterior), start, method=method, n_steps=n_steps, save_every=1, rng=seed)
        return run.path, CHAINS * run.n_evals

    return sample


def with_nutpie(posterior, low_rank):
    """Its defaults. It calls the Numba function through Python, and draws its own start."""
    d = posterior(np)[1]
    model = from_pyfunc(
        d, lambda: compiled(posterior), lambda *_: lambda x: {"x": x.copy()}, [np.dtype(float)], [(d,)], ["x"]
    )

    def sample(start, seed):
        options = {"low_rank_modified_mass_matrix": low_rank, "progress_bar": False}
        trace = nutpie.sample(model, chains=CHAINS, cores=1, seed=seed, **options)
        gradients = trace.sample_stats.n_steps.sum() + trace.warmup_sample_stats.n_steps.sum()
        return trace.posterior["x"].values, int(gradients)

    return sample


def with_blackjax(posterior, dense):
    """Window adaptation for 1,000 draws, then 1,000 more. The chains run one after another."""
    target = posterior(jnp)[0]

    def logpdf(x):
        return target(x)[0]

    def chain(arguments):
        first, second = jax.random.split(arguments[0])
        warm_up = blackjax.window_adaptation(blackjax.nuts, logpdf, is_mass_matrix_diagonal=not dense)
        (state, parameters), history = warm_up.run(first, arguments[1], 1000)

        def step(state, key):
            state, info = blackjax.nuts(logpdf, **parameters).step(key, state)
            return state, (state.position, info.num_integration_steps)

        path, gradients = jax.lax.scan(step, state, jax.random.split(second, 1000))[1]
        return path, gradients.sum() + history.info.num_integration_steps.sum()

    chains = jax.jit(lambda keys, start: jax.lax.map(chain, (keys, start)))

    def sample(start, seed):
        path, gradients = chains(jax.random.split(jax.random.key(seed), CHAINS), start)
        return np.asarray(path), int(gradients.sum())

    return sample


def efficiency(sample, d, seeds):
    """Effective samples for 1,000 gradients, and for a second."""
    results = []
    for seed in [0, *range(seeds)]:  # the first compiles
        start = np.random.default_rng(seed).uniform(-2, 2, (CHAINS, d))
        started = time.perf_counter()
        path, gradients = sample(start, seed)
        seconds = time.perf_counter() - started
        values = np.concatenate([path, np.square(path - path.mean(axis=(0, 1)))], axis=2)
        size = min(arviz.ess(values[:, :, k], method="mean") for k in range(2 * d))
        results.append((1000 * size / gradients, size / seconds))
    return np.median(results[1:], axis=0)


def main():
    header("Posterior", "d", "MALA", "MALT", "nutpie", "BlackJAX")
    for posterior in (logistic, rotated, schools, regression):
        d = posterior(np)[1]
        best = [efficiency(ours(posterior, *options), d, 15) for options in (("mala", 5000), ("malt", 1500))]
        for peer in (with_nutpie, with_blackjax):  # each at the better of its two mass matrices
            best.append(np.maximum(*(efficiency(peer(posterior, full), d, 3) for full in (False, True))))
        line(posterior.__name__, d, *(f"{gradient:.3g}; {second:,.0f}" for gradient, second in best))


if __name__ == "__main__":
    use_cores(1)
    main()
