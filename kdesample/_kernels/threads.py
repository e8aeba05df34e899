"""Spread slices of a job over the cores.

Kernels release the GIL and run on a plain thread pool. Numba's own `parallel=True` would abort when two
Python threads call it, and would kill a forked child.
"""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from kdesample._kernels.jit import CONFIG

# Costs are rough nanoseconds on one core.
_SHORTEST = 1.5e5  # a shorter slice does not pay for waking a thread
_LONGEST = 5e7  # a longer one would hold up Ctrl-C and the progress bar


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CONFIG.NUMBA_NUM_THREADS, thread_name_prefix="kdesample")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits the pool but not its threads


def slice_size(count: int, cost: float, multiple: int = 1) -> int:
    """How many of `count` items, at `cost` nanoseconds each, to give a thread at a time."""
    threads = CONFIG.NUMBA_NUM_THREADS
    if count * cost < 2 * _SHORTEST:
        return max(count, 1)
    share = count * cost / (4 * threads if threads > 1 else 1)
    return -(-int(min(max(share, _SHORTEST), _LONGEST) / cost + 1) // multiple) * multiple


def in_slices[Result](work: Callable[[slice], Result], count: int, size: int) -> Iterator[Result]:
    """Yield `work(part)` for consecutive slices of range(count), in order, computed on all cores."""
    parts = (slice(start, min(start + size, count)) for start in range(0, count, size))
    threads = CONFIG.NUMBA_NUM_THREADS
    if count <= size or threads == 1:
        yield from map(work, parts)
        return
    running: deque[Future[Result]] = deque()
    try:
        for part in parts:
            running.append(_pool().submit(work, part))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


def map_on_cores[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield `work(item)` in order. Work that itself spread over the cores would wait for ever."""
    return in_slices(lambda part: work(items[part.start]), len(items), 1)


def for_slices(work: Callable[[slice], object], count: int, cost: float, multiple: int = 1) -> None:
    """Run `work` over range(count) on all cores, for its side effects."""
    deque(in_slices(work, count, slice_size(count, cost, multiple)), maxlen=0)
