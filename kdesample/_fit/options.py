"""What the `bandwidth` and `covariance` options mean."""

from typing import Any

import numpy as np

from kdesample._aggregation.rules import Rule
from kdesample._base import checks as check
from kdesample._base.types import Array, Data, Seed
from kdesample._base.weights import are_equal, sum_of_squares
from kdesample._fit.crossfit import Fit, best_family, cross_fit, single_split
from kdesample._fit.dictionary import Dictionary, Members
from kdesample._fit.families import FROM_DATA, Family, Given
from kdesample._fit.markov import chain_segments
from kdesample._fit.one_shape import OneShape
from kdesample._fit.rows import Rows, varying_columns
from kdesample._fit.score_matching import REFINEMENT, match_scores
from kdesample._folding.fold import Fold

_MOST_BANDWIDTHS = 1000
_LEAST_SPARE = 1e-9  # about twice the weight that is not on the heaviest row


def fit_rows(
    values: Array,
    weights: Array,
    bandwidth: Any,
    covariance: Data,
    rule: Rule,
    folds: int,
    seed: Seed,
    groups: Array | None = None,
    fold: Fold | None = None,
) -> Fit:
    """Fit checked rows, whose weights are positive and add to one. `groups` numbers those of each source."""
    check.require_moderate(values)
    if fold is not None:
        values = fold.unwrapped(values)
    _require_enough_rows(values, weights, bandwidth, covariance)
    check.require_matrices(values.shape[1])
    bandwidths = _bandwidths(bandwidth, values, weights)
    if fold is not None and bandwidths is not None and not bandwidths.all():
        raise ValueError(
            "bandwidth 0 never moves a row, so bounds and periodic have no effect; leave them out"
        )
    family = _family(covariance, bandwidth, values)
    if bandwidths is not None and family is not None:
        family = family.classical(values, weights)
        if isinstance(family, Given) and len(bandwidths) == 1:  # there is nothing to choose
            shape = OneShape(values, weights, np.arange(len(values)), family.matrix)
            dictionary = Dictionary(family, bandwidths)
            return Fit(dictionary, [Members([shape], dictionary)], np.ones(1))
        if not bandwidths.all():
            raise ValueError("bandwidth 0 has no density, so it cannot be aggregated or shaped by clusters")

    rng = np.random.default_rng(seed)
    rows = Rows.of(values, np.array(weights)).with_modest_rounding()
    if groups is None:
        groups = chain_segments(values)
    elif groups.min() == groups.max():
        raise ValueError("groups has only one label, so no group can be held out; leave it out")
    if groups is not None:
        rows = rows._replace(groups=groups)
    held_out = None
    if folds == 1:
        rows, held_out = next(rows.folds(2, rows.size, rng))
    family = family or best_family(rows, fold, rng)
    if bandwidths is not None:
        dictionary = Dictionary(family, bandwidths, fold=fold)
    elif bandwidth == "score":
        if family.clustered:
            raise ValueError(
                f"bandwidth='score' needs one shape for all kernels, not covariance={family.name!r}"
            )
        return match_scores(Dictionary.for_rows(family, rows, fold, REFINEMENT), rows, max(folds, 2), rng)
    else:
        dictionary = Dictionary.for_rows(family, rows, fold)
    if held_out is not None:
        return single_split(dictionary, rows, held_out, rule, rng)
    return cross_fit(dictionary, rows, rule, folds, rng)


def _require_enough_rows(values: Array, weights: Array, bandwidth: Any, covariance: Data) -> None:
    """Refuse two slips that leave too few rows to take a kernel from."""
    n, d = values.shape
    if isinstance(bandwidth, str) and 1 < n < 10 and d > 20 * n:
        raise ValueError(
            f"X has {n} rows of {d:,} columns; for SciPy's layout pass its transpose, X.T, "
            "or else give a numeric bandwidth"
        )
    is_from_data = isinstance(bandwidth, str) or (isinstance(covariance, str) and covariance in FROM_DATA)
    if is_from_data and not are_equal(weights) and 1 - sum_of_squares(weights) < _LEAST_SPARE:
        raise ValueError(
            "sample_weight puts all the weight on one row, which leaves only 1 sample to choose a kernel by; "
            "even out the weights, or pass a number alone, as in KDE(0.3)"
        )


def _bandwidths(bandwidth: Any, values: Array, weights: Array) -> Array | None:
    """The bandwidths that the option names, or None if the data is to suggest them."""
    if isinstance(bandwidth, str):
        name = check.choice(bandwidth, "bandwidth", ("auto", "scott", "silverman", "score"))
        if name in ("auto", "score"):
            return None
        d = varying_columns(values).sum()
        size = (1 if name == "scott" else (d + 2) / 4) / sum_of_squares(weights)
        return np.array([size ** (-1 / (d + 4))])
    listed = np.atleast_1d(bandwidth)
    if listed.ndim > 1 or not len(listed):
        raise ValueError(f"bandwidth must be a name, a number or a list of numbers, not {bandwidth!r}")
    check.at_most(len(listed), _MOST_BANDWIDTHS, "bandwidth", "values")
    return np.array([check.deviation(value, "bandwidth") for value in listed.tolist()])


def _family(covariance: Data, bandwidth: Any, values: Array) -> Family | None:
    """The family that the options name, or None if held-out rows are to choose it."""
    d = values.shape[1]
    if not isinstance(covariance, str):
        stack = check.covariances(covariance, d)
        if len(stack) > 1 or not stack.diagonal(0, 1, 2).all():
            raise ValueError("covariance must be one symmetric and positive definite matrix")
        return Given("given", stack[0])
    name = check.choice(covariance, "covariance", ("auto", "identity", *FROM_DATA))
    if name in FROM_DATA:
        return FROM_DATA[name]
    if not isinstance(bandwidth, str):
        return Given("identity", np.eye(d))
    if name == "identity":  # a constant column must not pull a chosen bandwidth to zero
        return Given("identity", np.diag(varying_columns(values) * 1.0))
    return None if bandwidth == "auto" else FROM_DATA["full"]
