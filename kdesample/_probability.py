"""Probabilities of boxes, and the two inverses: a column's quantiles, and a density's levels."""

import functools

import numpy as np
lazy from scipy.optimize.elementwise import find_root

from kdesample._base.types import Array
from kdesample._folding.folded import Folded
from kdesample._kernels.boxes import box_sum
from kdesample._kernels.margins import Margins
from kdesample._kernels.threads import for_slices
from kdesample._law import Law
from kdesample._mixture import Mixture

_DRAWS = 2**16
_FARTHEST = 40  # deviations of a kernel, beyond which no mass is left


def box_probability(law: Law, lower: Array, upper: Array) -> Array:
    """P(lower < draw <= upper) for each pair of rows. Ends may be infinite; a lone row serves all."""
    total = np.zeros(len(upper) if len(lower) == 1 else len(lower))
    if law.d > 1 and len(total):
        # Columns that no box cuts are integrated out, which is exact.
        cut = np.flatnonzero((lower > -np.inf).any(axis=0) | (upper < np.inf).any(axis=0)).tolist() or [0]
        if len(cut) < law.d:
            law = law.marginal(cut)
            lower = np.ascontiguousarray(lower[:, cut])
            upper = np.ascontiguousarray(upper[:, cut])
    if isinstance(law, Folded):
        # A constant column may lie right on its bound, and has no images to leave out.
        variances = law.mixture.covariances[0].diagonal()
        ends = np.where(variances[:, None] > 0, law.fold.ends, [-np.inf, np.inf])
        lower = lower.clip(*ends.T)
        upper = upper.clip(*ends.T)

    def work(margins: Margins, part: slice) -> None:
        low = lower[part] if len(lower) > 1 else lower
        high = upper[part] if len(upper) > 1 else upper
        box_sum(margins, low, high, total[part])

    for margins in law.margins():
        for_slices(
            functools.partial(work, margins), len(total), 5 * len(margins.weights) * len(margins.signs)
        )
    return total


def quantiles(law: Mixture | Folded, shares: Array) -> Array:
    """Of a law of one column."""
    mixture = law.mixture if isinstance(law, Folded) else law
    centres = mixture.centres[:, 0]
    if not mixture.smooth:
        return np.quantile(centres, shares, method="inverted_cdf", weights=mixture.weights)
    support = law.fold.ends[0] if isinstance(law, Folded) else np.array([-np.inf, np.inf])
    reach = _FARTHEST * np.sqrt(mixture.covariances.max())
    bracket = np.array([centres.min() - reach, centres.max() + reach])
    if isinstance(law, Folded):
        images = np.r_[bracket, law.fold(bracket[:, None]).ravel()]
        is_short = law.fold.is_periodic[0] | law.fold.is_outside(bracket[:, None]).any()
        bracket = np.where(is_short & np.isfinite(support), support, [images.min(), images.max()])

    def excess(x: Array, share: Array) -> Array:
        """Taken from the nearer end, so that both tails keep their digits."""
        is_low = share < 0.5
        lower = np.where(is_low, -np.inf, x).reshape(-1, 1)
        upper = np.where(is_low, x, np.inf).reshape(-1, 1)
        mass = box_probability(law, lower, upper).reshape(x.shape)
        return np.where(is_low, mass - share, 1 - share - mass)

    narrowest = np.sqrt(mixture.covariances.min())
    found = find_root(excess, tuple(bracket), args=(shares,), tolerances={"xatol": 1e-12 * narrowest}).x
    return np.select([shares == 0, shares == 1], support.tolist(), found)


def levels(law: Mixture | Folded, masses: Array, draws: Array | None = None) -> Array:
    """The log-densities above which these shares of the mass lie, from the law's `draws` or seeded ones."""
    if draws is None:
        draws = law.sample(_DRAWS, rng=0)
    rough = law.with_precision(np.float64, 1e-4)  # which is still far finer than the draws
    return np.where(masses < 1, np.quantile(rough.logpdf(draws), 1 - masses), -np.inf)
