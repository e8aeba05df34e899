"""Find the columns that are sums, differences, products or ratios of others.

A beam search adds one signed column at a time, to make a residual constant over a few dozen rows. A product
is a sum of logarithms. What it finds is then checked on every row.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.columns.variables import Role, Variables
from kdesample._tables.rules.expressions import Expression, Name, Operation, evaluate, solve
from kdesample._tables.rules.formulas import Arithmetic
from kdesample._tables.rules.rule_set import LEAST_ROWS, MOST_EXCEPTIONS, RuleSet
from kdesample._tables.rules.verifying import strict_formula, tightest, verified

_PAIRS = 48  # of rows, over which a residual is compared
_CHECKED_ROWS = 20_000  # on which a candidate is tried before all of them
_TIME_UNITS = (1, 24, 1440, 86_400)  # how many days, hours, minutes and seconds a day has
type Terms = tuple[tuple[int, int], ...]  # the sign and the variable of each


def add_arithmetic(rules: RuleSet, rows: Array, rng: np.random.Generator) -> None:
    variables = rules.variables
    some = rows[:, rng.permutation(rows.shape[1])[:_CHECKED_ROWS]]
    numbers = [v for v in variables.with_role(Role.NUMBER) if not variables.column(v).period]
    flags = [v for v in variables.with_role(Role.LEVEL) if _is_numeric_level(variables, v)]
    amounts = {v: variables.amounts(v, some[v]) for v in numbers + flags}
    forms: dict[frozenset[int], list[Arithmetic]] = {}  # the ways to write each relation
    for target in numbers if len(amounts) > 1 else ():
        if target in rules.formulas:
            continue
        best = _best_for(target, variables, amounts, some, rng)
        for found in [*([best] if best else []), *_conversions(target, variables, amounts, some)]:
            forms.setdefault(frozenset([target, *found.sources]), []).append(found)
    # Exact sums come first: a total is its parts' sum, even if each part is a share of it to the cent.
    for relation in sorted(
        forms.values(), key=lambda own: (_is_rounded(own[0], variables, some), len(own[0].sources))
    ):
        for formula in _in_order_of_merit(_with_other_forms(relation, variables, some), variables, some, rng):
            possible = rules.can_compute(formula.target, formula.sources)
            if possible and (kept := verified(formula.target, formula.expression, variables, rows)):
                rules.add_formula(kept)
                break


def _is_rounded(formula: Arithmetic, variables: Variables, rows: Array) -> bool:
    misses = np.abs(rows[formula.target] - formula.expected(variables, rows))
    return bool(np.nanquantile(misses, 0.75) > 0.01 * formula.tolerance)


def _is_numeric_level(variables: Variables, v: int) -> bool:
    column = variables.column(v)
    return column.labels is None and column.values.dtype.kind in "biuf" and not column.replaced


def _best_for(
    target: int, variables: Variables, amounts: dict[int, Array], rows: Array, rng: np.random.Generator
) -> Arithmetic | None:
    is_time = {v: variables[v].role == Role.NUMBER and variables.column(v).is_temporal for v in amounts}
    others = [v for v in amounts if v != target]
    column = variables.column(target)
    fine = is_time[target] and column.ticks_per_amount > column.step
    searches = [(False, unit) for unit in (_TIME_UNITS if fine else _TIME_UNITS[:1])]
    searches += [] if column.kind == "date" else [(True, 1)]
    present = np.flatnonzero(~np.isnan(amounts[target]))
    for is_product, unit in searches if len(present) >= LEAST_ROWS else ():
        # One row of each pair is unusual, or a column of mostly zeros would look constant.
        unusual = present[amounts[target][present] != np.median(amounts[target][present[:101]])]
        for _ in range(2 if len(unusual) else 0):
            pairs = np.array([rng.choice(unusual, _PAIRS), rng.choice(present, _PAIRS)])
            values = np.array([amounts[v][pairs] / (1 if is_time[v] else unit) for v in (target, *others)])
            if is_product:
                values = np.log(np.abs(values), out=np.full(values.shape, np.nan), where=values != 0)
            changes = values[:, 0] - values[:, 1]
            nearest = unusual[:0]
            for terms in _beam_search(changes[0], changes[1:], 3 if is_product or len(others) > 60 else 8):
                named = tuple((sign, others[i]) for sign, i in terms)
                expressions = list(
                    _expressions(named, is_product, unit, is_time, amounts[target], variables, rows)
                )
                if formula := tightest(target, expressions, variables, rows):
                    return formula
                for expression in expressions:
                    broken = strict_formula(target, expression, variables, rows).broken(variables, rows)
                    nearest = np.flatnonzero(broken) if broken.mean() < 0.5 else nearest
            unusual = nearest  # a term that is seldom other than zero shows only in the rows that are left
            if not len(unusual):
                break
    return None


def _conversions(
    target: int, variables: Variables, amounts: dict[int, Array], rows: Array
) -> Iterator[Arithmetic]:
    """The target as a multiple of another number, perhaps shifted, as Fahrenheit is of Celsius."""
    present = np.flatnonzero(~np.isnan(amounts[target]))
    others = [v for v in amounts if v != target and variables[v].role == Role.NUMBER]
    if len(present) < LEAST_ROWS or not others or variables.column(target).is_temporal:
        return
    changes = np.diff([amounts[v][present[:_PAIRS]] for v in (target, *others)])
    ratios = changes[0] / np.where(changes[1:] == 0, np.nan, changes[1:])
    agreement = (np.abs(ratios[:, 1:] - ratios[:, :-1]) < 0.05 * np.abs(ratios[:, 1:])).mean(axis=1)
    for k in np.argsort(-agreement, kind="stable")[: min(np.count_nonzero(agreement >= 0.4), 3)].tolist():
        both = present[~np.isnan(amounts[others[k]][present])]
        x = amounts[others[k]][both]
        y = amounts[target][both]
        rough = y - np.nanmedian(ratios[k]) * x
        misses = np.abs(rough - np.median(rough))
        usual = misses <= np.quantile(misses, 1 - 2 * MOST_EXCEPTIONS)
        fitted = np.polynomial.Polynomial.fit(x[usual], y[usual], 1, full=True)[0].convert().coef[-1]
        expressions: list[Expression] = []
        for slope in _roundings(fitted):
            product = Operation("*", slope, Name(others[k]))
            shifts = _roundings(np.median(y - slope * x))
            expressions += [
                product,
                *(Operation("+" if c > 0 else "-", product, abs(c)) for c in shifts if c),
            ]
        if formula := tightest(target, expressions, variables, rows):
            yield formula


def _roundings(number: float) -> list[float]:
    """The roundest first."""
    return list(dict.fromkeys(float(f"{number:.{digits}g}") for digits in (1, 2, 3, 4, 6, 12)))


def _beam_search(target: Array, columns: Array, depth: int) -> Iterator[Terms]:
    """The best few signed columns of each number, where they nearly cancel the target."""
    width = int(np.clip(1200 // len(columns), 4, 24))
    signed = np.r_[columns, -columns].astype(np.float32)
    scale = np.abs(target[~np.isnan(target)]).mean() if not np.isnan(target).all() else 0.0
    if not scale > 0:
        return
    beam: list[Terms] = [()]
    residuals = target[None]
    previous = np.inf
    for size in range(1, depth + 1):
        # Roots of distances reward exact agreement, and forgive a dirty row.
        with np.errstate(over="ignore", invalid="ignore"):
            roots = np.sqrt(np.abs(residuals.astype(np.float32)[:, None] - signed))
        counts = (roots == roots).sum(axis=2)
        spreads = np.where(counts >= 8, np.fmax(roots, 0).sum(axis=2) / counts.clip(1), np.inf) / np.sqrt(
            scale
        )
        chosen: dict[Terms, Array] = {}
        for place in np.argsort(spreads, axis=None)[: 3 * width].tolist():
            parent, k = divmod(place, len(signed))
            sign, i = (1, k) if k < len(columns) else (-1, k - len(columns))
            if len(chosen) < width and (-sign, i) not in beam[parent] and spreads[parent, k] < np.inf:
                chosen[tuple(sorted([*beam[parent], (sign, i)]))] = residuals[parent] - sign * columns[i]
        if not chosen or (size > 3 and spreads.min() > 0.97 * previous):
            return
        beam = list(chosen)
        residuals = np.array(list(chosen.values()))
        if spreads.min() < min(0.2, 0.8 * previous):
            yield beam[0]
        previous = min(previous, spreads.min())
        width = width if size < 3 else 3


def _expressions(
    terms: Terms,
    is_product: bool,
    unit: int,
    is_time: dict[int, bool],
    target: Array,
    variables: Variables,
    rows: Array,
) -> Iterator[Expression]:
    """The terms with no constant, and then with the roundest constants that the rows suggest."""
    join, part, neutral = ("*", "/", 1.0) if is_product else ("+", "-", 0.0)

    def term(v: int, times: int) -> Expression:
        """Each variable is written once, so that the formula can be solved for it."""
        own = Name(v) if unit == 1 or is_time[v] else Operation("/", Name(v), float(unit))
        if times == 1:
            return own
        return Operation("**", own, float(times)) if is_product else Operation("*", float(times), own)

    def with_constant(constant: float) -> Expression:
        ordered = Counter(sorted(terms, key=lambda term: (-term[0], not is_time[term[1]], term[1])))
        parts = [(sign, term(v, times)) for (sign, v), times in ordered.items()]
        if parts[0][0] < 0 or (is_product and constant != neutral):
            parts.insert(0, (1, constant))
        elif constant != neutral:
            parts.append((1 if constant > 0 else -1, abs(constant)))
        expression = parts[0][1]
        for sign, other in parts[1:]:
            expression = Operation(join if sign > 0 else part, expression, other)
        return expression

    yield with_constant(neutral)
    plain = evaluate(with_constant(neutral), variables, rows)
    left = evaluate(Operation(part, target, plain), variables, rows)
    if not np.isnan(left).all():
        for constant in _roundings(float(np.nanmedian(left))):
            if constant not in (neutral, 0.0):
                yield with_constant(constant)


def _with_other_forms(relation: list[Arithmetic], variables: Variables, rows: Array) -> list[Arithmetic]:
    """The forms that were found, and the first one solved for each of its other columns, where that holds."""
    first = relation[0]
    forms = list(relation)
    for v in sorted(set(first.sources) - {formula.target for formula in relation}):
        if variables[v].role != Role.NUMBER:
            continue
        solution = solve(first.expression, Name(first.target), v)
        if solution is not None and (formula := verified(v, solution, variables, rows)):
            forms.append(formula)
    return forms


def _in_order_of_merit(
    relation: Sequence[Arithmetic], variables: Variables, rows: Array, rng: np.random.Generator
) -> list[Arithmetic]:
    """First a form that holds as rounded and keeps the others true, then a plain sum or product."""

    def merit(formula: Arithmetic) -> tuple[bool, float, float, int, int]:
        made = {v: rng.permutation(rows[v]) for v in formula.sources}
        expected = formula.expected(variables, made)
        made[formula.target] = np.rint(expected) if variables.column(formula.target).step else expected
        broken = max(other.broken(variables, made).mean() for other in relation)
        is_loose = (
            formula.tolerance > strict_formula(formula.target, formula.expression, variables, rows).tolerance
        )
        return is_loose, round(broken, 1), formula.rate, _inversions(formula.expression), -formula.target

    return sorted(relation, key=merit)


def _inversions(expression: Expression) -> int:
    if not isinstance(expression, Operation):
        return 0
    return (expression.symbol in "-/") + _inversions(expression.left) + _inversions(expression.right)
