"""Find the images of queries that matter to some kernels: the points near them that fold onto the queries."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._calculus import log_sum
from kdesample._folding.fold import Fold
from kdesample._kernels.margins import IDENTITY, Margins
from kdesample._kernels.space import is_diagonal
from kdesample._mixture import Mixture

_MOST = 1024  # images of one query; a weighted sample stands in for more, as there may be 3**d
_MOST_ROUGH = 16  # the same for a mixture whose rtol is at least `_ROUGH`, as while members are weighed
_ROUGH = 1e-3
_FEW = 4  # a query with fewer images keeps them all
_BATCH = 2**21  # numbers in a batch of images
_PROBES = 256
_FARTHEST = 1000  # deviations of a kernel, beyond which no image is sought


class Images(NamedTuple):
    rows: Array  # (images,): the query behind each
    points: Array  # (images, d)
    signs: Array  # (images, d): -1 where a column is mirrored
    log_weights: Array  # (images,): 0, unless it stands in for others too

    @classmethod
    def own(cls, x: Array, rows: Array) -> Images:
        """These queries themselves."""
        return cls(rows, x[rows], np.ones((len(rows), x.shape[1]), np.int8), np.zeros(len(rows)))

    def take(self, which: Array) -> Images:
        return Images(*(field.take(which, axis=0) for field in self))

    def join(self, other: Images) -> Images:
        return Images(*map(np.concatenate, zip(self, other, strict=True)))


class Kernels:
    """Some of a folded mixture's components, of like widths. Their weights are as in the whole."""

    def __init__(self, mixture: Mixture, fold: Fold, reach: float | None = None) -> None:
        self.mixture = mixture
        self.fold = fold
        self.most = _MOST_ROUGH if mixture.rtol >= _ROUGH else _MOST
        self.tolerance = max(mixture.rtol, 1e-16) / 16  # for each image that is left out
        self.deviations = np.sqrt(mixture.covariances.diagonal(0, 1, 2).max(axis=0))
        self.columns = np.flatnonzero(fold.is_folded & (self.deviations > 0)).tolist()
        self.is_diagonal = is_diagonal(mixture.covariances)
        self.extents = {k: (mixture.centres[:, k].min(), mixture.centres[:, k].max()) for k in self.columns}
        self.maps = [IDENTITY] * mixture.d
        self.reach = reach or math.sqrt(-2 * math.log(self.tolerance))  # of the maps, in deviations
        for k, (low, high) in self.extents.items():
            margin = self.reach * self.deviations[k]
            self.maps[k] = fold.images(k, low - margin, high + margin)
        self._has_turns = np.isfinite(fold.widths[self.columns]).any()
        self._prefixes: dict[int, Mixture] = {}

    @cached_property
    def margins(self) -> Margins:
        return self.mixture.as_margins(self.maps)

    @cached_property
    def _typical_counts(self) -> Array:
        """For each folded column, how many of a draw's values and their images matter, on average."""
        centres = self.mixture.centres[np.linspace(0, self.mixture.n_centres - 1, _PROBES, dtype=int)]
        noise = self.deviations * np.random.default_rng(0).standard_normal(centres.shape)
        probes = self.fold(centres + noise)
        reaches = np.full(_PROBES, math.sqrt(-2 * math.log(self.tolerance)))
        return np.array([1 + self._near(k, probes, reaches)[1].sum() / _PROBES for k in self.columns])

    @property
    def typical_count(self) -> float:
        return math.exp(min(np.log(self._typical_counts).sum(), 100))

    @cached_property
    def _order(self) -> list[int]:
        """All the columns, from those that have the fewest images."""
        free = [k for k in range(self.mixture.d) if k not in self.columns]
        return free + [self.columns[j] for j in np.argsort(self._typical_counts, kind="stable")]

    def _near(self, k: int, x: Array, reaches: Array) -> tuple[Array, Array]:
        """The rows' images in column k, (maps, m), and which of the new ones are in reach of the centres."""
        signs, offsets = self.maps[k]
        values = signs[:, None] * x[:, k] + offsets[:, None]
        low, high = self.extents[k]
        is_near = np.maximum(low - values, values - high) < reaches * self.deviations[k]
        if self.fold.is_periodic[k]:
            is_near &= values != self.fold.unwrapped_column(k, x[:, k])
        else:
            is_near[0] = False
        return values, is_near

    def images(self, x: Array, known: Array) -> Iterator[Images]:
        """In batches, the images of rows inside the box, other than their `unwrapped` selves.

        `known` is a log-density that each row has already. Images that add next to nothing are left out.
        """
        mixture = self.mixture
        log_peaks = mixture.kernel_sum.log_peaks
        log_ceiling = log_sum(np.log(np.maximum(mixture.block_weights, 1e-300)) + log_peaks)
        room = np.maximum(log_ceiling - known - math.log(self.tolerance), 0)
        reaches = np.sqrt(2 * room)  # in deviations of a kernel
        return self._batches(x, np.arange(len(x)), reaches)

    def _batches(self, x: Array, rows: Array, reaches: Array) -> Iterator[Images]:
        if self._has_turns and not self.is_diagonal and self.reach < _FARTHEST:
            # For a row that is far out in one column, the best image may be many turns away in another.
            is_far = reaches[rows] > self.reach
            if is_far.any():
                yield from self._wider._batches(x, rows[is_far], reaches)
            rows = rows[~is_far]
        most_maps = max(len(signs) for signs, _ in self.maps)
        size = _BATCH // most_maps
        for start in range(0, len(rows), size):
            part = rows[start : start + size]
            points = x.take(part, axis=0)
            counts = np.ones(len(part))
            for k in self.columns:
                counts *= 1 + self._near(k, points, reaches[part])[1].sum(axis=0)
                np.minimum(counts, self.most * most_maps, out=counts)
            batch_of = counts[counts > 1].cumsum() * x.shape[1] // _BATCH
            for batch in np.split(part[counts > 1], np.flatnonzero(np.diff(batch_of)) + 1):
                if len(batch):
                    found = self._sweep(x[batch], reaches[batch])
                    yield found._replace(rows=batch[found.rows])

    @cached_property
    def _wider(self) -> Kernels:
        wider = Kernels(self.mixture, self.fold, 4 * self.reach)
        wider._order = self._order
        wider._prefixes = self._prefixes
        return wider

    def _sweep(self, x: Array, reaches: Array) -> Images:
        """Take the columns in turn: branch into each one's images, and prune those that are now unlikely."""
        own = self.fold.unwrapped(x)
        found = Images.own(own, np.zeros(0, np.int64))
        for done, k in enumerate(self._order, 1):
            if k not in self.columns:
                continue
            values, is_near = self._near(k, x, reaches)
            parents = found.join(Images.own(own, np.flatnonzero(is_near.any(axis=0))))
            which, parent = np.nonzero(is_near[:, parents.rows])
            children = parents.take(parent)
            children.points[:, k] = values[which, children.rows]
            children.signs[:, k] = self.maps[k][0][which]
            found = found.join(children)
            if done < len(self._order):
                found = self._pruned(found, own, done)
        return found

    def _pruned(self, found: Images, own: Array, done: int) -> Images:
        """Judge images by the marginal of the first columns. Later ones only share out each one's mass."""
        is_crowded = np.bincount(found.rows, minlength=len(own)) >= _FEW
        judged = np.flatnonzero(is_crowded[found.rows])
        if not len(judged):
            return found
        if done not in self._prefixes:
            self._prefixes[done] = self.mixture.marginal(self._order[:done]).with_precision(np.float32, 1e-2)
        rivals = found.take(judged).join(Images.own(own, np.flatnonzero(is_crowded)))
        points = rivals.points.take(self._order[:done], axis=1)
        logp = self._prefixes[done].evaluate(points, gradient=False)[0] + rivals.log_weights
        best = np.full(len(own), np.finfo(float).min)
        np.maximum.at(best, rivals.rows, logp)
        shares = np.exp(logp - best[rivals.rows])[: len(judged)]
        shares[shares < self.tolerance] = 0
        boosts = np.ones(len(found.rows))
        boosts[judged] = _thinned(found.rows[judged], shares, self.most)
        kept = np.flatnonzero(boosts)
        return found.take(kept)._replace(log_weights=found.log_weights[kept] + np.log(boosts[kept]))


def _thinned(rows: Array, shares: Array, most: int) -> Array:
    """Factors on the shares that leave at most about so many of each row's above 0, and keep their total.

    Shares over a threshold stay as they are, and a systematic sample of the rest is raised to it (Fearnhead
    and Clifford's resampling).
    """
    is_over = np.bincount(rows, shares > 0) > most
    factors = (shares > 0) * 1.0
    crowd = np.flatnonzero(is_over[rows] & (shares > 0))
    if not len(crowd):
        return factors
    crowd = crowd[np.argsort(rows[crowd], kind="stable")]
    shares = shares[crowd]
    _, firsts, row = np.unique(rows[crowd], return_index=True, return_inverse=True)
    is_sure = np.zeros(len(crowd), bool)
    for _ in range(8):
        threshold = np.bincount(row, shares * ~is_sure) / np.maximum(most - np.bincount(row, is_sure), 1)
        is_sure = shares > threshold[row]
    chances = np.minimum(shares / threshold[row], 1)
    unsure = chances * ~is_sure
    before = unsure.cumsum() - unsure
    before -= before[firsts][row]
    is_picked = np.floor(before + unsure + 0.5) > np.floor(before + 0.5)
    factors[crowd] = (is_sure | is_picked) / chances
    return factors
