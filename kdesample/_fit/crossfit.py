"""Judge a dictionary's members on held-out rows, and mix them."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kdesample._aggregation.rules import Evidence, Rule, pool, weigh
from kdesample._base import checks as check
from kdesample._base.progress import progress
from kdesample._base.types import Array
from kdesample._calculus import log_sum
from kdesample._fit.dictionary import Dictionary, Members
from kdesample._fit.families import Diagonal, Family, Full, Shrunk
from kdesample._fit.one_shape import OneShape
from kdesample._fit.rows import Rows
from kdesample._folding.fold import Fold
from kdesample._mixture import Mixture, combine

_DRAWS = 125  # of each member over all folds, for the Gram matrix
_MOST_DRAWS = 4000  # of all members together
_SAFETY_ROWS = 20_000  # so that a member with next to no weight costs a large model next to nothing
_TRIAL_ROWS = 10_000  # the most rows on which families are compared, or the local dictionary is weighed


class Fit(NamedTuple):
    """Members of a dictionary, on each fold that is kept, and their weights."""

    dictionary: Dictionary
    folds: Sequence[Members]
    weights: Array
    safety: Sequence[int] = ()  # the members that only their safety weight keeps in use

    @classmethod
    def of(
        cls, dictionary: Dictionary, folds: Sequence[Members], rule: Rule, evidence: Evidence, rows: Rows
    ) -> Fit:
        count = len(evidence.gram)
        prior = check.shares(rule.prior, count, "prior") * np.resize(dictionary.eligible(rows.size), count)
        weights = rule._replace(prior=prior).weights(evidence)
        safe = dictionary.with_safety(weights, rows.effective_size)
        return cls(dictionary, folds, safe, np.flatnonzero(weights == 0).tolist())

    def parts(self) -> list[tuple[int, Any, float]]:
        """The number, shape and bandwidth of every member in use, on every fold."""
        parts = []
        for member, fold in itertools.product(np.flatnonzero(self.weights).tolist(), self.folds):
            shape, bandwidth = fold.locate(member)
            thin = member in self.safety and isinstance(shape, OneShape)
            parts.append((member, shape.thinned(_SAFETY_ROWS) if thin else shape, bandwidth))
        return parts

    def mixture(self, dtype: Any, rtol: float) -> tuple[Mixture, Array, Array]:
        """The aggregate, the member behind each of its blocks, and the row behind each component or -1."""
        parts = self.parts()
        numbers = [member for member, _, _ in parts]
        mixtures = [shape.member(bandwidth, dtype, rtol) for _, shape, bandwidth in parts]
        owners = [shape.owners(bandwidth) for _, shape, bandwidth in parts]
        blocks = np.repeat(numbers, [len(mixture.sizes) for mixture in mixtures])
        mixture = combine(mixtures, self.weights[numbers] / len(self.folds))
        return mixture, blocks, np.concatenate(owners) if len(owners) > 1 else owners[0]


def held_out_size(rows: Rows) -> int:
    """Enough rows to place the weights; more where grids make them cheap."""
    return 16_000 if rows.values.shape[1] <= 3 and rows.size > 50_000 else 3000


def _judge(
    dictionary: Dictionary, splits: Sequence[tuple[Rows, Rows]], rule: Rule, rng: np.random.Generator
) -> tuple[list[Members], Evidence]:
    folds = []
    evidence = []
    with progress(len(splits), "fitting") as tick:
        for training, held_out in splits:
            members = dictionary.fit(training, rng)
            enough = min(_DRAWS, _MOST_DRAWS // len(members)) // len(splits)
            draws = max(enough, held_out.size // (2 * len(members)), 1) if rule.needs_gram else 0
            points = dictionary.points(held_out, rng)
            evidence.append(weigh(members, points, held_out.weights, rule.risk, draws, rng, tick))
            folds.append(members)
    return folds, pool(evidence)


def cross_fit(dictionary: Dictionary, rows: Rows, rule: Rule, folds: int, rng: np.random.Generator) -> Fit:
    """Weigh members that are fitted without the held-out rows, then fit them on all rows.

    Clusters differ from fold to fold, so the local dictionary averages its folds' members instead.
    """
    stable = dictionary.family.stable
    trial = rows if stable else rows.at_most(_TRIAL_ROWS, rng)
    splits = list(trial.folds(folds, held_out_size(trial), rng))
    fitted, evidence = _judge(dictionary, splits, rule, rng)
    if stable or len(splits) < folds:
        fitted = [dictionary.fit(rows, rng)]
    return Fit.of(dictionary, fitted, rule, evidence, rows)


def fit_on_splits(
    dictionary: Dictionary,
    rows: Rows,
    splits: Sequence[tuple[Rows, Rows]],
    rule: Rule,
    rng: np.random.Generator,
) -> Fit:
    """Keep the very members that were weighed. With one split, the oracle inequality covers this."""
    fitted, evidence = _judge(dictionary, splits, rule, rng)
    return Fit.of(dictionary, fitted, rule, evidence, rows)


def single_split(
    dictionary: Dictionary, training: Rows, held_out: Rows, rule: Rule, rng: np.random.Generator
) -> Fit:
    return fit_on_splits(dictionary, training, [(training, held_out.at_most(_TRIAL_ROWS, rng))], rule, rng)


def best_family(rows: Rows, fold: Fold | None, rng: np.random.Generator) -> Family:
    """The family whose stacked ladder gives held-out rows the highest likelihood."""
    rows = rows.at_most(_TRIAL_ROWS, rng)
    stacking = Rule("stacking")
    splits = list(rows.folds(5, 1200, rng))
    seed = rng.integers(2**63)
    families = [Shrunk(), Diagonal(), Full()] if rows.d > 1 else [Shrunk(), Diagonal()]
    likelihoods = []
    for family in families:
        dictionary = Dictionary.for_rows(family, rows, fold)
        evidence = _judge(dictionary, splits, stacking, np.random.default_rng(seed))[1]
        weights = Fit.of(dictionary, [], stacking, evidence, rows).weights
        likelihoods.append(log_sum(evidence.densities[:, weights > 0] + np.log(weights[weights > 0])))
    # No single row decides: each can cost a family only so much against the best one there.
    regrets = np.minimum(np.max(likelihoods, axis=0) - likelihoods, 10 + rows.values.shape[1])
    return families[int(np.argmin(regrets @ evidence.shares))]
