"""What the `bandwidth` and `covariance` options mean."""

from typing import Any

import numpy as np

from kdesample import _checks as check
from kdesample._aggregation.rules import Rule
from kdesample._fit.crossfit import Fit, best_family, cross_fit, single_split
from kdesample._fit.dictionary import (
    Members,
    OneShape,
    classical_shape,
    dictionary_of,
    with_ladder,
    without_spikes,
)
from kdesample._fit.rows import Rows, varying_columns
from kdesample._fit.score_matching import REFINEMENT, match_scores
from kdesample._types import Array, Data, Seed

_CLUSTERED = ("shrunk", "local")


def fit_rows(
    values: Array, weights: Array, bandwidth: Any, covariance: Data, rule: Rule, folds: int, seed: Seed
) -> Fit:
    """Fit checked rows, whose weights are positive and add to one."""
    check.require_moderate(values)
    bandwidths = _bandwidths(bandwidth, values, weights)
    family, shape = _shape(covariance, bandwidth, values)
    if bandwidths is not None and family in ("diag", "full"):
        shape = classical_shape(values, weights, family)
    if bandwidths is not None and shape is not None and len(bandwidths) == 1:
        members = Members([OneShape(values, weights, np.arange(len(values)), shape)], bandwidths)
        return Fit(dictionary_of(family, shape, bandwidths), [members], np.ones(1))
    if bandwidths is not None and not bandwidths.all():
        raise ValueError("bandwidth 0 has no density, so it cannot be aggregated or shaped by clusters")

    rng, rows, held_out = np.random.default_rng(seed), Rows.of(values, weights), None
    if folds == 1:
        rows, held_out = next(rows.folds(2, rows.size, rng))
    if bandwidths is None and bandwidth == "score":
        if family in _CLUSTERED:
            raise ValueError(f"bandwidth='score' needs one shape for all kernels, not covariance={family!r}")
        ladder = with_ladder(dictionary_of(family, shape), rows, shape, REFINEMENT)
        return match_scores(ladder, rows, max(folds, 2), rng)
    dictionary = dictionary_of(best_family(rows, rng) if family == "auto" else family, shape, bandwidths)
    if bandwidths is None:
        dictionary = (
            without_spikes(dictionary, rows) if family == "local" else with_ladder(dictionary, rows, shape)
        )
    if held_out is not None:
        return single_split(dictionary, rows, held_out, rule, rng)
    return cross_fit(dictionary, rows, rule, folds, rng)


def _bandwidths(bandwidth: Any, values: Array, weights: Array) -> Array | None:
    """The bandwidths that the option names, or None if the data is to suggest them."""
    if isinstance(bandwidth, str):
        name = check.choice(bandwidth, "bandwidth", ("auto", "scott", "silverman", "score"))
        if name in ("auto", "score"):
            return None
        d = varying_columns(values).sum()
        size = (1 if name == "scott" else (d + 2) / 4) / np.einsum("i,i", weights, weights)
        return np.array([size ** (-1 / (d + 4))])
    listed = np.atleast_1d(bandwidth)
    if listed.ndim > 1 or not len(listed):
        raise ValueError(f"bandwidth must be a name, a number or a list of numbers, not {bandwidth!r}")
    return np.array([check.deviation(value, "bandwidth") for value in listed.tolist()])


def _shape(covariance: Data, bandwidth: Any, values: Array) -> tuple[str, Array | None]:
    """The family's name, and its shape unless that comes from the data."""
    d = values.shape[1]
    if not isinstance(covariance, str):
        stack = check.covariances(covariance, d)
        if len(stack) > 1 or not stack.diagonal(0, 1, 2).all():
            raise ValueError("covariance must be one symmetric and positive definite matrix")
        return "given", stack[0]
    family = check.choice(covariance, "covariance", ("auto", "identity", "diag", "full", *_CLUSTERED))
    if family == "auto":
        family = "identity" if not isinstance(bandwidth, str) else "auto" if bandwidth == "auto" else "full"
    if family != "identity":
        return family, None
    # A number is obeyed in every column, but a constant one must not pull a chosen bandwidth to zero.
    return family, np.diag(varying_columns(values) * 1.0) if isinstance(bandwidth, str) else np.eye(d)
