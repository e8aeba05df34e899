"""A target at every noise level, in coordinates where its units do not matter."""

import math
from typing import Any

import numpy as np

from kdesample import _checks as check
from kdesample._kernels.space import factors_of, whitening_of
from kdesample._mixture import Mixture
from kdesample._samplers.chains import Chains
from kdesample._samplers.langevin import kernel_shape
from kdesample._samplers.schedules import EXPLODING
from kdesample._samplers.targets import Denoiser, mixture_of
from kdesample._types import Array, Eps

_PURE_NOISE = 1e4  # the level at which a user's denoiser is asked about infinite noise


class Noised:
    """`units` is "data", "standard" (each column by its spread) or "white". A denoiser keeps its own."""

    def __init__(self, target: Any, d: int, units: str, eps: Eps) -> None:
        self.scaling, self.eps, self.n_evals = EXPLODING, eps, 0
        self.slack: Array | float = 0.0  # how much lower than usual each chain's automatic floor lies
        self.under_floor: Array = np.zeros(0, bool)
        self.acceptances: list[float] = []
        self.origin, self.factor, self.inverse, self.log_volume = np.zeros(d), np.eye(d), np.eye(d), 0.0
        self.model: Any = mixture_of(target) or Denoiser(target)
        if not check.is_auto(eps, "eps") and check.number(eps, "eps") and isinstance(self.model, Denoiser):
            raise ValueError("eps is a floor on the density, and a denoiser has none")
        if isinstance(self.model, Mixture):
            covariance, self.origin = self.model.cov(), self.model.mean()
            if units == "data" or not covariance.any():
                covariance = np.diag(self.model.varying.astype(float))
            elif units == "standard" or not self.model.smooth:
                covariance = np.diag(covariance.diagonal())
            else:  # one wild row can correlate the columns to within rounding error
                covariance += 1e-12 * np.diag(covariance.diagonal())
            self.factor, self.inverse = factors_of(covariance[None])[0], whitening_of(covariance[None])[0][0]
            self.log_volume = np.log(self.factor.diagonal()[self.model.varying]).sum()
            self.model = self.model.affine(self.inverse, self.origin)
        self.varying = self.factor.diagonal() > 0

    def to_data(self, x: Array) -> Array:
        return x @ self.factor.T + self.origin

    def from_data(self, x: Array) -> Array:
        return (x - self.origin) @ self.inverse.T

    def variances(self) -> Array:
        return self.model.cov().diagonal() if isinstance(self.model, Mixture) else np.zeros(len(self.origin))

    def scales(self) -> tuple[float, float]:
        """The noise levels between which the target changes: its narrowest kernel, and its extent."""
        if not isinstance(self.model, Mixture):
            return 0.003, 4.0
        model, varying = self.model, self.varying
        kernels = model.covariances[model.block_weights > 1e-4 / len(model.sizes)][:, varying][:, :, varying]
        finest = math.sqrt(max(np.linalg.eigvalsh(kernels).min(), 1e-24)) if model.smooth else 1e-4
        reaches, weights = np.abs(model.centres).max(axis=1), model.weights
        extent = 2.0
        while weights[reaches > 2 * extent].sum() > 1e-4:
            extent *= 2
        return finest, max(extent, 4 * finest)

    def velocity(self, x: Array, t: float) -> Array:
        """The probability flow, from the posterior means of the signal and of the noise."""
        alpha, sigma, d_alpha, d_sigma = self.scaling.coefficients(t)
        self.n_evals += 1
        if isinstance(self.model, Denoiser):
            level = sigma / alpha if alpha else _PURE_NOISE
            signal = self.model(x * (level / sigma), level)
            return d_alpha * signal + d_sigma * (x - alpha * signal) / sigma
        if not alpha:  # pure noise says nothing, so the signal's mean is the model's, which is zero
            return d_sigma * x
        level = sigma / alpha
        noised, scaled = self.model.noised(level), x / alpha
        logp, score = noised.evaluate(scaled)
        velocity = d_alpha * (scaled + level**2 * score) - d_sigma * level * score
        headroom = logp - self._log_floor(noised, alpha)
        self.under_floor = headroom < 0
        return velocity * np.exp(np.minimum(headroom, 0))[:, None] if self.under_floor.any() else velocity

    def _log_floor(self, noised: Mixture, alpha: float) -> Array | float:
        """A number is a density of the state in data units, so it changes with the coordinates."""
        if self.eps == "auto":
            return noised.log_floor() - noised.floor_depth - self.slack
        return check.log_eps(self.eps) + self.log_volume + self.varying.sum() * math.log(alpha)

    def relax(
        self, x: Array, level: float, method: str, step_size: float, n_steps: int, rng: np.random.Generator
    ) -> Array:
        """Langevin steps at one level. `step_size` is a multiple of the variance of the noised kernels."""
        alpha = self.scaling.coefficients(self.scaling.time(level))[0]
        target, eps = self.model.noised(level), self.eps
        if isinstance(target, Mixture) and eps != "auto":
            eps = math.exp(min(self._log_floor(target, alpha), 700))
        chains = Chains(target, x / alpha, eps, 1.0, rng)
        shape = kernel_shape(target) if isinstance(target, Mixture) else level**2 * np.eye(x.shape[1])
        chains.use(method, step_size, shape)
        chains.skip(n_steps)
        self.n_evals, self.under_floor = self.n_evals + chains.n_evals, chains.under_floor
        self.acceptances += [] if chains.acceptance is None else [chains.acceptance]
        return chains.x * alpha
