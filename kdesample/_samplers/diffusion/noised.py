"""A target at every noise level, in coordinates where its units do not matter."""

import math
from abc import ABC, abstractmethod

import numpy as np

from kdesample._base.types import Array
from kdesample._floor import Floor, damping
from kdesample._kernels.space import factors_of, whitening_of
from kdesample._mixture import Mixture
from kdesample._samplers.diffusion.schedules import EXPLODING
from kdesample._samplers.mcmc.chains import Chains
from kdesample._samplers.mcmc.moves import Move
from kdesample._samplers.mcmc.preconditioner import Preconditioner
from kdesample._samplers.target import Diffusible, MixtureTarget

_PURE_NOISE = 1e4  # the level at which a user's denoiser is asked about infinite noise
_NEGLIGIBLE = 1e-4  # a share of the mass that the schedule need not resolve


class Noised(ABC):
    """The state is `alpha * signal + sigma * noise`, and a row of data is `origin + factor @ signal`."""

    smooth: bool  # whether it has a score with no noise at all
    size = 1.0  # the standard deviation of its widest column

    def __init__(
        self, target: Diffusible, origin: Array, factor: Array, inverse: Array, floor: Floor
    ) -> None:
        self.target = target
        self.origin = origin
        self.factor = factor
        self.inverse = inverse
        self.floor = floor
        self.varying = factor.any(axis=0)
        self.scaling = EXPLODING
        self.squared_noise: Array | float = 0.0  # the squared length of each chain's starting noise
        self.n_evals = 0
        self.under_floor: Array = np.zeros(0, bool)
        self.acceptances: list[float] = []

    @abstractmethod
    def start(self, z: Array, level: float) -> Array:
        """The state at a high level, from standard normal rows. It has the true covariance, if known."""

    @abstractmethod
    def scales(self) -> tuple[float, float]:
        """The noise levels between which the target changes: its narrowest kernel, and its extent."""

    @abstractmethod
    def velocity(self, x: Array, t: float) -> Array:
        """The probability flow, from the posterior means of the signal and of the noise."""

    def to_data(self, x: Array) -> Array:
        return x @ self.factor.T + self.origin

    def from_data(self, x: Array) -> Array:
        return (x - self.origin) @ self.inverse.T

    def _floor_at(self, alpha: float) -> Floor:
        """A numeric floor is a density of the state in data units, and scores are of the state over alpha."""
        return self.floor.rescaled(self.varying.sum() * math.log(alpha))

    def relax(
        self,
        x: Array,
        level: float,
        move: type[Move],
        step_size: float,
        n_steps: int,
        rng: np.random.Generator,
    ) -> Array:
        """Langevin steps at one level. `step_size` is a multiple of the variance of the noised kernels."""
        alpha = self.scaling.coefficients(self.scaling.time(level))[0]
        target = self.target.noised(level)
        chains = Chains(target, x / alpha, self._floor_at(alpha), 1.0, rng)
        if target.mixture is None:
            chains.use(move, Preconditioner.diagonal(np.full(x.shape[1], level)))
        else:
            chains.use(move, Preconditioner.of_kernels(target.mixture))
        chains.step_sizes[:] = step_size
        chains.skip(n_steps)
        self.n_evals += chains.n_evals
        self.under_floor = chains.under_floor
        if chains.acceptance is not None:
            self.acceptances.append(chains.acceptance)
        return chains.x * alpha


def noised_of(target: Diffusible, d: int, units: str, floor: Floor) -> Noised:
    """`units` is "data", "standard" (each column by its spread) or "white". A denoiser keeps its own."""
    if target.mixture is None:
        return NoisedDenoiser(target, d, floor)
    return NoisedMixture(target.mixture, units, floor)


class NoisedMixture(Noised):
    def __init__(self, mixture: Mixture, units: str, floor: Floor) -> None:
        unit = _unit_covariance(mixture, units)[None]
        factor = factors_of(unit)[0]
        inverse = whitening_of(unit)[0][0]
        log_volume = np.log(factor.diagonal()[mixture.varying]).sum()
        if units == "white" and mixture.smooth:
            axes = _kernel_axes(mixture, inverse)
            factor = factor @ axes
            inverse = axes.T @ inverse
        self.mixture = _without_rounding(mixture.affine(inverse, mixture.mean()))
        self.smooth = self.mixture.smooth
        self.size = math.sqrt(self.mixture.cov().diagonal().max()) or 1.0
        super().__init__(
            MixtureTarget(self.mixture), mixture.mean(), factor, inverse, floor.rescaled(log_volume)
        )

    def start(self, z: Array, level: float) -> Array:
        alpha, sigma = self.scaling.coefficients(self.scaling.time(level))[:2]
        if not alpha:
            return sigma * z
        variances, axes = np.linalg.eigh(self.mixture.cov())
        return (z @ axes * np.sqrt(alpha**2 * np.maximum(variances, 0) + sigma**2)) @ axes.T * self.varying

    def scales(self) -> tuple[float, float]:
        mixture = self.mixture
        finest = 1e-4 * self.size
        if self.smooth:
            kernels = mixture.covariances[mixture.block_weights > _NEGLIGIBLE / len(mixture.sizes)]
            kernels = kernels[:, self.varying][:, :, self.varying]
            finest = math.sqrt(max(float(np.linalg.eigvalsh(kernels).min()), 1e-24 * self.size**2))
        # Modes part at a noise level near their distance, which may be far more than any one column shows.
        reaches = np.linalg.norm(mixture.centres, axis=1)
        weights = mixture.weights
        extent = 2 * self.size
        while weights[reaches > 2 * extent].sum() > _NEGLIGIBLE:
            extent *= 1.25
        return finest, max(extent, 4 * finest)

    def velocity(self, x: Array, t: float) -> Array:
        alpha, sigma, d_alpha, d_sigma = self.scaling.coefficients(t)
        self.n_evals += 1
        if not alpha:  # pure noise says nothing, so the signal's mean is the model's, which is zero
            return d_sigma * x
        level = sigma / alpha
        noised = self.mixture.noised(level)
        scaled = x / alpha
        logp, velocity = noised.evaluate(scaled)
        # The signal's mean is `scaled + level**2 * score`, and the noise's is `-level * score`.
        velocity *= d_alpha * level**2 - d_sigma * level
        scaled *= d_alpha
        velocity += scaled
        log_floor = self._floor_at(alpha).for_flow(noised, self.squared_noise)
        self.under_floor = logp < log_floor
        if self.under_floor.any():
            velocity *= damping(logp, log_floor)[:, None]
        return velocity


def _kernel_axes(mixture: Mixture, whitening: Array) -> Array:
    """A rotation that keeps the mixture white and makes its heaviest kernel diagonal, which is quicker."""
    kernel = whitening @ mixture.covariances[np.argmax(mixture.block_weights)] @ whitening.T
    varying = np.ix_(mixture.varying, mixture.varying)
    axes = np.eye(mixture.d)
    axes[varying] = np.linalg.eigh(kernel[varying])[1]
    return axes


def _without_rounding(mixture: Mixture) -> Mixture:
    """With diagonal covariances, if they are so but for rounding."""
    variances = mixture.covariances * np.eye(mixture.d)
    spreads = np.sqrt(variances.sum(axis=2))
    if (np.abs(mixture.covariances - variances) <= 1e-12 * spreads[:, None] * spreads[:, :, None]).all():
        return mixture.with_covariances(variances)
    return mixture


def _unit_covariance(mixture: Mixture, units: str) -> Array:
    """The covariance that becomes the identity in these units."""
    covariance = mixture.cov()
    if units == "data" or not covariance.any():
        return np.diag(mixture.varying.astype(float))
    variances = np.diag(covariance.diagonal())
    if units == "standard" or not mixture.smooth:
        return variances
    return covariance + 1e-12 * variances  # one wild row can correlate the columns to within rounding error


class NoisedDenoiser(Noised):
    smooth = False

    def __init__(self, denoiser: Diffusible, d: int, floor: Floor) -> None:
        if floor.needs_density:
            raise ValueError("eps is a floor on the density, and a denoiser has none")
        super().__init__(denoiser, np.zeros(d), np.eye(d), np.eye(d), floor)

    def start(self, z: Array, level: float) -> Array:
        return self.scaling.coefficients(self.scaling.time(level))[1] * z

    def scales(self) -> tuple[float, float]:
        return 0.003, max(4.0, math.sqrt(len(self.origin)))  # for data of about unit scale

    def velocity(self, x: Array, t: float) -> Array:
        alpha, sigma, d_alpha, d_sigma = self.scaling.coefficients(t)
        self.n_evals += 1
        level = sigma / alpha if alpha else _PURE_NOISE
        signal = self.target.denoise(x * (level / sigma), level)
        return d_alpha * signal + d_sigma * (x - alpha * signal) / sigma
