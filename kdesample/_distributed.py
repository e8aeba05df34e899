"""A model's work, spread over the workers of a Dask cluster."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

import numpy as np

from kdesample._base import checks as check
from kdesample._base.types import Array, Data, Eps, Seed
from kdesample._folding.folded import folded
from kdesample._frames import is_frame
from kdesample._law import Law
from kdesample._samplers import generate
from kdesample._samplers.target import as_target

_ATTEMPTS = 5  # at one call; work that kills every worker it meets must fail in the end
_BATCH = 4096  # chains that share a seed; fixed, so that samples do not depend on the workers


class Distributed:
    """A fitted `KDE` or a `Mixture` whose methods run on a `distributed.Client`'s workers.

    The model is sent to each worker once, and again if workers are lost or restarted. Results agree with
    the model's own within its accuracy, except that "langevin" and "sde" draw other noise.
    """

    def __init__(self, model: Any, client: Any) -> None:
        target = as_target(model)
        if target.unfolded is None:
            raise TypeError(f"model must be a fitted KDE or a Mixture, not {model!r}")
        self._client = client
        self._law = folded(target.unfolded, target.fold)
        self._header = target.header
        self._remote = self._send()

    def _send(self) -> Any:
        # Running a task waits for a worker, and makes an adaptive cluster start one.
        self._client.submit(int, pure=False).result()
        return self._client.scatter(self._law, broadcast=True, hash=False)

    def _map(self, method: Callable[..., Array], x: Array, **options: Any) -> Array:
        threads = sum(self._client.nthreads().values())
        parts = np.array_split(x, max(min(len(x), 2 * threads), 1))
        return self._gather(method, parts, [options] * len(parts))

    def _gather(
        self, method: Callable[..., Array], parts: list[Array], options: list[dict[str, Any]]
    ) -> Array:
        """Dask recomputes a lost result, but cancels whatever needs data that was sent and then lost."""
        results: dict[int, Array] = {}
        for attempt in range(_ATTEMPTS):
            waiting = [i for i in range(len(parts)) if i not in results]
            try:
                if attempt or not any(self._client.who_has([self._remote]).values()):
                    self._remote = self._send()
                sent = self._client.scatter([parts[i] for i in waiting], hash=False)
                futures = {
                    i: self._client.submit(method, self._remote, part, pure=False, **options[i])
                    for i, part in zip(waiting, sent, strict=True)
                }
                for i, future in futures.items():
                    results[i] = future.result()
                break
            except (CancelledError, OSError):  # the second is a worker that died as data was sent to it
                if attempt == _ATTEMPTS - 1:
                    raise
        return np.concatenate([results[i] for i in range(len(parts))])

    def logpdf(self, x: Data, *, sigma: float = 0.0) -> Array:
        """As `KDE.logpdf`."""
        return self._map(Law.logpdf, self._header.rows(x), sigma=sigma)

    def pdf(self, x: Data, *, sigma: float = 0.0) -> Array:
        """As `KDE.pdf`."""
        return np.exp(self.logpdf(x, sigma=sigma))

    def grad_logpdf(self, x: Data, *, sigma: float = 0.0) -> Array:
        """As `KDE.grad_logpdf`."""
        return self._map(Law.grad_logpdf, self._header.rows(x), sigma=sigma)

    def regularized_score(self, x: Data, *, eps: Eps = "auto", sigma: float = 0.0) -> Array:
        """As `KDE.regularized_score`."""
        return self._map(Law.regularized_score, self._header.rows(x), eps=eps, sigma=sigma)

    def denoise(self, x: Data, *, sigma: float) -> Data:
        """As `KDE.denoise`."""
        rows = self._map(type(self._law).denoise, self._header.rows(x), sigma=sigma)
        return self._header.wrap(rows) if is_frame(x) else rows

    def sample(self, n: int = 1, *, method: str = "direct", eps: Eps = "auto", rng: Seed = None) -> Data:
        """As `KDE.sample`. Direct draws are made here, which is quicker than fetching them."""
        n = check.sample_size(n, self._law.d)
        if check.choice(method, "method", generate.METHODS) == "direct" or not n:
            return self._header.wrap(self._law.sample(n, rng=rng))
        generator = np.random.default_rng(rng)
        z = generate.noise(n, self._law.d + 1, method, generator)
        parts = np.array_split(z, min(-(-n // _BATCH), 256))
        options = [
            {"method": method, "eps": eps, "rng": seed, "total": n}
            for seed in generator.integers(2**63, size=len(parts))
        ]
        return self._header.wrap(self._gather(generate.transport, parts, options))
