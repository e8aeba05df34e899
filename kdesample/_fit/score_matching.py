"""Choose a bandwidth for the score, and not for the density."""

import functools

import numpy as np

from kdesample._base.progress import progress
from kdesample._base.types import Array
from kdesample._fit.crossfit import Fit, held_out_size
from kdesample._fit.dictionary import Dictionary
from kdesample._fit.one_shape import OneShape
from kdesample._fit.rows import Rows
from kdesample._kernels.space import factors_of

REFINEMENT = 3  # how many times finer than usual the ladder is


def match_scores(dictionary: Dictionary, rows: Rows, folds: int, rng: np.random.Generator) -> Fit:
    """Select the member whose score is nearest the truth's: stride down the ladder, then look closely."""
    fitted = dictionary.fit(rows, rng)
    d = rows.values.shape[1]
    bandwidths = dictionary.bandwidths
    unit = factors_of(fitted.shapes[0].unit.covariances)[0]
    trials = []
    for training, held_out in rows.folds(folds, held_out_size(rows), rng):
        x = held_out.dequantized(rng)
        # The divergence is exact along the axes, and unbiased along random directions.
        directions = np.eye(d)[:, None] if d <= 3 else rng.choice([-1, 1], (2, len(x), d)) / np.sqrt(2)
        trials.append((dictionary.fit(training, rng).shapes[0], x, held_out.weights, directions @ unit.T))

    with progress(len(bandwidths) / REFINEMENT + 2 * REFINEMENT, "fitting") as tick:

        @functools.cache
        def loss(rung: int) -> float:
            tick(1)
            return sum(_hyvarinen(*trial, unit, bandwidths[rung]) for trial in trials)

        best = len(bandwidths) - 1
        for rung in range(best, -1, -REFINEMENT):
            if best - rung > 3 * REFINEMENT:
                break
            best = min(best, rung, key=loss)
        best = min(range(len(bandwidths))[max(best - REFINEMENT + 1, 0) : best + REFINEMENT], key=loss)
    return Fit(dictionary, [fitted], np.eye(len(bandwidths))[best])


def _hyvarinen(
    shape: OneShape, x: Array, weights: Array, directions: Array, unit: Array, bandwidth: float
) -> float:
    """`|score|**2 / 2 + divergence` in whitened units, summed over held-out rows, by finite differences."""
    step = 1e-3 * bandwidth
    points = np.concatenate([x[None], x + step * directions])
    scores = (
        shape.member(bandwidth, np.float64, 1e-8)
        .grad_logpdf(points.reshape(-1, x.shape[1]))
        .reshape(points.shape)
    )
    divergence = ((scores[1:] - scores[0]) * directions).sum(axis=(0, 2)) / step
    loss = np.square(scores[0] @ unit).sum(axis=1) / 2 + divergence
    return weights @ np.minimum(loss, 10 * x.shape[1] / bandwidth**2)  # or a stray row would decide alone
