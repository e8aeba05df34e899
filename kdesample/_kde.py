"""`KDE`: check the input, build a dictionary, aggregate it, and hold the result."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from kdesample import _calculus, _probability
from kdesample._aggregation.rules import Risk, Rule
from kdesample._base import checks as check
from kdesample._base.types import Array, Data, Eps, Seed
from kdesample._base.weights import equal_weights
from kdesample._fit.options import fit_rows
from kdesample._folding.fold import Fold
from kdesample._folding.folded import Folded, folded
from kdesample._frames import Header, is_frame
from kdesample._mixture import Mixture
from kdesample._samplers import generate
from kdesample._samplers.diffusion import latents
from kdesample._saving.densities import read_kde, write_kde, write_kde_params
from kdesample._saving.fields import Fields
from kdesample._saving.saved import Saved


class KDE(Saved):
    """A Gaussian kernel density estimate that mixes several bandwidths by Q-aggregation.

    A kernel's covariance is `bandwidth**2 * shape`. The default fit takes time and memory linear in the
    number of rows.

    Parameters
    ----------
    bandwidth : "auto", "scott", "silverman", "score", float or sequence of floats
        "auto" aggregates a ladder that suits the data, and a sequence aggregates those bandwidths. The named
        rules are SciPy's. "score" selects one bandwidth for the score, by held-out score matching. With 0
        the model is the training rows themselves, which have a density only under added noise.
    covariance : "auto", "identity", "diag", "full", "shrunk", "local" or array (d, d)
        The shape. "shrunk" is "full" with the rows pulled in so that draws keep the data's variance, and
        "local" does the same within clusters. "auto" means "identity" for numeric bandwidths, "full" for
        named rules, and otherwise the best of "diag", "full" and "shrunk" on held-out rows.
    bounds : dict, optional
        `{name or number: (lower, upper)}`, where None is no bound. Kernels are reflected at the bounds, so no
        mass lies past them and the density does not sag there.
    periodic : dict, optional
        `{name or number: (start, end)}`, as in `(0, 360)` for an angle. Kernels wrap round, with no seam.
    aggregator, risk, prior, beta
        As in `aggregate`.
    folds : int
        Folds for cross-fitting. With 1, half of the rows make the members and the other half weighs them.
    dtype, rtol
        As in `Mixture`.
    rng : seed
        For the folds and the clusters, so a fit is repeatable by default.

    Attributes
    ----------
    bandwidths_, weights_ : array (members,)
        The candidates and their weights in the model.
    covariance_ : str
        The kind of shape that is in use.
    mixture_ : Mixture
        The fitted density. With `bounds` or `periodic`, it is the one before reflecting and wrapping.

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(500, 2))
    >>> kde = KDE().fit(rows)
    >>> kde.sample(1000, method="flow", rng=0).shape
    (1000, 2)
    """

    _kind = "KDE"
    bandwidths_: Array
    weights_: Array
    covariance_: str
    mixture_: Mixture
    _fold: Fold | None
    _law: Mixture | Folded  # the mixture, folded if there is a fold
    _header: Header
    _members: Array  # the member behind each block of the mixture
    _owners: Array  # the training row behind each component, or -1
    _rows: Array | None  # the training rows; a conditional model has none

    def __init__(
        self,
        bandwidth: str | float | Sequence[float] = "auto",
        *,
        covariance: Data = "auto",
        bounds: Mapping[Any, Any] | None = None,
        periodic: Mapping[Any, Any] | None = None,
        aggregator: str = "q",
        risk: Risk = "weighted",
        prior: Data = None,
        beta: float | None = None,
        folds: int = 5,
        dtype: str = "float64",
        rtol: float = 1e-8,
        rng: Seed = 0,
    ) -> None:
        self.bandwidth = bandwidth
        self.covariance = covariance
        self.bounds = bounds
        self.periodic = periodic
        self.aggregator = aggregator
        self.risk = risk
        self.prior = prior
        self.beta = beta
        self.folds = folds
        self.dtype = dtype
        self.rtol = rtol
        self.rng = rng

    def fit(self, X: Data, y: Any = None, sample_weight: Data = None, groups: Data = None) -> Self:
        """Fit to rows (n, d), to n numbers, or to a frame. `y` is ignored.

        `groups` labels each row's source, such as a patient who was measured many times. The bandwidths then
        suit new sources. Rows from Markov chains are noticed without it.
        """
        rule = Rule(self.aggregator, self.risk, self.prior, self.beta).check()
        precision = check.precision(self.dtype, self.rtol)
        folds = check.count(self.folds, "folds", 1)
        header, rows = Header.read(X, "X")
        if not len(rows):
            raise ValueError("X has no rows")
        groups = None if groups is None else check.groups(groups, len(rows))
        weights = equal_weights(len(rows))
        used: Any = slice(None)
        if sample_weight is not None:
            weights = check.shares(sample_weight, len(rows), "sample_weight")
            used = weights > 0
        fold = Fold.of(header, self.bounds, self.periodic, rows[used])
        if fold is not None:
            fold.require_inside(rows, header, "X", weights)
        rows = rows[used].copy()
        groups = None if groups is None else groups[used]
        fit = fit_rows(
            rows, weights[used], self.bandwidth, self.covariance, rule, folds, self.rng, groups, fold
        )
        mixture, members, owners = fit.mixture(*precision)
        law = folded(mixture, fold)
        if isinstance(law, Folded):
            law.require_narrow()
        self.mixture_ = mixture
        self._fold = fold
        self._law = law
        self._members = members
        self._owners = owners
        self.bandwidths_ = np.resize(fit.dictionary.bandwidths, len(fit.weights))
        self.weights_ = fit.weights
        self.covariance_ = fit.dictionary.family.name
        self._header = header
        self._rows = rows
        return self

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return self._header.width

    @property
    def feature_names_in_(self) -> Array:
        """The columns' names, after a fit to a frame."""
        if self._header.names is None:
            raise AttributeError("the model was fitted without column names")
        return np.array(self._header.names, object)

    def __repr__(self) -> str:
        if not self.__sklearn_is_fitted__():
            return self._call()
        d = self.n_features_in_
        columns = "1 column" if d == 1 else f"{d} columns"
        shape = f"{columns}, {self.covariance_} covariance"
        return f"<{self._call()} on {shape}; {describe_weights(self.bandwidths_, self.weights_)}>"

    # Densities and scores

    def logpdf(self, x: Data, *, sigma: float = 0.0) -> Array:
        """The log-density (m,) at the rows of `x`, after adding noise of standard deviation `sigma`."""
        return self._law.noised(sigma).evaluate(self._header.rows(x), gradient=False)[0]

    def pdf(self, x: Data, *, sigma: float = 0.0) -> Array:
        """The density (m,)."""
        return np.exp(self.logpdf(x, sigma=sigma))

    def grad_logpdf(self, x: Data, *, sigma: float = 0.0) -> Array:
        """The exact score (m, d)."""
        return self._law.noised(sigma).evaluate(self._header.rows(x))[1]

    def regularized_score(self, x: Data, *, eps: Eps = "auto", sigma: float = 0.0) -> Array:
        """`grad p / max(p, eps)`, (m, d). See `Mixture.regularized_score` for the automatic floor."""
        return self._law.regularized_score(self._header.rows(x), eps=eps, sigma=sigma)

    def denoise(self, x: Data, *, sigma: float) -> Data:
        """Tweedie's `x + sigma**2 * score`, (m, d); a frame for a frame."""
        rows = self._law.denoise(self._header.rows(x), sigma=sigma)
        return self._header.wrap(rows) if is_frame(x) else rows

    def hessian_logpdf(self, x: Data, *, sigma: float = 0.0) -> Array:
        """The Hessian of the log-density, (m, d, d), in O(n m d**2) time."""
        law = self._law.noised(sigma)
        rows = self._header.rows(x)
        return law.hessian(rows) if isinstance(law, Folded) else _calculus.hessian(law, rows)

    def score_samples(self, X: Data) -> Array:
        """`logpdf`, under scikit-learn's name, and with the error that its tools expect for a wrong width."""
        shape = np.shape(X)
        d = self.n_features_in_
        if not is_frame(X) and len(shape) == 2 and shape[1] != d:
            raise ValueError(f"X has {shape[1]} features, but KDE is expecting {d} features as input")
        return self.logpdf(X)

    def score(self, X: Data, y: Any = None, sample_weight: Data = None) -> float:
        """The total log-likelihood, as in scikit-learn. For the gradient, see `grad_logpdf`."""
        return check.weighted_total(self.score_samples(X), sample_weight)

    def loo_logpdf(self) -> Array:
        """The log-density at each training row of positive weight, without that row's kernels.

        The bandwidths, weights and shapes stay as they were fitted.
        """
        if self._rows is None or len(self._rows) < 2:
            raise ValueError("leaving one out needs two training rows, and a conditional model has none")
        return _calculus.leave_one_out(self._law, self.mixture_.weights, self._rows, self._owners)

    # Probabilities and moments

    def cdf(self, x: Data) -> Array:
        """The probability (m,) that a draw is at most the row of `x` in every column."""
        return self.probability(upper=x)

    def probability(self, lower: Data = None, upper: Data = None) -> Array:
        """The probability (m,) of each box. Ends may be infinite, as are those that a dict leaves out.

        It is exact for diagonal kernels, and for boxes that cut only one column. Otherwise it takes a few
        milliseconds, and is within about 5e-4.
        """
        low = self._box_end(lower, "lower", -np.inf)
        high = self._box_end(upper, "upper", np.inf)
        if len(low) != len(high) and 1 not in (len(low), len(high)):
            raise ValueError(f"lower has {len(low)} rows and upper has {len(high)}; give as many, or one")
        return _probability.box_probability(self._law, low, high)

    def _box_end(self, end: Data, name: str, default: float) -> Array:
        if end is None:
            return np.full((1, self.n_features_in_), default)
        if isinstance(end, Mapping) and self._header.names:
            names = self._header.names
            named = [names[k] for k in self._header.positions(list(end))]
            end = dict.fromkeys(names, default) | dict(zip(named, end.values(), strict=True))
        return self._header.rows(end, name, infinite=True)

    def quantile(self, q: Data) -> Array:
        """Each column's quantiles: (len(q), d) for a list, and (d,) for one number."""
        shares = check.probabilities(q, "q")
        columns = range(self.n_features_in_)
        return np.stack([_probability.quantiles(self._law.marginal([k]), shares) for k in columns], axis=-1)

    def level(self, mass: Data) -> Any:
        """The density above which this share of the mass lies, or an array of them for a list.

        `pdf(x) >= level(0.9)` is the smallest region that holds 90%. That share has a standard error of
        at most 0.002.
        """
        return np.exp(_probability.levels(self._law, check.probabilities(mass, "mass")))[()]

    def mean(self) -> Array:
        """The model's mean (d,)."""
        return self._law.mean()

    def cov(self) -> Array:
        """The model's covariance (d, d)."""
        return self._law.cov()

    # Other models

    def marginal(self, columns: Any) -> KDE:
        """The model of some columns, given by name or number."""
        kept = self._header.positions(columns)
        model = self._with(self.mixture_.marginal(kept), kept)
        model._rows = None if self._rows is None else np.ascontiguousarray(self._rows[:, kept])
        return model

    def conditional(self, given: Mapping[Any, float]) -> KDE:
        """The model of the other columns, given `{name or number: value}` for some."""
        given = check.given(given)
        fixed = self._header.positions(given) if given else []
        values = dict(zip(fixed, given.values(), strict=True))
        members = self._members
        if isinstance(self._law, Folded) and values:
            row = np.array([[values.get(k, np.nan) for k in range(self.n_features_in_)]])
            self._law.fold.require_inside(row, self._header, "given")
            mixture, blocks = self._law.conditional_mixture(values)
            members = members[blocks]
        else:
            mixture = self.mixture_.conditional(values)
        model = self._with(mixture, [k for k in range(self.n_features_in_) if k not in fixed])
        model.weights_ = np.bincount(members, mixture.block_weights, len(self.weights_))
        model._members = members
        model._owners = np.full(mixture.n_centres, -1)
        model._rows = None
        return model

    def _with(self, mixture: Mixture, columns: list[int]) -> KDE:
        model = type(self).__new__(type(self))  # a copy would go through the schema's checks
        vars(model).update(vars(self))
        model.mixture_ = mixture
        model._fold = self._fold and self._fold.select(columns)
        model._law = folded(mixture, model._fold)
        model._header = self._header.select(columns)
        model.bounds = self._header.reselected(self.bounds, columns)
        model.periodic = self._header.reselected(self.periodic, columns)
        return model

    # Samples

    def sample(
        self,
        n: int = 1,
        *,
        method: str = "direct",
        likelihood: Callable[[Array], Any] | None = None,
        eps: Eps = "auto",
        rng: Seed = None,
    ) -> Data:
        """Draw new rows: an array (n, d), or the kind of frame that was fitted.

        Parameters
        ----------
        method : {"direct", "langevin", "flow", "sde", "sobol"}
            "direct" picks a centre and adds noise, which is exact and by far the cheapest. The next three
            start from noise and follow the regularized score. "sobol" sends quasi-random points through the
            flow, for averages with less error.
        likelihood : callable, optional
            Sample the model times this, as in `langevin`: draws are resampled by it and moved by MALA, or
            go through `smc` if few are likely.
        eps : "auto" or float
            The floor of the regularized score.
        """
        return self._header.wrap(generate.sample(self._law, n, method, eps, rng, likelihood))

    def decode(self, z: Data) -> Data:
        """Map standard normal rows (m, d) to rows of the model, as `probability_flow` does."""
        rows = latents.decode(self.mixture_, check.points(z, "z", self.n_features_in_))
        return self._header.wrap(rows if self._fold is None else self._fold(rows))

    def encode(self, x: Data) -> Array:
        """Map rows to standard normal ones (m, d): the inverse of `decode`.

        Rows so far from the data that rounding forbids the way back are named in a `ValueError`.
        """
        if self._fold is not None:
            raise ValueError(
                "with bounds or periods, decode takes several codes to one row, so it has no inverse"
            )
        return latents.encode(self.mixture_, self._header.rows(x))

    # Files

    def _write_params(self) -> dict[str, Any]:
        return write_kde_params(self.get_params())

    def _write_fit(self) -> dict[str, Any]:
        return write_kde(self)

    def _read_fit(self, fields: Fields) -> None:
        read_kde(self, fields)


def describe_weights(bandwidths: Array, weights: Array) -> str:
    """The bandwidths that have weight, each once."""
    distinct, which = np.unique(bandwidths, return_inverse=True)
    used = zip(distinct, np.bincount(which, weights), strict=True)
    return "bandwidth (weight): " + ", ".join(f"{b:.3g} ({weight:.2g})" for b, weight in used if weight > 0)
