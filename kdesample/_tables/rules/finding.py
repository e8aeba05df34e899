"""Find a table's rules, the most exact kinds first."""

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.rules.arithmetic import add_arithmetic
from kdesample._tables.rules.exclusions import add_exclusions
from kdesample._tables.rules.lookups import add_lookups, candidate_lookups
from kdesample._tables.rules.orders import add_orders
from kdesample._tables.rules.rule_set import RuleSet


def add_found_rules(rules: RuleSet, rows: Array, weights: Array, rng: np.random.Generator) -> None:
    """A row's weight is its number of copies."""
    pairs = candidate_lookups(rules, rows, rng)
    sizes = [len(np.unique(x[:: len(x) // 20_000 + 1])) for x in rows]
    # A lookup between two fine numbers would not hold between the values seen, where arithmetic would.
    is_fine = [not rules.variables[s].n_levels and 4 * sizes[t] > sizes[s] for s, t in pairs]
    add_lookups(rules, [pair for pair, fine in zip(pairs, is_fine, strict=True) if not fine], rows, weights)
    add_arithmetic(rules, rows, rng)
    add_lookups(rules, [pair for pair, fine in zip(pairs, is_fine, strict=True) if fine], rows, weights)
    add_orders(rules, rows, rng)
    add_exclusions(rules, rows, weights)
