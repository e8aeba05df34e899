"""A model's work, spread over the workers of a Dask cluster."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kdesample import _checks as check
from kdesample._frames import Header, is_frame
from kdesample._mixture import Mixture
from kdesample._samplers import generate
from kdesample._samplers.targets import mixture_of
from kdesample._types import Array, Data, Eps, Seed

_BATCH = 4096  # chains that share a seed; fixed, so that samples do not depend on the workers


class Distributed:
    """A fitted `KDE` or a `Mixture` whose methods run on a `distributed.Client`'s workers.

    The model is sent to each worker once. Results agree with the model's own within its `rtol`, except
    that "langevin" and "sde" draw other noise.
    """

    def __init__(self, model: Any, client: Any) -> None:
        mixture = mixture_of(model)
        if mixture is None:
            raise TypeError(f"model must be a fitted KDE or a Mixture, not {model!r}")
        self._client, self._mixture = client, mixture
        self._header = getattr(model, "_header", Header(mixture.d))
        self._remote = client.scatter(mixture, broadcast=True, hash=False)

    def _map(self, method: Callable[..., Array], x: Array, **options: Any) -> Array:
        parts = np.array_split(x, max(min(len(x), 2 * sum(self._client.nthreads().values())), 1))
        return self._gather(method, parts, [options] * len(parts))

    def _gather(
        self, method: Callable[..., Array], parts: list[Array], options: list[dict[str, Any]]
    ) -> Array:
        jobs = zip(self._client.scatter(parts, hash=False), options, strict=True)
        futures = [self._client.submit(method, self._remote, part, pure=False, **own) for part, own in jobs]
        return np.concatenate(self._client.gather(futures))

    def logpdf(self, x: Data, *, sigma: float = 0.0) -> Array:
        """As `KDE.logpdf`."""
        return self._map(Mixture.logpdf, self._header.rows(x), sigma=sigma)

    def pdf(self, x: Data, *, sigma: float = 0.0) -> Array:
        """As `KDE.pdf`."""
        return np.exp(self.logpdf(x, sigma=sigma))

    def grad_logpdf(self, x: Data, *, sigma: float = 0.0) -> Array:
        """As `KDE.grad_logpdf`."""
        return self._map(Mixture.grad_logpdf, self._header.rows(x), sigma=sigma)

    def regularized_score(self, x: Data, *, eps: Eps = "auto", sigma: float = 0.0) -> Array:
        """As `KDE.regularized_score`."""
        return self._map(Mixture.regularized_score, self._header.rows(x), eps=eps, sigma=sigma)

    def denoise(self, x: Data, *, sigma: float) -> Data:
        """As `KDE.denoise`."""
        rows = self._map(Mixture.denoise, self._header.rows(x), sigma=sigma)
        return self._header.wrap(rows) if is_frame(x) else rows

    def sample(self, n: int = 1, *, method: str = "direct", eps: Eps = "auto", rng: Seed = None) -> Data:
        """As `KDE.sample`. Direct draws are made here, which is quicker than fetching them."""
        n = check.sample_size(n, self._mixture.d)
        if check.choice(method, "method", generate.METHODS) == "direct" or not n:
            return self._header.wrap(self._mixture.sample(n, rng=rng))
        generator = np.random.default_rng(rng)
        z = generate.noise(n, self._mixture.d, method, generator)
        parts = np.array_split(z, min(-(-n // _BATCH), 256))
        options = [
            {"method": method, "eps": eps, "rng": seed} for seed in generator.integers(2**63, size=len(parts))
        ]
        return self._header.wrap(self._gather(generate.transport, parts, options))
