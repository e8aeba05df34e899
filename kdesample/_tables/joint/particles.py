"""Weighted guesses at the unknown cells of rows. Each row has a group of them, side by side."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.followers.features import Features

_SURPRISE = 0.4  # a cell this much less likely than usual counts against its group's particles


class Goal(enum.Enum):
    """What a row's unknown cells are guessed for."""

    DENSITY = "to sum them out, in a way that does not depend on other rows"
    DRAW = "to draw them"
    FILL = "to draw them, but no gap that the rules allow to be filled"


@dataclass(frozen=True)
class Particles:
    """A group's mean weight estimates the density of its row's known cells."""

    rows: Array  # (variables, groups * count)
    log_weights: Array  # (groups, count)
    broken: Array  # (groups, count): whether it is a row that the model never gives
    ancestors: Array  # (groups, count): which of its group's first particles it descends from
    effective: Array  # (groups,): the fewest that were worth having at any step

    @classmethod
    def of(cls, rows: Array, count: int) -> Particles:
        shape = rows.shape[1] // count, count
        ancestors = np.tile(np.arange(count), (shape[0], 1))
        return cls(rows, np.zeros(shape), np.zeros(shape, bool), ancestors, np.full(shape[0], float(count)))

    @property
    def count(self) -> int:
        return self.log_weights.shape[1]

    def part(self, groups: slice) -> Particles:
        """A view."""
        rows = self.rows[:, groups.start * self.count : groups.stop * self.count]
        return Particles(
            rows,
            self.log_weights[groups],
            self.broken[groups],
            self.ancestors[groups],
            self.effective[groups],
        )

    def weights(self) -> tuple[Array, Array]:
        """Each particle's share of its group's weight, and the log of each group's mean weight."""
        top = self.log_weights.max(axis=1, keepdims=True)
        weights = np.exp(self.log_weights - top)
        total = weights.sum(axis=1, keepdims=True)
        return weights / total, (top + np.log(total / self.count))[:, 0]

    def reweigh(
        self,
        log_weights: Array,
        log_marginals: Array,
        features: Features,
        uniform: Array,
        drawn: Sequence[int],
    ) -> None:
        """Multiply the weights, and resample the groups in which a few particles have most of them.

        Particles differ only in the variables `drawn`, and in the features that are differences.
        """
        if self.count == 1:
            self.log_weights[:, 0] += log_weights
            return
        before = self.weights()[1]
        self.log_weights[:] += log_weights.reshape(-1, self.count)
        shares, after = self.weights()
        effective = 1 / np.square(shares).sum(axis=1)
        # If a cell is far less likely than under its marginal law, every particle may have missed its cause.
        ratio = np.exp(np.minimum(after - before - log_marginals[:: self.count], 0)) / _SURPRISE
        self.effective[:] = np.min([self.effective, effective, self.count * ratio], axis=0)
        if len(groups := np.flatnonzero(effective < self.count / 2)):
            goals = (np.arange(self.count) + uniform[groups * self.count, None]) / self.count
            picks = picked(shares[groups], goals)
            first = groups[:, None] * self.count
            moved = picks != np.arange(self.count)
            targets = (first + np.arange(self.count))[moved]
            sources = (first + picks)[moved]
            self.rows[np.ix_(drawn, targets)] = self.rows[np.ix_(drawn, sources)]
            varying = np.r_[np.array(drawn, np.int64), len(self.rows) : len(features.bins)]
            for array in features:
                array[np.ix_(varying, targets)] = array[np.ix_(varying, sources)]
            for array in (self.broken, self.ancestors):
                array[groups] = np.take_along_axis(array[groups], picks, axis=1)
            self.log_weights[groups] = after[groups, None]


def picked(shares: Array, goals: Array) -> Array:
    """For each group, the particles at which its running shares pass these goals, which are under one."""
    groups, count = shares.shape
    offsets = np.arange(groups)[:, None]
    running = shares.cumsum(axis=1)
    ladder = running / running[:, -1:] + offsets  # group g's runs from g to g + 1, so one search serves all
    return np.searchsorted(ladder.ravel(), goals * (1 - 1e-9) + offsets, "right") - offsets * count
