"""What synthetic rows must not have: a real person's cells, and rows that break the real table's rules."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kdesample._tables.cells.cells import Cells
from kdesample._tables.columns.identifiers import Identifiers
from kdesample._tables.columns.levels import OTHER, Levels
from kdesample._tables.columns.reading import ReadTable
from kdesample._tables.fitting.training import without_copies
from kdesample._tables.identities.forms import Form, name_words
from kdesample._tables.identities.lexicon import is_filler
from kdesample._tables.report.chance import Share
from kdesample._tables.rules.constraints import Constraint
from kdesample._tables.rules.finding import add_found_rules
from kdesample._tables.rules.formulas import Formula, Lookup
from kdesample._tables.rules.rule_set import RuleSet

_MOST_BANDS = 20


class Breach(NamedTuple):
    about: str  # a column or a rule
    found: Share
    usual: Share
    is_problem: bool


def _distinct(cells: Cells) -> dict[str, int]:
    """Each value as text, and its number of rows."""
    values, counts = np.unique(cells.present, return_counts=True)
    if cells.labels is None:
        texts = [str(int(x)) if isinstance(x, float) and x.is_integer() else str(x) for x in values.tolist()]
    else:
        texts = [cells.labels[code].strip().casefold() for code in values.tolist()]
        texts = [re.sub(r"^(\d+)\.0$", r"\1", text) for text in texts]  # ids that have passed through floats
    return {text: count for text, count in zip(texts, counts.tolist(), strict=True) if not is_filler(text)}


def real_identifiers(read: ReadTable, real: Sequence[Cells], synthetic: Sequence[Cells]) -> list[Breach]:
    """For each column that holds any, the share of its real identifiers or private labels that come back."""
    breaches = []
    for column, own, other in zip(read.variables.columns, real, synthetic, strict=False):
        is_private = isinstance(column, Levels) and OTHER in (column.labels or ())
        if not (is_private or isinstance(column, Identifiers)):
            continue
        values = _distinct(own)
        new = _distinct(other)
        for label in column.labels if is_private else ():
            values.pop(label.strip().casefold(), None)
            new.pop(label.strip().casefold(), None)
        found = Share(len(values.keys() & new.keys()), min(len(values), len(new)))
        # Strangers share names and stock phrases about as often as the real rows do, but never an id.
        usual = Share(sum(count > 1 for count in values.values()), len(values))
        if is_private:
            is_problem = found.hits >= 3 and found.hits > 0.5 * len(values)
        elif _strangers_share(column.replacement.form, list(values), usual):
            is_problem = found.exceeds(usual, 0.01 + 2 * usual.rate)
        elif column.replacement.form == Form.NAME:
            is_problem = found.hits > max(2, 0.05 * found.rows)
        else:
            is_problem = found.hits > 0
        breaches.append(Breach(str(column.name), found, usual, is_problem))
    return breaches


def _strangers_share(form: Form, labels: Sequence[str], repeated: Share) -> bool:
    if form != Form.NAME:
        return form == Form.TEXT
    is_full = np.mean([len(name_words(label)) > 1 for label in labels[:1000]]) > 0.5
    return not is_full or repeated.rate < 0.3  # full names that mostly repeat are the same people's


def broken_rules(read: ReadTable, synthetic: Sequence[Cells]) -> list[Breach]:
    variables, real, people = read
    rules = RuleSet(variables)
    merged, copies, weights = without_copies(variables, real, np.ones(real.shape[1]))
    add_found_rules(rules, merged, copies, weights, people, np.random.default_rng(0))
    new = variables.read(synthetic)[0]
    listed: list[Formula | Constraint] = [*rules.formulas.values(), *rules.constraints]
    tests = [(rule.describe(variables), rule) for rule in listed if rule not in rules.unlisted]
    orders = [rules.comparison(pair) for pair, rate in rules.orders.items() if rate]
    breaches = []
    for words, rule in tests + [(order.describe(variables), order) for order in orders]:
        judged = new
        if isinstance(rule, Lookup) and rule.cuts is not None and len(rule.cuts) > _MOST_BANDS:
            is_seen = np.isin(new[rule.source], real[rule.source])  # it says nothing between those
            judged = new[:, is_seen]
        found = Share.of(rule.broken(variables, judged))
        usual = Share.of(rule.broken(variables, real))
        breaches.append(Breach(words, found, usual, found.exceeds(usual, 0.005 + usual.rate)))
    return breaches
