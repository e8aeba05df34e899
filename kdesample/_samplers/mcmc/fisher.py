"""Correct a preconditioner from the chains' states and gradients.

The correction is the matrix geometric mean of the states' covariance and the inverse of the gradients'. It
minimises the Fisher divergence from a standard normal, as in Seyboldt, Carlson and Carpenter's adaptation.
For a normal target it gives the true covariance, however little the chains have moved.

Here `moves` and `turns` are rows of states and of gradients less their means, whitened by the old one.
So whatever the chains did not explore stays as it was.
"""

import math
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._samplers.mcmc.preconditioner import Preconditioner

MOST_DENSE = 400  # columns; more get a diagonal and some axes, at a cost that is linear in their number
_MOST_AXES = 128
_LEAST_GAIN = 1.3  # an axis that grows or shrinks by less is not worth its cost
_LEAST_RIDGE = 1e-5
_RIDGE = 10.0  # for a target that is nothing like a normal one, with as many rows as columns
_LEAST_CURVATURE = 1e-10  # so that a flat column does not get an endless step
_MOST_WIDTH = 2.5
_FEW_OUTSIDE = 0.03
_MOST_SIZE = 2.0  # of one chain's rows, over the median chain's


def rows_wanted(d: int) -> int:
    """How many states are enough to learn from."""
    return 1000 + 8 * d if d <= MOST_DENSE else 3 * _MOST_AXES


class Window(NamedTuple):
    """What the chains saw under one preconditioner."""

    preconditioner: Preconditioner
    positions: Array  # (chains, draws, d)
    forces: Array  # the same
    outside: float  # the share of all proposals so far that had no density

    def under(self, other: Preconditioner) -> Window:
        """The same, with the forces whitened by another."""
        return self._replace(preconditioner=other, forces=other.force(self.preconditioner.score(self.forces)))

    def deviations(self) -> tuple[Array, Array]:
        """The moves and the turns, in the columns that are not constant."""
        with np.errstate(all="ignore"):
            positions = self.preconditioner.whiten(self.positions - self.positions[:, :1])
            moves, turns = _deviations(positions, self.forces - self.forces[:, :1])
        return moves[:, self.preconditioner.moving], turns[:, self.preconditioner.moving]


def learn(window: Window) -> tuple[Preconditioner, float]:
    """The new preconditioner, and the target's typical curvature under the old one. Under the new it is 1."""
    # Axes that were learned from noise, or far from the bulk, are dropped if the chains do better without.
    plain = window.under(Preconditioner.diagonal(window.preconditioner.scales))
    candidates = [(own.preconditioner, *own.deviations()) for own in (window, plain)]
    old, moves, turns = min(candidates, key=lambda candidate: _divergence(*candidate[1:]))
    with np.errstate(all="ignore"):
        spreads = np.square(moves).mean(axis=0)
        moved = spreads > 0
        # The edge of a support confines a chain as curvature would, but no gradient shows it.
        confinement = max(window.outside, _LEAST_CURVATURE)
        steepness = np.square(turns).mean(axis=0) + confinement / spreads
        scales = (spreads / steepness) ** 0.25
    if not moved.any() or not (np.isfinite(scales) & (scales > 0))[moved].all():
        return old, 1.0
    scales[~moved] = 10 * scales.max()  # its steps were lost in rounding, so it is wider than any other
    correct = _dense if len(scales) <= MOST_DENSE else _low_rank
    curvature = math.sqrt(steepness[moved].sum()) / math.sqrt(spreads.sum())
    return correct(old, scales, moves / scales, turns * scales, confinement), curvature


def widen(learned: Preconditioner, window: Window) -> tuple[Preconditioner, float]:
    """Lengthen the steps along skewed or heavy-tailed columns, and say how wide the widest few were.

    A geometric mean leaves such a column with a whitened variance over 1: the inverse of the correlation
    between its states and its gradients. Its tails are the slowest part of the target to explore.
    """
    if window.outside > _FEW_OUTSIDE:  # the gradients say little about a column that an edge confines
        return learned, 1.0
    moves, turns = window.under(learned).deviations()
    with np.errstate(all="ignore"):
        norms = np.linalg.norm(moves, axis=0) * np.linalg.norm(turns, axis=0)
        widths = np.sqrt(norms / np.abs(np.sum(moves * turns, axis=0)))
    widths = np.where(np.isfinite(widths), widths.clip(1, _MOST_WIDTH), 1.0)
    widest = float(np.quantile(widths, 0.95, method="higher"))
    if len(widths) > MOST_DENSE:  # there the widths are mostly noise
        return learned, widest
    return Preconditioner.of_factor(learned.factor() * widths), widest


def _divergence(moves: Array, turns: Array) -> float:
    """The Fisher divergence from a standard normal, up to a constant, with each column at its best scale."""
    with np.errstate(all="ignore"):
        return float(np.linalg.norm(moves, axis=0) @ np.linalg.norm(turns, axis=0))


def _deviations(positions: Array, forces: Array) -> tuple[Array, Array]:
    """Each chain is taken about its own means, so that the gaps between modes do not count.

    A chain that varies much more than most is scaled down, or one straggler would outweigh all the others.
    """
    moves = positions - positions.mean(axis=1, keepdims=True)
    turns = forces - forces.mean(axis=1, keepdims=True)
    excess = np.ones((len(moves), 1, 1))
    for deviations in (moves, turns):
        sizes = np.linalg.norm(deviations, axis=(1, 2), keepdims=True)
        if sizes.any():
            excess = np.maximum(excess, sizes / (_MOST_SIZE * np.median(sizes[sizes > 0])))
    d = positions.shape[2]
    return (moves / excess).reshape(-1, d), (turns / excess).reshape(-1, d)


def _dense(
    old: Preconditioner, scales: Array, moves: Array, turns: Array, confinement: float
) -> Preconditioner:
    """Here and in `_low_rank`, the rows have been corrected by each column's `scales` already."""
    axes, gains = _geometric_mean(moves, turns, confinement)
    return Preconditioner.of_factor((old.factor() * scales) @ (axes.T * gains))


def _low_rank(
    old: Preconditioner, scales: Array, moves: Array, turns: Array, confinement: float
) -> Preconditioner:
    """With fewer rows than columns, most axes that they suggest are noise. So held-out rows judge them."""
    cut = 2 * len(moves) // 3
    span = _span(moves[:cut], turns[:cut])
    axes, gains = _geometric_mean(moves[:cut] @ span.T, turns[:cut] @ span.T, 0.0)
    correction = Preconditioner(scales, *_strongest(axes @ span, gains))

    # The two factors' product is the product of their scales, times a map that acts only within this span.
    before = Preconditioner(1 / scales, old.axes[:, old.moving], old.gains)
    span = _span(before.axes / scales, before.axes * scales, correction.axes)
    within = before.colour(correction.colour(span)) @ span.T
    axes = np.linalg.svd(within)[2] @ span

    spreads = np.square(before.colour(moves[cut:] * scales) @ axes.T).mean(axis=0)
    steepness = np.square(before.score(turns[cut:] / scales) @ axes.T).mean(axis=0)
    with np.errstate(all="ignore"):
        axes, gains = _strongest(axes, (spreads / (steepness + confinement / spreads)) ** 0.25)
    new = Preconditioner(old.scales.copy(), np.zeros((len(axes), len(old.scales))), gains)
    new.scales[old.moving] *= scales
    new.axes[:, old.moving] = axes
    return new


def _span(*rows: Array) -> Array:
    """Orthonormal rows that span these."""
    return np.linalg.qr(np.vstack(rows).T)[0].T


def _strongest(axes: Array, gains: Array) -> tuple[Array, Array]:
    strengths = np.nan_to_num(np.abs(np.log(gains)), posinf=0.0)
    kept = np.argsort(-strengths)[:_MOST_AXES]
    kept = kept[strengths[kept] > math.log(_LEAST_GAIN)]
    return axes[kept], gains[kept]


def _geometric_mean(moves: Array, turns: Array, confinement: float) -> tuple[Array, Array]:
    """The axes of the M for which `M @ cov(turns) @ M == cov(moves)`, and the roots of its eigenvalues."""
    n, d = moves.shape
    spread = moves.T @ moves / n
    steepness = turns.T @ turns / n
    if not spread.any():
        return np.eye(d), np.ones(d)
    # A normal target needs no more than d rows. The less normal it is, the more of the estimate is noise.
    ridge = _LEAST_RIDGE + _RIDGE * _nonlinearity(spread, steepness, moves.T @ turns / n) * d / n
    spread += np.eye(d) * (ridge * spread.trace() / d)
    steepness += np.diag(max(confinement, _LEAST_CURVATURE) / spread.diagonal())
    steepness += np.eye(d) * (ridge * steepness.trace() / d)
    # With spread = root @ root.T, M is root @ (root.T @ steepness @ root) ** -0.5 @ root.T.
    root = np.linalg.cholesky(spread)
    values, vectors = np.linalg.eigh(root.T @ steepness @ root)
    half = root @ vectors * np.maximum(values, 1e-15 * values.max()) ** -0.25
    variances, axes = np.linalg.eigh(half @ half.T)
    return axes.T, np.sqrt(variances)


def _nonlinearity(spread: Array, steepness: Array, cross: Array) -> float:
    """0 if the turns are a symmetric linear map of the moves, as for a normal target, and 1 if unrelated."""
    whole = np.sum(spread * steepness)
    return max(1 - np.sum(cross * cross.T) / whole, 0.0) if whole > 0 else 1.0
