"""The weekly rhythm of a column of dates or timestamps, in local time.

Modelled as one plain number, a timestamp would be smoothed into nights and weekends. So time is first
stretched: each part of the week gets a length in proportion to its share of the rows, which may be none.
"""

import datetime
import re
import zoneinfo
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kdesample._base.types import Array

_MINUTES = 1440  # the finest parts of a day
_EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday


@dataclass(frozen=True)
class Calendar:
    """Works on a column's positions, which are whole numbers of its step. Times of the week are in days."""

    per_day: float  # positions
    epoch: float  # the position of 1 January 1970
    changes: Array  # the positions at which the clocks change
    offsets: Array  # (changes + 1,): local time less UTC, in days
    times: Array  # from 0, on Monday morning, to 7
    stretched: Array  # what those become, also from 0 to 7

    @property
    def stretches(self) -> bool:
        return len(self.times) > 2

    def local_days(self, x: Array) -> Array:
        """Days since 1970, by the local clock."""
        return (x - self.epoch) / self.per_day + self.offsets[np.searchsorted(self.changes, x, "right")]

    def time_of_week(self, x: Array) -> Array:
        """Of the middle of each position's step, so that rounding cannot move a midnight back a day."""
        return (self._days(x + 0.5, np.searchsorted(self.changes, x, "right"))) % 7

    def stretch(self, x: Array) -> Array:
        """A position's step, which is `x - 0.5` to `x + 0.5`, gets a length that follows its share."""
        period = np.searchsorted(self.changes - 0.5, x)
        return self._stretch_within(x, period) + self._joins[period]

    def unstretch(self, y: Array) -> Array:
        period = np.searchsorted(self.stretch(self.changes - 0.5), y)
        weeks, within = np.divmod((y - self._joins[period]) / self.per_day, 7)
        days = 7 * weeks + np.interp(within, self.stretched, self.times)
        return (days - self._days(0.0, period)) * self.per_day - 0.5

    def allows(self, x: Array) -> Array:
        """Whether rows ever fall in that part of the week."""
        part = np.searchsorted(self.times, self.time_of_week(x), "right").clip(1, len(self.times) - 1)
        return (self.stretched[part] > self.stretched[part - 1]) | np.isnan(x)

    def _days(self, x: Array | float, period: Array) -> Array:
        """Local days since some Monday."""
        return x / self.per_day + (_EPOCH_WEEKDAY - self.epoch / self.per_day) % 7 + self.offsets[period]

    def _stretch_within(self, x: Array, period: Array) -> Array:
        endless = ~np.isfinite(x)
        weeks, within = np.divmod(self._days(np.where(endless, 0, x) + 0.5, period), 7)
        return np.where(
            endless, x, self.per_day * (7 * weeks + np.interp(within, self.times, self.stretched))
        )

    @cached_property
    def _joins(self) -> Array:
        """What to add between each two changes of the clocks, so that stretched time has no jump."""
        before = np.arange(len(self.changes))
        jumps = self._stretch_within(self.changes - 0.5, before) - self._stretch_within(
            self.changes - 0.5, before + 1
        )
        return np.r_[0, jumps.cumsum()]


def fit_calendar(x: Array, weights: Array | None, per_day: float, epoch: float, zone: str | None) -> Calendar:
    """For the positions `x`, of which a day has a whole number."""
    days = (np.array([x.min(), x.max()]) - epoch) / per_day + [-400, 400]
    changes, offsets = _clock_changes(zone, *days)
    even = np.array([0.0, 7.0])
    plain = Calendar(per_day, epoch, changes * per_day + epoch, offsets, even, even)
    slots = int(min(per_day, _MINUTES))
    # A slot starts where a step does, even if the steps are not counted from midnight.
    lag = (plain.time_of_week(x[:1])[0] * per_day - 0.5 + 1e-3) % 1 - 1e-3 if slots == per_day else 0.0
    lag = lag if lag > 1e-3 else 0.0
    slot = np.floor(plain.time_of_week(x) * slots - lag).astype(np.int64) % (7 * slots)
    if weights is not None:  # scaled to add to the effective number of rows
        weights = weights * weights.sum() / np.square(weights).sum()
    rates = _weekly_rates(np.bincount(slot, weights, 7 * slots).reshape(7, slots)).ravel()
    if not np.ptp(rates):
        return plain
    # The last slot may run on past Sunday midnight, so its rate starts the week too.
    rates = np.r_[rates[-1], rates]
    starts = np.r_[0, np.arange(7 * slots) + lag] / slots
    kept = np.r_[lag > 0, rates[1:] != rates[:-1]]
    kept[1] |= lag == 0
    times = np.r_[starts[kept], 7]
    lengths = np.r_[0, (rates[kept] * np.diff(times)).cumsum()]
    return Calendar(per_day, epoch, plain.changes, offsets, times, 7 * lengths / lengths[-1])


def _weekly_rates(counts: Array) -> Array:
    """Smooth counts (7, slots): each weekday's share, times the hours of all days unless its own differ."""
    totals = counts.sum(axis=1)
    usual = counts.sum(axis=0).cumsum() / totals.sum()
    distances = np.abs(counts.cumsum(axis=1) - np.outer(totals, usual)).max(axis=1) / np.sqrt(totals.clip(1))
    own = (distances > 1.7) & (totals >= 20)  # by Kolmogorov's test
    shared = counts[~own].sum(axis=0)
    hours = np.tile(_in_blocks(shared if shared.any() else counts.sum(axis=0)), (7, 1))
    for day in np.flatnonzero(own):
        hours[day] = _in_blocks(counts[day])
    return _in_blocks(totals)[:, None] * hours


def _in_blocks(counts: Array) -> Array:
    """The shares of slots, equal within blocks that are chosen for penalised likelihood (Bayesian blocks)."""
    filled = np.flatnonzero(counts)
    edges = np.unique(np.r_[0, filled, filled + 1, len(counts)])
    before = np.r_[0, counts.cumsum()][edges]
    penalty = 2 + np.log(len(edges))
    best = np.zeros(len(edges))
    previous = np.zeros(len(edges), np.int64)
    for end in range(1, len(edges)):
        rows = before[end] - before[:end]
        totals = best[:end] + rows * np.log(rows.clip(1e-300) / (edges[end] - edges[:end])) - penalty
        previous[end] = np.argmax(totals)
        best[end] = totals[previous[end]]
    shares = np.zeros(len(counts))
    end = len(edges) - 1
    while end:
        block = slice(edges[previous[end]], edges[end])
        shares[block] = counts[block].mean() / counts.sum()
        end = previous[end]
    return shares


def _clock_changes(zone: str | None, first: float, last: float) -> tuple[Array, Array]:
    """Between two days since 1970: when the zone's offset changes, and the offsets, all in days."""
    if fixed := re.fullmatch(r"(?:UTC)?([+-])(\d\d):?(\d\d)", zone or "+00:00"):
        return np.zeros(0), np.array([int(fixed[1] + "1") * (int(fixed[2]) / 24 + int(fixed[3]) / 1440)])
    name = re.search(r"[A-Z][\w+-]*(/[\w+-]+)*", str(zone))  # dateutil's zones are named by a path
    try:
        clocks = zoneinfo.ZoneInfo(name[0] if name else "UTC")
    except zoneinfo.ZoneInfoNotFoundError:
        return np.zeros(0), np.zeros(1)

    def offset(minute: int) -> float:
        moment = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(minutes=minute)
        return (moment.astimezone(clocks).utcoffset() or datetime.timedelta()) / datetime.timedelta(days=1)

    start, stop = (int(np.clip(day, -25_000, 47_000)) * 1440 for day in (first, last))  # 1901 to 2098
    changes = []
    offsets = [offset(start)]
    for high in range(start, stop, 7 * 1440):
        if offset(high) != offsets[-1]:
            low = high - 7 * 1440
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if offset(middle) == offsets[-1] else (low, middle)
            changes.append(high / 1440)
            offsets.append(offset(high))
    return np.array(changes), np.array(offsets)
