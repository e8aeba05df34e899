"""Run a function of one model on a Dask cluster, through the loss of any workers."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any

_ATTEMPTS = 5  # at one call; work that kills every worker it meets must fail in the end


class Cluster:
    """Holds a copy of the model on each of a client's workers."""

    def __init__(self, client: Any, model: Any) -> None:
        self._client = client
        self._model = model
        self._remote = self._send()

    def _send(self) -> Any:
        # Running a task waits for a worker, and makes an adaptive cluster start one.
        self._client.submit(int, pure=False).result()
        return self._client.scatter(self._model, broadcast=True, hash=False)

    @property
    def appetite(self) -> int:
        """How many parts keep every worker busy."""
        return max(2 * sum(self._client.nthreads().values()), 1)

    def map(self, function: Callable[..., Any], parts: Sequence[Any], **options: Any) -> list[Any]:
        """`function(model, part, **options)` for each part.

        Dask recomputes a lost result, but cancels whatever needs data that was sent and then lost.
        """
        results: dict[int, Any] = {}
        for attempt in range(_ATTEMPTS):
            waiting = [i for i in range(len(parts)) if i not in results]
            is_last = attempt == _ATTEMPTS - 1
            try:
                if attempt or not any(self._client.who_has([self._remote]).values()):
                    self._remote = self._send()
                sent = self._client.scatter([parts[i] for i in waiting], hash=False)
            except Exception:  # Dask has many errors for a worker that dies while data is sent to it
                if is_last:
                    raise
                continue
            try:
                futures = {
                    i: self._client.submit(function, self._remote, part, pure=False, **options)
                    for i, part in zip(waiting, sent, strict=True)
                }
                for i, future in futures.items():
                    results[i] = future.result()
                break
            except CancelledError, OSError:
                if is_last:
                    raise
        return [results[i] for i in range(len(parts))]
