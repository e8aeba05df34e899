"""Whether chains have converged, judged from running sums, so that no path need be kept."""

import copy
import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.space import spaced

MOST_RHAT = 1.05
_LEAST_ESS = 50  # with fewer, R-hat is often low by luck
_MANY_CHAINS = 16  # enough to judge them as a crowd,
_CROWD_ESS = 200  # if they have this many effective samples; with fewer, those tests would be too weak
_MOST_MEMORY = MOST_RHAT**2 - 1  # the share of a variance that may persist through a run, as R-hat allows
_MOST_DRIFT = 0.1  # between the halves of a run, in standard deviations
_FALSE_ALARMS = 1e-4  # the chance that a test of a crowd fails by luck, in any column
_BATCHES = 2048  # over all chains, which gives the effective size to about a tenth
_MOST_BATCHES = 1024  # of one chain
_MOST_SUMS = 2**19
_MOST_CHAINS = 4096


class Tally:
    """Each chain's sums of values and of their squares, in consecutive batches of steps.

    The values are the position's columns and then the log-density, less those at the start, the `origins`.
    """

    def __init__(self, origins: Array, n_steps: int) -> None:
        chains, columns = origins.shape
        affordable = _MOST_SUMS // max(origins.size, 1)
        wanted = min(max(_BATCHES // max(chains, 1), 32), _MOST_BATCHES, affordable)
        self.n_batches = min(max(wanted, 4), n_steps) // 4 * 4  # whole quarters; none if it is too short
        self.n_steps = n_steps
        self.origins = origins
        self.sums = np.zeros((chains, self.n_batches, 2, columns))

    def sample(self) -> Tally:
        """That of evenly spaced chains, if there are more than it takes to judge them."""
        sample = copy.copy(self)
        chosen = spaced(len(self.origins), _MOST_CHAINS)
        sample.origins = self.origins[chosen]
        sample.sums = self.sums[chosen]
        return sample

    def moments(self, parts: int) -> tuple[Array, Array]:
        """Each chain's mean and variance in so many parts of the run, (chains, parts, columns).

        The means are relative to their own mean.
        """
        chains, _, _, columns = self.sums.shape
        counts = np.diff(-(-np.arange(parts + 1) * self.n_steps // parts))[:, None]
        sums = self.sums.reshape(chains, parts, -1, 2, columns).sum(axis=2)
        shifts = sums[:, :, 0] / counts
        variances = np.maximum(sums[:, :, 1] / counts - shifts**2, 0)
        means = shifts + (self.origins - self.origins[0])[:, None]
        return means - means.mean(axis=(0, 1)), variances


class Diagnosis(NamedTuple):
    rhat: Array  # (d,)
    ess: Array  # (d,)
    fault: str | None  # why the chains have not converged


def diagnose(tally: Tally, moving: Array, labels: list[str]) -> Diagnosis:
    """`moving` says which columns are not constant by design, and `labels` names them all."""
    chains = len(tally.origins)
    if not tally.n_batches or not chains:
        unknown = np.full(len(moving), np.nan)
        return Diagnosis(unknown, unknown, f"n_steps={tally.n_steps} is too few to judge")
    tally = tally.sample()
    with np.errstate(all="ignore"):
        means, variances = tally.moments(2)
        variance = np.mean(means**2 + variances, axis=(0, 1))
        # The log-density may be constant too: a uniform target's is, and a denoiser has none.
        judged = np.append(moving, variance[-1] > 1e-12)
        rhat = np.where(judged, _split_rhat(means, variances, tally.n_steps / 2), 1.0)
        ess = np.where(judged, _effective_size(tally, variance), len(tally.origins) * tally.n_steps)
        fault = _fault(tally, rhat, ess, judged, [*labels, "the log-density"])
    return Diagnosis(rhat[:-1], ess[:-1] * (chains / len(tally.origins)), fault)


def _split_rhat(means: Array, variances: Array, length: float) -> Array:
    """Gelman and Rubin's, with each half of a chain counted as a chain. It is infinite if none has moved."""
    between = means.var(axis=(0, 1), ddof=1)
    within = variances.mean(axis=(0, 1)) * length / (length - 1)
    return np.where(within > 0, np.sqrt((length - 1) / length + between / within), np.inf)


def _effective_size(tally: Tally, variance: Array) -> Array:
    """The variance of a draw over that of the mean, which is Geyer's monotone sum over the batches' lags."""
    means = tally.moments(tally.n_batches)[0]
    chains, n, columns = means.shape
    halves = means.reshape(2 * chains, n // 2, columns)
    levels = halves.mean(axis=1, keepdims=True)
    power = np.square(np.abs(np.fft.rfft(halves - levels, n, axis=1))).mean(axis=0)
    within = np.fft.irfft(power, axis=0)[: n // 2] / (n // 2)
    between = levels.var(axis=(0, 1), ddof=1)
    # As in Stan and ArviZ, the halves' differences count at every lag, less what luck accounts for.
    autocovariance = within + between
    autocovariance[1:] -= variance / (tally.n_steps / 2)
    pairs = autocovariance.reshape(-1, 2, columns).sum(axis=1)
    monotone = np.minimum.accumulate(np.maximum(pairs, 0))
    variance_of_mean = (2 * monotone.sum(axis=0) - autocovariance[0]) / (chains * n)
    draws = chains * tally.n_steps
    most = draws * max(math.log10(draws), 1)  # Stan's cap, for chains that swing from side to side
    return np.nan_to_num(variance / np.maximum(variance_of_mean, variance / most), nan=1.0)


def _fault(tally: Tally, rhat: Array, ess: Array, judged: Array, labels: list[str]) -> str | None:
    if not (rhat < MOST_RHAT).all():
        if len(tally.origins) >= _MANY_CHAINS and ess.min() >= _CROWD_ESS and np.isfinite(rhat).all():
            return _fault_of_crowd(tally, judged, labels)
        worst = _worst(rhat, MOST_RHAT)
        return f"R-hat is {rhat[worst]:.2f} for {labels[worst]}, and should be under {MOST_RHAT}"
    if ess.min() < _LEAST_ESS:
        worst = _worst(-ess, -_LEAST_ESS)
        return f"{labels[worst]} has only {ess[worst]:.0f} effective samples"
    return None


def _fault_of_crowd(tally: Tally, judged: Array, labels: list[str]) -> str | None:
    """Short chains have a high R-hat even when they are right. So ask if they forget, and if they drift.

    A fault must be both large enough to matter, and too large to be luck.
    """
    chains = len(tally.origins)
    luck = -NormalDist().inv_cdf(_FALSE_ALARMS / (3 * len(labels)))
    means, variances = tally.moments(4)
    squares = means**2 + variances
    variance = squares.mean(axis=(0, 1))

    first = means[:, 0] - means[:, 0].mean(axis=0)
    last = means[:, -1] - means[:, -1].mean(axis=0)
    covariance = np.mean(first * last, axis=0)
    correlation = covariance / (first.std(axis=0) * last.std(axis=0))
    is_real = correlation > math.tanh(luck / math.sqrt(chains - 3))
    memory = np.where(judged & is_real, covariance / variance, 0)
    if memory.max() > _MOST_MEMORY:
        worst = _worst(memory, _MOST_MEMORY)
        return f"in {labels[worst]}, they end near where they began (correlation {correlation[worst]:.2f})"

    for name, values, unit in (("mean", means, np.sqrt(variance)), ("spread", squares, 2 * variance)):
        changes = (values[:, 2:].mean(axis=1) - values[:, :2].mean(axis=1)) / unit
        drift = np.abs(changes.mean(axis=0))
        is_real = drift > luck * changes.std(axis=0) / math.sqrt(chains - luck**2 / 2)
        drift = np.where(judged & is_real, drift, 0)
        if drift.max() > _MOST_DRIFT:
            return f"the {name} of {labels[_worst(drift, _MOST_DRIFT)]} is still drifting"
    return None


def _worst(values: Array, limit: float) -> int:
    """The column of the highest value. The log-density, which is last, is named only if it alone fails."""
    if (values[:-1] < limit).all():
        return len(values) - 1
    return int(np.argmax(values[:-1]))
