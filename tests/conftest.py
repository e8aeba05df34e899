import os
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from kdesample._cli import main

# For the workers and their children. BLAS threads wait by spinning, which slows the other worker by a third.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

pytest.register_assert_rewrite("truth")
settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("repeatable")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium") or pytest.skip("there is no chromium on PATH")
    expect.set_options(timeout=90_000)  # a first start may have to compile
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run the command in an empty folder, check its status, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        try:
            result = main(line.split() if isinstance(line, str) else line)
        except SystemExit as stop:
            result = stop.code
        captured = capfd.readouterr()
        assert result == status, captured.err
        return captured

    return run


@pytest.fixture
def run_python(tmp_path):
    """Run a script in a fresh interpreter with extra environment variables, and return what it printed."""

    def run(source, **variables):
        script = tmp_path / "script.py"
        script.write_text("import numpy as np\nimport kdesample as ks\n" + textwrap.dedent(source))
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        done = subprocess.run(
            [sys.executable, script],
            env=environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
