"""What the benchmarks share: the clock, the data and the tables."""

import os
import sys
import time

import numpy as np


def use_cores(count):
    """Give everyone the same cores and the host's best BLAS kernels, by starting the script again."""
    wanted = dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(count))
    if (
        any(os.environ.get(name) != value for name, value in wanted.items())
        or "OPENBLAS_CORETYPE" in os.environ
    ):
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])
        kept = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
        os.execve(sys.executable, sys.orig_argv, kept | wanted)


def seconds(*jobs, budget=2.0):
    """Each job's best time. They take turns, after a run each to warm up, for about `budget` seconds."""
    times, started = [], time.perf_counter()
    while len(times) < 2 or (time.perf_counter() - started < budget and len(times) < 200):
        times.append([])
        for job in jobs:
            start = time.perf_counter()
            job()
            times[-1].append(time.perf_counter() - start)
        started = time.perf_counter() if len(times) == 1 else started
    return np.min(times[1:], axis=0)


def rows(kind, n, d, seed=0):
    """Normal rows; 20 well-separated clusters; or the breast cancer table, resampled with jitter."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(n, d))
    if kind == "normal":
        return noise
    if kind == "clustered":
        return 10 * np.random.default_rng(d).normal(size=(20, d))[rng.integers(20, size=n)] + noise
    from sklearn.datasets import load_breast_cancer

    table = load_breast_cancer().data[:, np.arange(d) % 30]
    return (table / table.std(axis=0))[rng.integers(len(table), size=n)] + 0.1 * noise


def duration(value):
    for unit, scale in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if value >= scale or unit == "µs":
            return f"{float(f'{value / scale:.3g}'):g} {unit}"


def header(*names):
    print()
    line(*names)
    line(*["---"] * len(names))


def line(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
