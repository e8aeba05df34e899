"""The model given some cells: the same ones for every new row, or each row's own."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.space import factors_of
from kdesample._mixture import Mixture
from kdesample._tables.cells.cells import Cells
from kdesample._tables.columns.numbers import Numbers
from kdesample._tables.columns.quantiles import between
from kdesample._tables.joint.components import Components
from kdesample._tables.joint.links import Link

_PARTICLES = 100_000  # about how many components stand for a model that is given a range of scores


def constraints(
    columns: Sequence[Any], links: Sequence[Link], given: Mapping[int, Cells]
) -> tuple[list[Array], Array]:
    """For each column, a mask of the codes that are allowed, and the two ends of its score's range."""
    levels = [np.ones(column.n_codes, bool) for column in columns]
    ranges = np.tile([-np.inf, np.inf], (len(columns), 1))
    for j, cell in given.items():
        levels[j] = np.arange(columns[j].n_codes) == columns[j].given_code(cell)
        if isinstance(columns[j], Numbers) and not cell.missing[0]:
            ranges[j] = np.concatenate(columns[j].given_span(cell))
    for link in links:
        j = link.source
        fits = levels[link.target][link.table]
        if link.cuts is None:
            levels[j] &= fits
        elif link.target in given:
            # Each code holds one range of the source, and perhaps its gaps too.
            only_gaps = not fits[:-1].any()
            levels[j] &= np.arange(columns[j].n_codes) == only_gaps
            if not only_gaps:
                low, high = _scores_between(columns[j], link.cuts, int(np.argmax(fits)))
                ranges[j] = max(ranges[j, 0], low), min(ranges[j, 1], high)
    if not all(mask.any() for mask in levels) or (ranges[:, 0] > ranges[:, 1]).any():
        names = ", ".join(repr(columns[j].name) for j in given)
        raise ValueError(
            f"the values given for {names} contradict each other: in the data, one follows from another"
        )
    return levels, ranges


def _scores_between(column: Numbers, cuts: Array, index: int) -> Array:
    """The ends, as scores, of one of the ranges that the cuts make."""
    ends = np.r_[-np.inf, cuts, np.inf][index : index + 2]
    return column.map.to_scores(np.floor(ends) + 0.5 if column.step else ends)[0]


def conditioned(
    components: Components, allowed: Array, known: Array, low: Array, high: Array, rng: np.random.Generator
) -> tuple[Mixture, Array, Array]:
    """The mixture of the free scores, with each of its components' original and its known scores.

    A range of scores is met by conditioning each copy of a component on its own random point in it.
    """
    count = len(components.own)
    if allowed.all() and not len(known):
        return components.mixture, np.arange(count), np.zeros((count, 0))
    copies = max(_PARTICLES // count, 1) if (low < high).any() else 1
    picks = np.repeat(np.arange(count), copies)
    values = between(low, high, rng.random((len(picks), len(known))))
    log_weights = (components.mixture.arrays[1] + components.log_allowed(allowed))[picks]
    log_weights = log_weights + np.square(values).sum(axis=1) / 2  # divides out the points' normal density
    kept = components.given(picks, log_weights, values, known).weights > 1e-6 / len(picks)
    picks = picks[kept]
    values = values[kept]
    return components.given(picks, log_weights[kept], values, known), picks, values


def completed(
    components: Components,
    scores: Array,
    known: Array,
    codes: Array,
    allowed: Array,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Rows with their negative codes, and their scores other than `known`, drawn given the rest."""
    picks = components.posterior_picks(scores[:, known], known, codes, rng)
    order = np.argsort(picks, kind="stable")
    rest = components.given(picks[order], np.zeros(len(picks)), scores[np.ix_(order, known)], known)
    factors = np.repeat(factors_of(rest.covariances), rest.sizes, axis=0)
    drawn = rest.centres + np.einsum("nij,nj->ni", factors, rng.standard_normal((len(picks), rest.d)))
    scores, free = scores.copy(), np.setdiff1d(np.arange(scores.shape[1]), known)
    scores[np.ix_(order, free)] = drawn[:, :-1]  # without the spare column
    return scores, np.where(codes < 0, components.draw_codes(picks, rng, allowed), codes)
