"""The Gaussian mixture that every model is, and the algebra under which it stays one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.spatial.distance import cdist

from kdesample._base import checks as check
from kdesample._base.progress import progress
from kdesample._base.types import Array, Data, Eps
from kdesample._base.weights import are_equal
from kdesample._floor import Floor
from kdesample._kernels.draws import Drawer
from kdesample._kernels.margins import IDENTITY, Maps, Margins
from kdesample._kernels.quadrature import uncorrelated
from kdesample._kernels.space import factors_of, whitened, whitening_of
from kdesample._kernels.sums import Centres, GaussianSum
from kdesample._law import Law
lazy from kdesample._saving import archive, densities


class Mixture(Law):
    """An immutable mixture of Gaussians, in blocks of weighted centres that share a covariance.

    Evaluating m queries against n centres in d dimensions takes O(n m d) time, less where a shortcut
    applies, and O(n + m) memory. A column with no variance and one value is a constant: draws repeat it,
    and densities are those of the other columns.

    Parameters
    ----------
    centres : array (n, d) or (n,)
    covariance : float, array (d, d) or array (blocks, d, d)
        A number is a variance, the same in every direction.
    weights : array (n,), optional
        Not negative; they are scaled to add to one.
    sizes : sequence of int, optional
        How many consecutive centres each covariance serves. By default one covariance serves all of them,
        and n covariances serve one each.
    dtype : {"float64", "float32"}
        The precision of the sums. Results are always float64.
    rtol : float
        The most that shortcuts may add to the error of `logpdf`, at any query. Zero gives the plain sum.

    Examples
    --------
    >>> mixture = Mixture([[-2.0, 0.0], [2.0, 0.0]], 0.25, weights=[0.9, 0.1])
    >>> mixture.grad_logpdf([[2.0, 1.0]]).round(3) + 0
    array([[ 0., -4.]])
    """

    def __init__(
        self,
        centres: Data,
        covariance: Data,
        weights: Data = None,
        *,
        sizes: Sequence[int] | None = None,
        dtype: Any = "float64",
        rtol: float = 1e-8,
    ) -> None:
        points = check.points(centres, "centres")
        n, d = points.shape
        if not n:
            raise ValueError("a mixture needs at least one centre")
        check.require_matrices(d)
        covariances = check.covariances(covariance, d)
        if sizes is None:
            sizes = [n] if len(covariances) == 1 else [1] * len(covariances)
        if len(sizes) != len(covariances) or sum(check.count(size, "each size") for size in sizes) != n:
            raise ValueError(f"sizes must share the {n} centres among the {len(covariances)} covariances")
        shares = check.shares(weights, n, "weights")
        used, bounds = regrouped(np.repeat(np.arange(len(sizes)), sizes)[shares > 0])
        blocks = points[shares > 0], np.log(shares[shares > 0]), bounds, covariances[used]
        self._hold(Centres(*blocks), covariances[used], *check.precision(dtype, rtol))

    def _hold(self, centres: Centres, covariances: Array, dtype: Any, rtol: float) -> None:
        self._centres = centres
        self._covariances = covariances
        self.dtype = dtype
        self.rtol = rtol
        self.d = centres.points.shape[1]
        self._last_noised: tuple[float, Mixture | None] = 0.0, None

    @classmethod
    def of(
        cls, points: Array, log_weights: Array, bounds: Array, covariances: Array, dtype: Any, rtol: float
    ) -> Mixture:
        """Take ownership of valid arrays. Block b is `points[bounds[b]:bounds[b + 1]]`."""
        mixture = cls.__new__(cls)
        mixture._hold(Centres(points, log_weights, bounds, covariances), covariances, dtype, rtol)
        return mixture

    def _like(self, points: Array, covariances: Array, log_weights: Array | None = None) -> Mixture:
        log_weights = self._centres.log_weights if log_weights is None else log_weights
        points = np.ascontiguousarray(points)
        covariances = np.ascontiguousarray(covariances)
        return Mixture.of(points, log_weights, self._centres.bounds, covariances, self.dtype, self.rtol)

    def with_covariances(self, covariances: Array) -> Mixture:
        """The same weighted centres, shared and not copied, under other covariances (blocks, d, d)."""
        mixture = Mixture.__new__(Mixture)
        mixture._hold(self._centres, covariances, self.dtype, self.rtol)
        return mixture

    def with_precision(self, dtype: Any, rtol: float) -> Mixture:
        mixture = self.with_covariances(self._covariances)
        mixture.dtype = np.dtype(dtype)
        mixture.rtol = rtol
        return mixture

    def part(self, components: Array) -> Mixture:
        """Some components, by their numbers in rising order. Their weights are as they were."""
        used, bounds = regrouped(self.block_of[components])
        own = self._centres
        blocks = own.points[components], own.log_weights[components], bounds, self._covariances[used]
        return Mixture.of(*blocks, self.dtype, self.rtol)

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        """Read-only views of the centres, their log weights, the blocks' bounds and their covariances."""
        own = self._centres
        views = [array.view() for array in (own.points, own.log_weights, own.bounds, self._covariances)]
        for view in views:
            view.flags.writeable = False
        return views[0], views[1], views[2], views[3]

    def __reduce__(self) -> tuple[Any, ...]:
        return Mixture.restore, (densities.write_mixture(self), archive.FORMAT)

    @staticmethod
    def restore(state: dict[str, Any], version: int = 1) -> Mixture:
        """Pickles of every release name this method, so it keeps its name and its module."""
        with archive.opened({"format": version, "kind": "Mixture", "state": state}, "the pickle") as fields:
            return densities.read_mixture(fields.record("state"))

    def __repr__(self) -> str:
        return f"<Mixture of {len(self.centres)} Gaussians in {len(self.sizes)} blocks, d={self.d}>"

    @property
    def centres(self) -> Array:
        """(n, d), block after block."""
        return self.arrays[0]

    @property
    def n_centres(self) -> int:
        return len(self._centres.points)

    @property
    def weights(self) -> Array:
        """(n,), adding to one."""
        return np.exp(self._centres.log_weights)

    @property
    def covariances(self) -> Array:
        """(blocks, d, d)."""
        return self.arrays[3]

    @property
    def sizes(self) -> Array:
        """(blocks,): the number of centres in each block."""
        return self._centres.sizes.copy()

    @cached_property
    def block_weights(self) -> Array:
        """(blocks,), adding to one."""
        return np.add.reduceat(self.weights, self._centres.bounds[:-1])

    @cached_property
    def block_of(self) -> Array:
        """(n,): the block of each centre."""
        return np.repeat(np.arange(len(self._covariances)), self._centres.sizes)

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """Each block's rows of `centres`, and its covariance."""
        return ((self._centres.rows(block), covariance) for block, covariance in enumerate(self.covariances))

    @cached_property
    def varying(self) -> Array:
        """(d,): False for the constant columns."""
        varying = np.asarray(self._covariances.any(axis=(0, 1)))
        for column in np.flatnonzero(~varying):
            varying[column] = np.ptp(self._centres.points[:, column]) > 0
        return varying | ~varying.any()

    @cached_property
    def smooth(self) -> bool:
        """Whether there is a density without added noise."""
        variances = self._covariances.diagonal(0, 1, 2)
        return bool(variances.all() or variances[:, self.varying].all())

    # Evaluation

    @cached_property
    def kernel_sum(self) -> GaussianSum:
        if not self.smooth:
            raise ValueError(
                "a model with bandwidth 0, or only constant columns, has no density; pass sigma > 0"
            )
        return GaussianSum(self._centres, self._covariances, self.dtype, self.rtol)

    def margins(self) -> Sequence[Margins]:
        return self._margins

    @cached_property
    def _margins(self) -> list[Margins]:
        return [self.as_margins([IDENTITY] * self.d)]

    def as_margins(self, images: Sequence[Maps]) -> Margins:
        return Margins.of(*uncorrelated(*self.arrays), images)

    def evaluate(self, x: Array, gradient: bool = True, known: Array | None = None) -> tuple[Array, Array]:
        """`known` is as in `GaussianSum`."""
        kernel_sum = self.kernel_sum
        if len(x) * kernel_sum.query_cost < 1e8:
            return kernel_sum(x, gradient, known=known)
        with progress(len(x), "evaluating") as tick:
            return kernel_sum(x, gradient, tick, known)

    def log_floor(self, eps: Eps = "auto") -> float:
        return Floor.of(eps).for_score(self)

    @cached_property
    def lowest_peak(self) -> float:
        """The least log-density that any weighted component has at its own centre."""
        return float((self._centres.lightest + self.kernel_sum.log_peaks).min())

    def denoise(self, x: Data, *, sigma: float) -> Array:
        """The mean of a draw that became `x` under noise `sigma`: Tweedie's `x + sigma**2 * score`."""
        x = check.points(x, "x", self.d)
        variance = check.deviation(sigma, "sigma") ** 2
        mean = x + variance * self.grad_logpdf(x, sigma=sigma) if variance else x
        return np.where(self.varying, mean, self._centres.points[0])

    def log_terms(self, x: Array) -> Array:
        """Each weighted component's log-density at each row, (m, n). For small batches only."""
        terms = np.empty((len(x), len(self._centres.points)))
        for block, whitening in enumerate(self.kernel_sum.whitening):
            rows = self._centres.rows(block)
            log_peak = self.kernel_sum.log_peaks[block]
            points = self._centres.points[rows]
            squares = cdist(*(whitened(a, x[0], whitening).T for a in (x, points)), "sqeuclidean")
            terms[:, rows] = log_peak + self._centres.log_weights[rows] - squares / 2
        return terms

    # Draws and moments

    @cached_property
    def _drawer(self) -> Drawer:
        return Drawer(self._centres, self._covariances)

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        return self._drawer(check.sample_size(n, self.d), rng)

    def mean(self) -> Array:
        """(d,)."""
        return self._moments[0].copy()

    def cov(self) -> Array:
        """(d, d): the centres' covariance plus the kernels' mean covariance."""
        return self._moments[1].copy()

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        mean, scatter = moments(self._centres.points, self.weights)
        return mean, scatter + np.tensordot(self.block_weights, self._covariances, 1)

    # Algebra

    def noised(self, sigma: float) -> Mixture:
        """The law of a draw plus N(0, sigma**2 I)."""
        if check.deviation(sigma, "sigma") == 0:
            return self
        last_sigma, mixture = self._last_noised
        if mixture is None or sigma != last_sigma:
            mixture = self.with_covariances(self._covariances + np.diag(float(sigma) ** 2 * self.varying))
            self._last_noised = sigma, mixture
        return mixture

    def affine(self, matrix: Array, origin: Array) -> Mixture:
        """The law of `matrix @ (draw - origin)`."""
        covariances = matrix @ self._covariances @ matrix.T
        return self._like((self._centres.points - origin) @ matrix.T, (covariances + covariances.mT) / 2)

    def marginal(self, columns: Sequence[int]) -> Mixture:
        """The law of some columns, in the order given."""
        kept = check.columns(columns, self.d)
        return self._like(self._centres.points[:, kept], self._covariances[:, kept][:, :, kept])

    def conditional(self, given: Mapping[int, float]) -> Mixture:
        """The law of the other columns, given values for some."""
        if not (given := check.given(given)):
            return self
        fixed = check.columns(list(given), self.d)
        values = np.array([list(given.values())])
        free = [column for column in range(self.d) if column not in fixed]
        if not free:
            raise ValueError("given fixes every column, which leaves nothing to model")
        if not self.smooth:
            raise ValueError("a model with bandwidth 0 has no density to condition on")
        points = self._centres.points[:, free]
        log_weights = self._centres.log_weights.copy()
        whitenings, log_peaks = whitening_of(self._covariances[:, fixed][:, :, fixed])
        # With the given columns first, the Cholesky factor's lower blocks are the regression and the rest.
        factors = factors_of(self._covariances[:, fixed + free][:, :, fixed + free])[:, len(fixed) :]
        slopes = factors[:, :, : len(fixed)]
        rest = factors[:, :, len(fixed) :]
        for block, (rows, _) in enumerate(self.blocks()):
            surprise = (values - self._centres.points[rows, fixed]) @ whitenings[block].T
            if not np.abs(surprise).max() < 1e150:
                raise ValueError(
                    "the given values are too far from the data for their density to be computed"
                )
            points[rows] += surprise @ slopes[block].T
            log_weights[rows] += log_peaks[block] - np.square(surprise).sum(axis=1) / 2
        return self._like(points, rest @ rest.mT).reweighted(log_weights)

    def reweighted(self, log_weights: Array) -> Mixture:
        """The same components with weights proportional to `exp(log_weights)`."""
        log_weights = log_weights - log_weights.max()
        log_weights -= math.log(np.exp(log_weights).sum())
        return self._like(self._centres.points, self._covariances, log_weights)


def regrouped(block_of: Array) -> tuple[Array, Array]:
    """For some centres in block order, given each one's block: the blocks that are left, and their bounds."""
    used, sizes = np.unique(block_of, return_counts=True)
    return used, np.r_[0, sizes.cumsum()]


def combine(mixtures: Sequence[Mixture], weights: Array) -> Mixture:
    """The mixture of mixtures, with all their blocks in order. The weights are positive and add to one."""
    if len(mixtures) == 1:
        return mixtures[0]
    points, log_weights, _, covariances = zip(*(mixture.arrays for mixture in mixtures), strict=True)
    return Mixture.of(
        np.concatenate(points),
        np.concatenate([own + math.log(weight) for own, weight in zip(log_weights, weights, strict=True)]),
        np.r_[0, np.concatenate([mixture.sizes for mixture in mixtures]).cumsum()],
        np.concatenate(covariances),
        mixtures[0].dtype,
        mixtures[0].rtol,
    )


def typical_covariance(covariances: Array, weights: Array) -> Array:
    """The mean covariance after scaling each to their geometric mean size, so that no wide one dominates."""
    log_sizes = -2 * whitening_of(covariances)[1] / np.count_nonzero(covariances[0].diagonal())
    return np.tensordot(weights * np.exp(weights @ log_sizes - log_sizes), covariances, 1)


def moments(points: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean and covariance of rows. A constant column's are exact."""
    n, d = points.shape
    shares = None if are_equal(weights) else weights / weights.sum()
    origin = points[0 if shares is None else np.argmax(shares)]
    size = max(2**15 // d, 1024)  # rows at a time, which stay in the cache
    mass = 0.0
    shift = np.zeros(d)
    scatter = np.zeros((d, d))
    for start in range(0, n, size):
        centred = points[start : start + size] - origin
        own = None if shares is None else shares[start : start + size]
        own_mass, own_shift, own_scatter = _partial_moments(centred, own, n)
        scatter += own_scatter
        gap = own_shift - shift  # which is merged by Chan's formula
        scatter += np.outer(gap, gap) * (mass * own_mass / (mass + own_mass))
        mass += own_mass
        shift += gap * (own_mass / mass)
    return origin + shift, scatter


def _partial_moments(rows: Array, shares: Array | None, n: int) -> tuple[float, Array, Array]:
    """Of some of n rows, which are overwritten: their share of the weight, their mean, and their scatter."""
    # BLAS would sum a mean in an order that depends on its threads.
    if shares is None:
        mean = np.einsum("ij->j", rows) / len(rows)
        rows -= mean
        return len(rows) / n, mean, rows.T @ rows / n
    mass = shares.sum() or 1e-300
    mean = np.einsum("i,ij->j", shares, rows) / mass
    rows -= mean
    rows *= np.sqrt(shares)[:, None]
    return mass, mean, rows.T @ rows
