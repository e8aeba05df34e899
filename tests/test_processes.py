"""Threads, pools, signals, memory caps and other CPUs. Most of these need a fresh interpreter."""

import platform
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kdesample as ks
from kdesample._base.memory import _cgroup_caps

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")

RAGGED = f"""
import sys
sys.path[:0] = {[str(Path(__file__).parent), str(Path(__file__).parent / "kernels")]}
import conftest, test_pairwise, test_shortcuts
from kdesample._kernels import simd

test_pairwise.test_ragged_sizes()
test_pairwise.test_the_coded_sum_and_its_draws(np.random.default_rng(0), "float32", 1e-4, 70)
for test in (test_shortcuts.test_tree, test_shortcuts.test_shortlist, test_shortcuts.test_grid):
    for size in range(3):
        test.hypothesis.inner_test(size, "clustered", True, 1e-8, size)
print(simd.VECTOR_BYTES)
"""


def test_ragged_sizes_with_bounds_checks(run_python, tmp_path):
    chains_and_a_control = """
import numba, pytest

mixture = ks.Mixture(np.eye(3), np.eye(3) + 1)
for chains, method in [(1, "malt"), (131, "malt")]:
    ks.langevin(mixture, np.zeros((chains, 3)), method=method, n_steps=7, save_every=3, bounds={1: (-1, 2)})
uneven = ks.KDE([0.1, 1]).fit(np.arange(14.0).reshape(7, 2) ** 2, sample_weight=np.arange(7))
uneven.cdf(uneven.sample(10_001, rng=0))
with pytest.raises(IndexError):
    numba.njit(lambda a: simd.lane_sum(simd.load(a, (1,))))(np.zeros(simd.DOUBLES))
print("checked")
"""
    assert "checked" in run_python(
        RAGGED + chains_and_a_control, NUMBA_BOUNDSCHECK=1, NUMBA_CACHE_DIR=tmp_path
    )


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs an x86 CPU")
def test_ragged_sizes_on_avx2(run_python, tmp_path):
    cpu = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+sse4.2"}
    assert run_python(RAGGED, NUMBA_CACHE_DIR=tmp_path, **cpu).split() == ["64"]


def test_the_same_bytes_on_one_thread_and_two(run_python):
    source = """
    import hashlib

    rows = ks.targets.Banana().sample(20_000, rng=0)
    wide = np.random.default_rng(0).standard_t(3, (3000, 5))
    large, small = ks.KDE(0.2).fit(rows), ks.KDE().fit(rows[:200])
    for result in [
        ks.KDE().fit(rows).logpdf(rows),
        large.grad_logpdf(rows),
        ks.KDE(0.05).fit(wide).grad_logpdf(wide + 0.1),
        ks.KDE(1, dtype="float32").fit(wide).grad_logpdf(wide[:1001]),
        ks.KDE(covariance="local").fit(wide[:300]).logpdf(wide),
        large.sample(300_000, rng=0),
        *(small.sample(2000, method=method, rng=0) for method in ("flow", "langevin", "sde")),
        ks.langevin(ks.targets.gaussian_mixture(), rows[:3001], n_steps=50, save_every=9, rng=0).path,
        ks.langevin(large, rows[:300], n_steps=5, method="underdamped", rng=0).samples,
    ]:
        print(hashlib.sha256(result.tobytes()).hexdigest())
    """
    names = "NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"
    one, two = (run_python(source, **dict.fromkeys(names, count)).split() for count in (1, 2))
    assert len(one) == 11
    assert one == two


def test_python_threads_share_a_model(rng):
    rows = rng.normal(size=(6000, 2))

    def work(kde, seed):
        chains = ks.langevin(kde, rows[:3], n_steps=0, rng=seed).samples
        return np.r_[kde.grad_logpdf(rows + seed, sigma=seed % 3 / 10), kde.sample(5, rng=seed), chains]

    shared = ks.KDE(0.2).fit(rows)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, [shared] * 8, range(8)))
    assert_allclose(results, [work(ks.KDE(0.2).fit(rows), seed) for seed in range(8)], rtol=1e-6, atol=1e-6)


@posix
def test_forked_and_spawned_pools_after_a_call(run_python):
    source = """
    import multiprocessing

    if __name__ == "__main__":
        rows = np.random.default_rng(0).normal(size=(3000, 4))
        kde = ks.KDE(0.3).fit(rows)
        expected = kde.logpdf(rows)
        kde.sample(1)
        for method in ("fork", "spawn"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(np.array_equal(pool.apply_async(kde.logpdf, [rows]).get(200), expected))
                assert not np.array_equal(pool.apply(kde.sample, [5]), kde.sample(5))  # no shared noise
    """
    assert run_python(source, NUMBA_NUM_THREADS=2).split() == ["True", "True"]


@posix
def test_ctrl_c_stops_work_that_would_take_hours(run_python):
    source = """
    import os, signal, threading

    signal.signal(signal.SIGINT, signal.default_int_handler)
    rows = np.random.default_rng(0).normal(size=(2_000_000, 4))
    large, small = ks.KDE(1, rtol=0).fit(rows), ks.targets.gaussian_mixture()
    for job in [
        lambda n: large.grad_logpdf(rows[:n]),
        lambda n: ks.probability_flow(large, rows[:n], n_steps=1),
        lambda n: ks.langevin(small, rows[:1, :2], n_steps=n * n),
        lambda n: ks.langevin(small, rows[:5000, :2], n_steps=n * n),
    ]:
        job(1)
        try:
            threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
            job(len(rows))
        except KeyboardInterrupt:
            print("stopped")
    print(np.isfinite(large.logpdf(rows[:70])).all())
    """
    assert run_python(source, NUMBA_NUM_THREADS=2).split() == ["stopped"] * 4 + ["True"]


def test_a_later_run_compiles_nothing_and_imports_no_extras(run_python):
    source = """
    import sys
    from numba.core import event

    with event.install_recorder("numba:compile") as recorder:
        kde = ks.KDE().fit(ks.targets.Banana().sample(300, rng=0))
        kde.sample(1000, method="langevin"), kde.sample(5000)
    extras = {"scipy.stats", "sklearn", "narwhals", "duckdb", "matplotlib"}
    print(len(recorder.buffer), *extras & sys.modules.keys())
    """
    if (printed := run_python(source)) != "0\n":
        printed = run_python(source)
    assert printed == "0\n"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this cap")
def test_a_memory_cap_brings_the_refusal_forward(run_python):
    source = """
    import resource

    kde = ks.KDE(1).fit(np.eye(100))
    resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
    for job in [
        lambda: kde.sample(2_000_000),
        lambda: kde.hessian_logpdf(np.zeros((20_000, 100))),
        lambda: ks.langevin(kde, np.eye(100), n_steps=20_000, save_every=1),
    ]:
        try:
            job()
        except MemoryError as error:
            print(error)
    """
    printed = run_python(source, NUMBA_NUM_THREADS=1, OPENBLAS_NUM_THREADS=1)
    assert printed.count("would take 1.6 GB, over the limit of half the memory (1.0 GB)") == 3


def test_control_groups_of_both_versions_are_read(tmp_path):
    assert list(_cgroup_caps(tmp_path)) == []
    for name, text in {
        "proc/self/cgroup": "5:cpu:/job\n4:memory:/job\n0::/job/step\n",
        "sys/fs/cgroup/memory/job/memory.limit_in_bytes": "1000\n",
        "sys/fs/cgroup/job/step/memory.max": "max\n",
        "sys/fs/cgroup/job/memory.max": "2000\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(_cgroup_caps(tmp_path)) == [1000, 2000]
