"""The law of a mixture's draws after they are folded into a box. Its density is a sum over images."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from kdesample import _calculus
from kdesample._base import checks as check
from kdesample._base.types import Array, Data, Eps
from kdesample._folding.fold import Fold
from kdesample._folding.images import Images, Kernels
from kdesample._kernels.margins import Margins
from kdesample._kernels.quadrature import spread
from kdesample._kernels.separable import separable_cost, separable_sum
from kdesample._kernels.space import factors_of, whitening_of
from kdesample._kernels.sums import add_densities
from kdesample._law import Law
from kdesample._mixture import Mixture, combine, moments

_FLAT = 3  # a kernel whose deviation is this many times its column's width folds to a constant
_WIDEST = 10  # in the same units; a wider kernel that cannot be narrowed has too many images
_OWN_MARGIN = 20  # nats under a row's density, to which its terms are kept: its own may be taken away
_SWEEP_COST = 1e5  # nanoseconds for each folded column, however few the queries
_GRID_COST = 300  # nanoseconds for a query in up to three columns, however many the centres


def folded(mixture: Mixture, fold: Fold | None) -> Mixture | Folded:
    return mixture if fold is None else Folded(mixture, fold)


class Folded(Law):
    """Outside the bounds the density is 0, and so is the score. A periodic column repeats."""

    def __init__(self, mixture: Mixture, fold: Fold) -> None:
        self.mixture = mixture
        self.fold = fold
        self.d = mixture.d

    def __reduce__(self) -> tuple[type, tuple[Mixture, Fold]]:
        return Folded, (self.mixture, self.fold)  # without what is cached

    @cached_property
    def _narrowed(self) -> Mixture:
        """The same law, from kernels that are no wider than it takes to fold flat."""
        covariances = self.mixture.covariances.copy()
        variances = np.einsum("bii->bi", covariances)
        is_alone = np.count_nonzero(covariances, axis=2) == 1
        widest = np.square(_FLAT * self.fold.widths.clip(max=1e150))
        np.minimum(variances, widest, out=variances, where=is_alone)
        return self.mixture.with_covariances(covariances)

    @cached_property
    def _groups(self) -> list[tuple[Array, Kernels]]:
        """The blocks, grouped by octave of width and widest first, as wide kernels need many more images."""
        mixture = self._narrowed
        variances = mixture.covariances.diagonal(0, 1, 2)[:, self.fold.is_folded]
        relative = variances / np.maximum(variances.max(axis=0), 1e-300)
        octaves = np.floor(-np.log2(np.maximum(relative.max(axis=1), 1e-300)) / 2)
        if not octaves.any():
            return [(np.arange(len(octaves)), Kernels(mixture, self.fold))]
        groups = []
        for octave in np.unique(octaves):
            is_in = octaves == octave
            part = mixture.part(np.flatnonzero(is_in[mixture.block_of]))
            groups.append((np.flatnonzero(is_in), Kernels(part, self.fold)))
        return groups

    @property
    def _kernels(self) -> list[Kernels]:
        return [kernels for _, kernels in self._groups]

    @property
    def widest_correlated(self) -> float:
        """The largest deviation of a kernel in a column that it correlates, over that column's width."""
        covariances = self.mixture.covariances
        is_tied = np.count_nonzero(covariances, axis=2) > 1
        return float((is_tied * np.sqrt(covariances.diagonal(0, 1, 2)) / self.fold.widths).max())

    def require_narrow(self) -> None:
        if self.widest_correlated > _WIDEST:
            raise ValueError(
                f"a correlated kernel is over {_WIDEST} times as wide as a column's bounds or period; "
                "use a narrower bandwidth, or covariance='diag'"
            )

    # Evaluation

    def evaluate(self, x: Array, gradient: bool = True) -> tuple[Array, Array]:
        is_outside = self.fold.is_outside(x).any(axis=1)
        if not is_outside.any():
            return self._evaluate_inside(self.fold.wrapped(x), gradient)
        inside = np.flatnonzero(~is_outside)
        logp = np.full(len(x), -np.inf)
        score = np.zeros((len(x) * gradient, self.d))
        logp[inside], score[inside[: len(score)]] = self.evaluate(x[inside], gradient)
        return logp, score

    def _evaluate_inside(self, x: Array, gradient: bool) -> tuple[Array, Array]:
        """First each row's own terms, which say how small an image must be not to matter."""
        own = self.fold.unwrapped(x)
        total = np.full(len(x), -np.inf), np.zeros((len(x) * gradient, self.d))
        by_images = []
        for kernels in self._kernels:
            if _is_cheaper_by_columns(kernels, len(x)):
                terms = separable_sum(kernels.margins, kernels.mixture.kernel_sum.log_peaks, x, gradient)
            else:
                terms = kernels.mixture.evaluate(own, gradient, total[0])
                by_images.append(kernels)
            total = add_densities(total, terms)
        for kernels in by_images:
            for images in kernels.images(x, total[0]):
                terms = kernels.mixture.evaluate(images.points, gradient, total[0][images.rows])
                _add_images(*total, images, *terms)
        return total

    def _all_images(self, x: Array, known: Array) -> Iterator[tuple[Array, Mixture, Images]]:
        """Some blocks, their part of the mixture, and a batch of images of rows inside the box."""
        x = self.fold.wrapped(x)
        for blocks, kernels in self._groups:
            yield blocks, kernels.mixture, Images.own(self.fold.unwrapped(x), np.arange(len(x)))
            for images in kernels.images(x, known):
                yield blocks, kernels.mixture, images

    def hessian(self, x: Array) -> Array:
        """Each image's own, plus the spread of their scores. Outside the bounds it is 0."""
        check.require_memory(x.size * self.d, f"{len(x):,} Hessians", "ask for them in smaller batches")
        out = np.zeros((len(x), self.d, self.d))
        inside = np.flatnonzero(~self.fold.is_outside(x).any(axis=1))
        total, mean_score = self.evaluate(x[inside])
        for _, mixture, (rows, points, signs, log_weights) in self._all_images(x[inside], total):
            logp, score = mixture.evaluate(points)
            gap = score * signs - mean_score[rows]
            terms = _calculus.hessian(mixture, points) * signs[:, :, None] * signs[:, None, :]
            terms += gap[:, :, None] * gap[:, None, :]
            np.add.at(out, inside[rows], np.exp(logp + log_weights - total[rows])[:, None, None] * terms)
        return out

    def log_terms(self, x: Array) -> Array:
        """Each weighted component's log-density (m, n) at a few rows inside the box."""
        if self.d > 1 and all(kernels.is_diagonal for kernels in self._kernels):
            log_weights = self.mixture.arrays[1]
            columns = np.flatnonzero(self.mixture.varying).tolist()
            return log_weights + sum(self.marginal([k]).log_terms(x[:, [k]]) - log_weights for k in columns)
        out = np.full((len(x), self.mixture.n_centres), -np.inf)
        for blocks, mixture, images in self._all_images(x, self.logpdf(x) - _OWN_MARGIN):
            components = np.flatnonzero(np.isin(self.mixture.block_of, blocks))
            for part in _calculus.batches(len(images.rows), len(components), "folding"):
                terms = mixture.log_terms(images.points[part]) + images.log_weights[part, None]
                np.logaddexp.at(out, (images.rows[part, None], components), terms)
        return out

    def log_floor(self, eps: Eps = "auto") -> float:
        """The mixture's, as folding only raises the density inside the box."""
        return self.mixture.log_floor(eps)

    def margins(self) -> Sequence[Margins]:
        return [kernels.margins for kernels in self._kernels]

    # Draws and moments

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        points, centres = self.mixture.draw(n, rng)
        return self.fold(points), centres

    def mean(self) -> Array:
        return self._moments[0].copy()

    def cov(self) -> Array:
        return self._moments[1].copy()

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """From folded nodes, which a linear map has first given the mixture's exact moments."""
        points, log_weights, bounds, covariances = self.mixture.arrays
        nodes, log_weights, _ = spread(points, log_weights, bounds, factors_of(covariances))
        weights = np.exp(log_weights)
        mean, covariance = moments(nodes, weights)
        correction = factors_of(self.mixture.cov()[None])[0] @ whitening_of(covariance[None])[0][0]
        return moments(self.fold(self.mixture.mean() + (nodes - mean) @ correction.T), weights)

    # Algebra

    def noised(self, sigma: float) -> Folded:
        if check.deviation(sigma, "sigma"):
            raise ValueError(
                "added noise (sigma) cannot honour a model's bounds or periods; leave it out, "
                "or fit without them"
            )
        return self

    def denoise(self, x: Data, *, sigma: float) -> Array:
        self.noised(sigma)
        return check.points(x, "x", self.d).copy()

    def with_precision(self, dtype: Any, rtol: float) -> Folded:
        return Folded(self.mixture.with_precision(dtype, rtol), self.fold)

    def part(self, components: Array) -> Folded:
        return Folded(self.mixture.part(components), self.fold)

    def marginal(self, columns: Sequence[int]) -> Mixture | Folded:
        return folded(self.mixture.marginal(columns), self.fold.select(columns))

    def conditional_mixture(self, given: Mapping[int, float]) -> tuple[Mixture, Array]:
        """What folds to the law of the other columns, and the block of this one behind each of its blocks."""
        blocks = np.arange(len(self.mixture.sizes))
        prior = self.marginal(list(given))
        if isinstance(prior, Mixture):
            return self.mixture.conditional(given), blocks
        values = np.array([list(given.values())])
        if all(kernels.is_diagonal for kernels in self._kernels):  # the values only reweigh the components
            plain = self.mixture.conditional(given)
            return plain.reweighted(prior.log_terms(values)[0]), blocks

        # A draw could have come from any image of the values.
        mixtures = []
        log_weights = []
        origins = []
        for blocks, marginal, images in prior._all_images(values, prior.logpdf(values)):
            joint = self._narrowed.part(np.flatnonzero(np.isin(self.mixture.block_of, blocks)))
            logp = marginal.logpdf(images.points) + images.log_weights
            check.require_memory(len(logp) * joint.centres.size, "the conditional", "give fewer columns")
            mixtures += [joint.conditional(dict(zip(given, point, strict=True))) for point in images.points]
            log_weights += logp.tolist()
            origins += [blocks] * len(logp)
        weights = _calculus.softmax(np.array(log_weights))
        kept = np.flatnonzero(weights > 1e-16).tolist()
        mixture = combine([mixtures[j] for j in kept], weights[kept] / weights[kept].sum())
        return mixture, np.concatenate([origins[j] for j in kept])


def _is_cheaper_by_columns(kernels: Kernels, m: int) -> bool:
    if not kernels.is_diagonal or not kernels.columns:
        return False
    query_cost = kernels.mixture.kernel_sum.query_cost
    if kernels.mixture.d <= 3:
        query_cost = min(query_cost, _GRID_COST)
    by_images = _SWEEP_COST * len(kernels.columns) + m * kernels.typical_count * (query_cost + 100)
    by_columns = m * separable_cost(kernels.mixture.n_centres, sum(len(signs) for signs, _ in kernels.maps))
    return by_columns < by_images or kernels.typical_count > kernels.most


def _add_images(logp: Array, score: Array, images: Images, image_logp: Array, image_score: Array) -> None:
    """Add each image's density to its row's, in place. There are no scores unless they were asked for."""
    image_logp += images.log_weights
    rows, which = np.unique(images.rows, return_inverse=True)
    top = np.maximum(logp[rows], np.finfo(float).min)
    np.maximum.at(top, which, image_logp)
    own_mass = np.exp(logp[rows] - top)
    masses = np.exp(image_logp - top[which])
    total = np.maximum(own_mass + np.bincount(which, masses), 1)
    if len(score):
        pull = own_mass[:, None] * score[rows]
        np.add.at(pull, which, masses[:, None] * images.signs * image_score)
        score[rows] = pull / total[:, None]
    logp[rows] = top + np.log(total)
