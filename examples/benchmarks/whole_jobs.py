"""Time whole jobs, each in a process of its own on all cores, with its peak memory.

python examples/benchmarks/whole_jobs.py
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from timing import duration, header, line, rows, seconds

import kdesample as ks


def table(n, d):
    """Correlated columns of five kinds."""
    z = rows("normal", n, 3) @ rows("normal", 3, d, seed=1) + rows("normal", n, d, seed=2)
    kinds = [
        lambda x: x,
        lambda x: np.exp(x / 2).round(2),
        lambda x: np.array(list("abcd"))[np.digitize(x, [-1, 0, 1])],
        lambda x: (40 + 5 * x).astype(int),
        lambda x: np.where(np.arange(n) % 10, x.round(1), np.nan),
    ]
    return pd.DataFrame({f"c{j}": kinds[j % 5](z[:, j]) for j in range(d)})


def kde_job(n, d, draws):
    data = rows("clustered", n, d)
    return lambda: ks.KDE().fit(data).sample(draws, method="flow", rng=0)


def table_job(n, d, draws):
    frame = table(n, d)
    return lambda: ks.Synthesizer().fit(frame).sample(draws, rng=0)


def measure(make, *shape):
    (best,) = seconds(make(*shape), budget=0)
    return duration(best), f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB"


def score_seconds():
    kde, x = ks.KDE(0.5).fit(rows("normal", 16384, 8)), rows("normal", 8192, 8, seed=1)
    print(seconds(lambda: kde.grad_logpdf(x))[0])


def run(*arguments, **variables):
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments], env=os.environ | variables, capture_output=True, check=True
    )
    return time.perf_counter() - start, done.stdout


def main():
    header("Job", "Time", "Peak memory")
    jobs = [
        (f"Default fit, n = {n:,}, d = {d}", kde_job, n, d, 0) for d in (2, 10) for n in (10**4, 10**5, 10**6)
    ]
    jobs += [
        ("Default fit of 1e6 rows in 2-D, and 1e5 flow samples", kde_job, 10**6, 2, 10**5),
        ("`Synthesizer` fit, 2,000 rows by 15 columns", table_job, 2000, 15, 0),
        ("`Synthesizer` fit, 2,000 rows by 200 columns", table_job, 2000, 200, 0),
        ("`Synthesizer` fit of 1e6 rows by 20 columns, and 1e6 new rows", table_job, 10**6, 20, 10**6),
    ]
    for name, *job in jobs:
        with ProcessPoolExecutor(1) as pool:
            line(name, *pool.submit(measure, *job).result())
    with tempfile.TemporaryDirectory() as cache:
        for name in ("first run, which compiles", "later runs"):
            command = "-m", "kdesample", "sample", "penguins", "-n", "1000", "--method", "flow"
            line(
                f"`kdesample {' '.join(command[2:])}`: {name}",
                duration(run(*command, NUMBA_CACHE_DIR=cache)[0]),
                "",
            )
    one, two = (float(run(__file__, "score", NUMBA_NUM_THREADS=threads)[1]) for threads in "12")
    print(f"\nThe score at d = 8 is {one / two:.2f} times as fast on two cores as on one.")


if __name__ == "__main__":
    score_seconds() if sys.argv[1:] else main()
