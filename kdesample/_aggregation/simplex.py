"""The two convex problems on the simplex that aggregation needs."""

import numpy as np

from kdesample._base.types import Array


def minimise_quadratic(gram: Array, linear: Array) -> Array:
    """Minimise `w @ gram @ w / 2 + linear @ w` over the simplex, by an active-set method.

    `gram` may be nearly singular and its diagonal may span a hundred orders of magnitude, so each step
    works with it scaled to a unit diagonal, under a tiny ridge.
    """
    norms = np.sqrt(np.maximum(gram.diagonal(), 1e-280))
    cosines = gram / norms / norms[:, None]
    np.fill_diagonal(cosines, 1 + 1e-11)
    weights = np.zeros(len(linear))
    weights[np.argmin(gram.diagonal() / 2 + linear)] = 1
    for _ in range(10 * len(linear)):
        slope = gram @ weights + linear
        level = weights @ slope
        gains = (level - slope - 1e-11 * (np.abs(linear) + abs(level))) / (norms + weights @ norms)
        gains[weights > 0] = 0
        if gains.max() <= 0:
            break
        support = weights > 0
        before = weights
        support[np.argmax(gains)] = True
        weights = _descend(cosines, norms, linear, weights, support)
        if np.array_equal(weights, before):
            break
    return weights


def _descend(cosines: Array, norms: Array, linear: Array, weights: Array, support: Array) -> Array:
    """Head for the minimum on the support's plane, dropping each member whose weight reaches zero."""
    while True:
        on = np.flatnonzero(support)
        # The member of least norm takes what the others leave, which removes the constraint.
        base = on[np.argmin(norms[on])]
        others = on[on != base]
        ratio = norms[base] / norms[others]
        cross = cosines[base, others]
        matrix = cosines[np.ix_(others, others)] - np.outer(ratio, cross) - np.outer(cross, ratio)
        matrix += cosines[base, base] * np.outer(ratio, ratio)
        pull = (linear[base] - linear[others]) / norms[others] + norms[base] * (
            cosines[base, base] * ratio - cross
        )
        goal = np.zeros(len(weights))
        goal[others] = np.linalg.solve(matrix, pull) / norms[others]
        goal[base] = 1 - goal.sum()
        blocked = np.flatnonzero(goal < 0)
        if not len(blocked):
            return goal
        fractions = weights[blocked] / (weights[blocked] - goal[blocked])
        weights = np.maximum(weights + fractions.min() * (goal - weights), 0)
        support[blocked[np.argmin(fractions)]] = False
        weights[~support] = 0


def maximise_likelihood(log_densities: Array, shares: Array) -> Array:
    """The weights that maximise `shares @ log(exp(log_densities) @ weights)`, by damped Newton steps."""
    densities = np.exp(log_densities - log_densities.max(axis=1, keepdims=True))
    weights = np.full(densities.shape[1], 1 / densities.shape[1])
    for _ in range(100):
        ratios = densities / (densities @ weights)[:, None]
        slope = shares @ ratios
        if slope.max() < 1 + 1e-6:  # which bounds the log-likelihood still to be gained
            break
        goal = minimise_quadratic(ratios.T * shares @ ratios, -2 * slope)
        # A full step could leave a row with no density at all, so the longest one stops just short.
        steps = np.array([0.999, 0.9, 0.5, 0.1, 0.01, 1e-3])
        gains = shares @ np.log1p(np.outer(ratios @ goal - 1, steps))
        weights = weights + steps[np.argmax(gains)] * (goal - weights)
    weights[(weights < 1e-3 * shares.min()) & (weights < weights.max())] = 0
    return weights / weights.sum()
