"""The rows that a model learns from: without copies, at most so many, and in random order."""

import itertools

import numpy as np

from kdesample._base.hashing import row_hashes
from kdesample._base.types import Array
from kdesample._tables.columns.groups import count_sharers
from kdesample._tables.columns.limits import POPULAR
from kdesample._tables.columns.variables import Role, Variables
from kdesample._tables.followers.features import Encoding
from kdesample._tables.followers.growing import Training
from kdesample._tables.rules.allowed import indices

MOST_ROWS = 200_000
_MOST_CELLS = 10_000_000
_BLUR = 2  # neighbours on each side
_RARE_ROWS = 20  # of each level, that thinning keeps


def without_copies(variables: Variables, rows: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Rows, their numbers of copies and their weights. Copies are merged, unless they could be chance.

    Otherwise a copy would make its values look popular, and would reward a model that memorises it. In a
    table of people none is merged, as equal rows may be different people's.
    """
    n = rows.shape[1]
    if variables.groups:
        return rows, np.ones(n), weights
    key = row_hashes(rows)
    if np.diff(np.sort(key)).all():
        return rows, np.ones(n), weights
    _, firsts, which, copies = np.unique(key, return_index=True, return_inverse=True, return_counts=True)
    surprise = np.zeros(len(firsts))
    owns_a_number = np.zeros(len(firsts), bool)
    for v in set(range(len(variables))) - set(variables.derived):
        distinct, counts = np.unique(rows[v], return_counts=True)
        sharers = counts[np.searchsorted(distinct, rows[v, firsts])]
        surprise += np.log(n / sharers)
        owns_a_number |= (sharers < 2 * copies) & (not variables[v].n_levels)
    merged = (surprise > np.log(n) + 2) & ((copies < POPULAR) | owns_a_number)
    kept = np.flatnonzero(~merged[which] | (firsts[which] == np.arange(n)))
    weights = np.where(merged[which], np.bincount(which, weights)[which], weights)
    return rows.take(kept, axis=1), np.where(merged, copies, 1.0)[which[kept]], weights[kept]


def training_rows(
    variables: Variables, rows: Array, weights: Array, people: Array, rng: np.random.Generator
) -> Training:
    """A large table is thinned and reweighted, with enough of each rare level kept."""
    chances = np.full(len(weights), min(MOST_ROWS, _MOST_CELLS // max(len(rows), 1)) / len(weights))
    for v, variable in enumerate(variables):
        if variable.n_levels and chances.min() < 1:
            levels = indices(rows[v]) + 1
            chances = np.maximum(chances, (_RARE_ROWS / np.bincount(levels).clip(1))[levels])
    kept = rng.permutation(np.flatnonzero(rng.random(len(weights)) < chances))
    rows = rows.take(kept, axis=1)
    people = people[:, kept]
    _blur_personal_numbers(variables, rows, people, rng)
    encoding = Encoding.of(variables, [], rows)
    return Training(
        encoding, rows, weights[kept] / np.minimum(chances[kept], 1), encoding.encode(rows), people
    )


def _blur_personal_numbers(
    variables: Variables, rows: Array, people: Array, rng: np.random.Generator
) -> None:
    """A number that recurs in one person's rows alone would look popular. Spread it among its neighbours."""
    for v, (g, own) in itertools.product(variables.with_role(Role.NUMBER), enumerate(people)):
        present = np.flatnonzero(~np.isnan(rows[v]))
        if not g < variables.stages[v] <= len(people) or not len(present):
            continue
        distinct, which, counts = np.unique(rows[v, present], return_inverse=True, return_counts=True)
        personal = ((count_sharers(which, own[present]) == 1) & (counts > 1))[which]
        if len(distinct) > 2 * _BLUR:
            ranks = which[personal] + rng.uniform(-_BLUR, _BLUR, personal.sum())
            ranks = len(distinct) - 1 - np.abs(len(distinct) - 1 - np.abs(ranks))  # reflected at both ends
            blurred = np.interp(ranks, np.arange(len(distinct)), distinct)
            rows[v, present[personal]] = variables.column(v).snapped(blurred)
