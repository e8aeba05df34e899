"""Find what follows from one variable: a region from a town, a band from an age, a gap from a status."""

from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.screening import screen_lookups
from kdesample._tables.columns.variables import Role
from kdesample._tables.rules.formulas import Lookup
from kdesample._tables.rules.rule_set import LEAST_ROWS, MOST_EXCEPTIONS, RuleSet, exception_rate

_EVIDENCE = 7.0  # nats by which a lookup must be less likely than chance, after the search for it is paid for
_SCREENED_ROWS = 20_000
_MOST_KEYS = 5000  # distinct numbers, for a lookup by their exact values
_RANGES = 128  # into which other numbers are cut for screening


class _Coded(NamedTuple):
    """A variable's distinct values, and each row's index among them, or -1."""

    distinct: Array
    codes: Array

    @classmethod
    def of(cls, x: Array) -> _Coded:
        present = ~np.isnan(x)
        codes = np.full(len(x), -1, np.int32)
        distinct, codes[present] = np.unique(x[present], return_inverse=True)
        return cls(distinct, codes)


def candidate_lookups(rules: RuleSet, rows: Array, rng: np.random.Generator) -> list[tuple[int, int]]:
    """Pairs (source, target) that pass a quick test, with the simplest targets and richest sources first."""
    coded = [_Coded.of(x) for x in rows[:, rng.permutation(rows.shape[1])[:_SCREENED_ROWS]]]
    codes = np.array([variable.codes for variable in coded])
    sizes = [len(variable.distinct) for variable in coded]
    chances = np.array([1 - np.square(np.bincount(c[c >= 0]) / max((c >= 0).sum(), 1)).sum() for c in codes])
    last = np.full(max(_MOST_KEYS, _RANGES) + 1, -1, np.int32)
    passed = np.zeros((len(coded), len(coded)), bool)
    for source, (keys, size) in enumerate(zip(codes, sizes, strict=True)):
        if not rules.variables[source].n_levels and size > min((keys >= 0).sum() / 2, _MOST_KEYS):
            ranges = max(min(_RANGES, (keys >= 0).sum() // 4), 1)
            keys = np.where(keys < 0, -1, keys * ranges // size).astype(np.int32)
        screen_lookups(keys, codes, chances, last, passed[source])
    pairs = [(source, target) for source, target in np.argwhere(passed).tolist() if source != target]
    return sorted(pairs, key=lambda pair: (sizes[pair[1]], -sizes[pair[0]], pair[0]))


def add_lookups(rules: RuleSet, pairs: list[tuple[int, int]], rows: Array, weights: Array) -> None:
    """Check these pairs on all the rows. A row's weight is its number of copies."""
    variables = rules.variables
    for source, target in pairs:
        same_column = variables[source].column == variables[target].column
        if same_column or target in variables.derived or not rules.can_compute(target, [source]):
            continue
        is_number = variables[target].role == Role.NUMBER
        both = ~np.isnan(rows[source]) & ~np.isnan(rows[target])
        # Copies of a row are no evidence that its number follows from anything.
        copies = np.ones(both.sum()) if is_number else weights[both]
        search = np.log(len(variables))
        found = _lookup(
            rows[source, both], rows[target, both], copies, variables[source].n_levels, is_number, search
        )
        if found is not None:
            rules.add_formula(Lookup(target, found.rate, 0.0, source, np.r_[found.table, np.nan], found.cuts))


class _Found(NamedTuple):
    table: Array
    cuts: Array | None
    rate: float


def _lookup(
    x: Array, y: Array, copies: Array, n_levels: int, is_number: bool, search: float
) -> _Found | None:
    """The source `x` is a number if it has no levels. `search` is the log of the number of sources tried."""
    keys, key = _Coded.of(x)
    results, result = _Coded.of(y)
    n = copies.sum()
    shares = np.bincount(result, copies) / n
    sizes = np.bincount(key, copies)
    usual = _commonest(key, result, copies, len(results))
    options = [(usual, -np.log(shares[usual]).sum())]  # a table, and what it costs to state, in nats
    if not n_levels:
        runs = _without_strays(usual, sizes)
        starts = np.r_[True, runs[1:] != runs[:-1]]
        options.insert(0, (runs, np.sum(np.log(len(keys)) - np.log(shares[runs[starts]]))))
    for option, (table, cost) in enumerate(options):
        wrong = table[key] != result
        exceptions = int(copies[wrong].sum())
        explained = -np.sum(copies * np.log(shares[result]), where=~wrong) - exceptions * np.log(n)
        holds = exceptions <= min(MOST_EXCEPTIONS * n, 0.1 * n * (1 - shares.max())) * (n >= LEAST_ROWS)
        # A key that one row has gives no evidence, and would give that row's number away.
        by_value = option == len(options) - 1
        lone = (sizes == 1).sum() / n * (by_value or is_number)
        rare = lone <= 0.02 or (n_levels and (lone <= 0.1 or not is_number))
        if holds and rare and explained - cost > _EVIDENCE + search:
            rate = exception_rate(exceptions, int(n))
            if n_levels:
                full = np.full(n_levels, np.nan)
                full[keys.astype(np.int64)] = results[table]
                return _Found(full, None, rate)
            changes = np.flatnonzero(table[1:] != table[:-1])
            return _Found(results[table[np.r_[changes, -1]]], (keys[changes] + keys[changes + 1]) / 2, rate)
    return None


def _commonest(key: Array, result: Array, copies: Array, n_results: int) -> Array:
    """Each key's commonest result."""
    pairs, which = np.unique(key.astype(np.int64) * n_results + result, return_inverse=True)
    pairs = pairs[np.lexsort((np.bincount(which, copies), pairs // n_results))]
    last = np.r_[pairs[1:] // n_results != pairs[:-1] // n_results, True]
    return pairs[last] % n_results


def _without_strays(results: Array, sizes: Array) -> Array:
    """The results of sorted keys, where a key of a row or two that breaks a run takes the run's result."""
    stray = np.flatnonzero((results[:-2] == results[2:]) & (sizes[1:-1] <= 2)) + 1
    mended = results.copy()
    stray = stray[results[(stray - 2).clip(0)] == results[stray - 1]]
    mended[stray] = results[stray - 1]
    return mended
