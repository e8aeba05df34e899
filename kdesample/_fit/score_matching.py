"""Choose a bandwidth for the score, and not for the density."""

import functools
from collections.abc import Callable

import numpy as np

from kdesample._base.progress import progress
from kdesample._base.types import Array
from kdesample._fit.crossfit import Fit, held_out_size
from kdesample._fit.dictionary import Dictionary
from kdesample._fit.one_shape import OneShape
from kdesample._fit.rows import Rows
from kdesample._folding.fold import Fold
from kdesample._folding.folded import folded
from kdesample._kernels.space import factors_of

REFINEMENT = 3  # how many times finer than usual the ladder is
_FEW_COLUMNS = 3
_SAMPLE = 30_000


def match_scores(dictionary: Dictionary, rows: Rows, folds: int, rng: np.random.Generator) -> Fit:
    """Select the member whose score is nearest the truth's.

    Stride down the ladder on a sample of the rows. Then start from where theory moves that bandwidth for all
    of them, and step to better neighbours.
    """
    bandwidths = dictionary.bandwidths
    rungs = range(len(bandwidths))
    sample = rows.at_most(_SAMPLE, rng)
    with progress(len(bandwidths) / REFINEMENT + 2 * REFINEMENT, "fitting") as tick:
        loss = _losses(dictionary, sample, folds, rng, tick)
        best = rungs[-1]
        for rung in rungs[::-REFINEMENT]:
            if best - rung > 3 * REFINEMENT:
                break
            best = min(best, rung, key=loss)
        best = min(rungs[max(best - REFINEMENT + 1, 0) : best + REFINEMENT], key=loss)
        if sample.size < rows.size:
            guess = bandwidths[best] * (sample.size / rows.size) ** (1 / (rows.d + 6))
            loss = _losses(dictionary, rows, folds, rng, tick)
            best = _descend(loss, int(np.argmin(np.abs(np.log(bandwidths / guess)))), rungs)
    return Fit(dictionary, [dictionary.fit(rows, rng)], np.eye(len(bandwidths))[best])


def _descend(loss: Callable[[int], float], rung: int, rungs: range) -> int:
    for step in (-1, 1):
        while rung + step in rungs and loss(rung + step) < loss(rung):
            rung += step
    return rung


def _losses(
    dictionary: Dictionary, rows: Rows, folds: int, rng: np.random.Generator, tick: Callable[[float], None]
) -> Callable[[int], float]:
    """The loss on held-out rows, as a function of the rung."""
    d = rows.values.shape[1]
    trials = []
    unit = None
    for training, held_out in rows.folds(folds, held_out_size(rows), rng):
        shape = dictionary.fit(training, rng).shapes[0]
        unit = factors_of(shape.unit.covariances)[0] if unit is None else unit
        x = dictionary.points(held_out, rng)
        # The divergence is exact along the axes, and unbiased along random directions.
        if d <= _FEW_COLUMNS:
            directions = np.eye(d)[:, None]
        else:
            count = 2 if rows.size <= 10 * _SAMPLE else 1
            directions = rng.choice([-1, 1], (count, len(x), d)) / np.sqrt(count)
        trials.append((shape, x, held_out.weights, directions @ unit.T, unit))

    @functools.cache
    def loss(rung: int) -> float:
        tick(1)
        return sum(_hyvarinen(*trial, dictionary.bandwidths[rung], dictionary.fold) for trial in trials)

    return loss


def _hyvarinen(
    shape: OneShape,
    x: Array,
    weights: Array,
    directions: Array,
    unit: Array,
    bandwidth: float,
    fold: Fold | None,
) -> float:
    """`|score|**2 / 2 + divergence` in whitened units, summed over held-out rows, by finite differences."""
    d = x.shape[1]
    # In a few columns, grids make float64 cheap. In more, a longer step bears the noise of float32.
    dtype, rtol = (np.float64, 1e-8) if d <= _FEW_COLUMNS else (np.float32, 1e-5)
    step = bandwidth * (1e-3 if d <= _FEW_COLUMNS else 0.02)
    points = np.concatenate([x[None], x + step * directions])
    member = folded(shape.member(bandwidth, dtype, rtol), fold)
    if fold is not None:
        points = fold(points)
    scores = member.grad_logpdf(points.reshape(-1, d)).reshape(points.shape)
    divergence = ((scores[1:] - scores[0]) * directions).sum(axis=(0, 2)) / step
    loss = np.square(scores[0] @ unit).sum(axis=1) / 2 + divergence
    return weights @ np.minimum(loss, 10 * d / bandwidth**2)  # or a stray row would decide alone
