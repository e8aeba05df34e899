"""The fastest way that we found to do each job with another library."""

import blackjax
import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from KDEpy import FFTKDE
from scipy.ndimage import map_coordinates
from scipy.special import softmax

jax.config.update("jax_enable_x64", True)


def jax_score(data, variance):
    """Attention over the centres, 64 queries at a time, so that the logits stay in cache."""
    centres = jnp.asarray(data)
    keys, bias = centres.T / variance, -jnp.square(centres).sum(axis=1) / (2 * variance)

    @jax.jit
    def score(x, centres, keys, bias):
        means = jax.lax.map(
            lambda q: jax.nn.softmax(q @ keys + bias) @ centres, x.reshape(-1, 64, x.shape[1])
        )
        return (means.reshape(x.shape) - x) / variance

    return lambda x: score(x, centres, keys, bias).block_until_ready()


def numpy_score(data, variance):
    keys, bias = data.T / variance, -np.square(data).sum(axis=1) / (2 * variance)
    return lambda x: (
        np.vstack([softmax(q @ keys + bias, axis=1) @ data - q for q in np.split(x, len(x) // 16)]) / variance
    )


def jax_kde(data, variance):
    """The log-density at one point, up to a constant."""
    centres, bias = jnp.asarray(data), jnp.asarray(-np.square(data).sum(axis=1) / (2 * variance))
    return lambda x: jax.nn.logsumexp(centres @ x / variance + bias) - x @ x / (2 * variance)


def blackjax_mala(logpdf, step_size, n_steps):
    mala = blackjax.mala(logpdf, step_size)

    def chain(key, x):
        keys = jax.random.split(key, n_steps)
        return jax.lax.scan(lambda state, key: (mala.step(key, state)[0], None), mala.init(x), keys)[
            0
        ].position

    chains = jax.jit(lambda x0: jax.vmap(chain)(jax.random.split(jax.random.key(0), len(x0)), x0))
    return lambda x0: chains(x0).block_until_ready()


def diffrax_flow(data, variance, top, tolerance):
    """The variance-exploding flow from noise `top`, with adaptive steps."""
    centres, squares = jnp.asarray(data), jnp.asarray(np.square(data).sum(axis=1) / 2)

    def velocity(sigma, x, _):
        total = variance + sigma**2
        return sigma * (x - jax.nn.softmax((x @ centres.T - squares) / total) @ centres) / total

    return _solver(velocity, top, tolerance)


def diffrax_samples(mixture):
    """The flow to any mixture, whitened, with each block in the axes of its own kernel."""
    whitening = np.linalg.inv(np.linalg.cholesky(mixture.cov()))
    blocks = []
    for rows, covariance in mixture.blocks():
        variances, axes = np.linalg.eigh(whitening @ covariance @ whitening.T)
        centres = (mixture.centres[rows] - mixture.mean()) @ whitening.T @ axes
        blocks.append([jnp.asarray(a) for a in (centres, np.log(mixture.weights[rows]), variances, axes)])

    def block_terms(x, sigma, centres, log_weights, variances, axes):
        total = variances + sigma**2
        turned = x @ axes
        logits = (turned / total) @ centres.T + log_weights - (jnp.square(centres) / total).sum(axis=1) / 2
        logp = (
            jax.nn.logsumexp(logits, axis=1) - (jnp.square(turned) / total + jnp.log(total)).sum(axis=1) / 2
        )
        return logp, ((jax.nn.softmax(logits) @ centres - turned) / total) @ axes.T

    def velocity(sigma, x, _):
        logps, scores = map(jnp.stack, zip(*(block_terms(x, sigma, *block) for block in blocks), strict=True))
        return -sigma * (jax.nn.softmax(logps, axis=0)[..., None] * scores).sum(axis=0)

    return _solver(velocity, 80.0, 1e-3)


def _solver(velocity, top, tolerance):
    term = diffrax.ODETerm(velocity)
    control = diffrax.PIDController(rtol=tolerance, atol=tolerance)

    @jax.jit
    def solve(z):
        return diffrax.diffeqsolve(
            term, diffrax.Tsit5(), top, 0.0, None, top * z, stepsize_controller=control
        ).ys[0]

    return lambda z: solve(z).block_until_ready()


def kdepy_logpdf(data, bandwidth, x, side):
    """An FFT on a grid of `side` nodes a side, then linear interpolation."""
    d = data.shape[1]
    nodes, values = FFTKDE(bw=bandwidth).fit(data).evaluate(side)
    low, high = nodes[[0, -1]].reshape(2, d)
    places = (x - low) / (high - low) * (side - 1)
    return np.log(np.maximum(map_coordinates(values.reshape((side,) * d), places.T, order=1), 1e-300))
