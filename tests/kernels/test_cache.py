"""No stale kernel ever runs, and a cache that cannot be used costs only compile time."""

import shutil
import sys

import pytest

import kdesample as ks

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")

# A kernel in one file, its helper in a second, and the helper's constant in a third.
FILES = {
    "constant": "FACTOR = 2",
    "scaling": """
from kdesample._kernels.constant import FACTOR
from kdesample._kernels.jit import helper

scaled = helper(lambda x: FACTOR * x)
""",
    "example": """
from kdesample._kernels.jit import kernel
from kdesample._kernels.scaling import scaled

@kernel
def answer(x):
    return scaled(x)
""",
}
ASK = """
from kdesample._kernels.example import answer

print(answer(21), "cached" if answer.stats.cache_hits else "compiled")
"""


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    """The folder of kernels in a copy of the package, which a script beside it imports."""
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    shutil.copytree(ks.__path__[0], tmp_path / "kdesample", ignore=shutil.ignore_patterns("__pycache__"))
    for name, source in FILES.items():
        (tmp_path / "kdesample" / "_kernels" / f"{name}.py").write_text(source)
    return tmp_path / "kdesample" / "_kernels"


def test_a_change_in_another_file_is_noticed(run_python, kernels):
    assert [run_python(ASK), run_python(ASK)] == ["42 compiled\n", "42 cached\n"]
    (kernels / "constant.py").write_text("FACTOR = 30")
    assert [run_python(ASK), run_python(ASK)] == ["630 compiled\n", "630 cached\n"]
    assert len(list(kernels.rglob("*.nbc"))) == 1


def test_a_damaged_entry_is_compiled_again_and_replaced(run_python, kernels):
    run_python(ASK)
    (entry,) = kernels.rglob("*.nbc")
    good = entry.read_bytes()
    for damaged in (good[: len(good) // 2], good[:900] + bytes([good[900] ^ 1]) + good[901:]):
        entry.write_bytes(damaged)
        assert run_python(ASK) == "42 compiled\n"
    assert run_python(ASK) == "42 cached\n"
    entry.unlink()
    entry.mkdir()  # which not even root can read or replace
    assert run_python(ASK) == "42 compiled\n"


@posix
def test_a_full_disk_leaves_no_stale_entry_in_use(run_python, kernels):
    run_python(ASK)
    (kernels / "constant.py").write_text("FACTOR = 30")
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"
    assert [run_python(full + ASK), run_python(ASK)] == ["630 compiled\n", "630 compiled\n"]


@posix
def test_it_works_with_no_writable_cache(run_python, tmp_path):
    # A file where a folder should be stops even root, which permissions would not.
    package = shutil.copytree(
        ks.__path__[0], tmp_path / "kdesample", ignore=shutil.ignore_patterns("__pycache__")
    )
    for module in list(package.rglob("__init__.py")):
        (module.parent / "__pycache__").touch()
    blocked = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], package / "__pycache__")
    printed = run_python("print(ks.__file__, ks.KDE(0).fit([7]).sample(), sep='\\n')", **blocked)
    assert printed.splitlines() == [str(package / "__init__.py"), "[[7.]]"]
    assert not list(tmp_path.rglob("*.nbc"))


def test_a_second_process_compiles_ahead_on_a_first_run_only(run_python, tmp_path):
    source = """
    from kdesample._kernels.ahead import compiling_ahead
    from kdesample._kernels.pairwise import pairwise_sum

    if __name__ == "__main__":
        with compiling_ahead() as is_first:
            logp = ks.Mixture([0.0], 1.0, dtype="float32").logpdf([0.0])
        print(is_first, bool(pairwise_sum.stats.cache_hits), logp.round(3))
    """
    answers = [run_python(source, NUMBA_CACHE_DIR=tmp_path) for _ in range(2)]
    assert answers == ["True True [-0.919]\n", "False True [-0.919]\n"]
