"""A model's work, spread over the workers of a Dask cluster."""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from kdesample._base import checks as check
from kdesample._base.types import Array, Data, Eps, Seed
from kdesample._cluster import Cluster
from kdesample._folding.folded import folded
from kdesample._frames import is_frame
from kdesample._law import Law
from kdesample._samplers import generate
from kdesample._samplers.target import as_target
from kdesample._synthesizer import Synthesizer
from kdesample._tables.cells.table import Table
from kdesample._tables.drawing.finishing import Drawn
from kdesample._tables.drawing.sampling import Piece

_BATCH = 4096  # chains that share a seed; fixed, so that samples do not depend on the workers


class Distributed:
    """A fitted `KDE`, `Mixture` or `Synthesizer` whose methods run on a `distributed.Client`'s workers.

    The model is sent to each worker once, and again if workers are lost or restarted. Results agree with
    the model's own within its accuracy, except that a `KDE`'s "langevin" and "sde" draw other noise.

    For a `Synthesizer` it has `sample`, `batches`, `logpdf` and `score_samples`, with that model's arguments.
    """

    def __new__(cls, model: Any, client: Any) -> Any:
        if isinstance(model, Synthesizer):
            return _DistributedSynthesizer(model, client)
        return super().__new__(cls)

    def __init__(self, model: Any, client: Any) -> None:
        target = as_target(model)
        if target.unfolded is None:
            raise TypeError(f"model must be a fitted KDE, a Mixture or a Synthesizer, not {model!r}")
        self._law = folded(target.unfolded, target.fold)
        self._header = target.header
        self._cluster = Cluster(client, self._law)

    def _map(self, method: Callable[..., Array], x: Data, **options: Any) -> Array:
        rows = self._header.rows(x)
        parts = np.array_split(rows, max(min(len(rows), self._cluster.appetite), 1))
        return np.concatenate(self._cluster.map(method, parts, **options))

    def logpdf(self, x: Data, *, sigma: float = 0.0) -> Array:
        """As `KDE.logpdf`."""
        return self._map(Law.logpdf, x, sigma=sigma)

    def pdf(self, x: Data, *, sigma: float = 0.0) -> Array:
        """As `KDE.pdf`."""
        return np.exp(self.logpdf(x, sigma=sigma))

    def grad_logpdf(self, x: Data, *, sigma: float = 0.0) -> Array:
        """As `KDE.grad_logpdf`."""
        return self._map(Law.grad_logpdf, x, sigma=sigma)

    def regularized_score(self, x: Data, *, eps: Eps = "auto", sigma: float = 0.0) -> Array:
        """As `KDE.regularized_score`."""
        return self._map(Law.regularized_score, x, eps=eps, sigma=sigma)

    def denoise(self, x: Data, *, sigma: float) -> Data:
        """As `KDE.denoise`."""
        rows = self._map(type(self._law).denoise, x, sigma=sigma)
        return self._header.wrap(rows) if is_frame(x) else rows

    def sample(self, n: int = 1, *, method: str = "direct", eps: Eps = "auto", rng: Seed = None) -> Data:
        """As `KDE.sample`. Direct draws are made here, which is quicker than fetching them."""
        n = check.sample_size(n, self._law.d)
        if check.choice(method, "method", generate.METHODS) == "direct" or not n:
            return self._header.wrap(self._law.sample(n, rng=rng))
        generator = np.random.default_rng(rng)
        z = generate.noise(n, self._law.d + 1, method, generator)
        noises = np.array_split(z, min(-(-n // _BATCH), 256))
        parts = list(zip(noises, generator.integers(2**63, size=len(noises)), strict=True))
        rows = self._cluster.map(_transport, parts, method=method, eps=eps, total=n)
        return self._header.wrap(np.concatenate(rows))


class _DistributedSynthesizer:
    """Workers draw the rows. Identifiers are made up here, so that none comes twice."""

    def __init__(self, model: Synthesizer, client: Any) -> None:
        model._require_fit()
        self._model = copy.copy(model)  # which a later fit of the original leaves alone
        self._cluster = Cluster(client, self._model)

    def sample(
        self,
        n: int | None = None,
        *,
        given: Any = None,
        method: str = "direct",
        eps: Eps = "auto",
        rng: Seed = None,
    ) -> Data:
        """As `Synthesizer.sample`, with the same rows for the same seed."""
        return self._model._sample(n, given, method, eps, rng, self._draw)

    def batches(
        self,
        n: int | None = None,
        *,
        given: Any = None,
        method: str = "direct",
        eps: Eps = "auto",
        rng: Seed = None,
    ) -> Iterator[Table]:
        """As `Synthesizer.batches`. Only two batches for each of the cluster's threads are held at a time."""
        return self._model._batches(n, given, method, eps, rng, self._draw)

    def _draw(self, pieces: Iterable[Piece]) -> Iterator[tuple[Piece, Drawn]]:
        waiting = iter(pieces)
        while some := list(itertools.islice(waiting, self._cluster.appetite)):
            yield from zip(some, self._cluster.map(_draw_piece, some), strict=True)

    def logpdf(self, table: Data) -> Array:
        """As `Synthesizer.logpdf`."""
        return self._map(Synthesizer.logpdf, table)

    def score_samples(self, X: Data) -> Array:
        """As `Synthesizer.score_samples`."""
        return self._map(Synthesizer.score_samples, X)

    def _map(self, method: Callable[..., Array], data: Data) -> Array:
        table, columns = self._model._matched(data)
        count = max(min(len(table), self._cluster.appetite), 1)
        parts = [
            Table([cells.take(rows) for cells in columns])
            for rows in np.array_split(np.arange(len(table)), count)
        ]
        return np.concatenate(self._cluster.map(method, parts))


def _transport(law: Any, part: tuple[Array, int], **options: Any) -> Array:
    noise, seed = part
    return generate.transport(law, noise, rng=seed, **options)


def _draw_piece(model: Synthesizer, piece: Piece) -> Drawn:
    return piece.draw(model._model)
