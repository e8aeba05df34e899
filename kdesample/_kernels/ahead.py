"""On a first run, compile the sums over mixtures in a second process, while this one compiles the trees.

Numba compiles one function at a time in a process. The two meet in the cache on disk.
"""

import contextlib
import gc
import multiprocessing
import signal
import sys
from collections.abc import Iterator

import numpy as np

from kdesample._kernels.cache import KernelCache
from kdesample._kernels.coded import Codes, coded_sum
from kdesample._kernels.draws import Drawer, fill_normal
from kdesample._kernels.pairwise import pairwise_sum
from kdesample._kernels.partial import partial_sum
from kdesample._kernels.sums import Centres, GaussianSum

_MODULES = ("layout", "pairwise", "draws", "coded", "partial")


@contextlib.contextmanager
def compiling_ahead() -> Iterator[bool]:
    """Yield whether this is a first run."""
    cache = pairwise_sum._cache
    if not isinstance(cache, KernelCache):  # there is no folder to meet in
        yield True
    elif not cache.is_empty():
        yield False
    else:
        # A fork has its imports done. A fresh interpreter would print a traceback at a Ctrl-C during them.
        context = multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing
        process = context.Process(target=_compile, daemon=True)
        process.start()
        KernelCache.elsewhere.update(dict.fromkeys(_MODULES, process))
        try:
            yield True
            while process.is_alive() and cache.is_empty():  # or the next run would be a first one too
                process.join(0.05)
        finally:
            KernelCache.elsewhere.clear()
            process.terminate()
            process.join()


def _compile() -> None:
    """Call each kernel on one centre, in the order that a table's fit needs them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the first process reports Ctrl-C, and ends this one
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sys.stderr = None  # and it does the talking
    gc.disable()
    x = np.zeros((1, 1))
    covariances = np.ones((1, 1, 1))
    centres = Centres(x, np.zeros(1), np.arange(2), covariances)
    levels = np.zeros((1, 1), np.int64)
    GaussianSum(centres, covariances, np.float32, 0.0)(x, gradient=True)
    fill_normal(np.random.default_rng(0), np.empty(10_000))
    Drawer(centres, covariances)(1, np.random.default_rng(0))
    for dtype in (np.float32, np.float64):
        layout = GaussianSum(centres, covariances, dtype, 0.0).layout
        codes = Codes(levels, x, x.astype(dtype))
        coded_sum(layout, codes, x, levels, None)
    partial_sum(layout, covariances, codes, x, levels, x, covariances.copy())
