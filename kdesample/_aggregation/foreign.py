"""`aggregate`: mix any densities, other libraries' included."""

import copy
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kdesample._aggregation.rules import Density, Risk, Rule, weigh
from kdesample._base import checks as check
from kdesample._base.types import Array, Data, Seed
from kdesample._calculus import log_sum
from kdesample._folding.folded import Folded
from kdesample._frames import Header
from kdesample._law import Law
from kdesample._mixture import Mixture, combine


class _Adapter:
    """One calling convention for the densities of SciPy and scikit-learn, and for pairs of functions."""

    def __init__(self, density: Any, d: int) -> None:
        self.density = density
        self.d = d
        if isinstance(density, tuple) and len(density) == 2:
            return
        offers = [{"logpdf", "score_samples"}, {"sample", "rvs", "resample"}]
        if not all(any(hasattr(density, name) for name in names) for names in offers):
            raise TypeError(
                f"{density!r} needs a log-density and draws: logpdf or score_samples, and sample or rvs; "
                "or pass a pair of functions (logpdf(x), draw(n, rng))"
            )

    def logpdf(self, x: Array) -> Array:
        density = self.density
        if isinstance(density, tuple):
            values = density[0](x)
        elif hasattr(density, "resample"):  # gaussian_kde has a column per point
            values = density.logpdf(x.T)
        else:
            values = (density.logpdf if hasattr(density, "logpdf") else density.score_samples)(x)
        if np.size(values) != len(x):
            raise ValueError(
                f"{density!r} gave {np.size(values)} log-densities for points of shape {x.shape}"
            )
        return np.asarray(values, float).ravel()

    def sample(self, n: int, *, rng: Seed) -> Array:
        density = self.density
        generator = np.random.default_rng(rng)
        if isinstance(density, tuple):
            draws = density[1](n, generator)
        elif hasattr(density, "resample"):
            draws = density.resample(n, seed=generator).T
        elif hasattr(density, "rvs"):
            draws = density.rvs(size=n, random_state=generator)
        elif "rng" in (parameters := inspect.signature(density.sample).parameters):
            draws = density.sample(n, rng=generator)
        elif "random_state" in parameters:
            draws = density.sample(n, random_state=generator.integers(2**32))
        else:  # scikit-learn's mixtures keep their seed on themselves, and return labels too
            seeded = copy.copy(density)
            seeded.random_state = int(generator.integers(2**32))
            draws = seeded.sample(n)
            draws = generator.permutation(draws[0] if isinstance(draws, tuple) else draws)
        if np.size(draws) != n * self.d:
            raise ValueError(
                f"{density!r} gave draws of shape {np.shape(draws)}, but the rows have {self.d} columns"
            )
        return np.asarray(draws, float).reshape(n, self.d)


class _ByName(_Adapter):
    """A density that was fitted to a frame, whose columns may be in another order than the held-out rows'."""

    def __init__(self, density: Any, header: Header) -> None:
        super().__init__(density, header.width)
        names = tuple(_names_of(density))
        if len(names) != header.width:
            raise ValueError(f"X has {header.width} columns, but {density!r} has {len(names)}")
        self.own = header._replace(names=names)
        self.own.require(header.names or (), "X")
        self.order = header.positions(names)

    def logpdf(self, x: Array) -> Array:
        return super().logpdf(self.own.wrap(x[:, self.order]))

    def sample(self, n: int, *, rng: Seed) -> Array:
        return super().sample(n, rng=rng)[:, np.argsort(self.order)]


@dataclass(frozen=True, eq=False)
class Aggregate:
    """A weighted mixture of densities, as `aggregate` returns it."""

    members: Sequence[Density]
    weights: Array
    header: Header

    @property
    def d(self) -> int:
        """The number of columns."""
        return self.header.width

    @cached_property
    def _law(self) -> Mixture | Folded:
        """If every member in use is a model of this package, and they fold alike, any sampler takes it."""
        used = np.flatnonzero(self.weights).tolist()
        laws = [self.members[j] for j in used]
        mixtures = [law for law in laws if isinstance(law, Mixture)]
        if len(mixtures) == len(laws):
            return combine(mixtures, self.weights[used])
        folded = [law for law in laws if isinstance(law, Folded)]
        if len(folded) < len(laws) or not all(law.fold.has_same_ends(folded[0].fold) for law in folded):
            raise AttributeError(
                "an aggregate is a mixture only if all its members are, with the same bounds"
            )
        return Folded(combine([law.mixture for law in folded], self.weights[used]), folded[0].fold)

    @property
    def mixture_(self) -> Mixture:
        """The same density, as for a `KDE`, if every member in use is a model of this package."""
        return self._law.mixture if isinstance(self._law, Folded) else self._law

    @property
    def _header(self) -> Header:
        return self.header

    def __repr__(self) -> str:
        return f"<Aggregate with weights {self.weights.round(3).tolist()}>"

    def logpdf(self, x: Data) -> Array:
        """The log-density (m,)."""
        x = self.header.rows(x)
        used = np.flatnonzero(self.weights).tolist()
        terms = [self.members[j].logpdf(x) + np.log(self.weights[j]) for j in used if len(x)]
        return log_sum(np.column_stack(terms)) if terms else np.empty(0)

    def pdf(self, x: Data) -> Array:
        """The density (m,)."""
        return np.exp(self.logpdf(x))

    def sample(self, n: int = 1, *, rng: Seed = None) -> Data:
        """Draws: an array (n, d), or the kind of frame that the held-out rows came in."""
        generator = np.random.default_rng(rng)
        counts = generator.multinomial(check.sample_size(n, self.d), self.weights)
        draws = [
            member.sample(int(k), rng=generator) for member, k in zip(self.members, counts, strict=True) if k
        ]
        return self.header.wrap(generator.permutation(np.concatenate([np.empty((0, self.d)), *draws])))


def aggregate(
    densities: Sequence[Any],
    X: Data,
    *,
    aggregator: str = "q",
    risk: Risk = "weighted",
    prior: Data = None,
    beta: float | None = None,
    sample_weight: Data = None,
    rng: Seed = 0,
) -> Aggregate:
    """Mix fitted densities, with weights chosen on rows that none of them has seen.

    Parameters
    ----------
    densities : sequence
        Models of this package, SciPy's distributions and `gaussian_kde`, scikit-learn's `KernelDensity` and
        `GaussianMixture`, or pairs of functions `(logpdf(x), draw(n, rng))` on arrays of shape (m, d).
    X : array (n, d) or (n,), or frame
        The held-out rows.
    aggregator : {"q", "select", "convex", "exponential", "stacking"}
        Q-aggregation; the one density of least risk; the mixture of least risk; exponential weights; or
        the mixture of highest likelihood.
    risk : {"weighted", "l2"} or callable
        The weight function w of the squared-error risk: one over the densities' uniform mixture, one, or
        your own function from (m, d) points to m weights.
    prior : array, optional
        A prior weight for each density.
    beta : float, optional
        The strength of the prior, and the temperature of exponential weights. Estimated by default.
    sample_weight : array (n,), optional
    rng : seed
        For the draws that estimate the risk's integrals, about four for each row. The "l2" risk of this
        package's models is in closed form.

    Examples
    --------
    >>> from scipy import stats
    >>> rows = np.random.default_rng(0).normal(size=500)
    >>> aggregate([stats.norm(), stats.norm(3), stats.uniform()], rows).weights.round(1)
    array([1., 0., 0.])
    """
    rule = Rule(aggregator, risk, prior, beta).check()
    header, rows = Header.read(X, "X")
    if not len(rows) or not len(densities):
        raise ValueError("aggregation needs at least one density and one row")
    shares = check.shares(sample_weight, len(rows), "sample_weight")
    members = [_member(density, header) for density in densities]
    draws = max(4 * len(rows), 10_000) // len(members) + 100 if rule.needs_gram else 0
    evidence = weigh(members, rows[shares > 0], shares[shares > 0], risk, draws, np.random.default_rng(rng))
    return Aggregate(members, rule.weights(evidence), header)


def _names_of(density: Any) -> Sequence[Any]:
    if isinstance(density, Aggregate):
        return density.header.names or ()
    return getattr(density, "feature_names_in_", ())


def _member(density: Any, header: Header) -> Density:
    """The density over the columns of the held-out rows, in their order."""
    law = getattr(density, "_law", density)
    if not isinstance(law, Law):
        is_named = header.names and len(_names_of(density))
        return _ByName(density, header) if is_named else _Adapter(density, header.width)
    if law.d != header.width:
        raise ValueError(f"X has {header.width} columns, but {density!r} has {law.d}")
    own = getattr(density, "_header", None)
    return law.marginal(own.positions(header.names)) if header.names and own and own.names else law
