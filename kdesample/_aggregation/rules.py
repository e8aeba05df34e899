"""Q-aggregation and its rivals.

See Bellec, "Optimal exponential bounds for aggregation of density estimators". Under a weight function w,
the risk of a density g is `integral(g**2 w) - 2 mean(g w)`, the mean being over held-out rows.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from kdesample._aggregation.simplex import maximise_likelihood, minimise_quadratic
from kdesample._base import checks as check
from kdesample._base.types import Array, Data, Seed
from kdesample._calculus import log_inner_product, log_sum, softmax
from kdesample._mixture import Mixture

AGGREGATORS = ("q", "select", "convex", "exponential", "stacking")
type Risk = str | Callable[[Array], Array]


class Density(Protocol):
    def logpdf(self, x: Array, /) -> Array: ...

    def sample(self, n: int, /, *, rng: Seed) -> Array: ...


class Evidence(NamedTuple):
    """What held-out rows say about M densities. All but the shares are logarithms."""

    densities: Array  # (rows, M)
    risk_weights: Array  # (rows,): w at each row
    shares: Array  # (rows,): the rows' own weights
    gram: Array  # (M, M): integral(f_j f_k w)


def weigh(
    members: Sequence[Density],
    rows: Array,
    shares: Array,
    risk: Risk,
    draws: int,
    rng: np.random.Generator,
    tick: Callable[[float], None] = lambda share: None,
) -> Evidence:
    """Evaluate the members at held-out rows, and estimate their Gram matrix from `draws` draws of each."""
    count = len(members)
    exact = risk == "l2" and all(isinstance(member, Mixture) for member in members)
    drawn = [member.sample(draws, rng=rng) for member in members] if draws and not exact else []
    points = np.concatenate([rows, *drawn])
    densities = np.empty((len(points), count), order="F")
    for j, member in enumerate(members):
        densities[:, j] = member.logpdf(points)
        tick(1 / count)
    if np.isnan(densities).any() or np.isposinf(densities).any():
        raise ValueError(f"density {np.argmin((densities < np.inf).all(axis=0))} returned NaN or infinity")
    risk_weights = None if risk == "weighted" else _log_weights(risk, points)
    evidence = evidence_from(densities, shares, risk_weights)
    return evidence._replace(gram=_exact_gram(members)) if draws and exact else evidence


def evidence_from(densities: Array, shares: Array, risk_weights: Array | None = None) -> Evidence:
    """From the members' log-densities at the held-out rows, and then at any draws from their uniform mixture.

    By default, the risk's weight function is one over that mixture.
    """
    n = len(shares)
    count = densities.shape[1]
    uniform = np.maximum(log_sum(densities) - math.log(count), -1e300)
    if risk_weights is None:
        risk_weights = -uniform
    gram = np.full((count, count), -np.inf)
    if len(densities) > n:
        # All entries share the draws, so the matrix is semidefinite.
        roots = (densities + (risk_weights - uniform)[:, None] / 2)[n:]
        tops = np.maximum(roots.max(axis=0), -1e300)
        scaled = np.exp(roots - tops)
        with np.errstate(divide="ignore"):
            gram = np.log(scaled.T @ scaled / len(scaled)) + tops + tops[:, None]
    return Evidence(densities[:n], risk_weights[:n], shares, gram)


def _log_weights(risk: Risk, points: Array) -> Array:
    if isinstance(risk, str):
        return np.zeros(len(points))
    values = check.floats(risk(points), "the weight function's result").ravel()
    if len(values) != len(points) or not ((values >= 0) & (values < np.inf)).all() or not values.any():
        raise ValueError("risk must map (m, d) points to m finite weights, none negative and not all zero")
    with np.errstate(divide="ignore"):
        return np.log(values)


def _exact_gram(mixtures: Sequence[Any]) -> Array:
    gram = np.empty((len(mixtures), len(mixtures)))
    for j, k in itertools.combinations_with_replacement(range(len(mixtures)), 2):
        gram[j, k] = gram[k, j] = log_inner_product(mixtures[j], mixtures[k])
    return gram


def pool(folds: Sequence[Evidence]) -> Evidence:
    """The evidence of several folds as one, each counting by the weight of its rows."""
    densities, risk_weights, shares = (np.concatenate([fold[field] for fold in folds]) for field in range(3))
    grams = np.stack([fold.gram + math.log(fold.shares.sum() / shares.sum()) for fold in folds])
    return Evidence(densities, risk_weights, shares / shares.sum(), log_sum(grams, axis=0))


class Rule(NamedTuple):
    """How to turn evidence into weights."""

    aggregator: str = "q"
    risk: Risk = "weighted"
    prior: Data = None
    beta: float | None = None

    def check(self) -> Rule:
        check.choice(self.aggregator, "aggregator", AGGREGATORS)
        if not callable(self.risk):
            check.choice(self.risk, "risk", ("weighted", "l2"))
        if self.beta is not None:
            check.number(self.beta, "beta", positive=True)
        if self.prior is not None and self.aggregator in ("convex", "stacking"):
            raise ValueError(f"aggregator={self.aggregator!r} takes no prior")
        return self

    @property
    def needs_gram(self) -> bool:
        return self.aggregator != "stacking"

    def weights(self, evidence: Evidence) -> Array:
        """The members' weights, which add to one. A member with prior zero gets none."""
        prior = check.shares(self.prior, len(evidence.gram), "prior")
        allowed = prior > 0
        weights = np.zeros(len(prior))
        kept = evidence._replace(
            densities=evidence.densities[:, allowed], gram=evidence.gram[allowed][:, allowed]
        )
        weights[allowed] = self._solve(kept, np.log(prior[allowed] / prior.max()))
        return weights / weights.sum()

    def _solve(self, evidence: Evidence, log_prior: Array) -> Array:
        covered = evidence.densities.max(axis=1) > -np.inf
        if not covered.any():
            raise ValueError("every density is zero at every row")
        if self.aggregator == "stacking":
            return maximise_likelihood(
                evidence.densities[covered],
                check.shares(evidence.shares[covered], int(covered.sum()), "weights"),
            )
        log_values = evidence.densities + evidence.risk_weights[:, None]  # f_j w at the rows
        unit = max(log_values.max(), evidence.gram.diagonal().min())  # risks are in units of exp(unit)
        values = np.exp(log_values - unit)
        norms = evidence.gram.diagonal() - unit
        capped = np.maximum(norms - 500, 0) / 2  # a member that spiky gets no weight either way
        gram = np.exp(evidence.gram - unit - capped - capped[:, None])
        fit = evidence.shares @ values
        if self.aggregator == "convex":
            return minimise_quadratic(2 * gram, -2 * fit)
        plain = minimise_quadratic(gram, gram.diagonal() / 2 - 2 * fit)
        if self.beta is None:  # from Bernstein's inequality, with the prior-free aggregate for the truth
            beta = max(4 * (values @ plain).max() + 8 / 3 * values.max(), 1e-300)
        else:
            beta = self.beta * math.exp(np.clip(-unit, -600, 600))
        temperature = beta * np.square(evidence.shares).sum()  # beta / n
        risks = gram.diagonal() - 2 * fit
        penalty = -temperature * log_prior
        if self.aggregator == "select":
            return np.eye(len(risks))[np.argmin(risks + penalty)]
        if self.aggregator == "exponential":
            return softmax(log_prior - np.minimum(risks - risks.min(), 1e3 * temperature) / temperature)
        return minimise_quadratic(gram, gram.diagonal() / 2 - 2 * fit + penalty) if penalty.any() else plain
